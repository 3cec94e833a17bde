//! Ends each piece of a write when the hard block has sent it.

use super::pieces::*;
use crate::formats::*;
use crate::pcie::crossing::UNCONFIRMED_WRITES;
use crate::prim::*;

/// From then on no later request or completion can pass the piece. When the host is lost, all unconfirmed
/// pieces fail, though some may have been sent. Latency: 1 cycle.
#[derive(LogicBlock, Default)]
pub struct WriteTracker {
    pub clock: Signal<In, Domain>,
    pub host_up: Signal<In, Bit>,
    pub record: RevocableSink<WriteRecord>,
    pub sent: RevocableSink<Bit>,
    pub result: Signal<Out, WriteResult>,
    pub client: Signal<Out, Bits<3>>,
    /// No write waits for the host.
    pub quiet: Signal<Out, Bit>,
    records: Fifo<WriteRecord>,
    /// The records of pieces that went to the adapter.
    unconfirmed: Reg<Bits<6>>,
    last_result: Reg<WriteResult>,
    last_client: Flop<Bits<3>>,
    oldest: Signal<Local, WriteRecord>,
    went_out: Signal<Local, Bit>,
    tag: Tag<Self>,
}

impl WriteTracker {
    pub fn new() -> Self {
        Self { records: Fifo::new(UNCONFIRMED_WRITES), ..Self::default() }
    }
}

impl Logic for WriteTracker {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, unconfirmed, last_result, last_client);
        clock!(self, clock, records);
        self.record.ready.next = self.records.push.ready.val();
        self.records.push.valid.next = self.record.valid.val() && self.record.ready.val();
        self.records.push.beat.next = self.record.beat.val();
        self.result.next = self.last_result.q.val();
        self.client.next = self.last_client.q.val();
        self.quiet.next = self.unconfirmed.q.val() == 0 && !self.sent.valid.val();

        self.oldest.next = self.records.pop.beat.val();
        self.last_result.d.next.failed = self.oldest.val().discarded || !self.host_up.val();
        self.records.pop.ready.next = self.last_result.d.val().failed || self.sent.valid.val();
        self.sent.ready.next =
            !self.host_up.val() || !self.records.pop.valid.val() || !self.oldest.val().discarded;
        self.last_result.d.next.valid = self.records.pop.valid.val() && self.records.pop.ready.val();
        self.last_result.d.next.last = self.oldest.val().last;
        self.last_client.d.next = self.oldest.val().client;

        self.went_out.next =
            self.record.valid.val() && self.records.push.ready.val() && !self.record.beat.val().discarded;
        self.unconfirmed.d.next = self.unconfirmed.q.val() + self.went_out.val();
        if self.last_result.d.val().valid && !self.oldest.val().discarded {
            self.unconfirmed.d.next = self.unconfirmed.q.val() - 1 + self.went_out.val();
        }
    }
}
