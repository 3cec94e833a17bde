//! The processes that share one simulation. Each runs a stretch of the nodes.

use std::ops::Range;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toroid_spec::input::BadInput;

/// How the processes of one simulation reach each other. All calls come from the thread that started the run.
pub trait Peers {
    /// This process's number, from 0.
    fn index(&self) -> usize;

    /// The number of processes, this one included.
    fn count(&self) -> usize;

    /// Gives each process, this one included, its message, and returns each one's message for this one.
    fn swap(&self, messages: Vec<Vec<u8>>) -> Vec<Vec<u8>>;
}

/// A simulation in one process.
pub struct Alone;

impl Peers for Alone {
    fn index(&self) -> usize {
        0
    }

    fn count(&self) -> usize {
        1
    }

    fn swap(&self, messages: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        messages
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Failure {
    message: String,
    is_bad_input: bool,
}

impl dyn Peers + '_ {
    /// The nodes that a process runs.
    pub(super) fn share(&self, process: usize, nodes: usize) -> Range<usize> {
        (process * nodes).div_ceil(self.count())..((process + 1) * nodes).div_ceil(self.count())
    }

    /// [`swap`](Peers::swap) for any values. This process's own is not copied.
    pub fn trade<T: Serialize + DeserializeOwned>(&self, value_for: impl FnMut(usize) -> T) -> Vec<T> {
        let mut values: Vec<T> = (0..self.count()).map(value_for).collect();
        let own = values.remove(self.index());
        let mut messages: Vec<_> =
            values.into_iter().map(|value| postcard::to_stdvec(&value).expect("it is plain data")).collect();
        messages.insert(self.index(), Vec::new());
        let mut messages = self.swap(messages);
        messages.remove(self.index());
        let read = |message: Vec<u8>| postcard::from_bytes(&message).expect("all run the same program");
        let mut values: Vec<T> = messages.into_iter().map(read).collect();
        values.insert(self.index(), own);
        values
    }

    /// Fails in all processes if it has failed in one, so that none is left waiting for another.
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let failure = outcome
            .as_ref()
            .err()
            .map(|error| Failure { message: format!("{error:#}"), is_bad_input: error.is::<BadInput>() });
        let failures = self.trade(|_| failure.clone());
        let value = outcome?;
        let Some((process, failure)) = (0..).zip(failures).find_map(|(at, failure)| Some((at, failure?)))
        else {
            return Ok(value);
        };
        let message = format!("process {process}: {}", failure.message);
        Err(if failure.is_bad_input { BadInput(message).into() } else { anyhow!(message) })
    }
}
