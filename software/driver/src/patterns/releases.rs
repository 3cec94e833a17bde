//! The queue for the words that say that there is room, and for the PUTs that ask whether a rank lives.

use std::collections::BTreeMap;

use crate::{Card, Completion, Error, Node, Operation, Queue, Remote, Status};

pub(super) struct Releases {
    queue: Queue,
    /// The node of each release, by its id.
    under_way: BTreeMap<u64, Node>,
    /// Nodes that may still wait for a release which has failed.
    missed: BTreeMap<Node, Status>,
}

impl Releases {
    pub fn new(queue: Queue) -> Self {
        Self { queue, under_way: BTreeMap::new(), missed: BTreeMap::new() }
    }

    pub fn release(&mut self, count: u32, flag: Remote) -> Result<(), Error> {
        let id = self.queue.post(Operation::put_bytes(&count.to_le_bytes(), flag))?;
        self.under_way.insert(id, flag.node);
        Ok(())
    }

    /// Posts an empty PUT, and returns its id.
    pub fn probe(&mut self, region: Remote) -> Result<u64, Error> {
        self.queue.post(Operation::put_bytes(&[], region))
    }

    pub fn poll(&mut self) -> Option<Completion> {
        let end = self.queue.poll()?;
        // A rank that has had its last run may have dropped its flags, or closed its card.
        if let Some(node) = self.under_way.remove(&end.id)
            && ![Status::OK, Status::REMOTE_KEY, Status::REMOTE_DOWN].contains(&end.status)
        {
            self.missed.insert(node, end.status);
        }
        Some(end)
    }

    /// Why a release has not reached a node that is in touch again. No fault tells that node to stop waiting.
    pub fn take_missed(&mut self, card: &Card) -> Option<Status> {
        let node = self.missed.keys().copied().find(|&node| card.lost_touch(node).is_none())?;
        self.missed.remove(&node)
    }
}
