//! Cables that are cut for good, with all settings at their defaults.

use crate::mixed::{Cut, through};

/// The operations take about 20 µs without a cut.
fn at_moments(moments: std::ops::Range<usize>) {
    for moment in moments {
        let cut =
            Cut { node: moment * 7 % 16, port: moment % 2 * 2, after_ns: moment as u64 * 770, dead_us: None };
        let (took_us, repeats) = through("4x4x1", cut);
        eprintln!("cut at {} ns: {repeats} repeats, and all ended {took_us} µs later", cut.after_ns);
        assert!(took_us <= 200);
    }
}

#[test]
fn on_4x4x1_all_ends_well_within_200_us_of_an_early_cut() {
    at_moments(0..10);
}

#[test]
fn on_4x4x1_all_ends_well_within_200_us_of_a_late_cut() {
    at_moments(10..20);
}
