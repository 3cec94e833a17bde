//! Says when a queue must go back to its oldest operation, because packets may have been lost.
//!
//! That is so for all queues when the routes have changed, and for one that has timed out. The queue stops first,
//! and its packets leave the send pipeline, so that none of them is counted for the new pass.

use crate::formats::*;
use crate::prim::*;
use crate::rdma::counters::UpDownCounter;

#[derive(LogicBlock, Default)]
pub struct Rewinder {
    pub clock: Signal<In, Domain>,
    /// The routes are changing.
    pub rerouting: Signal<In, Bit>,
    /// For one cycle.
    pub timed_out: Signal<In, QueueSet>,
    pub empty: Signal<In, QueueSet>,
    /// The queue in the scheduler's hands.
    pub serving: Signal<In, QueueSet>,
    /// A packet enters the send pipeline, and one leaves it.
    pub issued: Signal<In, QueueEvent>,
    pub departed: Signal<In, QueueEvent>,
    /// The scheduler must not turn to these.
    pub paused: Signal<Out, QueueSet>,
    /// These can go back now.
    pub ready: Signal<Out, QueueSet>,
    /// For one cycle: this one has.
    pub rewound: Signal<In, QueueSet>,
    in_pipeline: UpDownCounter<7>,
    due: Reg<QueueSet>,
    quiet: Reg<QueueSet>,
    tag: Tag<Self>,
}

impl Rewinder {
    pub fn new(queues: usize) -> Self {
        Self { in_pipeline: UpDownCounter::new(queues), ..Self::default() }
    }
}

impl Logic for Rewinder {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, in_pipeline, due, quiet);
        self.in_pipeline.up.next = self.issued.val();
        self.in_pipeline.down.next = self.departed.val();
        self.in_pipeline.clear.next = 0.into();
        self.paused.next = self.due.q.val();
        self.ready.next = self.due.q.val() & self.quiet.q.val();

        self.due.d.next = (self.due.q.val() | self.timed_out.val()) & !self.rewound.val() & !self.empty.val();
        self.quiet.d.next = self.due.q.val() & !self.serving.val() & !self.in_pipeline.nonzero.val();
        if self.rerouting.val() {
            self.due.d.next = !bits::<MAX_QUEUES>(0);
            self.quiet.d.next = 0.into();
        }
    }
}
