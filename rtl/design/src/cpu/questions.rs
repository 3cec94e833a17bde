//! Shows firmware one translator's question as words, and passes its answers on.

use toroid_spec::cpu::question;

use super::*;

/// `word` follows `offset` in the same cycle, and `answer` follows `write` in the next.
#[derive(LogicBlock, Default)]
pub struct QuestionWords {
    pub clock: Signal<In, Domain>,
    pub asking: Signal<In, FirmwareQuery>,
    pub answer: Signal<Out, FirmwareAnswer>,
    /// There is a question that has not been answered.
    pub pending: Signal<Out, Bit>,
    pub offset: Signal<In, Bits<6>>,
    pub word: Signal<Out, Word32>,
    pub write: Signal<In, Bit>,
    pub data: Signal<In, Word32>,
    /// The `HIGH` and `LOW` words.
    pub staged: Signal<In, Bits<64>>,
    shown: Flop<FirmwareQuery>,
    answered: Reg<FirmwareAnswer>,
    /// `shown` is older than the last answer.
    stale: Reg<Bit>,
    tag: Tag<Self>,
}

impl Logic for QuestionWords {
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, shown, answered, stale);
        self.shown.d.next = self.asking.val();
        self.answer.next = self.answered.q.val();
        self.stale.d.next = self.answered.q.val().verdict || self.answered.q.val().entry;
        self.pending.next = self.shown.q.val().valid && !self.stale.d.val() && !self.stale.q.val();

        self.answered.d.next.verdict = self.write.val() && self.offset.val() == question::VERDICT;
        self.answered.d.next.entry = self.write.val() && self.offset.val() == question::ENTRY;
        self.answered.d.next.sees_flush = self.write.val() && self.offset.val() == question::KIND;
        self.answered.d.next.status = self.data.val().get_bits::<8>(0);
        self.answered.d.next.address = self.staged.val();
        if self.offset.val() == question::ENTRY {
            self.answered.d.next.address = (self.data.val().get_bits::<64>(0) << 32)
                | self.staged.val().get_bits::<32>(0).get_bits::<64>(0);
        }

        self.word.next = 0.into();
        if self.offset.val() == question::KIND {
            self.word.next = Bits::<{ Question::BITS }>::from(self.shown.q.val().question).get_bits::<32>(0);
        } else if self.offset.val() == question::LINE {
            self.word.next = self.shown.q.val().line.get_bits::<32>(0);
        } else if self.offset.val() == question::KEY {
            self.word.next = self.shown.q.val().key.get_bits::<32>(0);
        } else if self.offset.val() == question::ADDRESS_LOW {
            self.word.next = self.shown.q.val().address.get_bits::<32>(0);
        } else if self.offset.val() == question::ADDRESS_HIGH {
            self.word.next = (self.shown.q.val().address >> 32).get_bits::<32>(0);
        } else if self.offset.val() == question::EXTENT {
            self.word.next = self.shown.q.val().extent;
        } else if self.offset.val() == question::REGION_KEY {
            self.word.next = self.shown.q.val().region_key.get_bits::<32>(0);
        } else if self.offset.val() == question::BASE_LOW {
            self.word.next = self.shown.q.val().base.get_bits::<32>(0);
        } else if self.offset.val() == question::BASE_HIGH {
            self.word.next = (self.shown.q.val().base >> 32).get_bits::<32>(0);
        } else if self.offset.val() == question::END_LOW {
            self.word.next = self.shown.q.val().end.get_bits::<32>(0);
        } else if self.offset.val() == question::END_HIGH {
            self.word.next = (self.shown.q.val().end >> 32).get_bits::<32>(0);
        } else if self.offset.val() == question::PAGES {
            self.word.next = Bits::<{ RegionPages::BITS }>::from(self.shown.q.val().pages).get_bits::<32>(0);
        } else if self.offset.val() == question::OWNER {
            self.word.next = self.shown.q.val().pages.owner.get_bits::<32>(0);
        }
    }
}
