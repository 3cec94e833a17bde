//! Serves the queues in turn, one packet each.
//!
//! After a rewind a queue sends its operations again, and passes over those that have been answered. A local failure
//! travels down the stream, as a FAILURE packet, so that the far end refuses whatever follows it.
//! One packet takes 4 cycles, and its job is offered in the fourth.

use toroid_spec::rdma::{op, status};

use super::atomic_limit::AtomicLimit;
use super::composer::{Composer, Refusal};
use super::numbering::Numbering;
use super::operation_table::Recalled;
use super::slicer::Slicer;
use super::stream_index::{StreamId, StreamIndex};
use super::types::*;
use crate::network::Word;
use crate::prim::*;

states! { enum Phase { Pick, Load, Cut, Issue } }

bundle! {
    /// What the retirer knows of each queue.
    pub struct Windows {
        /// No operation is under way.
        pub empty: QueueSet,
        /// No further operation can start.
        pub full: QueueSet,
        /// No further packet may ask for data.
        pub awaits_data: QueueSet,
        /// No packet may be issued until the queue has been rewound.
        pub paused: QueueSet,
        /// For one cycle: it has been.
        pub rewound: QueueSet,
        /// For one cycle: an operation has retired with an error.
        pub failing: QueueSet,
        /// Operations end without an answer, so no new one may follow them.
        pub giving_up: QueueSet,
    }
}

#[derive(LogicBlock, Default)]
pub struct Sequencer {
    pub clock: Signal<In, Domain>,
    pub place: Signal<In, Place>,
    pub flags: Signal<In, QueueFlags>,
    pub windows: Signal<In, Windows>,
    /// Long operations should now ask for a sign of progress.
    pub progress_due: Signal<In, Bit>,
    /// These go to and come from [`Submissions`](super::submissions::Submissions).
    pub available: Signal<In, QueueSet>,
    pub repeating: Signal<In, QueueSet>,
    pub read: Signal<Out, QueueEvent>,
    pub begins: Signal<Out, Bit>,
    pub ends: Signal<Out, Bit>,
    pub id: Signal<In, Id>,
    pub descriptor: Signal<In, Descriptor>,
    pub trailer: Signal<In, Word>,
    /// What the operation table has on that descriptor, a cycle later.
    pub recalled: Signal<In, Recalled>,
    /// The owner of the job's queue.
    pub owner: Signal<In, Bits<8>>,
    /// If the packet has a payload flit that is not from memory, `trailer` is that flit.
    pub job: Source<Job>,
    pub issued: Signal<Out, Issued>,
    /// The issued packet asks for data.
    pub asks_data: Signal<Out, Bit>,
    /// The queue whose packet is being made.
    pub serving: Signal<Out, QueueSet>,
    arbiter: Arbiter<32, 5>,
    slicer: Slicer,
    composer: Composer,
    index: StreamIndex,
    numbering: Numbering,
    atomics: AtomicLimit,
    phase: Reg<Phase>,
    current: Flop<QueueId>,
    /// `descriptor`, a cycle later and so without the delay of its RAM.
    held: Flop<Descriptor>,
    stream: Flop<StreamId>,
    stream_exists: Flop<Bit>,
    first: Flop<Bit>,
    is_repeat: Flop<Bit>,
    /// Why the operation ends here, if it does.
    refusal: Flop<Refusal>,
    progress: Flop<Bit>,
    /// Queues in the middle of an operation.
    started: Reg<QueueSet>,
    /// Queues whose next new descriptor waits until none is under way.
    fenced: Reg<QueueSet>,
    failed: Reg<QueueSet>,
    flushing: Reg<QueueSet>,
    progress_owed: Reg<QueueSet>,
    /// `current`, as one bit.
    mine: Flop<QueueSet>,
    next_started: Signal<Local, QueueSet>,
    next_fenced: Signal<Local, QueueSet>,
    next_failed: Signal<Local, QueueSet>,
    next_flushing: Signal<Local, QueueSet>,
    /// The packet is the first of an operation that has not been issued before.
    is_new: Signal<Local, Bit>,
    is_empty: Signal<Local, Bit>,
    sent: Signal<Local, Bit>,
    tag: Tag<Self>,
}

impl Sequencer {
    pub fn new(queues: usize, max_nodes: usize) -> Self {
        Self {
            slicer: Slicer::new(queues),
            index: StreamIndex::new(queues),
            numbering: Numbering::new(queues, max_nodes),
            atomics: AtomicLimit::new(queues),
            ..Self::default()
        }
    }
}

impl Logic for Sequencer {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, phase, current, stream, stream_exists, first, is_repeat, refusal, progress);
        dff_setup!(self, clock, mine, started, fenced, failed, flushing, progress_owed);
        clock!(self, clock, held, arbiter, slicer, index, numbering, atomics);
        self.held.d.next = self.descriptor.val();
        self.is_new.next = self.first.q.val() && !self.is_repeat.q.val();
        self.is_empty.next = (self.windows.val().empty & self.mine.q.val()).any();

        self.arbiter.request.next = !self.windows.val().paused
            & !self.windows.val().awaits_data
            & (self.started.q.val()
                | self.repeating.val()
                | (self.available.val() & !self.windows.val().full & !self.fenced.q.val()));
        self.arbiter.taken.next = self.phase.q.val() == Phase::Pick;
        self.read.next.valid = self.phase.q.val() == Phase::Pick;
        self.read.next.queue = self.arbiter.winner.val();
        self.job.valid.next = self.phase.q.val() == Phase::Issue;
        self.sent.next = self.job.valid.val() && self.job.ready.val();
        self.next_started.next = self.started.q.val() & !self.windows.val().rewound;
        self.next_fenced.next = self.fenced.q.val() & !self.windows.val().empty;
        self.next_failed.next =
            (self.failed.q.val() | self.windows.val().failing) & !self.flags.val().opening;
        self.next_flushing.next =
            (self.flushing.q.val() | self.windows.val().giving_up) & !self.flags.val().opening;
        self.serving.next = self.mine.q.val();

        match self.phase.q.val() {
            Phase::Pick => {
                self.serving.next = 0.into();
                self.mine.d.next = self.arbiter.grant.val();
                self.current.d.next = self.arbiter.winner.val();
                self.first.d.next = !(self.started.q.val() & self.arbiter.grant.val()).any();
                self.is_repeat.d.next = (self.repeating.val() & self.arbiter.grant.val()).any();
                if self.arbiter.request.val().any() {
                    self.phase.d.next = Phase::Load;
                }
            }
            Phase::Load => {
                self.stream.d.next = self.index.stream.val();
                self.stream_exists.d.next = self.index.exists.val();
                self.phase.d.next = Phase::Cut;
                if self.is_new.val() && self.descriptor.val().fence && !self.is_empty.val() {
                    self.next_fenced.next = self.next_fenced.val() | self.mine.q.val();
                    self.phase.d.next = Phase::Pick;
                } else if self.is_new.val() && self.descriptor.val().recover {
                    self.next_failed.next =
                        (self.next_failed.val() & !self.mine.q.val()) | self.windows.val().failing;
                    self.next_flushing.next = self.next_flushing.val() & !self.mine.q.val();
                }
            }
            Phase::Cut => {
                self.phase.d.next = Phase::Issue;
                self.progress.d.next = (self.progress_owed.q.val() & self.mine.q.val()).any();
                self.progress_owed.d.next = self.progress_owed.q.val() & !self.mine.q.val();
                self.refusal.d.next.refused = true;
                // Most refusals of a whole operation stop all that follows in the queue, so no stream needs to know.
                self.refusal.d.next.silent = self.is_new.val();
                if !self.is_new.val() && !self.recalled.val().open {
                    // It has had its answer. The target need only hear that the rest will not come.
                    self.refusal.d.next.silent = self.first.q.val();
                    self.refusal.d.next.status = status::LOST.into();
                } else if !(self.flags.val().enabled & self.mine.q.val()).any() {
                    self.refusal.d.next.status = status::ABORTED.into();
                } else if self.is_new.val() && self.held.q.val().op == op::UNREADABLE {
                    // Its node is unknown, so no stream can be told. Nothing more may leave this queue.
                    self.refusal.d.next.status = status::LOCAL_PCIE.into();
                    self.next_flushing.next = self.next_flushing.val() | self.mine.q.val();
                } else if self.is_new.val()
                    && ((self.flushing.q.val() & self.mine.q.val()).any()
                        || (self.held.q.val().fence && (self.failed.q.val() & self.mine.q.val()).any()))
                {
                    self.refusal.d.next.status = status::FLUSHED.into();
                    self.next_flushing.next = self.next_flushing.val() | self.mine.q.val();
                } else if !self.stream_exists.q.val() {
                    self.refusal.d.next.status = status::UNREACHABLE.into();
                } else if self.is_new.val() && self.atomics.waits.val() {
                    self.next_fenced.next = self.next_fenced.val() | self.mine.q.val();
                    self.phase.d.next = Phase::Pick;
                } else {
                    self.refusal.d.next.refused = self.first.q.val() && !self.slicer.slice.val().valid;
                    self.refusal.d.next.silent = false;
                    self.refusal.d.next.status = status::INVALID.into();
                }
            }
            Phase::Issue => {
                if self.job.ready.val() {
                    self.phase.d.next = Phase::Pick;
                    self.next_started.next = self.next_started.val() | self.mine.q.val();
                    if self.composer.job.val().packet.head.last {
                        self.next_started.next = self.next_started.val() & !self.mine.q.val();
                    }
                }
            }
        }
        self.started.d.next = self.next_started.val();
        self.fenced.d.next = self.next_fenced.val();
        self.failed.d.next = self.next_failed.val();
        self.flushing.d.next = self.next_flushing.val();
        if self.progress_due.val() {
            self.progress_owed.d.next = 0xFFFF_FFFF_u64.into();
        }

        self.slicer.queue.next = self.current.q.val();
        self.slicer.descriptor.next = self.descriptor.val();
        self.slicer.held.next = self.held.q.val();
        self.slicer.trailer.next = self.trailer.val();
        self.slicer.first.next = self.first.q.val();
        self.slicer.advance.next = self.sent.val();
        self.index.corner.next = self.place.val().corner;
        self.index.node.next = self.descriptor.val().node;
        self.index.queue.next = self.current.q.val();
        self.numbering.look_up.next = self.phase.q.val() == Phase::Cut;
        self.numbering.queue.next = self.current.q.val();
        self.numbering.stream.next = self.stream.q.val();
        self.numbering.first.next = self.first.q.val();
        self.numbering.is_repeat.next = self.is_repeat.q.val();
        self.numbering.kept.next = self.recalled.val().number;
        self.numbering.advance.next = self.sent.val() && !self.refusal.q.val().silent;
        self.atomics.look_up.next = self.phase.q.val() == Phase::Cut;
        self.atomics.queue.next = self.current.q.val();
        self.atomics.stream.next = self.stream.q.val();
        self.atomics.is_atomic.next = self.held.q.val().op == op::FETCH_ADD
            || self.held.q.val().op == op::SWAP
            || self.held.q.val().op == op::COMPARE_SWAP;
        self.atomics.empty.next = self.is_empty.val();
        self.atomics.begins.next = self.begins.val();

        self.composer.place.next = self.place.val();
        self.composer.descriptor.next = self.held.q.val();
        self.composer.trailer.next = self.trailer.val();
        self.composer.slice.next = self.slicer.slice.val();
        self.composer.first.next = self.first.q.val();
        self.composer.refusal.next = self.refusal.q.val();
        self.composer.owner.next = self.owner.val();
        self.job.beat.next = self.composer.job.val();
        self.job.beat.next.packet.head.queue = self.current.q.val();
        self.job.beat.next.packet.head.id = self.id.val();
        if !self.first.q.val() {
            self.job.beat.next.packet.head.id = self.recalled.val().number.get_bits::<7>(0);
        }
        self.job.beat.next.packet.head.repeat = self.is_repeat.q.val();
        self.job.beat.next.packet.head.sequence = self.numbering.number.val();
        self.job.beat.next.packet.head.progress = self.progress.q.val();
        self.begins.next = self.sent.val() && self.is_new.val();
        self.ends.next = self.sent.val() && self.composer.job.val().packet.head.last;

        self.issued.next.valid = self.sent.val();
        self.issued.next.first = self.first.q.val();
        self.issued.next.repeat = self.is_repeat.q.val();
        self.issued.next.queue = self.current.q.val();
        self.issued.next.id = self.id.val();
        self.issued.next.node = self.held.q.val().node;
        self.issued.next.sequence = self.numbering.number.val();
        self.issued.next.restart = self.held.q.val().restart;
        self.issued.next.signal = self.held.q.val().signal;
        self.issued.next.is_get = self.held.q.val().op == op::GET;
        self.issued.next.key = self.held.q.val().local_key;
        self.issued.next.address = self.held.q.val().local_address;
        self.issued.next.silent = self.refusal.q.val().silent;
        self.issued.next.status = self.refusal.q.val().status;
        self.asks_data.next = self.composer.asks_data.val();
    }
}
