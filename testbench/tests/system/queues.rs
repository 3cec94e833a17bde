//! Order, fairness and completions, over long runs and restarts.

use toroid_driver::{Error, Operation, QueueOptions, Status};
use toroid_spec::bar::{QUEUE_PAGE_BYTES, area, card, page};

use crate::harness::*;

#[test]
fn a_small_message_is_not_stuck_behind_another_queue_s_large_one() {
    pair(|rank| {
        let (area, mut bulk, mut urgent) = (Area::host(rank, 1 << 18, 1)?, queue(rank)?, queue(rank)?);
        let remote = area.of_next(rank);
        if rank.index() == 0 {
            bulk.post(Operation::put(area.region.at(0), remote, 1 << 18))?;
            rank.sleep_ns(20_000);
            let start_ps = rank.now_ps();
            assert_eq!(statuses(&mut urgent, &[Operation::put_bytes(&[1], remote)])?, [Status::OK]);
            // It waits only for what the card had read ahead and for the buffers on the way: some 25 KiB.
            assert!(rank.now_ps() - start_ps < 12_000_000, "{} ps", rank.now_ps() - start_ps);
            assert_eq!(bulk.poll(), None);
            bulk.finish()?;
        }
        rank.finish()
    });
}

#[test]
fn sixteen_queues_share_the_card_evenly() {
    alone(|rank| {
        let area = Area::host(rank, 1 << 19, 1)?;
        let mut queues = (0..16).map(|_| queue(rank)).collect::<anyhow::Result<Vec<_>>>()?;
        assert!(matches!(rank.card().queue(QueueOptions::default()), Err(Error::Exhausted(_))));
        let start_ps = rank.now_ps();
        for (queue, number) in queues.iter_mut().zip(0..) {
            queue.post(Operation::put(
                area.region.at(number << 14),
                area.region.remote().at((16 + number) << 14),
                1 << 14,
            ))?;
        }
        queues[0].finish()?;
        let first_ps = rank.now_ps() - start_ps;
        queues.iter_mut().try_for_each(|queue| queue.finish())?;
        assert!(
            first_ps * 10 > (rank.now_ps() - start_ps) * 7,
            "the first queue was done after {first_ps} ps"
        );
        area.assert_holds(&pattern(1, 1 << 19)[..1 << 18].repeat(2));
        rank.finish()
    });
}

/// More than 2^16 of them take the sequence numbers and the completion indices round.
#[test]
fn seventy_thousand_operations_wrap_every_counter_and_keep_their_order() {
    alone(|rank| {
        let (area, mut queue) =
            (Area::host(rank, 64, 1)?, rank.card().queue(QueueOptions::default().entries(333))?);
        let put = |number: u64| match number {
            // A refusal just before the wrap flushes operations on both sides of it.
            65_500 => Operation::put_bytes(&[0], area.region.remote().at(64)),
            _ if number % 1000 == 999 => Operation::fetch_add(area.region.remote(), 0),
            _ => Operation::put_bytes(&number.to_le_bytes(), area.region.remote()).unsignalled(),
        };
        queue.post_all(&(0..70_000).map(put).collect::<Vec<_>>())?;
        for id in (999..70_000).step_by(1000) {
            if id == 65_999 {
                assert_eq!(queue.wait().map(|end| (end.id, end.status))?, (65_500, Status::REMOTE_BOUNDS));
            }
            assert_eq!(queue.wait().map(|end| (end.id, end.status, end.old))?, (id, Status::OK, id - 1));
        }
        Ok(())
    });
}

#[test]
fn direct_stores_that_outrun_the_card_fall_back_to_the_ring() {
    alone(|rank| {
        let (area, mut queue) = (Area::host(rank, 1 << 16, 1)?, queue(rank)?);
        let word = area.region.remote().at(1 << 15);
        // While this blocks the queue, its slots fill up.
        queue.post(Operation::put(area.region.at(0), word, 1 << 15))?;
        for value in 0..300 {
            queue.post(Operation::swap(word, value))?;
            rank.sleep_ns(value % 7 * 40);
        }
        let old: Vec<u64> = (0..301).map(|_| queue.wait().unwrap().old).collect();
        assert_eq!(old[2..], (0..299).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn a_fence_keeps_a_write_behind_a_get() {
    pair(|rank| {
        let (shared, copy, mut queue) =
            (Area::host(rank, 20_000, 1)?, Area::host(rank, 20_000, 2)?, queue(rank)?);
        let remote = shared.of_next(rank);
        queue.post_all(&[
            Operation::get(remote, copy.region.at(0), 20_000),
            Operation::put_bytes(&[0; 32], remote.at(19_968)).fenced(),
        ])?;
        queue.finish()?;
        rank.finish()?;
        copy.assert_holds(&pattern(1, 20_000));
        assert_eq!(shared.word(19_992), 0);
        Ok(())
    });
}

#[test]
fn a_full_completion_ring_holds_up_only_its_own_queue() {
    alone(|rank| {
        let (area, mut full, mut other) = (Area::host(rank, 64, 1)?, queue(rank)?, queue(rank)?);
        let put = Operation::put_bytes(&[1], area.region.remote());
        // Counts wrap at 16 bits, so this takes back all the room but one entry's.
        let doorbell =
            area::QUEUE_PAGES + full.number() as u64 * QUEUE_PAGE_BYTES + page::COMPLETIONS_RELEASED;
        rank.device().store(doorbell, &1023u16.wrapping_neg().to_le_bytes());
        full.post_all(&vec![put.clone(); 100])?;
        assert_eq!(statuses(&mut other, &vec![put; 100])?, [Status::OK; 100]);
        assert_eq!(std::iter::from_fn(|| full.poll()).count(), 1);
        rank.device().store(doorbell, &1023u16.to_le_bytes());
        Ok(full.finish()?)
    });
}

#[test]
fn a_queue_closed_in_mid_transfer_leaves_nothing_for_its_next_user() {
    pair(|rank| {
        let (source, target) = (Area::host(rank, 1 << 17, 1)?, Area::host(rank, 1 << 17, 2)?);
        let remote = target.of_next(rank);
        for round in 0..8 {
            let mut queue = queue(rank)?;
            let long = if round % 2 == 0 {
                Operation::put(source.region.at(0), remote, 1 << 17)
            } else {
                Operation::get(remote, target.region.at(0), 1 << 17)
            };
            queue.post_all(&vec![long; 100])?;
            rank.sleep_ns(round * 500);
        }
        rank.barrier();
        let mut queue = queue(rank)?;
        assert_eq!(
            statuses(&mut queue, &[Operation::put(source.region.at(0), remote, 1 << 17)])?,
            [Status::OK]
        );
        assert_eq!(rank.card().read(card::TIMEOUTS), 0);
        rank.finish()?;
        target.assert_holds(&pattern(1, 1 << 17));
        Ok(())
    });
}

#[test]
fn an_unsignalled_operation_that_is_sent_again_still_ends() {
    pair(|rank| {
        let (area, mut queue) = (Area::host(rank, 16, 1)?, queue(rank)?);
        let (far, own) = (area.of_next(rank), area.region.remote());
        let put = |to| Operation::put_bytes(&[0; 8], to);
        queue.post_all(&[put(far.at(16)), put(far).unsignalled(), put(own.at(8))])?;
        assert_eq!(queue.finish(), Err(Error::Failed { id: 0, status: Status::REMOTE_BOUNDS }));
        rank.finish()?;
        area.assert_holds(&[0; 16]);
        Ok(())
    });
}

/// The host cuts most stores into pieces and shuffles them, so the damage hits first, middle and last ones.
#[test]
fn an_operation_whose_direct_store_is_damaged_runs_once() {
    alone(|rank| {
        let (area, mut queue) = (Area::host(rank, 8, 1)?, queue(rank)?);
        let mut sum = area.word(0);
        for round in 0..30 {
            rank.damage_direct_stores(round % 3);
            let addends = [2 * round + 1, 2 * round + 2];
            queue.post_all(&addends.map(|addend| Operation::fetch_add(area.region.remote(), addend)))?;
            for addend in addends {
                let end = queue.wait()?;
                assert_eq!((end.status, end.old), (Status::OK, sum), "round {round}");
                sum += addend;
            }
        }
        let counted = [card::REQUESTS_SENT, card::PCIE_BAD_REQUESTS].map(|counter| rank.card().read(counter));
        assert_eq!(counted, [60, 30]);
        rank.finish()?;
        assert_eq!(area.word(0), sum);
        Ok(())
    });
}
