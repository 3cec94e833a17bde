//! Reads whose completions are refused, wrong, late or missing.

use toroid_sim::host::{HostOptions, ReadFault, Split, Target};

use crate::bench::*;
use crate::reads::tags_in_reach;

const HARD_BLOCK_TIMEOUT_NS: u64 = 100_000;
/// Long enough for the hard block to give up on a read, and for its tag to rest.
const RECOVERY_CYCLES: u64 = 40_000 + 3 * TIMEOUT_CYCLES;

#[test]
fn failed_reads_leak_no_tag() {
    let mut bench = Bench::new(HostOptions { split: Split::Every64, ..HostOptions::unfriendly(1) });
    let region = bench.filled(Target::Host, 1 << 18);
    let fault = move |address: u64| {
        [Some(ReadFault::Unsupported), Some(ReadFault::Abort), None][(address - region) as usize / 512 % 3]
    };
    bench.host.set_read_faults(move |read| fault(read.address));
    let addresses: Vec<_> = (0..300).map(|read| region + 512 * read + 5).collect();
    addresses.iter().for_each(|&address| bench.read(BULK, address, 300));
    assert_eq!(bench.check_reads(), addresses.iter().map(|&at| fault(at).is_some()).collect::<Vec<_>>());
    assert_eq!(bench.events(), [("failed_completion", 200)]);
    assert_eq!(tags_in_reach(&mut bench), 64);
}

#[test]
fn one_failed_piece_fails_its_whole_read_and_no_other() {
    let mut bench =
        Bench::new(HostOptions { max_read_request_bytes: Some(128), ..HostOptions::unfriendly(2) });
    let page = bench.filled(Target::Gpu, 4096);
    for piece in 0..9 {
        bench.host.fail_reads(1, move |read| read.address / 128 == page / 128 + 16 + piece);
        [0, 2050, 0].into_iter().for_each(|offset| bench.read(RING, page + offset, 1024));
        assert_eq!(bench.check_reads(), [false, true, false]);
    }
}

/// Spoils one read of `len` bytes in the middle of others. Returns whether it failed, and the events.
fn outcome(fault: ReadFault, len: usize) -> (bool, Vec<(&'static str, u64)>) {
    let host =
        HostOptions { completion_timeout_ns: HARD_BLOCK_TIMEOUT_NS, ..HostOptions::unfriendly(len as u64) };
    let mut bench = Bench::new(HostOptions { split: Split::Every128, ..host });
    let region = bench.filled(Target::Host, 1 << 18);
    bench.host.set_read_faults(move |read| (read.address == region + 512 * 10).then_some(fault));
    // The others go on for longer than the time-out, and take every tag several times.
    bench.readers[BULK + 1].eagerness = 0.15;
    (0..20).for_each(|read| bench.read(BULK, region + 512 * read, len));
    (0..450).for_each(|read| bench.read(BULK + 1, region + 16384 + 512 * read, len));
    let mut failures = bench.check_reads();
    let failed = failures.remove(10);
    assert!(!failures.contains(&true), "{fault:?} failed another read");
    bench.run(RECOVERY_CYCLES);
    let events = bench.events();
    assert_eq!(tags_in_reach(&mut bench), 64, "{fault:?} leaked a tag");
    (failed, events)
}

const UNEXPECTED: &str = "unexpected_completion";

#[test]
fn wrong_completions_fail_their_read_alone() {
    let malformed = ("malformed_completion", 1);
    for fault in [ReadFault::ShortCount, ReadFault::LongCount, ReadFault::WrongAddress] {
        assert_eq!(outcome(fault, 30), (true, vec![malformed]), "{fault:?}");
        assert_eq!(outcome(fault, 383), (true, vec![malformed, (UNEXPECTED, 2)]), "{fault:?}");
    }
    assert_eq!(outcome(ReadFault::ExtraData, 382), (true, vec![malformed]));
}

#[test]
fn poisoned_and_damaged_data_never_reaches_a_client() {
    let poisoned = ("poisoned_completion", 1);
    assert_eq!(outcome(ReadFault::Poisoned, 8), (true, vec![poisoned]));
    assert_eq!(outcome(ReadFault::Poisoned, 384), (true, vec![poisoned, (UNEXPECTED, 2)]));
    assert_eq!(outcome(ReadFault::Discontinued, 382), (true, vec![poisoned]));
}

#[test]
fn stray_and_repeated_completions_are_counted_and_spoil_no_data() {
    assert_eq!(outcome(ReadFault::IdleTag, 100), (false, vec![(UNEXPECTED, 1)]));
    assert_eq!(outcome(ReadFault::Duplicate, 8), (false, vec![(UNEXPECTED, 1)]));
    assert_eq!(
        outcome(ReadFault::Duplicate, 384),
        (true, vec![("malformed_completion", 1), (UNEXPECTED, 2)])
    );
}

#[test]
fn a_read_without_an_answer_times_out_and_its_tag_rests() {
    let timeout = ("read_timeout", 1);
    assert_eq!(outcome(ReadFault::Silent, 384), (true, vec![timeout]));
    // After the card's time-out, and after the hard block's too.
    for first_ns in [55_000, 105_000] {
        let late = ReadFault::Delayed { first_ns, step_ns: 100 };
        assert_eq!(outcome(late, 384), (true, vec![(UNEXPECTED, 3), timeout]));
    }
}

#[test]
fn a_time_out_takes_one_to_two_times_its_setting() {
    let mut bench = Bench::new(HostOptions::unfriendly(3));
    let page = bench.filled(Target::Host, 4096);
    bench.host.set_read_faults(|_| Some(ReadFault::Silent));
    for pause in [0, 10, 2500, 4900] {
        bench.run(pause);
        let start_ps = bench.now_ps;
        bench.read(SMALL, page, 8);
        bench.run_until("the time-out", |bench| bench.clients_are_done());
        let cycles = (bench.now_ps - start_ps) / bench.core_period_ps;
        assert!((TIMEOUT_CYCLES..2 * TIMEOUT_CYCLES + 100).contains(&cycles), "{cycles} cycles");
    }
    assert_eq!(bench.count("read_timeout"), 4);
}

#[test]
fn the_hard_blocks_own_time_out_ends_a_read() {
    let mut bench = Bench::new(HostOptions { completion_timeout_ns: 4000, ..HostOptions::unfriendly(3) });
    let page = bench.filled(Target::Host, 4096);
    bench.host.set_read_faults(|_| Some(ReadFault::Silent));
    bench.read(SMALL, page, 8);
    bench.run(1200);
    assert!(bench.clients_are_done());
    assert_eq!((bench.check_reads(), bench.events()), (vec![true], vec![("read_timeout", 1)]));
}
