//! Holds a round's history to the guarantees under Order and Failures in `docs/programming.md`.

mod calm;
mod ends;
mod events;
mod meetings;
mod memory;
mod words;

use std::fmt;

use anyhow::Result;
use memory::Memory;
use toroid_driver::Status;

use super::Round;
use super::history::{End, History};
use super::step::Step;

/// What an operation's status says of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Nothing,
    /// It may have moved data, but has changed no word and given no good event.
    Part,
    /// Anything from nothing to all.
    Unknown,
    /// All its data, and no event.
    Data,
    All,
}

/// How a posted step ended.
pub struct Fate<'a> {
    pub step: &'a Step,
    pub node: usize,
    pub queue: usize,
    pub id: usize,
    /// `None` if its host was reset first, or its chain has failed.
    pub status: Option<Status>,
    pub end: Option<End>,
    pub effect: Effect,
}

impl Fate<'_> {
    /// The old value that an atomic operation has reported.
    fn old(&self) -> Option<u64> {
        self.end.filter(|end| end.status == Status::OK).and_then(|end| end.old)
    }
}

impl fmt::Display for Fate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { step, node, queue, id, status, end, .. } = self;
        let again = if end.is_some_and(|end| end.repeated) { ", sent again" } else { "" };
        let status = status.map_or("no end".into(), |status| status.to_string());
        write!(f, "operation {id} of rank {node}'s queue {queue} ({status}{again}): {step:?}")
    }
}

/// Returns the fate of every posted step, queue by queue.
pub fn check<'a>(round: &'a Round, history: &History) -> Result<Vec<Fate<'a>>> {
    let fates = ends::check(round, history)?;
    let mut memory = Memory::new(round);
    fates.iter().filter(|fate| !fate.step.contended).try_for_each(|fate| memory.apply(fate))?;
    events::check(round, history, &fates, &mut memory)?;
    words::check(history, &fates, &mut memory)?;
    memory.compare(history, &fates)?;
    meetings::check(round, history)?;
    calm::check(round, history, &fates)?;
    Ok(fates)
}
