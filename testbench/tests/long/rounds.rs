//! How long a round of fault reports takes.

use toroid_driver::Fault;
use toroid_spec::cpu::processor;
use toroid_spec::link::port;

use crate::harness::*;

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
fn a_round_in_a_ring_takes_at_most_9_us_for_each_node() {
    assert!(round_us("20x1x1", 140) <= 180);
}
