//! The watchdog and the scoreboard catch planted faults.

use toroid_runs::network::{Flit, Reception, Scoreboard, Sources, Traffic};
use toroid_spec::network::{Node, REQUEST};
use toroid_spec::routing::{CheckError, Hop, Routes, TableEntry, TableSetting};

use crate::harness::*;

fn without_dateline(entry: TableEntry) -> TableEntry {
    let on_channel_0 = |hop| Hop { first_channel: false, promote: false, ..hop };
    TableEntry { tie0: on_channel_0(entry.tie0), tie1: on_channel_0(entry.tie1) }
}

#[test]
fn a_ring_without_a_dateline_is_refused_and_deadlocks_when_forced() {
    let routes = routes("12x1x1", None);
    let refused = Routes::check(routes.tables().clone().map_entries(without_dateline));
    assert!(matches!(refused, Err(CheckError::Cycle(_))));

    let mut network = network("12x1x1");
    let forced = |write: TableSetting| TableSetting { entry: without_dateline(write.entry), ..write };
    network.force_tables(|node| routes.writes(node).map(forced).collect());
    let mut sources = Sources::new(&network, Traffic::Tornado, 1.0, 17, 1);
    let outcome = (0..20_000).try_for_each(|_| {
        sources.feed(&mut network);
        network.step(|_| ())
    });
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains("deadlock") && message.contains("11,0,0:x+/0"), "{message}");
}

/// What the scoreboard says when two packets of two flits, for node 0,0,0, are ejected as `plant` has it.
fn complaint(at: [usize; 3], plant: impl Fn([Flit; 4]) -> Vec<(Option<Flit>, bool)>) -> String {
    let (mut scoreboard, mut reception) = (Scoreboard::default(), Reception::default());
    let sent = packet(Node::default(), Node::default(), REQUEST, 2);
    let ids = [scoreboard.expect(sent), scoreboard.expect(sent)];
    let mut cycles = plant([0, 1, 2, 3].map(|n| sent.flit(ids[n / 2], n % 2))).into_iter();
    let outcome = cycles.try_for_each(|(offered, ready)| {
        scoreboard.observe(&mut reception, (Node::at(at), REQUEST, 0), offered, ready).map(|_| ())
    });
    outcome.err().map_or("none".into(), |error| error.to_string())
}

#[test]
fn the_scoreboard_catches_each_kind_of_wrong_delivery() {
    let taken = |flits: &[Flit]| flits.iter().map(|&flit| (Some(flit), true)).collect();
    let here = [0; 3];
    let cases = [
        ("none", complaint(here, |flits| taken(&flits))),
        ("astray", complaint([1, 0, 0], |flits| taken(&flits))),
        ("overtaken", complaint(here, |[a, b, c, d]| taken(&[c, d, a, b]))),
        ("twice", complaint(here, |[a, b, ..]| taken(&[a, b, a]))),
        ("damaged", complaint(here, |[a, _, _, d]| taken(&[a, d]))),
        ("gap", complaint(here, |[a, ..]| vec![(Some(a), true), (None, true)])),
        ("changed", complaint(here, |[a, _, c, _]| vec![(Some(a), false), (Some(c), true)])),
    ];
    for (expected, said) in cases {
        assert!(said.contains(expected), "expected `{expected}`: {said}");
    }
}
