//! Writes completions and events to their rings, and raises a queue's interrupt once they are on their way.
//!
//! Their room has been reserved, so it waits only for PCIe. One entry takes 3 cycles.

use toroid_spec::rdma::ENTRY_BYTES;

use super::types::*;
use crate::dma::WriteBeat;
use crate::prim::*;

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
    rings: LutRam<Ring, 6>,
    positions: LutRam<Position, 6>,
    /// The queue of each write under way.
    writes: Fifo<QueueId>,
    phase: Reg<Phase>,
    notice: Flop<Notice>,
    is_event: Reg<Bit>,
    address: Flop<Bits<64>>,
    opened: Reg<Opening>,
    takes_event: Signal<Local, Bit>,
    setting: Signal<Local, RingSetting>,
    ring: Signal<Local, Bits<6>>,
    interrupts: Signal<Local, Bit>,
    tag: Tag<Self>,
}

impl RingWriter {
    pub fn new(queues: usize) -> Self {
        Self {
            rings: LutRam::new(2 * queues),
            positions: LutRam::new(2 * queues),
            writes: Fifo::new(16),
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
        self.ring.next = (self.notice.q.val().queue.get_bits::<6>(0) << 1) + self.is_event.q.val();
        self.rings.write.next = self.setting.val().valid;
        self.rings.write_address.next =
            (self.setting.val().queue.get_bits::<6>(0) << 1) + self.event_ring.val().valid;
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

        self.takes_event.next =
            self.event.valid.val() && !(self.is_event.q.val() && self.completion.valid.val());
        self.event.ready.next = false;
        self.completion.ready.next = false;
        self.enters.next = false;
        self.write.valid.next = self.phase.q.val() == Phase::Write;
        self.write.beat.next.address = self.address.q.val();
        self.write.beat.next.len_bytes = ENTRY_BYTES.to_bits();
        self.write.beat.next.data = self.notice.q.val().entry.into();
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
                    + (self.positions.read_data.val().entry.get_bits::<64>(0) << 5);
                self.notice.d.next.entry.phase = !self.positions.read_data.val().odd_lap;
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
