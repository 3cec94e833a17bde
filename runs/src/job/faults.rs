//! A job's faults, whose times count from the command's first message.

use std::sync::OnceLock;

use toroid_provider::wire::{Request, RequestKind};
use toroid_sim::cluster::Rank;

use crate::scenario::Faults;

/// Time enough for a service to act on the loss of a host that its card has reported.
const NOTICE_PS: u64 = 50_000_000;

/// What all nodes share.
pub struct Schedule {
    faults: Faults,
    zero_ps: OnceLock<u64>,
}

impl Schedule {
    pub fn new(faults: Faults) -> Self {
        Self { faults, zero_ps: OnceLock::new() }
    }
}

/// One node's part.
pub struct Injector<'a> {
    rank: &'a Rank,
    schedule: &'a Schedule,
    /// Once armed: the resets of hosts that this node has not heard of, with their times.
    unheard: Option<Vec<(usize, u64)>>,
    busy_until_ps: u64,
}

impl<'a> Injector<'a> {
    pub fn new(rank: &'a Rank, schedule: &'a Schedule) -> Self {
        Self { rank, schedule, unheard: None, busy_until_ps: 0 }
    }

    /// Comes before the request is served.
    pub fn note(&mut self, request: &Request) {
        if matches!(
            request.kind,
            RequestKind::Send | RequestKind::Read | RequestKind::Write | RequestKind::Post
        ) {
            self.schedule.zero_ps.get_or_init(|| self.rank.now_ps());
            self.progress();
        }
    }

    /// Says whether time must go on. A process that only waits for a dead host gives no card any work.
    pub fn progress(&mut self) -> bool {
        let (rank, now_ps) = (self.rank, self.rank.now_ps());
        let Some(&zero_ps) = self.schedule.zero_ps.get() else { return false };
        let unheard = self.unheard.get_or_insert_with(|| self.schedule.faults.arm(rank, zero_ps));
        if unheard.iter().any(|&(_, at_ps)| at_ps <= now_ps) {
            self.busy_until_ps = now_ps + NOTICE_PS;
            unheard.retain(|&(node, _)| rank.card().lost_touch(rank.torus().node(node)).is_none());
        }
        now_ps < self.busy_until_ps
    }

    /// The command has ended, so nobody waits.
    pub fn stop(&mut self) {
        (self.unheard, self.busy_until_ps) = (Some(Vec::new()), 0);
    }
}
