//! The read and the arithmetic of an atomic operation.
//!
//! The receiver takes no other packet meanwhile, which is what makes it atomic among the card's operations.

use toroid_spec::rdma::op;

use crate::formats::*;
use crate::prim::*;

states! { enum Phase { Idle, Ask, Await, Modify, Done } }

/// `done` stays high, and the results steady, until `dismiss`.
#[derive(LogicBlock, Default)]
pub struct AtomicUnit {
    pub clock: Signal<In, Domain>,
    pub start: Signal<In, Bit>,
    /// The operation is to fail, and leave the word as it is.
    pub vetoed: Signal<In, Bit>,
    pub op: Signal<In, Bits<4>>,
    pub operands: Signal<In, Operands>,
    /// Asks for the word at the receiver's address, once all earlier writes are on their way.
    pub ask: Signal<Out, Bit>,
    pub asked: Signal<In, Bit>,
    pub word: Sink<ReadBeat>,
    /// For one cycle, the one before `done`: `modified` is the word to write.
    pub load: Signal<Out, Bit>,
    pub modified: Signal<Out, Bits<64>>,
    pub done: Signal<Out, Bit>,
    pub old: Signal<Out, Bits<64>>,
    pub failed: Signal<Out, Bit>,
    pub writes: Signal<Out, Bit>,
    pub dismiss: Signal<In, Bit>,
    phase: Reg<Phase>,
    read_word: Flop<Bits<64>>,
    read_failed: Flop<Bit>,
    expected: Flop<Bits<64>>,
    changes: Flop<Bit>,
    /// `done` and `failed` have registers of their own, since the receiver's longest path starts at them.
    is_done: Reg<Bit>,
    has_failed: Reg<Bit>,
    tag: Tag<Self>,
}

impl Logic for AtomicUnit {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, phase, read_word, read_failed, expected, changes, is_done, has_failed);
        self.expected.d.next = self.operands.val().compare;
        self.ask.next = self.phase.q.val() == Phase::Ask;
        self.word.ready.next = self.phase.q.val() == Phase::Await;
        self.load.next = self.phase.q.val() == Phase::Modify;
        self.done.next = self.is_done.q.val();
        self.old.next = self.read_word.q.val();
        self.failed.next = self.has_failed.q.val();
        self.writes.next = self.changes.q.val();
        self.modified.next = self.operands.val().value;
        if self.op.val() == op::FETCH_ADD {
            self.modified.next = self.read_word.q.val() + self.operands.val().value;
        }
        match self.phase.q.val() {
            Phase::Idle => {
                if self.start.val() {
                    self.phase.d.next = Phase::Ask;
                }
            }
            Phase::Ask => {
                if self.asked.val() {
                    self.phase.d.next = Phase::Await;
                }
            }
            Phase::Await => {
                self.read_word.d.next = self.word.beat.val().data.get_bits::<64>(0);
                self.read_failed.d.next = self.word.beat.val().failed || self.vetoed.val();
                if self.word.valid.val() {
                    self.phase.d.next = Phase::Modify;
                }
            }
            Phase::Modify => {
                self.changes.d.next =
                    self.op.val() != op::COMPARE_SWAP || self.read_word.q.val() == self.expected.q.val();
                self.is_done.d.next = true;
                self.has_failed.d.next = self.read_failed.q.val();
                self.phase.d.next = Phase::Done;
            }
            Phase::Done => {
                if self.dismiss.val() {
                    self.is_done.d.next = false;
                    self.has_failed.d.next = false;
                    self.phase.d.next = Phase::Idle;
                }
            }
        }
    }
}
