//! The processor's own devices: the timer, the watch on firmware and links, and the translators' questions.

use toroid_spec::cpu::{STALL_US, local};
use toroid_spec::network::{CLASSES, LINKS};

use super::fetch_buffer::FetchBuffer;
use super::questions::QuestionWords;
use super::*;

/// Takes a request in any cycle. `word` follows it by one.
#[derive(LogicBlock, Default)]
pub struct Peripherals {
    pub clock: Signal<In, Domain>,
    pub requested: Signal<In, Bit>,
    pub request: Signal<In, BusRequest>,
    pub word: Signal<Out, Word32>,
    pub timer: Signal<Out, Bit>,
    pub external: Signal<Out, Bit>,
    pub halted: Signal<In, Bit>,
    /// For one cycle each.
    pub placement_written: Signal<In, Bit>,
    pub heartbeat: Signal<Out, Bit>,
    pub stalled: Signal<Out, Bit>,
    pub hold: Signal<Out, Bits<CLASSES>>,
    pub links: [Signal<In, LinkSigns>; LINKS],
    pub asking: [Signal<In, FirmwareQuery>; HELPED_TRANSLATORS],
    pub answer: [Signal<Out, FirmwareAnswer>; HELPED_TRANSLATORS],
    pub read: Source<ReadRequest>,
    pub read_data: Sink<ReadBeat>,
    questions: [QuestionWords; 2],
    fetches: FetchBuffer,
    cycles: Reg<Bits<8>>,
    time_us: Reg<Word32>,
    alarm_us: Reg<Word32>,
    alarm: Reg<Bit>,
    quiet_us: Reg<Bits<8>>,
    has_stalled: Reg<Bit>,
    beat: Reg<Bit>,
    held: Reg<Bits<CLASSES>>,
    summary: Reg<LinkSummary>,
    changed: Reg<Bit>,
    staged: Flop<Bits<64>>,
    read_word: Flop<Word32>,
    /// The request's address, without the bits that nothing here decodes.
    address: Signal<Local, Word32>,
    data: Signal<Local, Word32>,
    writes: Signal<Local, Bit>,
    pending: Signal<Local, Pending>,
    now: Signal<Local, LinkSummary>,
    cleared: Signal<Local, LinkSummary>,
    tag: Tag<Self>,
    _last_cycle: u64,
}

impl Peripherals {
    pub fn new(core_mhz: f64) -> Self {
        let last_cycle = core_mhz.round() as u64 - 1;
        Self {
            fetches: FetchBuffer::new(),
            tag: Tag::with(&[("_last_cycle", last_cycle), ("STALL_US", STALL_US)]),
            _last_cycle: last_cycle,
            ..Self::default()
        }
    }
}

impl Logic for Peripherals {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles, time_us, alarm_us, alarm, quiet_us, has_stalled, beat, held);
        dff_setup!(self, clock, summary, changed, staged, read_word);
        clock!(self, clock, fetches);
        self.address.next = (self.request.val().address & 0x7FC) | local::TIME_US;
        self.data.next = self.request.val().data;
        self.writes.next = self.requested.val() && self.request.val().write.any();

        self.cycles.d.next = self.cycles.q.val() + 1;
        if self.cycles.q.val() == self._last_cycle {
            self.cycles.d.next = 0.into();
            self.time_us.d.next = self.time_us.q.val() + 1;
            self.quiet_us.d.next = self.quiet_us.q.val() + 1;
        }
        self.alarm.d.next = (self.alarm_us.q.val() - self.time_us.q.val()).get_bit(31);
        if self.writes.val() && self.address.val() == local::ALARM_US {
            self.alarm_us.d.next = self.data.val();
            self.alarm.d.next = false;
        }
        self.timer.next = self.alarm.q.val();

        self.beat.d.next = self.writes.val() && self.address.val() == local::ALIVE;
        self.heartbeat.next = self.beat.q.val();
        self.stalled.next = self.has_stalled.q.val();
        self.hold.next = self.held.q.val();
        if self.writes.val() && self.address.val() == local::HOLD {
            self.held.d.next = self.data.val().get_bits::<CLASSES>(0);
        }
        if self.beat.q.val() {
            self.quiet_us.d.next = 0.into();
            self.has_stalled.d.next = false;
        } else if self.halted.val() || self.has_stalled.q.val() || self.quiet_us.q.val() == STALL_US {
            self.has_stalled.d.next = true;
            self.held.d.next = 0.into();
        }

        self.now.next = 0.into();
        for p in 0..LINKS {
            (self.now.next).open = (self.now.val()).open.replace_bit(p, (self.links[p].val()).open);
            (self.now.next).mail = (self.now.val()).mail.replace_bit(p, (self.links[p].val()).mail);
            (self.now.next).sending = (self.now.val()).sending.replace_bit(p, (self.links[p].val()).sending);
            (self.now.next).idle = (self.now.val()).idle.replace_bit(p, (self.links[p].val()).idle);
        }
        self.cleared.next = 0.into();
        if self.writes.val() && self.address.val() == local::LINKS {
            self.cleared.next = self.data.val().get_bits::<{ LinkSummary::BITS }>(0).into();
            self.changed.d.next = false;
        }
        self.summary.d.next = self.now.val();
        self.summary.d.next.ended = (self.summary.q.val().ended & !self.cleared.val().ended)
            | (self.summary.q.val().open & !self.now.val().open);
        if self.placement_written.val()
            || self.summary.q.val().open != self.now.val().open
            || (self.now.val().mail & !self.summary.q.val().mail).any()
            || (self.summary.q.val().sending & !self.now.val().sending).any()
        {
            self.changed.d.next = true;
        }

        if self.writes.val() && self.address.val() == local::LOW {
            self.staged.d.next = ((self.staged.q.val() >> 32) << 32) | self.data.val().get_bits::<64>(0);
        } else if self.writes.val() && self.address.val() == local::HIGH {
            self.staged.d.next =
                (self.data.val().get_bits::<64>(0) << 32) | (self.staged.q.val() & 0xFFFF_FFFF_u64);
        }
        self.fetches.start.next = self.writes.val() && self.address.val() == local::FETCH;
        self.fetches.address.next = self.staged.q.val();
        self.fetches.slot.next = self.data.val().get_bits::<4>(0);
        self.fetches.select.next = self.address.val().get_bits::<8>(2);
        Source::<ReadRequest>::link(&mut self.read, &mut self.fetches.read);
        Sink::<ReadBeat>::link(&mut self.read_data, &mut self.fetches.read_data);

        self.pending.next.alarm = self.alarm.q.val();
        self.pending.next.links = self.changed.q.val();
        self.pending.next.questions = 0.into();
        self.read_word.d.next = 0.into();
        for i in 0..2 {
            self.questions[i].clock.next = self.clock.val();
            self.questions[i].asking.next = self.asking[i].val();
            self.answer[i].next = self.questions[i].answer.val();
            self.pending.next.questions =
                (self.pending.val()).questions.replace_bit(i, self.questions[i].pending.val());
            self.questions[i].offset.next = self.address.val().get_bits::<6>(0);
            self.questions[i].data.next = self.data.val();
            self.questions[i].staged.next = self.staged.q.val();
            self.questions[i].write.next = false;
            if (self.address.val() >> 7) == (local::QUESTIONS >> 7)
                && self.address.val().get_bits::<1>(6).index() == i
            {
                self.questions[i].write.next = self.writes.val();
                self.read_word.d.next = self.questions[i].word.val();
            }
        }
        self.external.next = self.pending.val().questions.any() || self.changed.q.val();

        self.word.next = self.read_word.q.val();
        if self.address.val() >= local::SLOTS {
            self.read_word.d.next = self.fetches.word.val();
        } else if self.address.val() == local::TIME_US {
            self.read_word.d.next = self.time_us.q.val();
        } else if self.address.val() == local::PENDING {
            self.read_word.d.next = Bits::<{ Pending::BITS }>::from(self.pending.val()).get_bits::<32>(0);
        } else if self.address.val() == local::LINKS {
            self.read_word.d.next =
                Bits::<{ LinkSummary::BITS }>::from(self.summary.q.val()).get_bits::<32>(0);
        } else if self.address.val() == local::FETCH {
            self.read_word.d.next = self.fetches.busy.val().get_bits::<32>(0);
        }
    }
}
