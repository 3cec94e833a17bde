//! Load alone causes no time-out and no repeat, and a loss that the cards learn of causes no time-out.

use anyhow::{Result, ensure};
use toroid_driver::Status;

use super::Fate;
use crate::soak::Round;
use crate::soak::faults::Cause;
use crate::soak::history::History;

pub fn may_time_out(round: &Round, history: &History) -> bool {
    round.setting.timeout_us.is_some() || history.any_struck(|cause| matches!(cause, Cause::Haste { .. }))
}

/// The library also sends again what a failure has flushed.
fn check_repeats(round: &Round, fates: &[Fate]) -> Result<()> {
    for fates in fates.chunk_by(|a, b| (a.node, a.queue) == (b.node, b.queue)) {
        let mut flushed_until = 0;
        for fate in fates {
            let is_repeated = fate.end.is_some_and(|end| end.repeated);
            ensure!(!is_repeated || fate.id < flushed_until, "nothing explains the repeat of {fate}");
            if fate.status != Some(Status::OK) {
                // The program's last batch can go past its depth, by up to half of it.
                flushed_until = fate.id + 2 * round.setting.queues[fate.queue].depth;
            }
        }
    }
    Ok(())
}

pub fn check(round: &Round, history: &History, fates: &[Fate]) -> Result<()> {
    let may_time_out = may_time_out(round, history);
    let may_repeat = may_time_out || history.any_struck(Cause::loses_packets);
    for (node, seen) in history.nodes.iter().enumerate() {
        for (name, count) in &seen.counters {
            let is_explained = match name.as_str() {
                "timeouts" => may_time_out,
                "repeats" => may_repeat,
                "pcie_timeouts" => seen.struck.iter().any(Cause::loses_reads),
                _ => true,
            };
            ensure!(is_explained || *count == 0, "nothing explains that rank {node} counts {count} `{name}`");
        }
    }
    if may_repeat { Ok(()) } else { check_repeats(round, fates) }
}
