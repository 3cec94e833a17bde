//! Allows each flow one atomic operation at a time, because its target keeps one old value for a repeat.
//!
//! It remembers the nodes that a queue has sent atomic operations to since it was last empty, by the low bits of
//! their numbers. Nodes that share those only wait needlessly.

use crate::formats::*;
use crate::prim::*;
use crate::rdma::flow_index::FlowId;

type NodeSet = Bits<32>;

/// `waits` follows the inputs in the same cycle. `begins` comes after a cycle with `look_up`.
#[derive(LogicBlock, Default)]
pub struct AtomicLimit {
    pub clock: Signal<In, Domain>,
    pub look_up: Signal<In, Bit>,
    pub queue: Signal<In, QueueId>,
    pub flow: Signal<In, FlowId>,
    pub is_atomic: Signal<In, Bit>,
    /// No operation of the queue is under way.
    pub empty: Signal<In, Bit>,
    /// The operation must wait until that is so.
    pub waits: Signal<Out, Bit>,
    /// The operation starts.
    pub begins: Signal<In, Bit>,
    busy_nodes: LutRam<NodeSet, QUEUE_BITS>,
    updated: Flop<NodeSet>,
    node: Signal<Local, Bits<5>>,
    busy: Signal<Local, NodeSet>,
    tag: Tag<Self>,
    _queue_bits: u64,
}

impl AtomicLimit {
    pub fn new(queues: usize) -> Self {
        let bits = queues.ilog2().into();
        let tag = Tag::with(&[("_queue_bits", bits)]);
        Self { busy_nodes: LutRam::new(queues), tag, _queue_bits: bits, ..Self::default() }
    }
}

impl Logic for AtomicLimit {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, updated);
        clock!(self, clock, busy_nodes);
        self.node.next = (self.flow.val() >> self._queue_bits).get_bits::<5>(0);
        self.busy_nodes.read_address.next = self.queue.val();
        self.busy.next = self.busy_nodes.read_data.val();
        if self.empty.val() {
            self.busy.next = 0.into();
        }
        self.waits.next = self.is_atomic.val() && self.busy.val().get_bit(self.node.val().index());
        if self.look_up.val() {
            self.updated.d.next =
                self.busy.val() | ((bits::<32>(0) + self.is_atomic.val()) << self.node.val());
        }
        self.busy_nodes.write.next = self.begins.val();
        self.busy_nodes.write_address.next = self.queue.val();
        self.busy_nodes.write_data.next = self.updated.q.val();
    }
}
