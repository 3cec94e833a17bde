//! What has failed or is lost does no harm to what comes after it.

use toroid_driver::patterns::{Allgather, Levels, World};
use toroid_driver::{Access, BufferOptions, Error, Memory, Operation, QueueOptions, Status};
use toroid_sim::cluster::ReadOf;
use toroid_sim::host::{ReadFault, Reset};
use toroid_spec::routing::{Faults, Routes};

use crate::harness::*;

#[test]
fn old_handles_leave_a_card_alone_that_has_been_opened_again() {
    for has_noticed in [true, false] {
        alone(move |rank| {
            let (old, routes) = (rank.card(), Routes::new(&Faults::none(rank.torus()))?);
            let (mut old_queue, old_group) = (queue(rank)?, old.group(0, 1, &[old.node()])?);
            let old_area = has_noticed.then(|| Area::host(rank, 8, 1)).transpose()?;
            rank.reset_host(Reset::FunctionLevel, 2_000_000);
            rank.sleep_ns(3000);
            if has_noticed {
                assert_eq!(old_queue.wait_event().status, Status::ABORTED);
            }

            let card = rank.reopen(&routes)?;
            let buffer = card.allocate(BufferOptions::host(8))?;
            let region = card.register(&buffer, .., Access::READ_WRITE)?;
            let (mut new_queue, mut group) =
                (card.queue(QueueOptions::default())?, card.group(0, 2, &[card.node()])?);
            drop((old_area, old_queue, old_group));
            assert_eq!(old.queue(QueueOptions::default()).err(), Some(Error::Gone));
            old.clone().close()?;

            assert_eq!(
                statuses(&mut new_queue, &[Operation::put_bytes(&[7; 8], region.remote())])?,
                [Status::OK]
            );
            assert_eq!((buffer.to_vec(), group.barrier()), (vec![7; 8], Ok(())));
            Ok(())
        });
    }
}

#[test]
fn no_rank_is_told_of_a_block_that_its_sender_could_not_read() {
    const LEN: u64 = 2000;
    pair(|rank| {
        let world = World::new(rank)?;
        let mut allgather = Allgather::new(&world, Memory::Host, LEN, Levels::One)?;
        rank.fail_reads(ReadOf::Buffer, ReadFault::Unsupported, (rank.index() == 0).into());
        let outcome = allgather.run(&pattern(rank.index() as u64, LEN)).map(drop);
        let expected = [Status::LOCAL_PCIE, Status::REMOTE_KEY][rank.index()];
        assert_eq!(status(outcome.and_then(|()| allgather.release())), expected);
        Ok(())
    });
}
