//! Answers the host's reads of BAR0, one 8-byte word at a time.

use super::msix_table::MSIX_TABLE_OFFSET;
use super::tlp::*;
use crate::prim::*;

/// The hard block keeps up to 32 credits for reads, and more reads may be in the crossing.
const QUEUED_READS: usize = 64;

states! { enum Step { Idle, Asking, Waiting, Answering } }

/// Reads wait in a queue of their own, so that stores never wait behind them. An answer is cut at
/// multiples of 128 bytes. A zero-length read touches no register. Latency: 4 cycles and the load's.
#[derive(LogicBlock, Default)]
pub struct LoadUnit {
    pub clock: Signal<In, Domain>,
    pub read: RevocableSink<HostRead>,
    /// The hard block may be given more credit for reads.
    pub takes_reads: Signal<Out, Bit>,
    /// The host no longer waits for the reads so far. A load under way is still seen through.
    pub link_reset: Signal<In, Bit>,
    pub load: Source<Bits<20>>,
    pub load_data: Sink<Bits<64>>,
    /// `msix_data` is valid in the cycle after this is taken.
    pub msix_load: Source<Bits<20>>,
    pub msix_data: Signal<In, Bits<64>>,
    pub answer: RevocableSource<AnswerDword>,
    queue: Fifo<HostRead>,
    step: Reg<Step>,
    stale: Reg<Bit>,
    /// Of the next byte to answer.
    address: Flop<Bits<20>>,
    bytes_left: Flop<Bits<13>>,
    dwords_left: Flop<Bits<11>>,
    word: Flop<Bits<64>>,
    in_msix: Flop<Bit>,
    head: Signal<Local, HostRead>,
    /// The bytes that the first dword skips, and that the last leaves out.
    skipped: Signal<Local, Bits<2>>,
    final_enables: Signal<Local, Bits<4>>,
    omitted: Signal<Local, Bits<2>>,
    tag: Tag<Self>,
}

impl LoadUnit {
    pub fn new() -> Self {
        Self { queue: Fifo::new(QUEUED_READS), tag: Tag::with(named![MSIX_TABLE_OFFSET]), ..Self::default() }
    }
}

impl Logic for LoadUnit {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, step, stale, address, bytes_left, dwords_left, word, in_msix);
        clock!(self, clock, queue);
        self.queue.push.valid.next = self.read.valid.val() && self.read.ready.val();
        self.queue.push.beat.next = self.read.beat.val();
        self.read.ready.next = self.queue.push.ready.val() && !self.stale.q.val();
        self.takes_reads.next = !self.queue.pop.valid.val();
        self.stale.d.next = self.link_reset.val() || self.stale.q.val() && self.queue.pop.valid.val();

        self.head.next = self.queue.pop.beat.val();
        self.final_enables.next = self.head.val().last_enables;
        if self.head.val().dwords == 1 {
            self.final_enables.next = self.head.val().first_enables;
        }
        self.skipped.next = 0.into();
        self.omitted.next = 3.into();
        for i in 0..4 {
            if self.head.val().first_enables.get_bit(3 - i) {
                self.skipped.next = i.to_bits::<2>() ^ 3;
            }
            if self.final_enables.val().get_bit(i) {
                self.omitted.next = i.to_bits::<2>() ^ 3;
            }
        }

        self.load.valid.next = self.step.q.val() == Step::Asking && !self.in_msix.q.val();
        self.load.beat.next = (self.address.q.val() >> 3) << 3;
        self.load_data.ready.next = self.step.q.val() == Step::Waiting && !self.in_msix.q.val();
        self.msix_load.valid.next = self.step.q.val() == Step::Asking && self.in_msix.q.val();
        self.msix_load.beat.next = self.load.beat.val();

        self.answer.valid.next = self.step.q.val() == Step::Answering && !self.stale.q.val();
        self.answer.beat.next.data = self.word.q.val().get_bits::<32>(0);
        if self.address.q.val().get_bit(2) {
            self.answer.beat.next.data = self.word.q.val().get_bits::<32>(32);
        }
        self.answer.beat.next.header.echo = self.head.val().echo;
        self.answer.beat.next.header.lower_address = self.address.q.val().get_bits::<7>(0);
        self.answer.beat.next.header.byte_count = self.bytes_left.q.val();
        self.answer.beat.next.last =
            self.dwords_left.q.val() == 1 || self.address.q.val().get_bits::<5>(2).all();

        self.queue.pop.ready.next = false;
        match self.step.q.val() {
            Step::Idle => {
                self.address.d.next = (self.head.val().dword_address.get_bits::<20>(0) << 2)
                    | self.skipped.val().get_bits::<20>(0);
                self.in_msix.d.next = self.head.val().dword_address >> 11 == MSIX_TABLE_OFFSET >> 13;
                self.dwords_left.d.next = self.head.val().dwords;
                self.bytes_left.d.next = (self.head.val().dwords.get_bits::<13>(0) << 2)
                    - (self.skipped.val().get_bits::<3>(0) + self.omitted.val().get_bits::<3>(0))
                        .get_bits::<13>(0);
                self.word.d.next = 0.into();
                if self.head.val().echo.unsupported {
                    self.dwords_left.d.next = 1.into();
                }
                if self.queue.pop.valid.val() {
                    self.step.d.next = Step::Asking;
                    if self.stale.q.val()
                        || self.head.val().echo.unsupported
                        || !self.head.val().first_enables.any()
                    {
                        self.step.d.next = Step::Answering;
                    }
                }
            }
            Step::Asking => {
                if self.load.valid.val() && self.load.ready.val()
                    || self.msix_load.valid.val() && self.msix_load.ready.val()
                {
                    self.step.d.next = Step::Waiting;
                }
            }
            Step::Waiting => {
                self.word.d.next = self.load_data.beat.val();
                if self.in_msix.q.val() {
                    self.word.d.next = self.msix_data.val();
                }
                if self.in_msix.q.val() || self.load_data.valid.val() {
                    self.step.d.next = Step::Answering;
                }
            }
            Step::Answering => {
                if self.stale.q.val() || self.answer.ready.val() && self.dwords_left.q.val() == 1 {
                    self.queue.pop.ready.next = true;
                    self.step.d.next = Step::Idle;
                } else if self.answer.ready.val() {
                    self.address.d.next = (self.address.q.val() | 3) + 1;
                    self.bytes_left.d.next =
                        self.bytes_left.q.val() - 4 + (self.address.q.val().get_bits::<13>(0) & 3);
                    self.dwords_left.d.next = self.dwords_left.q.val() - 1;
                    if self.address.q.val().get_bit(2) {
                        self.step.d.next = Step::Asking;
                    }
                }
            }
        }
    }
}
