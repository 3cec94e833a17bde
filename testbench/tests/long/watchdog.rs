//! The watchdog, with its default patience, lets slow runs be.

use toroid_driver::{Operation, Status};
use toroid_spec::link::port;

use crate::harness::*;

#[test]
fn an_outage_of_any_length_within_dead_us_is_waited_for() {
    let program = |rank: &Rank| {
        let (area, mut queue) = (Area::host(rank, 4, 1)?, queue(rank)?);
        let remote = area.of_next(rank);
        for link in [0, 1] {
            rank.card().write(port::DEAD_US.of(link), 5000);
            rank.cut(link, rank.now_ps(), rank.now_ps() + 700_000_000);
        }
        assert_eq!(statuses(&mut queue, &[Operation::put_bytes(b"late", remote)])?, [Status::OK]);
        rank.finish()?;
        area.assert_holds(b"late");
        Ok(())
    };
    assert!(cluster("2x1x1").run(program).unwrap().simulated_ps > 700_000_000);
}
