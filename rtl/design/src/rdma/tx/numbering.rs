//! Gives each operation its number in its flow, and each packet its `sequence`.
//!
//! An operation keeps its number when it is sent again, which is how the target knows a duplicate.

use crate::formats::*;
use crate::prim::*;
use crate::rdma::flow_index::{FLOW_BITS, FlowId};
use crate::rdma::types::*;

bundle! {
    struct Count {
        used: Bit,
        following: Number,
    }
}

/// The inputs are steady from `look_up` until `advance`. `number`, the packet's `sequence`, is valid from one cycle after `look_up`.
#[derive(LogicBlock, Default)]
pub struct Numbering {
    pub clock: Signal<In, Domain>,
    pub look_up: Signal<In, Bit>,
    pub queue: Signal<In, QueueId>,
    pub flow: Signal<In, FlowId>,
    pub first: Signal<In, Bit>,
    pub is_repeat: Signal<In, Bit>,
    /// With `look_up`: the number of an operation that is repeated.
    pub kept: Signal<In, Number>,
    pub number: Signal<Out, Number>,
    /// The packet is sent.
    pub advance: Signal<In, Bit>,
    counts: Ram<Count, FLOW_BITS>,
    /// That of each queue's next packet, in the middle of an operation.
    sequences: LutRam<Number, QUEUE_BITS>,
    cycles: Reg<Number>,
    /// The sequence, unless the flow's count gives it.
    other: Flop<Number>,
    is_new: Flop<Bit>,
    tag: Tag<Self>,
}

impl Numbering {
    pub fn new(queues: usize, max_nodes: usize) -> Self {
        Self { counts: Ram::zeroed(queues * max_nodes), sequences: LutRam::new(queues), ..Self::default() }
    }
}

impl Logic for Numbering {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles, other, is_new);
        clock!(self, clock, counts, sequences);
        self.cycles.d.next = self.cycles.q.val() + 1;
        self.counts.read.next = self.look_up.val();
        self.counts.read_address.next = self.flow.val();
        self.sequences.read_address.next = self.queue.val();
        if self.look_up.val() {
            self.is_new.d.next = self.first.val() && !self.is_repeat.val();
            // A flow starts at an arbitrary number. The target may remember it from before this FPGA was configured.
            self.other.d.next = self.cycles.q.val();
            if !self.first.val() {
                self.other.d.next = self.sequences.read_data.val();
            } else if self.is_repeat.val() {
                self.other.d.next = self.kept.val();
            }
        }
        self.number.next = self.other.q.val();
        if self.is_new.q.val() && self.counts.read_data.val().used {
            self.number.next = self.counts.read_data.val().following;
        }

        self.sequences.write.next = self.advance.val();
        self.sequences.write_address.next = self.queue.val();
        self.sequences.write_data.next = self.number.val() + 1;
        self.counts.write.next = self.advance.val() && self.is_new.q.val();
        self.counts.write_address.next = self.flow.val();
        self.counts.write_data.next.used = true;
        self.counts.write_data.next.following = self.sequences.write_data.val();
    }
}
