//! One end of a connection between kernels.
//!
//! A beat is taken only once the other end has room for it, so no packet ever waits for a kernel. Every packet
//! says how many beats went before it. One is sent at each tick, so that a lost last packet shows too.

use toroid_spec::network::{MAX_PAYLOAD_FLITS, engine};

use super::*;

/// Room is announced at the latest when this much has come free.
const REPORT_BEATS: u64 = 64;
/// The eighths of a time-out.
const PATIENCE: u64 = 8;

bundle! {
    struct Burst {
        beats: FlitCount,
        last: Bit,
    }

    struct Beat {
        data: Word,
        last: Bit,
    }

    /// All start from zero when the channel opens.
    struct Counts {
        /// Beats from the kernel, into packets, out of packets, and to the kernel.
        accepted: Bits<16>,
        sent: Bits<16>,
        received: Bits<16>,
        delivered: Bits<16>,
        /// `delivered`, as the other end was last told.
        reported: Bits<16>,
        /// What `accepted` may reach.
        limit: Bits<16>,
        heard: Bit,
        /// The eighths of a time-out since then.
        silence: Bits<4>,
        /// The other end has been sent all that it should know.
        told: Bit,
        failed: Bit,
    }
}

/// Latency: 1 cycle from a beat to its header, and 2 from a flit to its beat. A header on offer may change.
#[derive(LogicBlock, Default)]
pub struct Channel {
    pub clock: Signal<In, Domain>,
    pub ports: ChannelPorts,
    pub number: Signal<In, Bits<2>>,
    pub node: Signal<In, Node>,
    pub connection: Signal<In, Connection>,
    pub ticks: Signal<In, Ticks>,
    pub packets: RevocableSource<Flit>,
    pub arrival: Signal<In, Arrival>,
    pub idle: Signal<Out, Bit>,
    pub failed: Signal<Out, Bit>,
    outgoing: Fifo<Word>,
    bursts: Fifo<Burst>,
    incoming: BlockFifo<Beat>,
    counts: Reg<Counts>,
    /// The beats that are not yet part of a burst.
    loose_beats: Reg<FlitCount>,
    flits_left: Reg<FlitCount>,
    /// The arriving payload is for this channel.
    taking: Reg<Bit>,
    ends_frame: Flop<Bit>,
    accepts: Signal<Local, Bit>,
    header: Signal<Local, ChannelHead>,
    arriving: Signal<Local, ChannelHead>,
    breaks: Signal<Local, Bit>,
    tag: Tag<Self>,
}

impl Channel {
    pub fn new() -> Self {
        Self {
            outgoing: Fifo::new(2 * MAX_PAYLOAD_FLITS),
            bursts: Fifo::new(16),
            incoming: BlockFifo::new(BUFFER_BEATS as usize),
            tag: Tag::with(named![BUFFER_BEATS, REPORT_BEATS, PATIENCE]),
            ..Self::default()
        }
    }
}

impl Logic for Channel {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, counts, loose_beats, flits_left, taking, ends_frame);
        clock!(self, clock, outgoing, bursts, incoming);
        self.failed.next = self.counts.q.val().failed;
        self.ports.failed.next = self.counts.q.val().failed;

        // A burst closes as soon as none is ahead of it, so packets are long only under load.
        self.ports.send_tready.next = self.connection.val().open
            && !self.counts.q.val().failed
            && self.counts.q.val().accepted != self.counts.q.val().limit
            && self.outgoing.push.ready.val()
            && self.bursts.push.ready.val();
        self.accepts.next = self.ports.send_tvalid.val() && self.ports.send_tready.val();
        self.counts.d.next.accepted = self.counts.q.val().accepted + self.accepts.val();
        self.outgoing.push.valid.next = self.accepts.val();
        self.outgoing.push.beat.next = self.ports.send_tdata.val();
        self.bursts.push.beat.next.beats = self.loose_beats.q.val() + self.accepts.val();
        self.bursts.push.beat.next.last = self.accepts.val() && self.ports.send_tlast.val();
        self.bursts.push.valid.next = (self.accepts.val()
            && (self.ports.send_tlast.val()
                || self.loose_beats.q.val().get_bits::<{ FLIT_COUNT_BITS - 1 }>(0).all()))
            || (!self.bursts.pop.valid.val() && (self.accepts.val() || self.loose_beats.q.val().any()));
        self.loose_beats.d.next = self.loose_beats.q.val() + self.accepts.val();
        if self.bursts.push.valid.val() {
            self.loose_beats.d.next = 0.into();
        }

        // Every header also carries the credit for the other direction. Without a burst, one goes alone when there
        // is news.
        self.header.next = 0.into();
        self.header.next.route.destination = self.connection.val().node;
        self.header.next.route.source = self.node.val();
        self.header.next.route.endpoint = engine::KERNEL.into();
        self.header.next.route.tie = self.number.val().get_bit(0);
        if self.bursts.pop.valid.val() {
            self.header.next.route.payload_flits = self.bursts.pop.beat.val().beats;
            self.header.next.last = self.bursts.pop.beat.val().last;
        }
        self.header.next.channel = self.connection.val().channel;
        self.header.next.key = self.connection.val().key;
        self.header.next.sequence = self.counts.q.val().sent;
        self.header.next.limit = self.counts.q.val().delivered + BUFFER_BEATS;
        self.header.next.greets = !self.counts.q.val().heard;
        self.header.next.failed = self.counts.q.val().failed;
        self.packets.valid.next =
            self.bursts.pop.valid.val() || (self.connection.val().open && !self.counts.q.val().told);
        self.packets.beat.next.aborted = false;
        self.packets.beat.next.data =
            Bits::<{ ChannelHead::BITS }>::from(self.header.val()).get_bits::<FLIT_BITS>(0);
        self.packets.beat.next.last = !self.bursts.pop.valid.val();
        if self.flits_left.q.val().any() {
            self.packets.beat.next.data = self.outgoing.pop.beat.val();
            self.packets.beat.next.last = self.flits_left.q.val() == 1;
        }
        self.outgoing.pop.ready.next = self.packets.ready.val() && self.flits_left.q.val().any();
        self.bursts.pop.ready.next = self.packets.ready.val() && self.flits_left.q.val() == 1;
        if self.counts.q.val().delivered - self.counts.q.val().reported >= REPORT_BEATS {
            self.counts.d.next.told = false;
        }
        if self.packets.valid.val() && self.packets.ready.val() {
            if self.flits_left.q.val().any() {
                self.flits_left.d.next = self.flits_left.q.val() - 1;
                self.counts.d.next.sent = self.counts.q.val().sent + 1;
            } else {
                self.flits_left.d.next = self.header.val().route.payload_flits;
                self.counts.d.next.reported = self.counts.q.val().delivered;
                self.counts.d.next.told = true;
            }
        }

        // The channel fails at a gap in the beats' count, at a cut packet, or when the other end has been silent
        // for too long.
        self.breaks.next = self.counts.q.val().silence > PATIENCE;
        if self.ticks.val().life {
            self.counts.d.next.told = false;
        }
        if self.ticks.val().eighth {
            self.counts.d.next.silence = self.counts.q.val().silence + self.counts.q.val().heard;
        }
        self.arriving.next = self.arrival.val().flit.data.get_bits::<{ ChannelHead::BITS }>(0).into();
        self.incoming.push.valid.next = false;
        self.incoming.push.beat.next.data = self.arrival.val().flit.data;
        self.incoming.push.beat.next.last = self.arrival.val().flit.last && self.ends_frame.q.val();
        if self.arrival.val().valid && self.arrival.val().is_header {
            self.ends_frame.d.next = self.arriving.val().last;
            self.taking.d.next = false;
            if self.arriving.val().route.endpoint == engine::KERNEL
                && !self.arriving.val().route.undeliverable
                && self.arriving.val().route.source == self.connection.val().node
                && self.arriving.val().channel == self.number.val()
                && self.arriving.val().key == self.connection.val().key
            {
                self.taking.d.next = true;
                self.counts.d.next.heard = true;
                self.counts.d.next.silence = 0.into();
                self.counts.d.next.limit = self.arriving.val().limit;
                self.breaks.next = self.arriving.val().failed
                    || self.arriving.val().sequence != self.counts.q.val().received;
                if self.arriving.val().greets {
                    self.counts.d.next.told = false;
                }
            }
        } else if self.arrival.val().valid && self.taking.q.val() && !self.counts.q.val().failed {
            self.breaks.next = self.arrival.val().flit.aborted;
            self.incoming.push.valid.next = !self.arrival.val().flit.aborted;
            self.counts.d.next.received = self.counts.q.val().received + 1;
        }
        self.counts.d.next.failed = self.counts.q.val().failed || self.breaks.val();

        self.ports.receive_tvalid.next = self.incoming.pop.valid.val() && self.connection.val().open;
        self.ports.receive_tdata.next = self.incoming.pop.beat.val().data;
        self.ports.receive_tlast.next = self.incoming.pop.beat.val().last;
        self.incoming.pop.ready.next = self.ports.receive_tready.val() || !self.connection.val().open;
        if self.ports.receive_tvalid.val() && self.ports.receive_tready.val() {
            self.counts.d.next.delivered = self.counts.q.val().delivered + 1;
        }

        // A closed channel still sends what it has taken, and drops what it has received.
        self.idle.next = !self.connection.val().open
            && !self.outgoing.pop.valid.val()
            && !self.incoming.pop.valid.val()
            && !self.incoming.level.val().any();
        if !self.connection.val().open {
            self.taking.d.next = false;
            if !self.outgoing.pop.valid.val() {
                self.counts.d.next = 0.into();
            }
        }
    }
}
