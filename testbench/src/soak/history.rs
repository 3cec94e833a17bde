//! What the programs of a round saw.

use toroid_driver::{Completion, Event, Status};

use super::faults::Cause;

#[derive(Clone)]
pub struct History {
    pub nodes: Vec<NodeHistory>,
    pub simulated_ps: u64,
}

#[derive(Clone, Default)]
pub struct NodeHistory {
    pub queues: Vec<QueueHistory>,
    /// For its meetings, from the first.
    pub attendances: Vec<Attendance>,
    /// The faults that it came to cause.
    pub struck: Vec<Cause>,
    /// Its buffers, once the cluster was idle.
    pub memory: Vec<Vec<u8>>,
    /// Its card's, by name. There are none if its host could not read them at the end.
    pub counters: Vec<(String, u64)>,
}

#[derive(Clone, Default)]
pub struct QueueHistory {
    /// It posted this many of its steps, from the first.
    pub posted: usize,
    pub completions: Vec<End>,
    pub arrivals: Vec<Arrival>,
    /// It is a chain, and a run has failed.
    pub is_broken: bool,
}

/// A completion, or the end of a chain's run.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub id: usize,
    pub status: Status,
    /// A chain reports no old values.
    pub old: Option<u64>,
    pub repeated: bool,
}

#[derive(Clone)]
pub struct Arrival {
    pub event: Event,
    /// The message, or the destination of a notified PUT, at the moment when the event was seen.
    pub data: Vec<u8>,
}

#[derive(Clone)]
pub struct Attendance {
    pub from_ps: u64,
    pub until_ps: u64,
    /// The bits of the vector or of the array afterwards.
    pub outcome: Result<Vec<i64>, Status>,
}

impl From<Completion> for End {
    fn from(Completion { id, status, old, repeated, .. }: Completion) -> Self {
        Self { id: id as usize, status, old: Some(old), repeated }
    }
}

impl History {
    pub fn any_struck(&self, is_wanted: fn(&Cause) -> bool) -> bool {
        self.nodes.iter().any(|node| node.struck.iter().any(is_wanted))
    }
}

impl NodeHistory {
    pub fn was_reset(&self) -> bool {
        self.struck.iter().any(|cause| matches!(cause, Cause::HostReset { .. }))
    }

    pub fn is_down(&self) -> bool {
        self.struck.iter().any(|cause| matches!(cause, Cause::DeadNode))
    }
}

impl QueueHistory {
    /// The operations that are known to have ended.
    pub fn ended(&self) -> usize {
        self.completions.last().map_or(0, |last| last.id + 1)
    }

    pub fn is_open(&self) -> bool {
        self.ended() < self.posted && !self.is_broken
    }
}
