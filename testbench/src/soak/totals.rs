//! Counts what has been checked.

use std::collections::BTreeMap;
use std::fmt;

use toroid_driver::Status;

use super::Round;
use super::history::History;
use super::model::Fate;
use super::step::{Kind, Place};

type Counts = BTreeMap<String, u64>;

#[derive(Default)]
pub struct Totals {
    pub rounds: u64,
    pub operations: u64,
    /// Simulated time, summed over the nodes.
    pub node_us: u64,
    /// Rounds. All other tables but the faults count operations.
    pub themes: Counts,
    pub kinds: Counts,
    /// An operation can have several.
    pub traits: Counts,
    pub statuses: Counts,
    pub faults: Counts,
}

fn count(counts: &mut Counts, name: impl ToString, more: u64) {
    *counts.entry(name.to_string()).or_default() += more;
}

impl Totals {
    pub(super) fn of(round: &Round, history: &History, fates: &[Fate]) -> Self {
        let node_us = history.simulated_ps * history.nodes.len() as u64 / 1_000_000;
        let mut totals = Self { rounds: 1, operations: fates.len() as u64, node_us, ..Self::default() };
        count(&mut totals.themes, round.setting.theme, 1);
        let in_gpu = |node: usize, place: Place| round.plan.areas[node][place.buffer].is_gpu;
        for Fate { step, node, queue, status, end, .. } in fates {
            count(&mut totals.kinds, format_args!("{:?}", step.kind), 1);
            count(&mut totals.statuses, status.map_or("(not reported)".into(), |known| known.to_string()), 1);
            let has_local = matches!(step.kind, Kind::Put | Kind::NotifiedPut | Kind::Get | Kind::Send);
            let traits = [
                ("contended", step.contended),
                ("empty", step.len == 0),
                ("fenced", step.fenced),
                ("in GPU memory", (has_local && in_gpu(*node, step.local)) || in_gpu(step.peer, step.remote)),
                ("in a chain", round.setting.queues[*queue].chain.is_some()),
                ("over 1 KiB", step.len > 1024),
                ("over 1 MiB", step.len > 1 << 20),
                ("passing on a GET", step.relays),
                ("sent again", end.is_some_and(|end| end.repeated)),
                ("strided", step.blocks > 1),
                ("unsignalled", !step.signalled),
                ("with free clocks", round.setting.free_clocks),
                ("with interrupts", round.setting.interrupts),
            ];
            traits.iter().filter(|(_, has)| *has).for_each(|(name, _)| count(&mut totals.traits, name, 1));
        }
        for (node, seen) in history.nodes.iter().enumerate() {
            for ((_, meeting), attendance) in round.meetings.of(node).zip(&seen.attendances) {
                totals.operations += 1;
                count(&mut totals.kinds, meeting.call.name(), 1);
                count(&mut totals.statuses, attendance.outcome.as_ref().err().unwrap_or(&Status::OK), 1);
            }
        }
        history
            .nodes
            .iter()
            .flat_map(|node| &node.struck)
            .for_each(|cause| count(&mut totals.faults, cause.name(), 1));
        totals
    }

    pub fn add(&mut self, other: &Self) {
        self.rounds += other.rounds;
        self.operations += other.operations;
        self.node_us += other.node_us;
        let own = [&mut self.themes, &mut self.kinds, &mut self.traits, &mut self.statuses, &mut self.faults];
        for (own, (_, other)) in own.into_iter().zip(other.tables()) {
            other.iter().for_each(|(name, &more)| count(own, name, more));
        }
    }

    fn tables(&self) -> [(&str, &Counts); 5] {
        [
            ("Theme", &self.themes),
            ("Kind", &self.kinds),
            ("Trait", &self.traits),
            ("Status", &self.statuses),
            ("Fault", &self.faults),
        ]
    }

    pub fn fault_names(&self) -> String {
        let names: Vec<&str> = self.faults.keys().map(String::as_str).collect();
        if names.is_empty() { "no fault".into() } else { names.join(", ") }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { rounds, operations, node_us, .. } = self;
        write!(f, "Passed: {operations} operations, {rounds} rounds, {node_us} simulated node-µs")?;
        for (title, counts) in self.tables().into_iter().filter(|(_, counts)| !counts.is_empty()) {
            write!(f, "\n{title}")?;
            counts.iter().try_for_each(|(name, count)| write!(f, "\n  {name:<22}{count:>9}"))?;
        }
        Ok(())
    }
}
