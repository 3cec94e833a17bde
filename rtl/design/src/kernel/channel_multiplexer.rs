//! Joins all channels to one port of the switch.

use toroid_spec::kernel::MAX_KERNEL_CHANNELS;

use super::*;

/// Channels take turns by packets. Latency: 1 cycle each way. `eject` never stalls.
#[derive(LogicBlock, Default)]
pub struct ChannelMultiplexer {
    pub clock: Signal<In, Domain>,
    pub packets: Vec<RevocableSink<Flit>>,
    pub inject: Source<Flit>,
    pub eject: Sink<Flit>,
    pub arrival: Signal<Out, Arrival>,
    arbiter: Arbiter<MAX_KERNEL_CHANNELS, 2>,
    output: SkidBuffer<Flit>,
    /// The channel that is in the middle of a packet, if any.
    sending: Reg<Bits<MAX_KERNEL_CHANNELS>>,
    in_packet: Reg<Bit>,
    has_arrived: Reg<Bit>,
    was_header: Flop<Bit>,
    arrived: Flop<Flit>,
    offers: Signal<Local, Bits<MAX_KERNEL_CHANNELS>>,
    chosen: Signal<Local, Bits<MAX_KERNEL_CHANNELS>>,
    tag: Tag<Self>,
}

impl ChannelMultiplexer {
    pub fn new(channels: usize) -> Self {
        Self { packets: many(channels, RevocableSink::default), ..Self::default() }
    }
}

impl Logic for ChannelMultiplexer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, sending, in_packet, has_arrived, was_header, arrived);
        clock!(self, clock, arbiter, output);
        self.offers.next = 0.into();
        for i in 0..self.packets.len() {
            self.offers.next = self.offers.val().replace_bit(i, self.packets[i].valid.val());
        }
        self.arbiter.request.next = self.offers.val();
        self.arbiter.taken.next = self.output.push.ready.val() && !self.sending.q.val().any();
        self.chosen.next = self.arbiter.grant.val();
        if self.sending.q.val().any() {
            self.chosen.next = self.sending.q.val();
        }
        self.output.push.valid.next = self.chosen.val().any() && self.output.push.ready.val();
        self.output.push.beat.next = self.packets[0].beat.val();
        for i in 0..self.packets.len() {
            self.packets[i].ready.next = self.output.push.ready.val() && self.chosen.val().get_bit(i);
            if self.chosen.val().get_bit(i) {
                self.output.push.beat.next = self.packets[i].beat.val();
            }
        }
        if self.output.push.ready.val() {
            self.sending.d.next = self.chosen.val();
            if self.output.push.beat.val().last {
                self.sending.d.next = 0.into();
            }
        }
        Source::<Flit>::link(&mut self.inject, &mut self.output.pop);

        self.eject.ready.next = true;
        self.has_arrived.d.next = self.eject.valid.val();
        self.was_header.d.next = !self.in_packet.q.val();
        if self.eject.valid.val() {
            self.arrived.d.next = self.eject.beat.val();
            self.in_packet.d.next = !self.eject.beat.val().last;
        }
        self.arrival.next.valid = self.has_arrived.q.val();
        self.arrival.next.is_header = self.was_header.q.val();
        self.arrival.next.flit = self.arrived.q.val();
    }
}
