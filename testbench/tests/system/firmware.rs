//! Firmware as a translator, other firmware, and firmware that hangs.

use toroid_design::cpu::FIRMWARE;
use toroid_driver::{Access, BufferOptions, Error, Fault, Node, Operation, Remote, Status};
use toroid_spec::bar::card;
use toroid_spec::cpu::{processor, translation};

use crate::harness::*;

const MODES: [u64; 3] = [translation::FIRMWARE, translation::FIRMWARE_REFILL, translation::WALKER];
/// `jal x0, 0`.
pub const SPIN: u32 = 0x6F;

/// An executable with one segment, at address 0.
pub fn elf(image: &[u8]) -> Vec<u8> {
    let len = image.len() as u32;
    let header = [0x464C_457F, 0x01_0101, 0, 0, 243 << 16 | 2, 1, 0, 52, 0, 0, 32 << 16 | 52, 1, 0];
    let segment = [1, 84, 0, 0, len, len, 5, 4];
    header.into_iter().chain(segment).flat_map(u32::to_le_bytes).chain(image.iter().copied()).collect()
}

#[test]
fn every_way_of_translating_moves_and_refuses_the_same() {
    alone(|rank| {
        let (card, mut queue) = (rank.card(), queue(rank)?);
        for mode in MODES {
            card.write(processor::TRANSLATION, mode);
            let source = Area::new(rank, BufferOptions::host(40_000).page_offset(9), mode)?;
            let gpu = Area::new(rank, BufferOptions::gpu(9000).page_offset(60_000), 7)?;
            let huge = Area::new(
                rank,
                BufferOptions::host(40_000).page_bytes(1 << 21).page_offset((1 << 21) - 999),
                8,
            )?;
            let readable = card.register(&gpu.buffer, 10..20, Access::READ)?;
            let foreign = card.with_owner(3).register(&gpu.buffer, .., Access::READ_WRITE)?;
            let stale = card.register(&gpu.buffer, .., Access::READ_WRITE)?.remote();
            let (put, open) = (|to, len| Operation::put(source.region.at(0), to, len), gpu.region.remote());
            let cases = [
                (put(open, 9000), Status::OK),
                (Operation::get(source.region.remote(), huge.region.at(0), 40_000), Status::OK),
                (put(open.at(9000), 0), Status::OK),
                (put(open.at(1), 9000), Status::REMOTE_BOUNDS),
                (put(Remote { address: open.address - 1, ..open }, 2), Status::REMOTE_BOUNDS),
                (put(readable.remote(), 1), Status::REMOTE_ACCESS),
                (put(foreign.remote(), 1), Status::REMOTE_KEY),
                (put(stale, 1), Status::REMOTE_KEY),
                (put(Remote { key: 0, ..open }, 1), Status::REMOTE_KEY),
                (put(Remote { key: open.key + 1024, ..open }, 1), Status::REMOTE_KEY),
                (Operation::put(foreign.at(0), open, 100), Status::LOCAL_KEY),
            ];
            let (operations, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
            let before = [card::TLB_REFILLS, processor::TRANSLATIONS, processor::TRANSLATION_CYCLES]
                .map(|counter| card.read(counter));
            assert_eq!(statuses(&mut queue, &operations)?, expected, "mode {mode}");
            gpu.assert_holds(&pattern(mode, 40_000)[..9000]);
            huge.assert_holds(&pattern(mode, 40_000));
            assert_eq!(card.read(card::TLB_REFILLS) == before[0], mode == translation::FIRMWARE);
            let mean_cycles = (card.read(processor::TRANSLATION_CYCLES) - before[2])
                / (card.read(processor::TRANSLATIONS) - before[1]);
            assert_eq!(mean_cycles > 100, mode == translation::FIRMWARE, "{mean_cycles}");
        }
        assert!(card.firmware_log()?.ends_with(" us: started\n"));
        Ok(())
    });
}

#[test]
fn the_translator_can_change_and_firmware_can_stop_in_mid_transfer() {
    const LEN: u64 = 400_000;
    alone(|rank| {
        let (card, mut queue) = (rank.card(), queue(rank)?);
        let (source, target) = (Area::host(rank, LEN, 1)?, Area::host(rank, LEN, 2)?);
        queue.post(Operation::put(source.region.at(0), target.region.remote(), LEN))?;
        for step in 0..12 {
            card.write(processor::TRANSLATION, MODES[step % 3]);
            // Without its TLB, the card asks for a refill at once.
            drop(card.register(&source.buffer, .., Access::NONE)?);
            rank.sleep_ns(step as u64 * 37);
            card.write(processor::HALT, step % 2 == 0);
            rank.sleep_ns(300);
            card.write(processor::HALT, false);
            rank.sleep_ns(2000);
        }
        assert_eq!(queue.poll(), None);
        queue.finish()?;
        target.assert_holds(&pattern(1, LEN));
        Ok(())
    });
}

#[test]
fn traffic_goes_on_while_firmware_hangs_and_the_neighbour_reports_it() {
    pair(|rank| {
        let (card, area, mut queue) = (rank.card(), Area::host(rank, 8000, 1)?, queue(rank)?);
        let remote = area.of_next(rank);
        if rank.index() == 1 {
            card.write(processor::TRANSLATION, translation::FIRMWARE);
            card.load_firmware(&elf(&SPIN.to_le_bytes()))?;
        }
        let mut put = || statuses(&mut queue, &[Operation::put(area.region.at(0), remote.at(4000), 4000)]);
        assert_eq!(put()?, [Status::OK]);
        rank.sleep_ns(230_000);
        let (health, silent) = (card.health()?, [Fault::FirmwareSilent(Node::at([1, 0, 0]))]);
        assert_eq!(
            (health.firmware_stalled, health.faults()),
            if rank.index() == 1 { (true, &[][..]) } else { (false, &silent[..]) }
        );
        assert_eq!(put()?, [Status::OK]);

        if rank.index() == 1 {
            card.load_firmware(&elf(FIRMWARE))?;
        }
        rank.barrier();
        rank.sleep_ns(30_000);
        let health = card.health()?;
        assert_eq!((health.firmware_stalled, health.faults()), (false, &[][..]));
        assert_eq!(put()?, [Status::OK]);
        rank.finish()?;
        area.assert_holds(&pattern(1, 8000)[..4000].repeat(2));
        Ok(())
    });
}

#[test]
fn firmware_that_stops_by_itself_is_noticed_and_its_question_is_answered() {
    alone(|rank| {
        let (card, area) = (rank.card(), Area::host(rank, 8, 1)?);
        // lui x1, 0x80000; sw x0, 16(x1): it shows life once.
        card.load_firmware(&elf([0x8000_00B7, 0x0000_A823, SPIN].map(u32::to_le_bytes).as_flattened()))?;
        card.write(processor::TRANSLATION, translation::FIRMWARE);
        let start_ps = rank.now_ps();
        assert_eq!(
            statuses(&mut queue(rank)?, &[Operation::put_bytes(&[0; 8], area.region.remote())])?,
            [Status::OK]
        );
        assert!((120_000_000..140_000_000).contains(&(rank.now_ps() - start_ps)));
        assert_eq!((card.read(processor::STATE).pc, card.health()?.firmware_stalled), (8, true));
        Ok(())
    });
}

#[test]
fn an_unfit_elf_file_is_refused_and_the_firmware_runs_on() {
    alone(|rank| {
        let good = elf(&SPIN.to_le_bytes());
        let with = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
        let cases = [
            (b"#!/bin/sh".to_vec(), "not a 32-bit"),
            (with(4, 2), "not a 32-bit"),
            (good[..86].to_vec(), "not a 32-bit"),
            (with(18, 3), "not for RISC-V"),
            (with(36, 1), "compressed"),
            (with(24, 4), "starts at 0x4"),
            (with(61, 0x80), "reaches 0x8004"),
        ];
        for (file, cause) in cases {
            assert!(
                matches!(rank.card().load_firmware(&file), Err(Error::Invalid(why)) if why.contains(cause)),
                "{cause}"
            );
        }
        let beats = rank.card().read(processor::HEARTBEATS);
        rank.sleep_ns(55_000);
        assert_eq!(rank.card().read(processor::HEARTBEATS), beats + 1);
        Ok(())
    });
}
