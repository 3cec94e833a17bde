//! Each SEND and notification gives at most one event, in its queue's order, and its data is there by then.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use toroid_driver::{EventKind, Status};

use super::memory::Memory;
use super::{Effect, Fate};
use crate::soak::Round;
use crate::soak::history::{Arrival, History};
use crate::soak::step::{INBOX, Kind};

/// The operations of one queue for another, and the events that name the first as their source.
#[derive(Default)]
struct Channel<'a> {
    sent: Vec<&'a Fate<'a>>,
    arrived: Vec<&'a Arrival>,
}

fn is_broken_message(fate: &Fate) -> bool {
    fate.step.kind == Kind::Send && matches!(fate.effect, Effect::Part | Effect::Unknown)
}

fn gives(fate: &Fate, Arrival { event, data }: &Arrival, memory: &Memory) -> bool {
    let step = fate.step;
    let has_data = || step.kind == Kind::Notify || memory.was_sent(fate, data);
    let is_whole = event.status == Status::OK && matches!(fate.effect, Effect::All | Effect::Unknown);
    match event.kind {
        EventKind::Message { .. } if event.status != Status::OK => is_broken_message(fate),
        EventKind::Message { len_bytes, .. } => {
            is_whole && step.kind == Kind::Send && len_bytes == step.len as u64 && has_data()
        }
        EventKind::Notification { value } if event.status == Status::LOCAL_PCIE => {
            matches!(fate.effect, Effect::Part | Effect::Unknown)
                && step.kind != Kind::Send
                && value == step.value
        }
        EventKind::Notification { value } => {
            is_whole && step.kind != Kind::Send && value == step.value && has_data()
        }
        _ => false,
    }
}

impl Channel<'_> {
    /// A host that is reset loses the events that were on their way to it.
    fn check(&self, memory: &Memory, was_reset: bool) -> Result<()> {
        // Short messages can look alike, so it keeps each count of events that the operations so far can explain.
        let mut counts = BTreeSet::from([0]);
        for fate in &self.sent {
            let explains =
                |&&count: &&usize| self.arrived.get(count).is_some_and(|next| gives(fate, next, memory));
            let mut next: BTreeSet<usize> = counts.iter().filter(explains).map(|count| count + 1).collect();
            if fate.effect != Effect::All || was_reset {
                next.extend(&counts);
            }
            if next.is_empty() {
                let found = counts.last().and_then(|&count| self.arrived.get(count)).map(|next| next.event);
                bail!("no event with the right data for {fate}\n  the next event is {found:?}");
            }
            counts = next;
        }
        match counts.last().and_then(|&count| self.arrived.get(count)) {
            Some(Arrival { event, .. }) => bail!("no operation explains {event:?}"),
            None => Ok(()),
        }
    }
}

/// Puts the messages into the model's receive buffers. `silent` of these may have been written without an event.
fn fill_buffers(
    round: &Round,
    history: &History,
    memory: &mut Memory,
    [node, queue]: [usize; 2],
    mut silent: usize,
) -> Result<()> {
    let inbox = round.plan.inboxes[node][queue];
    let mut unused: BTreeSet<usize> = (0..inbox.messages).collect();
    let slot = |buffer| inbox.slot(buffer);
    for Arrival { event, data } in &history.nodes[node].queues[queue].arrivals {
        let EventKind::Message { buffer, .. } = event.kind else { continue };
        ensure!(
            unused.remove(&(buffer as usize)),
            "rank {node}'s queue {queue} has no free buffer for {event:?}"
        );
        match event.status {
            Status::OK => memory.write(node, INBOX, slot(buffer as usize).start, data),
            _ => memory.forget(node, INBOX, slot(buffer as usize)),
        }
    }
    for buffer in unused {
        if silent > 0
            && memory.read(node, INBOX, slot(buffer)) != &history.nodes[node].memory[INBOX][slot(buffer)]
        {
            silent -= 1;
            memory.forget(node, INBOX, slot(buffer));
        }
    }
    Ok(())
}

pub fn check(round: &Round, history: &History, fates: &[Fate], memory: &mut Memory) -> Result<()> {
    // By receiving node and queue, then sending node and queue.
    let mut channels = BTreeMap::<[usize; 4], Channel>::new();
    let mut silent = BTreeMap::<[usize; 2], usize>::new();
    for fate in fates.iter().filter(|fate| fate.step.kind.has_event()) {
        let (peer, queue) = (fate.step.peer, fate.step.queue);
        channels.entry([peer, queue, fate.node, fate.queue]).or_default().sent.push(fate);
        let is_unheard = fate.step.kind == Kind::Send && history.nodes[peer].was_reset();
        *silent.entry([peer, queue]).or_default() += usize::from(is_broken_message(fate) || is_unheard);
    }
    for (node, seen) in history.nodes.iter().enumerate() {
        for (queue, arrival) in seen
            .queues
            .iter()
            .enumerate()
            .flat_map(|(queue, seen)| seen.arrivals.iter().map(move |arrival| (queue, arrival)))
        {
            let source = round.setting.torus.index(arrival.event.source);
            channels
                .entry([node, queue, source, arrival.event.source_queue])
                .or_default()
                .arrived
                .push(arrival);
        }
    }
    for (&[node, queue, ..], channel) in &channels {
        let checked = channel.check(memory, history.nodes[node].was_reset());
        checked.map_err(|error| error.context(format!("at rank {node}'s queue {queue}")))?;
    }
    for (&[node, queue], &silent) in
        silent.iter().filter(|([_, queue], _)| *queue < round.setting.queues.len())
    {
        fill_buffers(round, history, memory, [node, queue], silent)?;
    }
    Ok(())
}
