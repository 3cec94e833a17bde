//! Clock domains and registers. The emitter writes a register inside the module that owns it.

use rust_hdl_core::prelude::*;

use crate::bundle;
use crate::bundle::FromBits;
use crate::tag::Tag;

bundle! {
    /// A clock and its synchronous, active-high reset.
    pub struct Domain {
        pub clk: Bit,
        pub rst: Bit,
    }
}

/// Finds a clock's rising edges in the Rust model of a leaf block.
#[derive(Default)]
pub struct Edge {
    was_high: bool,
}

impl Edge {
    pub fn rose(&mut self, domain: Domain) -> bool {
        !std::mem::replace(&mut self.was_high, domain.clk) && domain.clk
    }
}

/// A register with a synchronous reset, by default to zero.
#[derive(LogicBlock)]
pub struct Reg<T: Synth> {
    pub clock: Signal<In, Domain>,
    pub d: Signal<In, T>,
    pub q: Signal<Out, T>,
    reset_value: Constant<T>,
    tag: Tag<Self>,
    _edge: Edge,
}

impl<T: Synth> Reg<T> {
    pub fn new(reset_value: T) -> Self {
        Self {
            clock: Signal::default(),
            d: Signal::default(),
            q: Signal::default(),
            reset_value: Constant::new(reset_value),
            tag: Tag::default(),
            _edge: Edge::default(),
        }
    }
}

impl<T: Synth> Default for Reg<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Synth> Logic for Reg<T> {
    fn update(&mut self) {
        if self._edge.rose(self.clock.val()) {
            self.q.next = if self.clock.val().rst { self.reset_value.val() } else { self.d.val() };
        }
    }
}

/// A register that ignores reset, for data that a valid bit guards.
#[derive(LogicBlock, Default)]
pub struct Flop<T: Synth> {
    pub clock: Signal<In, Domain>,
    pub d: Signal<In, T>,
    pub q: Signal<Out, T>,
    power_up_value: Vec<Constant<T>>,
    tag: Tag<Self>,
    _edge: Edge,
}

impl<T: Synth> Flop<T> {
    /// A flop that the FPGA's configuration sets to zero, for state that must outlive a reset.
    pub fn zeroed() -> Self {
        Self { power_up_value: vec![Constant::new(T::default())], ..Self::default() }
    }
}

impl<T: Synth> Logic for Flop<T> {
    fn update(&mut self) {
        if self._edge.rose(self.clock.val()) {
            self.q.next = self.d.val();
        }
    }
}

/// Clocks the named registers and lets them hold their values. `#[hdl_gen]` knows this macro by its name.
#[macro_export]
macro_rules! dff_setup {
    ($block:ident, $clock:ident, $($register:ident),+ $(,)?) => {$(
        $block.$register.clock.next = $block.$clock.val();
        $block.$register.d.next = $block.$register.q.val();
    )+};
}
