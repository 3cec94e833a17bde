//! A queue or a chain, behind the same few calls.

use anyhow::Result;
use toroid_driver::{Chain, Error, Event, Operation, Queue, Status};

use crate::soak::history::End;

pub enum Poster {
    Queue(Queue),
    /// A run has `len` steps, and `ended` steps have been waited for.
    Chain {
        chain: Chain,
        len: usize,
        ended: usize,
    },
}

impl Poster {
    /// A chain takes one whole run, which it knows already.
    pub fn post(&mut self, operations: impl Iterator<Item = Result<Operation>>) -> Result<()> {
        match self {
            Self::Queue(queue) => _ = queue.post_all(&operations.collect::<Result<Vec<_>>>()?)?,
            Self::Chain { chain, .. } => chain.start()?,
        }
        Ok(())
    }

    /// A chain cannot be polled.
    pub fn poll(&mut self) -> Option<End> {
        if let Self::Queue(queue) = self { queue.poll().map(End::from) } else { None }
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        if let Self::Queue(queue) = self { queue.poll_event() } else { None }
    }

    /// A run of a chain gives the end of its last step, or of the first that failed.
    pub fn wait(&mut self) -> Result<End> {
        match self {
            Self::Queue(queue) => Ok(queue.wait()?.into()),
            Self::Chain { chain, len, ended } => {
                let (place, status) = match chain.wait() {
                    Err(Error::Failed { id, status }) => (id as usize, status),
                    other => other.map(|()| (*len - 1, Status::OK))?,
                };
                let id = std::mem::replace(ended, *ended + *len) + place;
                Ok(End { id, status, old: None, repeated: false })
            }
        }
    }
}
