//! Which descriptor each queue sends next. That is a new one, or after a rewind one that has been sent before.

use crate::formats::*;
use crate::prim::*;
use crate::rdma::types::*;

/// `begins` and `ends` concern the descriptor that was read last, and come at least three cycles after `read`.
#[derive(LogicBlock, Default)]
pub struct SendCursor {
    pub clock: Signal<In, Domain>,
    pub opening: Signal<In, QueueSet>,
    pub read: Signal<In, QueueEvent>,
    /// The next descriptor of `read`'s queue, in the same cycle.
    pub next_id: Signal<Out, Id>,
    /// The one that was read last.
    pub current: Signal<Out, OperationId>,
    /// Its first packet is issued for the first time.
    pub begins: Signal<In, Bit>,
    /// Its last packet is issued.
    pub ends: Signal<In, Bit>,
    /// Takes a queue back to this operation.
    pub rewind: Sink<OperationId>,
    /// Queues whose next descriptor has been sent before.
    pub repeating: Signal<Out, QueueSet>,
    /// The same for the next cycle.
    pub will_repeat: Signal<Out, QueueSet>,
    next_ids: LutRam<Id, QUEUE_BITS>,
    /// The last one that each queue has begun.
    newest_ids: LutRam<Id, QUEUE_BITS>,
    /// A queue that has opened, and whose id is cleared when the RAM's port is free.
    opened: Reg<QueueEvent>,
    last_read: Flop<OperationId>,
    is_newest: Flop<Bit>,
    rewound: Reg<QueueSet>,
    tag: Tag<Self>,
}

impl SendCursor {
    pub fn new(queues: usize) -> Self {
        Self { next_ids: LutRam::new(queues), newest_ids: LutRam::new(queues), ..Self::default() }
    }
}

impl Logic for SendCursor {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, opened, last_read, is_newest, rewound);
        clock!(self, clock, next_ids, newest_ids);
        self.next_ids.read_address.next = self.read.val().queue;
        self.next_id.next = self.next_ids.read_data.val();
        if self.read.val().valid {
            self.last_read.d.next.queue = self.read.val().queue;
            self.last_read.d.next.id = self.next_ids.read_data.val();
        }
        self.current.next = self.last_read.q.val();
        self.repeating.next = self.rewound.q.val();
        self.will_repeat.next = self.rewound.d.val();

        self.newest_ids.write.next = self.begins.val();
        self.newest_ids.write_address.next = self.last_read.q.val().queue;
        self.newest_ids.write_data.next = self.last_read.q.val().id;
        self.newest_ids.read_address.next = self.last_read.q.val().queue;
        self.is_newest.d.next = self.newest_ids.read_data.val() == self.last_read.q.val().id;

        // Three things share the RAM's write port, in this order:
        // an operation's end, a queue's opening, and a rewind.
        self.rewind.ready.next = !self.ends.val() && !self.opened.q.val().valid;
        self.next_ids.write.next = self.ends.val() || self.opened.q.val().valid || self.rewind.valid.val();
        self.next_ids.write_address.next = self.rewind.beat.val().queue;
        self.next_ids.write_data.next = self.rewind.beat.val().id;
        if self.ends.val() {
            self.next_ids.write_address.next = self.last_read.q.val().queue;
            self.next_ids.write_data.next = self.last_read.q.val().id + 1;
            if self.is_newest.q.val() {
                self.rewound.d.next =
                    self.rewound.q.val() & !(bits::<MAX_QUEUES>(1) << self.last_read.q.val().queue);
            }
        } else if self.opened.q.val().valid {
            self.next_ids.write_address.next = self.opened.q.val().queue;
            self.next_ids.write_data.next = 0.into();
            self.opened.d.next.valid = false;
        } else if self.rewind.valid.val() {
            self.rewound.d.next =
                self.rewound.q.val() | (bits::<MAX_QUEUES>(1) << self.rewind.beat.val().queue);
        }
        for i in 0..MAX_QUEUES {
            if self.opening.val().get_bit(i) {
                self.opened.d.next.valid = true;
                self.opened.d.next.queue = i.to_bits::<QUEUE_BITS>();
            }
        }
    }
}
