//! The protocol keeps its promises in every state, and each broken rule is found.

use stateright::{Checker, Model};

use crate::history::Broken;
use crate::packet::Kind::{self, FetchAdd, Get, Put};
use crate::rules::{Planted, Rules};

fn any_faults(length: usize, kinds: &'static [Kind], faults: u8) -> Rules {
    Rules { numbers: 8, length, kinds, faults, only_reroutes: false, planted: None }
}

fn reroutes(length: usize, kinds: &'static [Kind], faults: u8) -> Rules {
    Rules { only_reroutes: true, ..any_faults(length, kinds, faults) }
}

/// Returns the promise that a shortest run breaks, if any does, and prints that run.
fn check(rules: Rules) -> Option<Broken> {
    let checker = rules.checker().spawn_bfs().join();
    println!("{:?}: {} states", checker.model(), checker.unique_state_count());
    let run = checker.discoveries().into_values().next()?;
    let (program, broken) =
        (run.last_state().program.clone(), run.last_state().history.broken.last().copied());
    println!("{program:?} breaks {broken:?} by {:?}", run.into_actions());
    broken
}

#[test]
fn reroutes_alone_cost_no_operation() {
    assert_eq!(check(reroutes(3, &[Put(2), Get(2), FetchAdd], 1)), None);
    assert_eq!(check(reroutes(2, &[Put(1), Put(3), Get(3), FetchAdd], 2)), None);
}

#[test]
fn no_two_faults_break_a_promise() {
    assert_eq!(check(any_faults(2, &[Put(3), Get(3), FetchAdd], 2)), None);
}

#[test]
fn no_three_faults_break_a_promise_to_short_operations() {
    assert_eq!(check(any_faults(3, &[Put(1), FetchAdd], 3)), None);
}

#[test]
fn each_broken_rule_is_found() {
    let cases = [
        (Planted::FailureByIdAlone, any_faults(3, &[FetchAdd], 2), Broken::AtMostOnce),
        (Planted::AnswersOutOfTurn, any_faults(2, &[Get(1)], 1), Broken::GetData),
        (Planted::GapIsAlwaysFlushed, any_faults(2, &[Put(1)], 2), Broken::AtMostOnce),
        (Planted::TwoAtomics, reroutes(2, &[FetchAdd], 1), Broken::AtomicValue),
        (Planted::DataUntracked, reroutes(1, &[Get(3)], 1), Broken::TrueStatus),
        (Planted::EveryRestartBeginsAnew, reroutes(1, &[FetchAdd], 1), Broken::AtMostOnce),
        (Planted::NoPartial, reroutes(1, &[Put(2)], 1), Broken::TrueStatus),
        (Planted::LaterPacketsById, reroutes(2, &[Get(3), Put(3)], 2), Broken::Order),
        (Planted::FlushedAfterBounce, any_faults(3, &[Put(1), FetchAdd], 3), Broken::AtMostOnce),
        (Planted::ArbitraryFirstTurn, reroutes(2, &[Put(1)], 1), Broken::ReroutesCostNothing),
        (Planted::NoRewind, reroutes(1, &[Put(1)], 1), Broken::ReroutesCostNothing),
    ];
    for (planted, rules, promise) in cases {
        assert!(check(Rules { planted: Some((planted, promise)), ..rules }).is_some(), "{planted:?}");
    }
}

#[test]
fn too_few_sequence_numbers_are_found() {
    assert!(check(Rules { numbers: 2, ..reroutes(3, &[Put(1)], 1) }).is_some());
}
