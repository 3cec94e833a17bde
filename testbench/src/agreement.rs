//! Runs a block with random inputs in rust-hdl's simulator and as emitted Verilog, and compares the outputs.

use anyhow::{Result, ensure};
use num_bigint::BigUint;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use toroid_design::prim::*;
use toroid_emit::{Design, port_values, with_large_stack};
use toroid_sim::verilator::{self, Model, Options};

const RESET_CYCLES: usize = 4;

/// What is happening to a block's inputs.
pub enum Phase {
    /// Data inputs change and clocks fall.
    Data { reset: bool },
    /// Clocks rise.
    Edge { all: bool },
}

/// A port, or group of ports, that can be driven at random.
pub trait Stimulus {
    fn stimulate(&mut self, phase: &Phase, random: &mut ChaCha8Rng);
}

impl<T: FromBits> Stimulus for Signal<In, T> {
    fn stimulate(&mut self, phase: &Phase, random: &mut ChaCha8Rng) {
        // Mostly even odds, and sometimes the corners of almost all zeros or ones.
        let ones = [0.5, 0.5, 0.05, 0.95][random.gen_range(0..4)];
        let is_domain = T::descriptor().name == "Domain";
        let mut domain = match *phase {
            Phase::Data { .. } if !is_domain => {
                return self.next = T::from_bits(&mut || random.gen_bool(ones));
            }
            Phase::Data { reset } => [false, reset || random.gen_ratio(1, 200)],
            Phase::Edge { all } if is_domain => {
                let in_reset = self.next.verilog().as_usize() >> 1 == 1;
                [all || random.gen_ratio(3, 4), in_reset]
            }
            Phase::Edge { .. } => return,
        }
        .into_iter();
        self.next = T::from_bits(&mut || domain.next() == Some(true));
    }
}

impl<T: FromBits> Stimulus for Sink<T> {
    fn stimulate(&mut self, phase: &Phase, random: &mut ChaCha8Rng) {
        self.valid.stimulate(phase, random);
        self.beat.stimulate(phase, random);
    }
}

impl<T: Synth> Stimulus for Source<T> {
    fn stimulate(&mut self, phase: &Phase, random: &mut ChaCha8Rng) {
        self.ready.stimulate(phase, random);
    }
}

impl<T: FromBits> Stimulus for RevocableSink<T> {
    fn stimulate(&mut self, phase: &Phase, random: &mut ChaCha8Rng) {
        self.valid.stimulate(phase, random);
        self.beat.stimulate(phase, random);
    }
}

impl<T: Synth> Stimulus for RevocableSource<T> {
    fn stimulate(&mut self, phase: &Phase, random: &mut ChaCha8Rng) {
        self.ready.stimulate(phase, random);
    }
}

impl<S: Stimulus> Stimulus for Vec<S> {
    fn stimulate(&mut self, phase: &Phase, random: &mut ChaCha8Rng) {
        self.iter_mut().for_each(|port| port.stimulate(phase, random));
    }
}

/// `agree!(Fifo::<Bits<8>>::new(4), 300, [clock, push, pop])` lints the block's Verilog, drives the listed
/// ports for that many cycles, and fails at the first output that differs.
#[macro_export]
macro_rules! agree {
    ($block:expr, $cycles:expr, [$($port:ident),*]) => {{
        let design = toroid_design::emit(|| $block).unwrap();
        $crate::lint::check(&design).unwrap();
        $crate::agreement::compare(&design, || $block, $cycles, |block| vec![$(&mut block.$port),*]).unwrap()
    }};
}

/// Runs `design` beside the block that `build` makes. `inputs` lists the ports to drive.
pub fn compare<B: Block>(
    design: &Design,
    build: impl FnOnce() -> B + Send,
    cycles: usize,
    inputs: impl Fn(&mut B) -> Vec<&mut dyn Stimulus> + Send,
) -> Result<()> {
    let mut model = verilator::instantiate(design, &Options { seed: None, ..Options::new(1, 0) })?.remove(0);
    // Random inputs keep no rule, and a block may pass that on to its outputs.
    model.ignore_handshake_rule();
    with_large_stack(move || {
        let (mut block, mut random) = (build(), ChaCha8Rng::seed_from_u64(1));
        for cycle in 0..cycles {
            let reset = cycle < RESET_CYCLES;
            for (half, phase) in [Phase::Data { reset }, Phase::Edge { all: reset }].iter().enumerate() {
                inputs(&mut block).into_iter().for_each(|port| port.stimulate(phase, &mut random));
                ensure!(rust_hdl_core::simulate::simulate(&mut block, 200), "the Rust model does not settle");
                let difference = follow(&block, &mut model)?;
                model.record((2 * cycle + half) as u64 * 2000);
                ensure!(difference.is_empty(), "in cycle {cycle}:\n{difference}");
            }
        }
        Ok(())
    })
}

/// Gives the Verilog the block's inputs, and describes the outputs that differ.
fn follow(block: &dyn Block, model: &mut Model) -> Result<String> {
    let (inputs, outputs): (Vec<_>, Vec<_>) = port_values(block).into_iter().partition(|port| port.is_input);
    for input in inputs {
        model.set_bytes(model.port(&input.name)?, &input.value.to_bytes_le());
    }
    model.eval();
    let mut difference = String::new();
    for output in outputs {
        let verilog = BigUint::from_bytes_le(model.bytes(model.port(&output.name)?));
        if verilog != output.value {
            difference +=
                &format!("{} is {:#x} in Rust and {verilog:#x} in Verilog\n", output.name, output.value);
        }
    }
    Ok(difference)
}
