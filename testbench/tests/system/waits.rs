//! Every wait ends, with a status, when what it waits for cannot come.

use toroid_driver::patterns::{Exchange, Transfer, World};
use toroid_driver::{BufferOptions, EventKind, Operation, QueueOptions, Status};
use toroid_sim::host::Reset;
use toroid_spec::link::port;
use toroid_spec::routing::{Faults, Routes};

use crate::harness::*;

#[test]
fn a_card_that_is_reset_or_gone_or_taken_over_ends_all_waits() {
    let resets =
        [(Reset::Fundamental, u64::MAX), (Reset::FunctionLevel, 2_000_000), (Reset::BusMasterOff, u64::MAX)];
    for reset in resets.map(Some).into_iter().chain([None]) {
        alone(move |rank| {
            let (card, area) = (rank.card(), Area::host(rank, 100_000, 1)?);
            let put = [Operation::put(area.region.at(0), area.region.remote().at(50_000), 50_000)];
            let (mut polled, mut chain) = (queue(rank)?, card.chain(&put)?);
            let mut sleeping = card.queue(QueueOptions::default().interrupts())?;
            let mut group = card.group(0, 1, &[card.node()])?;
            polled.post_all(&put)?;
            sleeping.post_all(&put)?;
            chain.start()?;
            rank.sleep_ns(3000);
            let _successor = match reset {
                Some((kind, duration_ps)) => {
                    rank.reset_host(kind, duration_ps);
                    None
                }
                None => Some(rank.reopen(&Routes::new(&Faults::none(rank.torus()))?)?),
            };
            assert_eq!(sleeping.wait()?.status, Status::ABORTED);
            let event = polled.wait_event();
            assert_eq!((event.kind, event.status), (EventKind::Aborted, Status::ABORTED));
            assert_eq!([polled.finish(), chain.wait(), group.barrier()].map(status), [Status::ABORTED; 3]);
            assert_eq!(statuses(&mut polled, &put)?, [Status::ABORTED]);
            Ok(())
        });
    }
}

#[test]
fn a_program_that_only_polls_learns_of_a_reset_too() {
    alone(|rank| {
        let mut queue = queue(rank)?;
        rank.reset_host(Reset::Fundamental, u64::MAX);
        queue.post(Operation::notify(rank.card().node(), 0, 0))?;
        let polls = (0..100).map(|_| {
            rank.sleep_ns(1000);
            queue.poll()
        });
        assert_eq!(polls.flatten().map(|end| end.status).collect::<Vec<_>>(), [Status::ABORTED]);
        Ok(())
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Death {
    Host,
    Node,
    Program,
}

fn die(rank: &Rank, death: Death) {
    if death != Death::Program {
        rank.reset_host(Reset::Fundamental, u64::MAX);
    }
    (0..2).filter(|_| death == Death::Node).for_each(|link| rank.cut(link, rank.now_ps(), u64::MAX));
}

#[test]
fn an_exchange_ends_when_the_rank_that_it_waits_for_is_dead() {
    let deaths = [
        (Death::Host, Status::REMOTE_DOWN),
        (Death::Node, Status::REMOTE_DOWN),
        (Death::Program, Status::REMOTE_KEY),
    ];
    for (death, expected) in deaths {
        pair(move |rank| {
            (0..2).for_each(|link| rank.card().write(port::DEAD_US.of(link), 3));
            let (world, buffer) = (World::new(rank)?, rank.card().allocate(BufferOptions::host(8))?);
            let transfers = &[Transfer::contiguous(0, [0; 2], 8)][..rank.index()];
            let mut exchange = Exchange::new(&world, &buffer, &buffer, transfers)?;
            if rank.index() == 1 {
                die(rank, death);
            } else {
                assert_eq!(status(exchange.start().and_then(|()| exchange.wait())), expected);
            }
            Ok(())
        });
    }
}

#[test]
fn a_group_fails_on_all_members_when_a_card_is_dead() {
    let program = |rank: &Rank| {
        (0..2).for_each(|link| rank.card().write(port::DEAD_US.of(link), 3));
        let mut group = rank.card().group(0, 1, &rank.torus().nodes().collect::<Vec<_>>())?;
        rank.barrier();
        group.barrier()?;
        rank.barrier();
        if rank.index() == 2 {
            die(rank, Death::Node);
        }
        let expected = if rank.index() == 2 { Status::ABORTED } else { Status::REMOTE_DOWN };
        assert_eq!([group.barrier(), group.barrier()].map(status), [expected; 2]);
        Ok(())
    };
    cluster("4x1x1").run(program).unwrap();
}

/// Rank 1 never sees the fault, and waits for a word that rank 0 has sent in vain.
#[test]
fn an_exchange_ends_when_its_release_found_no_route() {
    pair(|rank| {
        (0..2).for_each(|link| rank.card().write(port::DEAD_US.of(link), 3));
        let (world, buffer) = (World::new(rank)?, rank.card().allocate(BufferOptions::host(8))?);
        let transfers = &[Transfer::contiguous(0, [0; 2], 8)][..rank.index()];
        let mut exchange = Exchange::new(&world, &buffer, &buffer, transfers)?;
        if rank.index() == 0 {
            (0..2).for_each(|link| rank.cut(link, rank.now_ps(), rank.now_ps() + 100_000_000));
            while rank.card().health()?.faults().is_empty() {}
            exchange.release()?;
            while !rank.card().health()?.faults().is_empty() {}
        }
        rank.barrier();
        let expected = [Status::UNREACHABLE, Status::REMOTE_KEY][rank.index()];
        assert_eq!(status(exchange.start().and_then(|()| exchange.wait())), expected);
        Ok(())
    });
}
