//! A simulation fails at a stream that breaks the handshake rule, and only there.

use std::panic::{AssertUnwindSafe, catch_unwind};

use toroid_design::prim::*;
use toroid_emit::{Design, handshake_checks};
use toroid_sim::verilator;
use toroid_testbench::agree;

use crate::harness::*;

bundle! { pub struct Pair { pub low: Bits<4>, pub high: Bits<70> } }

block! {
    Puppet { clock: Signal<In, Domain>, offer: Signal<In, Bit>, high: Input<70>, out: Source<Pair> }
    #[hdl_gen]
    fn update(&mut self) {
        self.out.valid.next = self.offer.val();
        self.out.beat.next = 0.into();
        self.out.beat.next.high = self.high.val();
    }
}

block! {
    Wall { push: Sink<Bits<4>> }
    #[hdl_gen]
    fn update(&mut self) {
        self.push.ready.next = self.push.beat.val().all();
    }
}

block! {
    Theatre {
        clock: Signal<In, Domain>,
        offer: Signal<In, Bit>,
        high: Input<70>,
        out: Source<Pair>,
        loose: RevocableSink<Bits<4>>,
        passed: RevocableSource<Bits<4>>,
        pushed: RevocableSink<Bits<4>>,
        puppet: Puppet,
        wall: Wall,
    }
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, puppet);
        self.puppet.offer.next = self.offer.val();
        self.puppet.high.next = self.high.val();
        Source::<Pair>::link(&mut self.out, &mut self.puppet.out);

        self.passed.valid.next = self.loose.valid.val();
        self.passed.beat.next = self.loose.beat.val();
        self.loose.ready.next = self.passed.ready.val();

        self.wall.push.valid.next = self.pushed.valid.val();
        self.wall.push.beat.next = self.pushed.beat.val();
        self.pushed.ready.next = self.wall.push.ready.val();
    }
}

fn theatre() -> Design {
    toroid_design::emit(Theatre::default).unwrap()
}

/// Sets some inputs for each cycle after a reset, and returns the failure, if any.
fn play(design: &Design, cycles: &[&[(&str, u64)]]) -> Option<String> {
    let mut dut = verilator::single(design, 1).unwrap();
    let clock = dut.port("clock_clk").unwrap();
    let reset: [&[_]; 2] = [&[("clock_rst", 1)], &[("clock_rst", 0)]];
    let run = AssertUnwindSafe(|| {
        for inputs in reset.iter().chain(cycles) {
            inputs.iter().for_each(|&(name, value)| dut.poke(name, value));
            dut.cycle(clock);
        }
    });
    catch_unwind(run).err().map(|panic| *panic.downcast().unwrap())
}

#[test]
fn an_offer_that_is_withdrawn_or_changes_fails_with_its_path() {
    let failure =
        |how| format!("stream dut0.toroid_theatre.puppet.out broke the handshake rule: {how} before `ready`");
    assert_eq!(play(&theatre(), &[&[("offer", 1)], &[("offer", 0)]]), Some(failure("`valid` fell")));
    let changes_as_it_is_taken: &[&[_]] = &[&[("offer", 1)], &[], &[("high", 1 << 63), ("out_ready", 1)]];
    assert_eq!(play(&theatre(), changes_as_it_is_taken), Some(failure("`beat` changed")));
}

#[test]
fn the_logic_that_drives_a_childs_sink_is_checked() {
    let failure = play(&theatre(), &[&[("pushed_valid", 1)], &[], &[], &[("pushed_valid", 0)]]).unwrap();
    assert!(failure.starts_with("stream dut0.toroid_theatre.wall_push "), "{failure}");
}

#[test]
fn a_transfer_or_a_reset_ends_an_offer_and_a_revocable_one_ends_at_will() {
    let taken: &[&[_]] = &[&[("offer", 1)], &[("out_ready", 1)], &[("high", 5), ("out_ready", 0)], &[]];
    let reset: &[&[_]] =
        &[&[("offer", 1)], &[("clock_rst", 1), ("high", 5)], &[("clock_rst", 0), ("offer", 0)]];
    let revoked: &[&[_]] = &[&[("loose_valid", 1)], &[("loose_beat", 3)], &[("loose_valid", 0)]];
    for cycles in [taken, reset, revoked] {
        assert_eq!(play(&theatre(), cycles), None);
    }
}

#[test]
fn a_stream_is_checked_once_and_outside_the_modules() {
    let design = theatre();
    let checks = handshake_checks(&design);
    let binds = checks.lines().filter(|line| line.starts_with("bind "));
    let places = binds.map(|line| [1, 3].map(|at| line.split(' ').nth(at).unwrap()));
    assert_eq!(
        places.collect::<Vec<_>>(),
        [["toroid_puppet", "out_handshake"], ["toroid_theatre", "wall_push_handshake"]]
    );
    assert!(design.modules.values().all(|module| !module.verilog.contains("handshake_check")));
}

#[test]
fn a_design_still_runs_when_an_edit_has_renamed_a_checked_stream() {
    let mut design = theatre();
    for module in design.modules.values_mut() {
        module.verilog = module.verilog.replace("out_valid", "out_offered");
    }
    assert_eq!(play(&design, &[&[("offer", 1)], &[("offer", 0)]]), None);
}

block! {
    Lenient { push: RevocableSink<Pair>, take: Signal<In, Bit>, taken: Output<70> }
    #[hdl_gen]
    fn update(&mut self) {
        self.push.ready.next = self.take.val();
        self.taken.next = 0.into();
        if self.push.valid.val() && self.take.val() {
            self.taken.next = self.push.beat.val().high;
        }
    }
}

block! {
    Joined {
        clock: Signal<In, Domain>,
        push: Sink<Pair>,
        take: Signal<In, Bit>,
        taken: Output<70>,
        skid: SkidBuffer<Pair>,
        lenient: Lenient,
    }
    #[hdl_gen]
    fn update(&mut self) {
        clock!(self, clock, skid);
        Sink::<Pair>::link(&mut self.push, &mut self.skid.push);
        Source::<Pair>::join(&mut self.skid.pop, &mut self.lenient.push);
        self.lenient.take.next = self.take.val();
        self.taken.next = self.lenient.taken.val();
    }
}

#[test]
fn a_source_joins_a_revocable_sink() {
    agree!(Joined::default(), 100, [clock, push, take]);
}
