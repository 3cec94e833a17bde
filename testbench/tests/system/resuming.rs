//! What a dead link interrupts is carried through exactly once, by the cards alone.

use toroid_driver::patterns::{Exchange, Transfer, World};
use toroid_driver::{BufferOptions, EventKind, Operation, Reduction, Status};
use toroid_sim::cluster::ReadOf;
use toroid_sim::host::ReadFault;
use toroid_spec::bar::card;
use toroid_spec::link::port;

use crate::harness::*;
use crate::mixed::{Cut, through};

/// Node 0 cuts its x+ cable for good, which the links notice sooner than by default.
fn cut_after(rank: &Rank, after_ns: u64) {
    (0..2).for_each(|link| rank.card().write(port::DEAD_US.of(link), 3));
    rank.barrier();
    if rank.index() == 0 {
        rank.cut(0, rank.now_ps() + after_ns * 1000, u64::MAX);
    }
}

#[test]
fn every_kind_of_operation_happens_once_whenever_the_cable_is_cut() {
    for after_ns in (2000..14_000).step_by(1900) {
        let (_, repeats) = through("3x1x1", Cut { node: 0, port: 0, after_ns, dead_us: Some(3) });
        assert!(repeats > 0, "nothing was lost at {after_ns} ns");
    }
}

/// The request gets through, and the cable dies before its answer.
#[test]
fn an_operation_whose_answer_is_lost_is_answered_again_and_not_carried_out() {
    for is_atomic in [false, true] {
        let program = move |rank: &Rank| {
            let (area, mut queue) = (Area::new(rank, BufferOptions::gpu(16), 1)?, queue(rank)?);
            let (remote, first) = (area.of_next(rank), area.word(0));
            (0..2).try_for_each(|_| queue.post_receive(area.region.at(8), 8).map(drop))?;
            cut_after(rank, if is_atomic { 1000 } else { 3000 });
            if rank.index() == 0 {
                queue.post(match is_atomic {
                    true => Operation::fetch_add(remote, 1),
                    false => Operation::send(area.region.at(0), remote.node, 0, 8),
                })?;
                let end = queue.wait()?;
                assert_eq!((end.status, end.repeated), (Status::OK, true));
                assert!(!is_atomic || end.old == first);
            } else if rank.index() == 1 {
                rank.sleep_ns(6000);
                assert_eq!(area.word(if is_atomic { 0 } else { 8 }), first + u64::from(is_atomic));
            }
            rank.finish()?;
            let events = std::iter::from_fn(|| queue.poll_event()).count();
            assert_eq!(events, usize::from(rank.index() == 1 && !is_atomic));
            assert_eq!(area.word(0), first + u64::from(rank.index() == 1 && is_atomic));
            Ok(())
        };
        cluster("3x1x1").run(program).unwrap();
    }
}

#[test]
fn a_chain_that_a_gpu_has_started_resumes_without_its_host() {
    const LEN: u64 = 6000;
    const RUNS: u64 = 3;
    for after_ns in [2500, 6000, 9500] {
        let program = move |rank: &Rank| {
            let (area, mut queue) = (Area::host(rank, LEN + 8, rank.index() as u64)?, queue(rank)?);
            let (remote, first) = (area.of_next(rank), area.word(LEN));
            let put = Operation::put(area.region.at(0), remote, LEN).then_notify(0, 9);
            let mut chain = rank.card().chain(&[put, Operation::fetch_add(remote.at(LEN), 1)])?;
            cut_after(rank, after_ns);
            let (offset, count) = chain.doorbell();
            if rank.index() == 0 {
                (0..RUNS).for_each(|_| rank.device().store(offset, &count.to_le_bytes()));
            } else if rank.index() == 1 {
                (0..RUNS)
                    .for_each(|_| assert_eq!(queue.wait_event().kind, EventKind::Notification { value: 9 }));
            }
            rank.barrier();
            if rank.index() == 0 {
                (0..RUNS).try_for_each(|_| chain.wait())?;
                assert!(rank.card().read(card::REPEATS) > 0);
            }
            rank.finish()?;
            if rank.index() == 1 {
                area.assert_holds(
                    &[&pattern(0, LEN + 8)[..LEN as usize], &(first + RUNS).to_le_bytes()].concat(),
                );
                assert_eq!(queue.poll_event(), None);
            }
            Ok(())
        };
        cluster("3x1x1").run(program).unwrap();
    }
}

#[test]
fn exchanges_and_collectives_go_on_through_a_cut() {
    const LEN: u64 = 5000;
    for after_ns in [3000, 7000, 15_000] {
        let program = move |rank: &Rank| {
            let (card, me, world) = (rank.card(), rank.index() as u64, World::new(rank)?);
            let [source, target] = [0; 2].map(|_| card.allocate(BufferOptions::gpu(LEN)).unwrap());
            let mut exchange =
                Exchange::new(&world, &source, &target, &[Transfer::contiguous(next(rank), [0; 2], LEN)])?;
            let mut group = card.group(0, 1, &rank.torus().nodes().collect::<Vec<_>>())?;
            cut_after(rank, after_ns);
            for (round, len) in [(0, 1), (10, 100)] {
                source.write(0, &pattern(round + me, LEN))?;
                exchange.start()?;
                exchange.wait()?;
                exchange.finish()?;
                assert!(target.to_vec() == pattern(round + (me + 2) % 3, LEN));
                let mut values = vec![1_i64 << me; len];
                group.allreduce(Reduction::Sum, &mut values)?;
                assert_eq!(values, vec![7; len]);
            }
            assert_eq!((card.health()?.faults().len(), card.read(card::TIMEOUTS)), (1, 0));
            rank.finish()
        };
        cluster("3x1x1").run(program).unwrap();
    }
}

#[test]
fn a_failure_whose_answer_is_lost_is_still_reported() {
    for flush_fails in [false, true] {
        let program = move |rank: &Rank| {
            let (area, mut queue) = (Area::new(rank, BufferOptions::gpu(8), 1)?, queue(rank)?);
            let remote = area.of_next(rank);
            rank.fail_reads(ReadOf::Flush, ReadFault::Unsupported, flush_fails.into());
            cut_after(rank, if flush_fails { 1000 } else { 520 });
            if rank.index() == 0 {
                let put = Operation::put_bytes(&[1; 8], remote.at(u64::from(!flush_fails)));
                let failure = if flush_fails { Status::REMOTE_PCIE } else { Status::REMOTE_BOUNDS };
                let ended = statuses(&mut queue, &[put, Operation::get(remote, area.region.at(0), 0)])?;
                assert!(ended[0] == failure && (flush_fails || ended[1] == Status::OK), "{ended:?}");
                assert!(rank.card().read(card::REPEATS) > 0);
            }
            rank.finish()
        };
        cluster("3x1x1").run(program).unwrap();
    }
}

/// With both cables of its x ring cut, node 0 still gets requests from node 3, and cannot answer them.
#[test]
fn operations_whose_answers_have_no_route_end_without_a_time_out() {
    let program = |rank: &Rank| {
        let (area, mut queue) = (Area::host(rank, 8, 1)?, queue(rank)?);
        let add = [Operation::fetch_add(rank.exchange(area.region.remote())[0], 1)];
        let (mut chain, mut dropped) = (rank.card().chain(&add)?, self::queue(rank)?);
        (0..4).for_each(|link| rank.card().write(port::DEAD_US.of(link), 3));
        (0..2).filter(|_| rank.index() == 0).for_each(|link| rank.cut(link, rank.now_ps(), u64::MAX));
        rank.sleep_ns(6000);
        if rank.index() == 3 {
            dropped.post_all(&add)?;
            chain.start()?;
            assert_eq!(statuses(&mut queue, &add)?, [Status::UNREACHABLE]);
            assert_eq!(status(chain.wait()), Status::UNREACHABLE);
            drop(dropped);
            assert_eq!(rank.card().read(card::TIMEOUTS), 0);
        }
        rank.finish()
    };
    cluster("2x2x1").run(program).unwrap();
}

/// With both x cables of node 0 cut, nodes 1 and 2 get requests from node 3, and cannot answer them.
fn gives_up_on_two_nodes(in_a_row: usize, within_us: u64) {
    const COUNT: usize = 16;
    let program = move |rank: &Rank| {
        let (area, mut queue) = (Area::host(rank, 8, 1)?, queue(rank)?);
        let remotes = rank.exchange(area.region.remote());
        (0..4).for_each(|link| rank.card().write(port::DEAD_US.of(link), 3));
        (0..2).filter(|_| rank.index() == 0).for_each(|link| rank.cut(link, rank.now_ps(), u64::MAX));
        rank.sleep_ns(6000);
        if rank.index() == 3 {
            let put = |place| Operation::put_bytes(&[7; 8], remotes[1 + place / in_a_row % 2]);
            queue.post_all(&(0..COUNT).map(put).collect::<Vec<_>>())?;
            while rank.card().health()?.faults().len() < 2 {}
            let known_ps = rank.now_ps();
            for _ in 0..COUNT {
                assert_eq!(queue.wait()?.status, Status::UNREACHABLE);
            }
            let waited_us = (rank.now_ps() - known_ps) / 1_000_000;
            assert!(waited_us < within_us, "{waited_us} µs");
        }
        rank.finish()
    };
    cluster("3x2x1").run(program).unwrap();
}

#[test]
fn a_queue_gives_up_on_several_nodes_at_once() {
    gives_up_on_two_nodes(8, 60);
}

/// One look at the card for each pair of operations would take 160 µs.
#[test]
fn operations_that_alternate_between_such_nodes_do_not_each_wait_for_a_look() {
    gives_up_on_two_nodes(1, 100);
}

/// The target has had the GET's first packet, so it takes the failure that comes in its place for a duplicate.
#[test]
fn a_long_get_that_loses_its_region_before_it_is_repeated_ends_without_a_time_out() {
    const LEN: u64 = 100_000;
    let program = |rank: &Rank| {
        let (area, mut queue) = (Area::host(rank, LEN, 1)?, queue(rank)?);
        let remote = area.of_next(rank);
        cut_after(rank, 3000);
        if rank.index() == 0 {
            queue.post(Operation::get(remote, area.region.at(0), LEN))?;
            rank.sleep_ns(5000);
            drop(area.region);
            let end = queue.wait()?;
            assert_eq!((end.status, end.repeated), (Status::LOCAL_KEY, true));
            assert_eq!(rank.card().read(card::TIMEOUTS), 0);
        }
        rank.finish()
    };
    cluster("3x1x1").run(program).unwrap();
}
