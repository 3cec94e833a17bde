//! Numbers the flows: one for each pair of a queue and a node.

use crate::formats::*;
use crate::prim::*;

pub const FLOW_BITS: usize = 17;
pub type FlowId = Bits<FLOW_BITS>;

/// Packs the coordinates, each into as many bits as its ring needs, above the queue, in the same cycle.
/// A change of `corner` takes two cycles.
#[derive(LogicBlock, Default)]
pub struct FlowIndex {
    pub clock: Signal<In, Domain>,
    pub corner: Signal<In, Node>,
    pub node: Signal<In, Node>,
    pub queue: Signal<In, QueueId>,
    pub flow: Signal<Out, FlowId>,
    /// The node is part of the torus, and the queue exists.
    pub exists: Signal<Out, Bit>,
    x_bits: Flop<Bits<3>>,
    y_bits: Flop<Bits<3>>,
    z_shift: Flop<Bits<4>>,
    tag: Tag<Self>,
    _queue_bits: u64,
}

impl FlowIndex {
    pub fn new(queues: usize) -> Self {
        let bits = queues.ilog2().into();
        Self { tag: Tag::with(&[("_queue_bits", bits)]), _queue_bits: bits, ..Self::default() }
    }
}

impl Logic for FlowIndex {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, x_bits, y_bits, z_shift);
        // A ring needs as many bits as the highest coordinate in it has.
        self.x_bits.d.next = 0.into();
        self.y_bits.d.next = 0.into();
        for i in 0..6 {
            if self.corner.val().x.get_bit(i) {
                self.x_bits.d.next = (i + 1).to_bits();
            }
            if self.corner.val().y.get_bit(i) {
                self.y_bits.d.next = (i + 1).to_bits();
            }
        }
        self.z_shift.d.next = self.x_bits.q.val().get_bits::<4>(0) + self.y_bits.q.val().get_bits::<4>(0);

        self.flow.next = self.queue.val().get_bits::<FLOW_BITS>(0)
            | ((self.node.val().x.get_bits::<FLOW_BITS>(0)
                | (self.node.val().y.get_bits::<FLOW_BITS>(0) << self.x_bits.q.val())
                | (self.node.val().z.get_bits::<FLOW_BITS>(0) << self.z_shift.q.val()))
                << self._queue_bits);
        self.exists.next = self.node.val().x <= self.corner.val().x
            && self.node.val().y <= self.corner.val().y
            && self.node.val().z <= self.corner.val().z
            && !(self.queue.val() >> self._queue_bits).any();
    }
}
