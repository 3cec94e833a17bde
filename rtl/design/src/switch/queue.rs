//! The buffer of one virtual channel, with its own way into the crossbar.

use super::*;

/// Addresses the deepest buffer.
const ADDRESS_BITS: usize = 9;
type Address = Bits<ADDRESS_BITS>;
type Wants = Bits<{ DISCARD + 1 }>;
/// Flits that can still be written while `has_room` is on its way down, and the one at the front.
const SLACK_FLITS: usize = 4;

/// Keeps flits in block RAM and their labels in distributed RAM, with the first label in registers.
/// A flit written in cycle 0 is at the `front` in cycle 1. If it is popped then, it is on `flit` in
/// cycle 2. The writer must not overfill the queue.
#[derive(LogicBlock, Default)]
pub(super) struct FlitQueue {
    pub clock: Signal<In, Domain>,
    pub epoch: Signal<In, Epoch>,
    pub write: Signal<In, Bit>,
    pub write_flit: Signal<In, Flit>,
    pub write_label: Signal<In, Label>,
    /// For a writer that has no credits.
    pub has_room: Signal<Out, Bit>,
    pub front: Signal<Out, Front>,
    /// The front flit is of another epoch, and waits to be popped and thrown away.
    pub stale: Signal<Out, Bit>,
    pub pop: Signal<In, Bit>,
    pub flit: Signal<Out, Flit>,
    flits: Ram<Flit, ADDRESS_BITS>,
    labels: LutRam<Label, ADDRESS_BITS>,
    tail: Reg<Address>,
    /// The flit behind the front one.
    second: Reg<Address>,
    first: Flop<Address>,
    room: Reg<Bit>,
    valid: Reg<Bit>,
    is_header: Flop<Bit>,
    is_last: Reg<Bit>,
    /// The front packet's target.
    target: Flop<Bits<4>>,
    /// The same as one bit, or none while the queue is empty.
    wants: Reg<Wants>,
    birth: Flop<Age>,
    last_epoch: Flop<Epoch>,
    /// The flits before this place were written in an earlier epoch. Some may be behind the front one, and that
    /// may be one itself. Their epoch's number would not tell, since it can come round while they wait.
    old_end: Flop<Address>,
    has_old: Reg<Bit>,
    front_is_old: Flop<Bit>,
    /// Packets whose last flit is in the queue.
    whole_packets: Reg<Bits<{ ADDRESS_BITS + 1 }>>,
    front_is_whole: Reg<Bit>,
    has_second: Signal<Local, Bit>,
    label: Signal<Local, Label>,
    next_target: Signal<Local, Bits<4>>,
    epoch_changes: Signal<Local, Bit>,
    second_is_old: Signal<Local, Bit>,
    expired: Signal<Local, Bit>,
    packet_in: Signal<Local, Bit>,
    packet_out: Signal<Local, Bit>,
    tag: Tag<Self>,
    _high_water: u64,
}

impl FlitQueue {
    pub fn new(depth: usize) -> Self {
        let high_water = (depth - SLACK_FLITS) as u64;
        let constants = [("_high_water", high_water), ("DISCARD", DISCARD as u64)];
        Self {
            flits: Ram::new(depth),
            labels: LutRam::new(depth),
            is_last: Reg::new(true),
            tag: Tag::with(&constants).variant(format!("x{depth}")),
            _high_water: high_water,
            ..Self::default()
        }
    }
}

impl Logic for FlitQueue {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, flits, labels);
        dff_setup!(self, clock, tail, second, first, room, valid, is_header, is_last, target, birth);
        dff_setup!(
            self,
            clock,
            wants,
            last_epoch,
            old_end,
            has_old,
            front_is_old,
            whole_packets,
            front_is_whole
        );

        self.flits.write.next = self.write.val();
        self.flits.write_address.next = self.tail.q.val();
        self.flits.write_data.next = self.write_flit.val();
        self.labels.write.next = self.write.val();
        self.labels.write_address.next = self.tail.q.val();
        self.labels.write_data.next = self.write_label.val();
        if self.write.val() {
            self.tail.d.next = self.tail.q.val() + 1;
        }
        self.room.d.next = (self.tail.q.val() - self.second.q.val()) < self._high_water;
        self.has_room.next = self.room.q.val();

        self.flits.read.next = self.valid.q.val();
        self.flits.read_address.next = self.first.q.val();
        self.flit.next = self.flits.read_data.val();
        self.labels.read_address.next = self.second.q.val();
        self.has_second.next = self.second.q.val() != self.tail.q.val();
        // A flit that enters an empty queue passes the RAM by, which saves a cycle.
        self.label.next = self.write_label.val();
        if self.has_second.val() {
            self.label.next = self.labels.read_data.val();
        }

        self.next_target.next = self.target.q.val();
        if self.is_last.q.val() {
            self.next_target.next = self.label.val().target;
        }
        // A packet that old tables have routed could deadlock with packets of the new ones.
        self.last_epoch.d.next = self.epoch.val();
        self.epoch_changes.next = self.last_epoch.q.val() != self.epoch.val();
        self.second_is_old.next = self.has_old.q.val() && self.second.q.val() != self.old_end.q.val();
        if self.epoch_changes.val() {
            self.old_end.d.next = self.tail.q.val();
            self.second_is_old.next = self.has_second.val();
        }
        self.has_old.d.next = self.second_is_old.val();
        self.front_is_old.d.next = self.front_is_old.q.val() || self.epoch_changes.val();
        self.expired.next = self.is_header.q.val() && (self.front_is_old.q.val() || self.epoch_changes.val());

        if self.pop.val() || !self.valid.q.val() {
            self.valid.d.next = self.has_second.val() || self.write.val();
            self.wants.d.next = bits::<{ DISCARD + 1 }>(0)
                .replace_bit(0, self.has_second.val() || self.write.val())
                << self.next_target.val();
            if self.has_second.val() || self.write.val() {
                self.first.d.next = self.second.q.val();
                self.front_is_old.d.next = self.second_is_old.val();
                self.second.d.next = self.second.q.val() + 1;
                self.is_header.d.next = self.is_last.q.val();
                self.is_last.d.next = self.label.val().last;
                self.target.d.next = self.next_target.val();
                if self.is_last.q.val() {
                    self.birth.d.next = self.label.val().birth;
                }
            }
        } else if self.expired.val() {
            self.target.d.next = DISCARD.to_bits::<4>();
            self.wants.d.next = bits::<{ DISCARD + 1 }>(0).replace_bit(DISCARD, true);
        }

        // The eject port takes only whole packets, so that a slow link cannot hold it.
        self.packet_in.next = self.write.val() && self.write_label.val().last;
        self.packet_out.next = self.pop.val() && self.is_last.q.val();
        if self.packet_in.val() && !self.packet_out.val() {
            self.whole_packets.d.next = self.whole_packets.q.val() + 1;
            self.front_is_whole.d.next = true;
        } else if self.packet_out.val() && !self.packet_in.val() {
            self.whole_packets.d.next = self.whole_packets.q.val() - 1;
            self.front_is_whole.d.next = self.whole_packets.q.val() != 1;
        }

        self.stale.next = self.wants.q.val().get_bit(DISCARD);
        self.front.next.wants = self.wants.q.val().get_bits::<TARGETS>(0);
        self.front.next.whole = self.front_is_whole.q.val();
        self.front.next.last = self.is_last.q.val();
        self.front.next.birth = self.birth.q.val();
    }
}
