//! Encodes the card's reads and writes.

use super::bus::*;
use crate::formats::*;
use crate::pcie::tlp::*;
use crate::prim::*;

bundle! {
    /// The sequence number by which the hard block reports a request as sent.
    struct SequenceNumber {
        epoch: Bits<5>,
        is_write: Bit,
    }
}

/// A header comes only once all beats of its payload are queued, so a packet on RQ has no gap. While `lost`
/// is high, it ends the packet under way and discards the rest. Latency: 1 cycle.
#[derive(LogicBlock, Default)]
pub struct RqEncoder {
    pub clock: Signal<In, Domain>,
    pub header: RevocableSink<RequestHeader>,
    pub payload: RevocableSink<Word>,
    pub rq: Source<RqBeat>,
    pub sequence_number: Signal<In, Bits<6>>,
    pub sequence_valid: Signal<In, Bit>,
    /// The oldest unconfirmed write can no longer be passed by anything.
    pub write_sent: Signal<Out, Bit>,
    pub lost: Signal<In, Bit>,
    pub empty: Signal<Out, Bit>,
    output_beat: Flop<RqBeat>,
    offered: Reg<Bit>,
    in_packet: Reg<Bit>,
    /// The packet's last dword, counted from the start of the beat on offer.
    last_dword: Flop<Bits<8>>,
    /// Counts losses of the host, so that a report from before one confirms no write after it.
    epoch: Reg<Bits<5>>,
    was_lost: Reg<Bit>,
    advance: Signal<Local, Bit>,
    starts: Signal<Local, Bit>,
    /// The bytes of the first dword that come before the address.
    skipped: Signal<Local, Bits<10>>,
    /// The last byte, counted from the start of the first dword.
    through: Signal<Local, Bits<10>>,
    ending: Signal<Local, Bits<8>>,
    descriptor: Signal<Local, RequestDescriptor>,
    sideband: Signal<Local, RqSideband>,
    ours: Signal<Local, SequenceNumber>,
    our_bits: Signal<Local, Bits<6>>,
    reported: Signal<Local, SequenceNumber>,
    tag: Tag<Self>,
}

impl RqEncoder {
    pub fn new() -> Self {
        Self { tag: Tag::with(named![MEMORY_READ, MEMORY_WRITE, REQUEST_HEADER_BYTES]), ..Self::default() }
    }
}

impl Logic for RqEncoder {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, output_beat, offered, in_packet, last_dword, epoch, was_lost);
        self.rq.valid.next = self.offered.q.val();
        self.rq.beat.next = self.output_beat.q.val();
        self.empty.next = !self.offered.q.val() && !self.header.valid.val() && !self.payload.valid.val();

        self.was_lost.d.next = self.lost.val();
        self.epoch.d.next = self.epoch.q.val() + (self.lost.val() && !self.was_lost.q.val());
        self.ours.next.epoch = self.epoch.q.val();
        self.ours.next.is_write = self.header.beat.val().is_write;
        self.our_bits.next = self.ours.val().into();
        self.reported.next = self.sequence_number.val().into();
        self.write_sent.next = self.sequence_valid.val()
            && self.reported.val().is_write
            && self.reported.val().epoch == self.epoch.q.val()
            && !self.lost.val();

        self.skipped.next = self.header.beat.val().address.get_bits::<10>(0) & 3;
        self.through.next = self.header.beat.val().last_byte.get_bits::<10>(0) + self.skipped.val();
        self.descriptor.next = 0.into();
        self.descriptor.next.dword_address = self.header.beat.val().address.get_bits::<62>(2);
        self.descriptor.next.dwords = self.through.val().get_bits::<11>(2) + 1;
        self.descriptor.next.payload = self.payload.beat.val().get_bits::<128>(128);
        self.descriptor.next.tag = self.header.beat.val().tag.get_bits::<8>(0);
        self.descriptor.next.kind = MEMORY_READ.into();
        self.ending.next = 3.into();
        if self.header.beat.val().is_write {
            self.descriptor.next.kind = MEMORY_WRITE.into();
            self.ending.next = (self.header.beat.val().last_byte.get_bits::<10>(0)
                + (self.skipped.val() | REQUEST_HEADER_BYTES))
                .get_bits::<8>(2);
        }

        self.sideband.next = 0.into();
        self.sideband.next.sequence_low = self.our_bits.val().get_bits::<4>(0);
        self.sideband.next.sequence_high = self.our_bits.val().get_bits::<2>(4);
        self.sideband.next.first_enables = bits::<4>(15) << self.header.beat.val().address.get_bits::<2>(0);
        self.sideband.next.last_enables = bits::<4>(15) >> !self.through.val().get_bits::<2>(0);
        if self.through.val() < 4 {
            self.sideband.next.first_enables =
                self.sideband.val().first_enables & self.sideband.val().last_enables;
            self.sideband.next.last_enables = 0.into();
        }
        if self.header.beat.val().empty {
            self.sideband.next.first_enables = 0.into();
        }

        self.advance.next = !self.offered.q.val() || self.rq.ready.val();
        self.starts.next = self.advance.val()
            && !self.in_packet.q.val()
            && !self.lost.val()
            && self.header.valid.val()
            && (self.payload.valid.val() || !self.header.beat.val().is_write);
        self.header.ready.next = self.starts.val() || self.lost.val();
        if self.in_packet.q.val() {
            self.payload.ready.next = self.advance.val();
            self.ending.next = self.last_dword.q.val() - 8;
        } else {
            self.payload.ready.next = self.starts.val() && self.header.beat.val().is_write || self.lost.val();
        }

        if self.advance.val() {
            self.offered.d.next = self.starts.val() || self.in_packet.q.val();
        }
        if self.starts.val() || self.advance.val() && self.in_packet.q.val() {
            if self.in_packet.q.val() {
                self.output_beat.d.next.data = self.payload.beat.val().get_bits::<256>(0);
                // Only a reset of the core takes a queued payload away.
                self.output_beat.d.next.user.discontinue =
                    self.output_beat.q.val().user.discontinue || !self.payload.valid.val();
            } else {
                self.output_beat.d.next.data = self.descriptor.val().into();
                self.output_beat.d.next.user = self.sideband.val();
            }
            self.last_dword.d.next = self.ending.val();
            self.in_packet.d.next = self.ending.val().get_bits::<5>(3).any();
            self.output_beat.d.next.last = !self.ending.val().get_bits::<5>(3).any();
            self.output_beat.d.next.keep = 255.into();
            if !self.ending.val().get_bits::<5>(3).any() {
                self.output_beat.d.next.keep = bits::<8>(255) >> !self.ending.val().get_bits::<3>(0);
            }
        }
    }
}
