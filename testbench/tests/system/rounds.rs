//! How long a round of fault reports takes, and that every loss of packets is followed by one.

use toroid_design::cpu::FIRMWARE;
use toroid_driver::{Fault, Operation, Status};
use toroid_sim::cluster::ReadOf;
use toroid_sim::host::ReadFault;
use toroid_spec::bar::card;
use toroid_spec::cpu::processor;
use toroid_spec::link::{LinkMode, port};

use crate::firmware::{SPIN, elf};
use crate::harness::*;

/// Waits for the round that is under way. Returns the time and the text of the line that it has logged.
fn end_of_round(rank: &Rank) -> anyhow::Result<(u64, String)> {
    rank.card().health()?;
    let log = rank.card().firmware_log()?;
    let (time_us, text) = log.lines().last().unwrap().split_once(" us: ").unwrap();
    Ok((time_us.parse()?, text.into()))
}

/// The microseconds from the death of a link until the last card sends again. Firmware first gets
/// `settling_us` to start.
fn round_us(torus: &str, settling_us: u64) -> u64 {
    const DEAD_US: u64 = 8;
    let program = move |rank: &Rank| {
        (0..6).for_each(|link| rank.card().write(port::DEAD_US.of(link), DEAD_US));
        rank.barrier();
        // Firmware's clock starts with the simulation's.
        let cut_us = rank.exchange(rank.now_ps() / 1_000_000 + settling_us)[0];
        if rank.index() == 5 {
            rank.cut(0, cut_us * 1_000_000, u64::MAX);
        }
        while rank.card().read(processor::ROUND) == 0 {
            rank.sleep_ns(5000);
        }
        rank.sleep_ns(5000);
        let (end_us, text) = end_of_round(rank)?;
        assert!(text.ends_with("2 reports, new routes"), "{text}");
        assert_eq!(rank.card().health()?.faults(), [Fault::LinkDown(rank.torus().node(5), 0)]);
        Ok(end_us - cut_us - DEAD_US)
    };
    let took_us = cluster(torus).run(program).unwrap().nodes.iter().map(|node| node.result).max().unwrap();
    eprintln!("a round on {torus} took {took_us} µs");
    took_us
}

#[test]
fn a_round_on_4x4x1_takes_at_most_70_us() {
    assert!(round_us("4x4x1", 90) <= 70);
}

#[test]
#[ignore = "it takes a minute"]
fn a_round_in_a_ring_takes_at_most_9_us_for_each_node() {
    assert!(round_us("20x1x1", 140) <= 180);
}

#[test]
fn packets_that_a_link_dropped_before_it_first_came_up_are_followed_by_a_round() {
    for posts in [false, true] {
        pair(move |rank| {
            let (card, area, mut queue) = (rank.card(), Area::host(rank, 8, 1)?, queue(rank)?);
            let put = Operation::put_bytes(&[1], area.of_next(rank));
            let disable = |disabled| {
                (0..2).for_each(|link| {
                    card.write(port::MODE.of(link), LinkMode { disabled, ..Default::default() })
                })
            };
            // lui x1, 0x80000; addi x2, x0, -1; sw x2, 12(x1): it forgets that the links have ever been open.
            let forget =
                elf([0x8000_00B7, 0xFFF0_0113, 0x0020_A623, SPIN].map(u32::to_le_bytes).as_flattened());
            card.write(processor::HALT, true);
            rank.barrier();
            disable(true);
            rank.sleep_ns(2000);
            card.load_firmware(&forget)?;
            card.load_firmware(&elf(FIRMWARE))?;
            if posts && rank.index() == 0 {
                queue.post(put)?;
            }
            rank.sleep_ns(5000);
            disable(false);
            rank.sleep_ns(120_000);
            assert_eq!(end_of_round(rank)?.1.ends_with("new routes"), posts);
            if posts && rank.index() == 0 {
                assert_eq!(queue.wait()?.status, Status::OK);
            }
            rank.finish()
        });
    }
}

/// Round 5 has epoch 0, like the routes that the host wrote.
#[test]
fn a_round_does_not_take_the_epoch_of_packets_that_are_still_in_a_switch() {
    const LEN: u64 = 60_000;
    for (is_stuck, round, epoch) in [(false, 5, 0), (true, 7, 1)] {
        pair(move |rank| {
            let (card, area, mut queue) = (rank.card(), Area::host(rank, LEN, 1)?, queue(rank)?);
            let (remote, sends) = (area.of_next(rank), is_stuck && rank.index() == 0);
            card.write(card::READ_TIMEOUT_CYCLES, 40_000);
            if is_stuck && rank.index() == 1 {
                rank.fail_reads(ReadOf::RingOrTable, ReadFault::Silent, 1);
            }
            rank.barrier();
            if sends {
                queue.post(Operation::put(area.region.at(0), remote, LEN))?;
                rank.sleep_ns(10_000);
            }
            if rank.index() == 0 {
                // Firmware that starts after round 3 begins round 5.
                card.write(processor::HALT, true);
                card.write(processor::ROUND, 3);
                card.write(processor::HALT, false);
            }
            rank.barrier();
            rank.sleep_ns(45_000);
            assert_eq!(end_of_round(rank)?.1, format!("round {round}: 0 reports, new routes"));
            assert_eq!(card.read(card::EPOCH), epoch);
            if sends {
                assert_ne!(queue.wait()?.status, Status::OK);
            }
            rank.finish()
        });
    }
}
