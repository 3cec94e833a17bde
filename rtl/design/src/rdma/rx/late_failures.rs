//! Remembers the flows in which a write has failed after its verdict, such as a GPU's that could not be confirmed.
//!
//! Later requests of such a flow have passed the gate by then. None of them may report success, since that would
//! vouch for the data; nor may a duplicate of the failed one. A restart of the flow ends this.

use crate::formats::*;
use crate::prim::*;
use crate::rdma::flow_index::{FLOW_BITS, FlowId, FlowIndex};
use crate::rdma::types::*;

bundle! {
    /// It applies while the flow has this parity.
    pub struct Spoilt {
        pub valid: Bit,
        pub parity: Bit,
    }

    /// A change for the gate's copy, for one cycle.
    pub struct LateFailure {
        pub valid: Bit,
        pub flow: FlowId,
        pub spoilt: Spoilt,
    }

    struct Record {
        spoilt: Spoilt,
        /// The operation that failed.
        number: Number,
    }
}

/// `is_tainted` follows `outcome` by two cycles.
#[derive(LogicBlock, Default)]
pub struct LateFailures {
    pub clock: Signal<In, Domain>,
    pub corner: Signal<In, Node>,
    /// The oldest that is not committed.
    pub outcome: Signal<In, Outcome>,
    /// Its operation, or an earlier one of its flow, has had a failed write.
    pub is_tainted: Signal<Out, Bit>,
    /// It is committed; and its own write has failed.
    pub commits: Signal<In, Bit>,
    pub fails: Signal<In, Bit>,
    pub change: Signal<Out, LateFailure>,
    index: FlowIndex,
    records: Ram<Record, FLOW_BITS>,
    applies: Flop<Bit>,
    tainted: Flop<Bit>,
    tag: Tag<Self>,
}

impl LateFailures {
    pub fn new(queues: usize, max_nodes: usize) -> Self {
        Self { index: FlowIndex::new(queues), records: Ram::zeroed(queues * max_nodes), ..Self::default() }
    }
}

impl Logic for LateFailures {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, index, records, applies, tainted);
        self.index.corner.next = self.corner.val();
        self.index.node.next = self.outcome.val().source;
        self.index.queue.next = self.outcome.val().queue;
        self.records.read.next = true;
        self.records.read_address.next = self.index.flow.val();
        self.applies.d.next = self.records.read_data.val().spoilt.valid
            && self.records.read_data.val().spoilt.parity == self.outcome.val().place.parity;
        // Numbers wrap, so the sign of their difference tells which operation came later.
        self.tainted.d.next = self.applies.d.val()
            && !(self.outcome.val().place.number - self.records.read_data.val().number).get_bit(15);
        self.is_tainted.next = self.tainted.q.val() && self.outcome.val().place.valid;

        // The first failure stands. Any other record is wiped, so that it cannot apply again two restarts later.
        self.change.next.valid =
            self.commits.val() && self.outcome.val().place.valid && !self.applies.q.val();
        self.change.next.flow = self.index.flow.val();
        self.change.next.spoilt.valid = self.fails.val();
        self.change.next.spoilt.parity = self.outcome.val().place.parity;
        self.records.write.next = self.change.val().valid;
        self.records.write_address.next = self.index.flow.val();
        self.records.write_data.next.spoilt = self.change.val().spoilt;
        self.records.write_data.next.number = self.outcome.val().place.number;
    }
}
