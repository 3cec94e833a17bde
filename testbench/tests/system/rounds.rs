//! Every loss of packets is followed by a round of fault reports.

use toroid_design::cpu::FIRMWARE;
use toroid_driver::{Operation, Status};
use toroid_spec::cpu::processor;
use toroid_spec::link::{LinkMode, port};

use crate::firmware::{SPIN, elf};
use crate::harness::*;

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
