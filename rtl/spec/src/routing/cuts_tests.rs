use super::cuts::Cuts;
use super::*;
use crate::layout::Packed;
use crate::network::{DIMENSIONS, LINKS, Node};
use crate::torus::Torus;

fn word(node: Node) -> u32 {
    node.to_word() as u32
}

/// Tori with up to four dead cables and up to two dead nodes, as cards report them and as the host sees them.
fn cases() -> impl Iterator<Item = (Cuts, Faults)> {
    (0..360).map(|case| {
        let torus: Torus = ["4x4x1", "5x3x2", "2x2x2", "7x1x1", "3x1x4", "2x6x1", "4x4x3", "9x2x1"][case % 8]
            .parse()
            .unwrap();
        let pick = |i: usize| (case * 7919 + i * i * 104_729 + i * case) % 1009;
        let cables = (0..case % 5).map(|i| (torus.node(pick(i) % torus.size()), pick(i) / 60 % LINKS));
        let nodes = (0..case / 120)
            .flat_map(|i| (0..LINKS).map(move |port| (torus.node(pick(i + 9) % torus.size()), port)));
        let cut: Vec<_> =
            cables.chain(nodes).filter(|&(node, port)| torus.neighbour(node, port).is_some()).collect();
        let mut cuts = Cuts::new(torus.rings());
        cut.iter().for_each(|&(node, port)| cuts.add(word(node), port));
        let dead = cuts.dead_node().map(|dead| Down::Node(Node::from_word(dead.into())));
        let down = cut.into_iter().map(|(node, port)| Down::Link(node, port));
        (cuts, Faults::new(torus, down.chain(dead)).unwrap())
    })
}

#[test]
fn a_card_computes_the_tables_that_pass_the_whole_check() {
    let mut with_detours = 0;
    for (cuts, faults) in cases() {
        let routes = Routes::check(Tables::new(&faults)).unwrap();
        with_detours += usize::from(cuts.dead_node().is_some());
        for (node, dimension) in faults.live_nodes().flat_map(|node| (0..DIMENSIONS).map(move |d| (node, d)))
        {
            let usable =
                (0..LINKS).map(|port| u32::from(faults.crossing(node, port).is_some()) << port).sum();
            let own = cuts.table(word(node), dimension, cuts.dead_node(), usable).entries();
            for to in 0..faults.torus().rings()[dimension] {
                assert_eq!(
                    own.entry(to),
                    routes.tables().table(node, dimension)[to],
                    "{node} to {to} in {faults:?}"
                );
            }
        }
    }
    assert!(with_detours > 100, "{with_detours}");
}

#[test]
fn a_card_computes_the_same_tables_in_long_rings() {
    for size in [10, 20, 33, 63, 64] {
        let torus: Torus = format!("{size}x1x1").parse().unwrap();
        for cut in [&[][..], &[0], &[size - 1], &[size / 2], &[2, size - 2]] {
            let mut cuts = Cuts::new(torus.rings());
            cut.iter().for_each(|&at| cuts.add(word(torus.node(at)), 0));
            let faults = Faults::new(torus, cut.iter().map(|&at| Down::Link(torus.node(at), 0))).unwrap();
            let routes = Routes::check(Tables::new(&faults)).unwrap();
            for node in torus.nodes() {
                let own = cuts.table(word(node), 0, None, 3).entries();
                let entries: Vec<_> = (0..size).map(|to| own.entry(to)).collect();
                assert_eq!(entries, routes.tables().table(node, 0)[..size], "{node} in {faults:?}");
            }
        }
    }
}

#[test]
fn tables_that_pass_every_card_s_own_check_have_no_cycle() {
    let changes: [fn(Hop) -> Hop; 6] = [
        |hop| Hop::plain(hop.port),
        |hop| Hop { promote: false, ..hop },
        |hop| Hop { first_channel: false, ..hop },
        |hop| Hop { first_channel: true, ..hop },
        |hop| Hop { promote: true, ..hop },
        |hop| Hop { port: if hop.port < 2 { hop.port ^ 1 } else { hop.port }, ..hop },
    ];
    let (mut passed, mut cyclic) = (0, 0);
    for ((cuts, faults), change) in cases().zip(changes.iter().flat_map(|change| [change; 7]).cycle()) {
        let tables =
            Tables::new(&faults).map_entries(|entry| TableEntry { tie0: change(entry.tie0), ..entry });
        let passes = |node: Node, dimension: usize| {
            let ring = cuts.table(word(node), dimension, cuts.dead_node(), 0).ring;
            let from = node.coordinates()[dimension];
            (0..ring.size).all(|to| {
                let hop = |at| tables.table(node.with(dimension, at), dimension)[to].tie0;
                ring.is_safe(from, to, hop(from), hop(ring.step(from, hop(from).port % 2 == 1)))
            })
        };
        let all_pass =
            faults.live_nodes().all(|node| (0..DIMENSIONS).all(|dimension| passes(node, dimension)));
        let has_cycle =
            matches!(Routes::check(tables.clone()), Err(CheckError::Cycle(_) | CheckError::Turn(..)));
        assert!(!(all_pass && has_cycle), "{faults:?}");
        (passed, cyclic) = (passed + usize::from(all_pass), cyclic + usize::from(has_cycle));
    }
    assert!(passed > 20 && cyclic > 20, "{passed} passed, {cyclic} cyclic");
}

#[test]
fn no_two_joined_nodes_are_further_apart_than_the_diameter() {
    for (cuts, faults) in cases() {
        for start in faults.live_nodes() {
            let (mut reached, mut edge) = (vec![start], 0);
            for _ in 0..=cuts.diameter() {
                let next = reached[edge..].iter().flat_map(|&node| (0..LINKS).map(move |port| (node, port)));
                let mut next: Vec<Node> =
                    next.filter_map(|(node, port)| faults.crossing(node, port)).collect();
                next.sort();
                next.dedup();
                next.retain(|node| !reached.contains(node));
                edge = reached.len();
                reached.extend(next);
            }
            assert_eq!(edge, reached.len(), "from {start} in {faults:?}");
        }
    }
}
