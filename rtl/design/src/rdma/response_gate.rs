//! Judges each response, and keeps whether each local operation still awaits one.
//!
//! A response counts only if it names an open operation by its node and its number, and only in its turn: after the
//! answers to all earlier operations of the stream. So however late it is, it fits no other operation, and a GET
//! that is sent again never overwrites a later one. An expiry takes the same way, so no data follows it.

use toroid_spec::rdma::{WINDOW, op, status};

use super::operation_table::{SLOT_BITS, Slot};
use super::stream_index::{STREAM_BITS, StreamIndex};
use super::types::*;
use crate::network::Node;
use crate::prim::*;

bundle! {
    struct Request {
        node: Node,
        number: Number,
        restart: Bit,
        is_get: Bit,
        key: Bits<24>,
        address: Bits<48>,
    }

    struct Awaited {
        open: Bit,
        /// A GET's data has come without a gap, from its first packet to the one before `sequence`.
        unbroken: Bit,
        sequence: Number,
    }

    struct Turn {
        number: Number,
        /// An operation has ended without the target's word. The target may since have had it, and those behind it.
        in_doubt: Bit,
    }
}

/// `verdict` follows `head` by one cycle, and `is_open` follows `recall` by one. `answered` may come one cycle after
/// `verdict`.
#[derive(LogicBlock, Default)]
pub struct ResponseGate {
    pub clock: Signal<In, Domain>,
    pub corner: Signal<In, Node>,
    /// An operation starts, in this slot.
    pub starts: Signal<In, Bit>,
    pub started: Signal<In, Issued>,
    pub started_slot: Signal<In, Slot>,
    /// The response in the receiver's hands, and its operation's slot.
    pub head: Signal<In, Head>,
    pub slot: Signal<In, Slot>,
    pub is_expiry: Signal<In, Bit>,
    pub verdict: Signal<Out, Verdict>,
    /// The receiver has dealt with it. The beat says that a dead link has cut its payload short.
    pub answered: Sink<Bit>,
    pub answer: Signal<Out, Answer>,
    pub recall: Signal<In, Slot>,
    pub is_open: Signal<Out, Bit>,
    index: StreamIndex,
    requests: Ram<Request, SLOT_BITS>,
    awaited: Ram<Awaited, SLOT_BITS>,
    /// A copy of `awaited`'s first field, for `recall`.
    opens: Ram<Bit, SLOT_BITS>,
    turns: Ram<Turn, STREAM_BITS>,
    /// What was found in the cycle before: the response is its operation's turn; it leaves no gap; it is the last.
    fits: Flop<Bit>,
    follows: Flop<Bit>,
    closes: Flop<Bit>,
    in_doubt: Flop<Bit>,
    told: Reg<Answer>,
    request: Signal<Local, Request>,
    is_data: Signal<Local, Bit>,
    is_failure: Signal<Local, Bit>,
    was_in_doubt: Signal<Local, Bit>,
    taken: Signal<Local, Bit>,
    tag: Tag<Self>,
}

impl ResponseGate {
    pub fn new(queues: usize, max_nodes: usize) -> Self {
        Self {
            index: StreamIndex::new(queues),
            requests: Ram::new(queues * WINDOW),
            awaited: Ram::zeroed(queues * WINDOW),
            opens: Ram::new(queues * WINDOW),
            turns: Ram::zeroed(queues * max_nodes),
            ..Self::default()
        }
    }
}

impl Logic for ResponseGate {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, index, requests, awaited, opens, turns, fits, follows, closes, in_doubt, told);
        self.index.corner.next = self.corner.val();
        self.index.node.next = self.head.val().route.source;
        self.index.queue.next = self.head.val().queue;
        self.requests.read.next = true;
        self.requests.read_address.next = self.slot.val();
        self.awaited.read.next = true;
        self.awaited.read_address.next = self.slot.val();
        self.turns.read.next = true;
        self.turns.read_address.next = self.index.stream.val();
        self.opens.read.next = true;
        self.opens.read_address.next = self.recall.val();
        self.is_open.next = self.opens.read_data.val();

        self.request.next = self.requests.read_data.val();
        self.is_data.next = self.head.val().op == op::DATA;
        self.is_failure.next = self.head.val().op == op::FAILURE;
        self.fits.d.next = self.awaited.read_data.val().open
            && !self.head.val().route.undeliverable
            && self.request.val().node == self.head.val().route.source
            && self.request.val().number == self.head.val().sequence
            && (self.request.val().is_get || !self.is_data.val())
            && (self.request.val().restart
                || self.is_expiry.val()
                || self.turns.read_data.val().number == self.head.val().sequence);
        self.follows.d.next = !self.is_data.val()
            || self.head.val().first
            || (self.awaited.read_data.val().unbroken
                && self.awaited.read_data.val().sequence == self.head.val().key.get_bits::<16>(0));
        self.closes.d.next = self.head.val().last || self.is_failure.val();
        self.was_in_doubt.next = self.turns.read_data.val().in_doubt && !self.request.val().restart;
        self.in_doubt.d.next = self.was_in_doubt.val()
            || self.is_expiry.val()
            || (self.is_failure.val() && self.head.val().code == status::UNREACHABLE);

        self.verdict.next.ignored = !self.fits.d.val() || !self.follows.d.val();
        self.verdict.next.duplicate = false;
        self.verdict.next.key = self.request.val().key;
        self.verdict.next.address = self.request.val().address;
        self.verdict.next.ok = false;
        if self.is_failure.val() && self.head.val().code == status::FLUSHED && self.was_in_doubt.val() {
            self.verdict.next.status = status::LOST.into();
        } else if self.is_failure.val() {
            self.verdict.next.status = self.head.val().code;
        } else if self.head.val().op == op::ACK && self.request.val().is_get {
            // Its repeat went out as a FAILURE, and the target has taken that for a duplicate.
            self.verdict.next.status = status::LOCAL_KEY.into();
        } else {
            self.verdict.next.ok = true;
            self.verdict.next.status = status::OK.into();
        }

        self.answered.ready.next = !self.starts.val();
        self.taken.next = self.fits.q.val() && self.follows.q.val() && !self.answered.beat.val();
        self.requests.write.next = self.starts.val();
        self.requests.write_address.next = self.started_slot.val();
        self.requests.write_data.next.node = self.started.val().node;
        self.requests.write_data.next.number = self.started.val().sequence;
        self.requests.write_data.next.restart = self.started.val().restart;
        self.requests.write_data.next.is_get = self.started.val().is_get;
        self.requests.write_data.next.key = self.started.val().key;
        self.requests.write_data.next.address = self.started.val().address;
        self.awaited.write.next = self.starts.val() || (self.answered.valid.val() && self.fits.q.val());
        self.awaited.write_address.next = self.slot.val();
        self.awaited.write_data.next.open = !(self.taken.val() && self.closes.q.val());
        self.awaited.write_data.next.unbroken = self.taken.val();
        self.awaited.write_data.next.sequence = self.head.val().key.get_bits::<16>(0) + 1;
        if self.starts.val() {
            self.awaited.write_address.next = self.started_slot.val();
            self.awaited.write_data.next.open = !self.started.val().silent;
            self.awaited.write_data.next.unbroken = false;
        }
        self.opens.write.next = self.awaited.write.val();
        self.opens.write_address.next = self.awaited.write_address.val();
        self.opens.write_data.next = self.awaited.write_data.val().open;

        self.told.d.next.valid = self.answered.valid.val() && self.answered.ready.val();
        self.told.d.next.queue = self.head.val().queue;
        self.told.d.next.taken = self.taken.val();
        self.told.d.next.brings_data = self.is_data.val() || self.head.val().op == op::VALUE;
        self.told.d.next.is_failure = !self.verdict.val().ok;
        self.answer.next = self.told.q.val();
        self.turns.write.next = self.told.d.val().valid && self.taken.val() && self.closes.q.val();
        self.turns.write_address.next = self.index.stream.val();
        self.turns.write_data.next.number = self.head.val().sequence + 1;
        self.turns.write_data.next.in_doubt = self.in_doubt.q.val();
    }
}
