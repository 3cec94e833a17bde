//! Writes completions and events to their rings, and raises a queue's interrupt once they are on their way.
//!
//! Their room has been reserved, so it waits only for PCIe. One entry takes 3 cycles.

use toroid_spec::rdma::ENTRY_BYTES;

use crate::formats::*;
use crate::prim::*;
use crate::rdma::types::*;

const ENTRY_SHIFT: u64 = ENTRY_BYTES.ilog2() as u64;
/// A ring's number is its queue's, above a bit that is set for the event ring.
const RING_BITS: usize = QUEUE_BITS + 1;

states! { enum Phase { Idle, Place, Write } }

bundle! {
    struct Ring {
        last: Bits<12>,
        frame: Bits<52>,
        opening: Opening,
    }

    struct Position {
        entry: Bits<12>,
        odd_lap: Bit,
    }
}

#[derive(LogicBlock, Default)]
pub struct RingWriter {
    pub clock: Signal<In, Domain>,
    pub enabled: Signal<In, QueueSet>,
    pub interrupts_enabled: Signal<In, QueueSet>,
    pub completion_ring: Signal<In, RingSetting>,
    pub event_ring: Signal<In, RingSetting>,
    pub completion: Sink<Notice>,
    pub event: Sink<Notice>,
    pub write: Source<WriteBeat>,
    pub write_done: Sink<Bit>,
    pub interrupt: Source<QueueId>,
    /// An entry for an open queue is taken in this cycle.
    pub enters: Signal<Out, Bit>,
    /// An entry's write is done.
    pub leaves: Signal<Out, Bit>,
    rings: LutRam<Ring, RING_BITS>,
    positions: LutRam<Position, RING_BITS>,
    /// The queue of each write under way.
    writes: Fifo<QueueId>,
    phase: Reg<Phase>,
    notice: Flop<Notice>,
    is_event: Reg<Bit>,
    address: Flop<Bits<64>>,
    opened: Reg<Opening>,
    takes_event: Signal<Local, Bit>,
    setting: Signal<Local, RingSetting>,
    ring: Signal<Local, Bits<RING_BITS>>,
    interrupts: Signal<Local, Bit>,
    tag: Tag<Self>,
}

impl RingWriter {
    pub fn new(queues: usize) -> Self {
        Self {
            rings: LutRam::new(2 * queues),
            positions: LutRam::new(2 * queues),
            writes: Fifo::new(16),
            tag: Tag::with(named![ENTRY_SHIFT]),
            ..Self::default()
        }
    }
}

impl Logic for RingWriter {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, phase, notice, is_event, address, opened);
        clock!(self, clock, rings, positions, writes);
        self.setting.next = self.completion_ring.val();
        if self.event_ring.val().valid {
            self.setting.next = self.event_ring.val();
        }
        self.ring.next = (self.notice.q.val().queue.get_bits::<RING_BITS>(0) << 1) + self.is_event.q.val();
        self.rings.write.next = self.setting.val().valid;
        self.rings.write_address.next =
            (self.setting.val().queue.get_bits::<RING_BITS>(0) << 1) + self.event_ring.val().valid;
        self.rings.write_data.next.last = self.setting.val().last;
        self.rings.write_data.next.frame = self.setting.val().frame;
        self.rings.write_data.next.opening = self.opened.q.val();
        self.opened.d.next = self.opened.q.val() + self.event_ring.val().valid;
        self.rings.read_address.next = self.ring.val();
        self.positions.read_address.next = self.ring.val();
        self.positions.write.next = self.setting.val().valid || self.phase.q.val() == Phase::Place;
        self.positions.write_address.next = self.ring.val();
        self.positions.write_data.next = self.positions.read_data.val();
        self.positions.write_data.next.entry = self.positions.read_data.val().entry + 1;
        if self.setting.val().valid {
            self.positions.write_address.next = self.rings.write_address.val();
            self.positions.write_data.next = 0.into();
        } else if self.positions.read_data.val().entry == self.rings.read_data.val().last {
            self.positions.write_data.next.entry = 0.into();
            self.positions.write_data.next.odd_lap = !self.positions.read_data.val().odd_lap;
        }

        // Events and completions take turns.
        self.takes_event.next =
            self.event.valid.val() && !(self.is_event.q.val() && self.completion.valid.val());
        self.event.ready.next = false;
        self.completion.ready.next = false;
        self.enters.next = false;
        self.write.valid.next = self.phase.q.val() == Phase::Write;
        self.write.beat.next.address = self.address.q.val();
        self.write.beat.next.len_bytes = ENTRY_BYTES.to_bits();
        self.write.beat.next.data =
            Bits::<{ Completion::BITS }>::from(self.notice.q.val().entry).get_bits::<FLIT_BITS>(0);
        self.write.beat.next.last = true;
        self.writes.push.valid.next = self.write.valid.val() && self.write.ready.val();
        self.writes.push.beat.next = self.notice.q.val().queue;
        match self.phase.q.val() {
            Phase::Idle => {
                self.notice.d.next = self.completion.beat.val();
                if self.takes_event.val() {
                    self.notice.d.next = self.event.beat.val();
                }
                if self.writes.push.ready.val() && (self.event.valid.val() || self.completion.valid.val()) {
                    self.event.ready.next = self.takes_event.val();
                    self.completion.ready.next = !self.takes_event.val();
                    self.is_event.d.next = self.takes_event.val();
                    self.phase.d.next = Phase::Place;
                }
            }
            Phase::Place => {
                self.address.d.next = (self.rings.read_data.val().frame.get_bits::<64>(0) << 12)
                    + (self.positions.read_data.val().entry.get_bits::<64>(0) << ENTRY_SHIFT);
                self.notice.d.next.entry.phase = !self.positions.read_data.val().odd_lap;
                // An entry for a queue that has closed is dropped, even if the queue has been opened again since.
                if !self.enabled.val().get_bit(self.notice.q.val().queue.index())
                    || (self.is_event.q.val()
                        && self.notice.q.val().opening != self.rings.read_data.val().opening)
                {
                    self.phase.d.next = Phase::Idle;
                    self.positions.write.next = self.setting.val().valid;
                } else if !self.setting.val().valid {
                    self.phase.d.next = Phase::Write;
                    self.enters.next = true;
                }
            }
            Phase::Write => {
                if self.write.ready.val() {
                    self.phase.d.next = Phase::Idle;
                }
            }
        }

        self.interrupts.next = self.interrupts_enabled.val().get_bit(self.writes.pop.beat.val().index());
        self.interrupt.valid.next = self.write_done.valid.val() && self.interrupts.val();
        self.interrupt.beat.next = self.writes.pop.beat.val();
        self.write_done.ready.next = self.interrupt.ready.val() || !self.interrupts.val();
        self.leaves.next = self.write_done.valid.val() && self.write_done.ready.val();
        self.writes.pop.ready.next = self.leaves.val();
    }
}
