//! Every kind of operation between many nodes, with a check of all that each must have done exactly once.

use anyhow::Result;
use toroid_driver::{EventKind, Operation, Status};
use toroid_spec::bar::card;
use toroid_spec::link::port;

use crate::harness::*;

const US: u64 = 1_000_000;
/// Each node sends to so many others, and does all twice.
const PEERS: u64 = 3;
const ROUNDS: u64 = 2;
const LEN: u64 = 2500;
/// In a peer's part of an area: what is PUT, and what a GET brings.
const PART: u64 = 2 * LEN;
/// Adds up to a different sum for any other number of additions by each node.
fn addend(node: u64) -> u64 {
    1 << (4 * node)
}

/// A cable that is cut for good, so long after the operations have been posted.
#[derive(Clone, Copy)]
pub struct Cut {
    pub node: usize,
    pub port: usize,
    pub after_ns: u64,
    pub dead_us: Option<u64>,
}

/// Returns the time from the cut until the node's last operation has ended, and how many its card repeated.
fn exchange(rank: &Rank, cut: Cut) -> Result<(u64, u64)> {
    let (me, nodes) = (rank.index() as u64, rank.torus().size() as u64);
    let steps = [1, nodes / 4 + 1, nodes / 2 + 2];
    let (source, target) = (Area::host(rank, LEN + ROUNDS, me)?, Area::host(rank, PEERS * PART, 0)?);
    let (inbox, word) = (Area::host(rank, PEERS * ROUNDS * LEN, 0)?, Area::host(rank, 8, 0)?);
    word.buffer.write(0, &[0; 8])?;
    let mut queue = queue(rank)?;
    for buffer in 0..PEERS * ROUNDS {
        queue.post_receive(inbox.region.at(buffer * LEN), LEN)?;
    }
    cut.dead_us.inspect(|&us| (0..6).for_each(|link| rank.card().write(port::DEAD_US.of(link), us)));
    let remotes = rank.exchange([&source, &target, &word].map(|area| area.region.remote()));
    let cut_ps = rank.now_ps() + cut.after_ns * 1000;
    if rank.index() == cut.node {
        rank.cut(cut.port, cut_ps, u64::MAX);
    }

    // The second round overwrites the first with other bytes, so order shows.
    let mut operations = Vec::new();
    for round in 0..ROUNDS {
        for (peer, step) in (0..).zip(steps) {
            let [its_source, its_target, its_word] = remotes[((me + step) % nodes) as usize];
            operations.extend([
                Operation::put(source.region.at(round), its_target.at(peer * PART), LEN)
                    .then_notify(0, round),
                Operation::get(its_source.at(round), target.region.at(peer * PART + LEN), LEN),
                Operation::send(source.region.at(round), its_word.node, 0, LEN),
                Operation::fetch_add(its_word, addend(me)),
            ]);
        }
    }
    queue.post_all(&operations)?;
    let ends = operations.iter().map(|_| queue.wait()).collect::<Result<Vec<_>, _>>()?;
    let took_ps = rank.now_ps().saturating_sub(cut_ps);
    assert!(ends.iter().all(|end| end.status == Status::OK), "{ends:?}");
    let mut added = vec![0; nodes as usize];
    for (end, step) in ends.iter().skip(3).step_by(4).zip(steps.iter().cycle()) {
        let added = &mut added[((me + step) % nodes) as usize];
        assert_eq!(end.old / addend(me) % 16, *added, "the old value of operation {}", end.id);
        *added += 1;
    }
    let (timeouts, repeats) = (rank.card().read(card::TIMEOUTS), rank.card().read(card::REPEATS));
    assert_eq!(timeouts, 0);
    rank.finish()?;

    let senders = steps.map(|step| (me + nodes - step % nodes) % nodes);
    let data = |node, round: u64| pattern(node, LEN + ROUNDS)[round as usize..][..LEN as usize].to_vec();
    let parts = senders.iter().zip(steps).map(|(&from, step)| [from, (me + step) % nodes]);
    target.assert_holds(&parts.flatten().flat_map(|node| data(node, ROUNDS - 1)).collect::<Vec<_>>());
    assert_eq!(word.word(0), ROUNDS * senders.map(addend).iter().sum::<u64>());
    let (events, messages) =
        (std::iter::from_fn(|| queue.poll_event()).collect::<Vec<_>>(), inbox.buffer.to_vec());
    assert_eq!(events.len() as u64, 2 * PEERS * ROUNDS);
    for from in senders {
        let own: Vec<_> =
            events.iter().filter(|event| event.source == rank.torus().node(from as usize)).collect();
        for (place, pair) in (0..).zip(own.chunks(2)) {
            let round = place / (own.len() as u64 / 2 / ROUNDS);
            assert_eq!(
                (pair[0].kind, pair[0].status),
                (EventKind::Notification { value: round }, Status::OK)
            );
            let EventKind::Message { buffer, len_bytes: LEN } = pair[1].kind else { panic!("{:?}", pair[1]) };
            assert!(
                pair[1].status == Status::OK
                    && messages[(buffer * LEN) as usize..].starts_with(&data(from, round))
            );
        }
    }
    Ok((took_ps, repeats))
}

/// Takes a torus of up to 16 nodes. Returns the microseconds from the cut until all operations have ended, and how
/// many the cards repeated.
pub fn through(torus: &str, cut: Cut) -> (u64, u64) {
    let mut cluster = cluster(torus);
    cluster.seed = cut.after_ns;
    let nodes = cluster.run(move |rank| exchange(rank, cut)).unwrap().nodes;
    let took_ps = nodes.iter().map(|node| node.result.0).max().unwrap();
    (took_ps.div_ceil(US), nodes.iter().map(|node| node.result.1).sum())
}
