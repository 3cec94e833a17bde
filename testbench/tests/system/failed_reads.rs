//! Each kind of read that the card makes can fail, and then costs only the operation that needed it.

use toroid_driver::{BufferOptions, EventKind, Operation, Status};
use toroid_sim::cluster::ReadOf;
use toroid_sim::host::ReadFault;

use crate::harness::*;

const FAULT: ReadFault = ReadFault::Unsupported;

#[test]
fn unreadable_descriptors_fail_and_the_queue_goes_on() {
    alone(|rank| {
        let (area, mut queue) = (Area::host(rank, 3, 1)?, queue(rank)?);
        let put = |at| Operation::put_bytes(&[0], area.region.remote().at(at));
        rank.fail_reads(ReadOf::RingOrTable, FAULT, 1);
        // Too many for direct stores, and few enough for one read.
        assert_eq!(statuses(&mut queue, &[0, 1, 1].map(put))?, [Status::LOCAL_PCIE; 3]);
        assert_eq!(statuses(&mut queue, &[put(2)])?, [Status::OK]);
        area.assert_holds(&[&pattern(1, 3)[..2], &[0]].concat());
        Ok(())
    });
}

#[test]
fn an_unreadable_page_table_is_read_again_by_the_next_operation() {
    alone(|rank| {
        let (area, mut queue) = (Area::host(rank, 1, 1)?, queue(rank)?);
        // A lone operation is stored directly, so the table is all that the card reads.
        let put = [Operation::put_bytes(&[0], area.region.remote())];
        rank.fail_reads(ReadOf::RingOrTable, FAULT, 1);
        assert_eq!(statuses(&mut queue, &put)?, [Status::REMOTE_PCIE]);
        area.assert_holds(&pattern(1, 1));
        assert_eq!(statuses(&mut queue, &put)?, [Status::OK]);
        area.assert_holds(&[0]);
        Ok(())
    });
}

#[test]
fn an_unreadable_receive_entry_is_used_up_and_a_late_one_is_waited_for() {
    let late = ReadFault::Delayed { first_ns: 5000, step_ns: 0 };
    let (refused, fine) = ([Status::REMOTE_KEY, Status::LOCAL_KEY], [Status::OK; 2]);
    for (fault, first, first_byte) in [(FAULT, refused, pattern(1, 1)[0]), (late, fine, 7)] {
        alone(move |rank| {
            let (area, mut queue) = (Area::host(rank, 3, 1)?, queue(rank)?);
            area.buffer.write(2, &[7])?;
            let send = [Operation::send(area.region.at(2), rank.card().node(), 0, 1)];
            rank.fail_reads(ReadOf::RingOrTable, fault, 1);
            for (buffer, [sent, received]) in [(0, first), (1, fine)] {
                queue.post_receive(area.region.at(buffer), 1)?;
                assert_eq!(statuses(&mut queue, &send)?, [sent]);
                let event = queue.wait_event();
                assert_eq!(
                    (event.kind, event.status),
                    (EventKind::Message { buffer, len_bytes: 1 }, received)
                );
            }
            area.assert_holds(&[first_byte, 7, 7]);
            Ok(())
        });
    }
}

#[test]
fn an_atomic_operation_whose_word_is_unreadable_changes_nothing() {
    alone(|rank| {
        let (area, mut queue) = (Area::host(rank, 8, 1)?, queue(rank)?);
        let (word, before) = (area.region.remote(), area.word(0));
        for failing in [Operation::fetch_add(word, 2), Operation::compare_swap(word, before, 0)] {
            rank.fail_reads(ReadOf::Buffer, FAULT, 1);
            assert_eq!(statuses(&mut queue, &[failing])?, [Status::REMOTE_PCIE]);
        }
        assert_eq!(statuses(&mut queue, &[Operation::fetch_add(word, 1)])?, [Status::OK]);
        assert_eq!(area.word(0), before + 1);
        Ok(())
    });
}

#[test]
fn a_write_that_the_gpu_does_not_confirm_is_not_reported_as_done() {
    alone(|rank| {
        let (host, gpu) = (Area::host(rank, 100, 1)?, Area::new(rank, BufferOptions::gpu(100), 2)?);
        let put = Operation::put(host.region.at(0), gpu.region.remote(), 100);
        let get = Operation::get(host.region.remote(), gpu.region.at(0), 100);
        let mut queue = queue(rank)?;
        for (operation, status) in [([put], Status::REMOTE_PCIE), ([get], Status::LOCAL_PCIE)] {
            rank.fail_reads(ReadOf::Flush, FAULT, 1);
            assert_eq!(statuses(&mut queue, &operation)?, [status]);
            assert_eq!(statuses(&mut queue, &operation)?, [Status::OK]);
        }
        gpu.assert_holds(&pattern(1, 100));
        Ok(())
    });
}

/// All these follow the PUT so closely that they have passed the target's gate when its flush fails.
#[test]
fn nothing_vouches_for_data_that_the_gpu_has_not_confirmed() {
    for follower in 0..4 {
        alone(move |rank| {
            let (host, gpu) = (Area::host(rank, 16, 1)?, Area::new(rank, BufferOptions::gpu(8), 2)?);
            let (mut queue, node, flag) = (queue(rank)?, rank.card().node(), host.region.remote());
            queue.post_receive(gpu.region.at(0), 8)?;
            let data = Operation::put_bytes(&[1; 8], gpu.region.remote());
            let warm_up = [data.clone(), Operation::get(flag.at(8), host.region.at(8), 8)];
            assert_eq!(statuses(&mut queue, &warm_up)?, [Status::OK; 2]);
            rank.fail_reads(ReadOf::Flush, FAULT, 1);
            let then = match follower {
                0 => Operation::put_bytes(&[1; 8], flag),
                1 => Operation::swap(flag, 1),
                2 => Operation::notify(node, 0, 1),
                _ => Operation::send(host.region.at(0), node, 0, 8),
            };
            assert_eq!(statuses(&mut queue, &[data.clone(), then])?, [Status::REMOTE_PCIE; 2]);
            assert_eq!(statuses(&mut queue, &[data.then_notify(0, 2)])?, [Status::OK]);
            rank.sleep_ns(1000);
            let events: Vec<_> =
                std::iter::from_fn(|| queue.poll_event()).map(|event| event.status).collect();
            assert_eq!(events, [Status::LOCAL_PCIE, Status::OK][usize::from(follower < 2)..]);
            host.assert_holds(&pattern(1, 16));
            Ok(())
        });
    }
}
