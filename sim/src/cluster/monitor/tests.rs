use super::*;
use crate::cluster::checker::{Ending, Note};

/// Whether an operation that ended `ok` may still touch its target, after this write to a register.
fn straggles(op: u64, offset: u64, word: u64) -> bool {
    let mut monitor = Monitor::new("1x1x1".parse().unwrap(), 0);
    let descriptor = Descriptor { op, inline: true, len_bytes: 8, ..Descriptor::default() };
    let posted = monitor.claims.post(0, 0, descriptor, Strides::default());
    monitor.register_written(offset, word);
    monitor.claims.end(1, posted, Some(status::OK));
    matches!(monitor.claims.letters[1], (0, Note { event: Event::Ended(_, Ending::Straggling), .. }))
}

#[test]
fn only_a_get_may_be_late_and_only_if_the_card_had_cause_to_repeat_it() {
    for cause in [processor::ROUND.address, card::EPOCH.address, card::TIMEOUT_US.address] {
        assert!(straggles(op::GET, cause, 1));
        assert!(!straggles(op::PUT, cause, 1) && !straggles(op::FETCH_ADD, cause, 1));
    }
    assert!(!straggles(op::GET, card::SCRATCH.address, 1));
    assert!(!straggles(op::GET, card::TIMEOUT_US.address, default_of(card::TIMEOUT_US)));
}
