//! What each node runs: it posts its steps, causes its faults, and writes down what it sees. It judges nothing.

mod attendee;
mod opening;
mod poster;
mod regions;

use anyhow::Result;
use attendee::Attendee;
use poster::Poster;
use regions::Regions;
use toroid_driver::Status;
use toroid_driver::patterns::World;
use toroid_sim::cluster::Rank;
use toroid_spec::bar::card;
use toroid_spec::cpu::processor;
use toroid_spec::routing::{Faults, Routes};

use super::Round;
use super::faults::{self, Cause};
use super::history::{Arrival, End, NodeHistory, QueueHistory};
use super::step::Step;
use super::theme::Theme;

/// Announces that all should stop posting. A node's own number announces that its operations have ended.
const LAST_CALL: u64 = u64::MAX;
/// Each operation for a node that is gone takes a round trip to itself, so a round ends after this many.
const MOST_IN_VAIN: usize = 12;

struct Program<'a> {
    round: &'a Round,
    rank: &'a Rank,
    steps: &'a [Vec<Step>],
    regions: Regions,
    queues: Vec<Poster>,
    attendee: Attendee<'a>,
    history: NodeHistory,
    in_vain: usize,
}

impl<'a> Program<'a> {
    fn new(
        round: &'a Round,
        rank: &'a Rank,
        regions: Regions,
        queues: Vec<Poster>,
        attendee: Attendee<'a>,
    ) -> Self {
        let (setting, steps) = (&round.setting, &round.plan.steps[rank.index()]);
        rank.card().write(processor::TRANSLATION, setting.translation);
        faults::prepare(rank, setting, &round.faults);
        // A load returns when all stores before it have arrived.
        rank.card().read(card::STATE);
        rank.barrier();
        let history =
            NodeHistory { queues: vec![QueueHistory::default(); queues.len()], ..Default::default() };
        Self { round, rank, steps, regions, queues, attendee, history, in_vain: 0 }
    }

    /// Fills the queues. After the last call, each goes on only until a completion is due for all it has posted.
    fn post(&mut self) -> Result<()> {
        let is_over = self.rank.is_announced(LAST_CALL);
        for (number, steps) in self.steps.iter().enumerate() {
            let (seen, depth) = (&mut self.history.queues[number], self.round.setting.queues[number].depth);
            while seen.posted < steps.len().min(seen.ended() + depth)
                && !(seen.is_broken || (steps[seen.posted].waits && seen.is_open()))
                && !(is_over && steps[..seen.posted].last().is_none_or(|last| last.signalled))
            {
                let batch =
                    steps[seen.posted..].split_inclusive(|step| step.ends_batch).next().unwrap_or(&[]);
                self.queues[number].post(batch.iter().map(|step| self.regions.operation(step)))?;
                seen.posted += batch.len();
            }
        }
        // The slowest queues would otherwise finish alone.
        let is_ahead =
            self.posted() * 8 >= self.round.setting.steps() * 7 && self.round.setting.theme != Theme::Wrap;
        if !is_over && (is_ahead || self.in_vain > MOST_IN_VAIN) {
            self.rank.announce(LAST_CALL);
        }
        Ok(())
    }

    fn posted(&self) -> usize {
        self.history.queues.iter().map(|seen| seen.posted).sum()
    }

    fn completed(&mut self, queue: usize, end: End) {
        let is_sound = self
            .steps
            .get(queue)
            .and_then(|steps| steps.get(end.id))
            .is_some_and(|step| step.refusal.is_none());
        let is_gone = [Status::UNREACHABLE, Status::REMOTE_DOWN, Status::REMOTE_KEY].contains(&end.status);
        self.in_vain += usize::from(is_sound && is_gone);
        let seen = &mut self.history.queues[queue];
        seen.is_broken |= end.status != Status::OK && matches!(self.queues[queue], Poster::Chain { .. });
        seen.completions.push(end);
    }

    fn collect(&mut self) {
        for queue in 0..self.queues.len() {
            while let Some(event) = self.queues[queue].poll_event() {
                let data =
                    self.regions.announced(self.round, [self.rank.index(), queue], event).unwrap_or_default();
                self.history.queues[queue].arrivals.push(Arrival { event, data });
            }
            while let Some(end) = self.queues[queue].poll() {
                self.completed(queue, end);
            }
        }
    }

    /// Attends its next meeting if it has posted its share of steps before that one, or has nothing else to do.
    fn meet(&mut self, is_idle: bool) -> Result<bool> {
        let (meetings, attended) = (&self.round.meetings, &self.history.attendances);
        // A rank whose exchange has failed cannot go on with it.
        let has_left = meetings.halo.is_some() && attended.iter().any(|past| past.outcome.is_err());
        let is_due = |place: usize| self.posted() * meetings.list.len() >= place * self.round.setting.steps();
        match meetings.of(self.rank.index()).nth(attended.len()) {
            Some((place, meeting)) if !has_left && (is_idle || is_due(place)) => {
                self.history.attendances.push(self.attendee.attend(meeting)?);
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    fn is_owed_a_completion(&self, queue: usize) -> bool {
        let seen = &self.history.queues[queue];
        seen.is_open() && self.steps[queue][seen.ended()..seen.posted].iter().any(|step| step.signalled)
    }

    fn wait(&mut self, queue: usize) -> Result<()> {
        self.queues[queue].wait().map(|end| self.completed(queue, end))
    }

    /// Returns when its operations and meetings have ended, or its host has been reset.
    fn work(&mut self) -> Result<()> {
        let (round, rank) = (self.round, self.rank);
        let mut faults = round.faults.iter().filter(|fault| fault.node == rank.index()).peekable();
        loop {
            self.collect();
            self.post()?;
            while let Some(fault) = faults.next_if(|fault| fault.after <= self.posted()) {
                fault.cause.strike(rank)?;
                self.history.struck.push(fault.cause);
                if self.history.was_reset() {
                    // These waits must end too.
                    while let Some(queue) =
                        (0..self.steps.len()).find(|&queue| self.is_owed_a_completion(queue))
                    {
                        self.wait(queue)?;
                    }
                    return Ok(());
                }
            }
            let open = self.history.queues.iter().enumerate().filter(|(_, seen)| seen.is_open());
            let furthest_behind =
                open.min_by_key(|&(queue, seen)| seen.ended() * 1000 / self.steps[queue].len());
            let next = furthest_behind.map(|(queue, seen)| (queue, seen.ended()));
            if self.meet(next.is_none())? {
                continue;
            }
            let Some((queue, id)) = next else { return Ok(()) };
            let blocks = round.setting.interrupts || round.setting.queues[queue].chain.is_some();
            if blocks && self.is_owed_a_completion(queue) {
                self.wait(queue)?;
            } else {
                rank.card().wait(u64::MAX, format_args!("operation {id} of queue {queue}"));
            }
        }
    }
}

pub fn run(round: &Round, rank: &Rank) -> Result<NodeHistory> {
    let regions = Regions::new(round, rank)?;
    let queues = opening::open(round, rank, &regions)?;
    let world = round.meetings.halo.map(|_| World::new(rank)).transpose()?;
    let attendee = Attendee::new(rank, &round.meetings, world.as_ref())?;
    let mut program = Program::new(round, rank, regions, queues, attendee);
    program.work()?;
    rank.announce(rank.index() as u64);
    let mut restarted = None;
    if let Some(Cause::HostReset { restarts, .. }) = program.history.struck.last() {
        rank.sleep_ns(6000);
        if *restarts {
            restarted = Some(rank.reopen(&Routes::new(&Faults::none(rank.torus()))?)?);
        }
    }
    while let Some(busy) = (0..rank.torus().size() as u64).find(|&node| !rank.is_announced(node)) {
        rank.card().wait(u64::MAX, format_args!("the operations of rank {busy}"));
        if !program.history.was_reset() {
            program.collect();
        }
    }
    rank.finish()?;
    drop(restarted);
    program.collect();
    program.history.memory = program.regions.buffers.iter().map(|buffer| buffer.to_vec()).collect();
    Ok(program.history)
}
