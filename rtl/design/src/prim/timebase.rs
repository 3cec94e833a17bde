//! The pulses that time-outs and signs of life go by.

use super::*;

/// The longest time between two `life` pulses.
const LIFE_US: u64 = 26;

bundle! {
    /// Pulses of one cycle, which stand still while the routes change.
    pub struct Ticks {
        /// It is time to show life, or to ask for a sign of it.
        pub life: Bit,
        /// An eighth of a time-out has passed. `life` comes with it.
        pub eighth: Bit,
    }
}

/// Time stands still while `paused` is high. `life` comes as soon as it falls, because packets may have been lost.
#[derive(LogicBlock, Default)]
pub struct Timebase {
    pub clock: Signal<In, Domain>,
    pub timeout_us: Signal<In, Bits<15>>,
    pub paused: Signal<In, Bit>,
    pub ticks: Signal<Out, Ticks>,
    cycles: Reg<Bits<8>>,
    since_life_us: Reg<Bits<5>>,
    since_eighth_us: Reg<Bits<12>>,
    was_paused: Reg<Bit>,
    due: Reg<Ticks>,
    tag: Tag<Self>,
    _last_cycle: u64,
}

impl Timebase {
    pub fn new(core_mhz: f64) -> Self {
        let last_cycle = core_mhz.round() as u64 - 1;
        let tag = Tag::with(&[("_last_cycle", last_cycle), ("LIFE_US", LIFE_US)]);
        Self { tag, _last_cycle: last_cycle, ..Self::default() }
    }
}

impl Logic for Timebase {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, cycles, since_life_us, since_eighth_us, was_paused, due);
        self.ticks.next = self.due.q.val();
        self.was_paused.d.next = self.paused.val();
        self.due.d.next.life = self.was_paused.q.val() && !self.paused.val();
        self.due.d.next.eighth = false;
        self.cycles.d.next = self.cycles.q.val() + 1;
        if self.paused.val() {
            self.cycles.d.next = 0.into();
        } else if self.cycles.q.val() == self._last_cycle {
            self.cycles.d.next = 0.into();
            self.since_life_us.d.next = self.since_life_us.q.val() + 1;
            self.since_eighth_us.d.next = self.since_eighth_us.q.val() + 1;
            if self.since_eighth_us.q.val() >= self.timeout_us.val().get_bits::<12>(3) {
                self.since_eighth_us.d.next = 0.into();
                self.due.d.next.eighth = true;
            }
            if self.due.d.val().eighth || self.since_life_us.q.val() == LIFE_US - 1 {
                self.since_life_us.d.next = 0.into();
                self.due.d.next.life = true;
            }
        }
    }
}
