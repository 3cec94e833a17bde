//! What each node does in a scenario.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use toroid_driver::{
    Buffer, Error, EventKind, Group, Node, Operation, Queue, QueueOptions, Region, Remote, Status,
};
use toroid_spec::network::LINKS;
use toroid_spec::rdma::MAX_RING_ENTRIES;

use super::{Fault, Kind, NodeStatus, Op, OpResult, Plan};
use crate::cluster::Rank;
use crate::host::{ReadFault, Reset};

/// The queue whose receive buffers take all of a node's messages.
const MESSAGES: usize = 0;
/// A message that overruns its `to` goes here, where the only buffer is empty. Among the others it might fit
/// a buffer that is not its own, and would leave its own to the next.
const OVERRUNS: usize = 1;

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Report {
    pub zero_ps: u64,
    pub status: Option<NodeStatus>,
    /// This node's operations, by their places in the file.
    pub ops: Vec<(usize, OpResult)>,
    /// The contents of the buffers that are to be saved.
    pub saved: Vec<(usize, Vec<u8>)>,
    /// Where each of this node's buffers lies on its bus.
    pub layouts: Vec<(usize, Vec<(u64, usize)>)>,
    /// For each message that arrived: its node and queue, and the operation whose `to` it filled.
    pub messages: Vec<(Node, usize, usize)>,
}

struct Player<'a> {
    rank: &'a Rank,
    plan: &'a Plan,
    regions: BTreeMap<usize, (Buffer, Region)>,
    remotes: HashMap<usize, Remote>,
    queues: BTreeMap<usize, Queue>,
    /// The operation that each receive buffer was posted for.
    receives: Vec<usize>,
    /// Operations under way by queue and id, with the time of their posting.
    under_way: BTreeMap<(usize, u64), (usize, u64)>,
    group: Option<Group>,
    /// The barrier that this node is in, and since when.
    barrier: Option<(usize, u64)>,
    ended: HashSet<usize>,
    report: Report,
}

fn overruns(plan: &Plan, op: &Op) -> bool {
    op.to.offset + op.len > plan.buffers[op.to.buffer].size
}

pub fn run(rank: &Rank, plan: &Plan) -> Result<Report> {
    rank.record_accesses(|access| access.is_write);
    let mut player = Player::prepare(rank, plan)?;
    player.play()?;
    player.report.status = rank.polling("the end of a round of fault reports", || status(rank)).ok();
    rank.finish()?;
    let Player { regions, mut report, .. } = player;
    for (index, (buffer, _)) in regions {
        report.layouts.push((index, buffer.bus_ranges(0, buffer.len_bytes())?));
        if plan.buffers[index].save.is_some() {
            report.saved.push((index, buffer.to_vec()));
        }
    }
    Ok(report)
}

/// Fails if the host has lost its card.
fn status(rank: &Rank) -> Result<NodeStatus> {
    let (card, health) = (rank.card(), rank.card().health()?);
    let cabled = (0..LINKS).filter(|&port| rank.torus().neighbour(card.node(), port).is_some());
    Ok(NodeStatus {
        links: cabled.map(|port| Ok((port, card.link(port)?))).collect::<Result<_>>()?,
        faults: health.faults().to_vec(),
        unserved: rank.torus().nodes().filter(|&node| health.is_unserved(card.node(), node)).collect(),
    })
}

impl<'a> Player<'a> {
    fn prepare(rank: &'a Rank, plan: &'a Plan) -> Result<Self> {
        let (card, me) = (rank.card(), rank.index());
        let mut regions = BTreeMap::new();
        for (index, planned) in plan.buffers.iter().enumerate().filter(|(_, buffer)| buffer.node == me) {
            let buffer = card.allocate(planned.options)?;
            buffer.write(0, &planned.contents)?;
            let region = card.register(&buffer, .., planned.access)?;
            regions.insert(index, (buffer, region));
        }
        let incoming = || {
            plan.ops
                .iter()
                .enumerate()
                .filter(|(_, op)| op.kind == Kind::Send && plan.buffers[op.to.buffer].node == me)
        };
        let posting = plan.ops.iter().filter(|op| op.node == Some(me)).map(|op| op.queue);
        let mut queues = BTreeMap::new();
        for number in
            posting.chain(incoming().map(|(_, op)| if overruns(plan, op) { OVERRUNS } else { MESSAGES }))
        {
            if let std::collections::btree_map::Entry::Vacant(place) = queues.entry(number) {
                place.insert(card.queue(QueueOptions::default().number(number).entries(MAX_RING_ENTRIES))?);
            }
        }
        let mut receives = Vec::new();
        for (index, op) in incoming() {
            let (to, room) =
                (regions[&op.to.buffer].1.at(op.to.offset), plan.buffers[op.to.buffer].size - op.to.offset);
            let (queue, room) = if overruns(plan, op) { (OVERRUNS, 0) } else { (MESSAGES, room) };
            queues.get_mut(&queue).expect("it was opened").post_receive(to, room)?;
            receives.extend((queue == MESSAGES).then_some(index));
        }
        let has_barrier = plan.ops.iter().any(|op| op.kind == Kind::Barrier);
        let group =
            has_barrier.then(|| card.group(0, 0, &rank.torus().nodes().collect::<Vec<_>>())).transpose()?;
        // A load follows the doorbells to the card.
        card.read(toroid_spec::bar::card::STATE);
        let own: Vec<(usize, Remote)> =
            regions.iter().map(|(&index, (_, region))| (index, region.remote())).collect();
        let mut remotes = HashMap::new();
        for bytes in rank.exchange(postcard::to_stdvec(&own)?) {
            let all: Vec<(usize, Remote)> = postcard::from_bytes(&bytes)?;
            remotes.extend(all);
        }
        let report = Report { zero_ps: rank.now_ps(), ..Report::default() };
        Ok(Self {
            rank,
            plan,
            regions,
            remotes,
            queues,
            receives,
            under_way: BTreeMap::new(),
            group,
            barrier: None,
            ended: HashSet::new(),
            report,
        })
    }

    /// Sets this node's faults going, and returns the time of its host's reset.
    fn arm_faults(&self) -> u64 {
        let (me, zero_ps) = (self.rank.index(), self.report.zero_ps);
        let (mut reset_ps, mut failing_reads) = (u64::MAX, 0);
        for fault in &self.plan.faults {
            match *fault {
                Fault::BitErrors { rate } => self.rank.set_bit_error_rate(rate),
                Fault::Cut { node, port, from_ps, until_ps } if node == me => {
                    self.rank.cut(port, zero_ps + from_ps, zero_ps.saturating_add(until_ps));
                }
                Fault::HostReset { node, at_ps, with_card } if node == me => {
                    reset_ps = reset_ps.min(zero_ps + at_ps);
                    (0..LINKS)
                        .filter(|_| with_card)
                        .for_each(|port| self.rank.cut(port, zero_ps + at_ps, u64::MAX));
                }
                Fault::HostStall { node, from_ps, until_ps } if node == me => {
                    self.rank.stall_host_during(zero_ps + from_ps..zero_ps + until_ps);
                }
                Fault::PcieReadError { node, count } if node == me => {
                    failing_reads = count.saturating_add(failing_reads)
                }
                _ => {}
            }
        }
        self.rank.fail_payload_reads(ReadFault::Unsupported, failing_reads);
        reset_ps
    }

    fn play(&mut self) -> Result<()> {
        let (rank, plan, zero_ps) = (self.rank, self.plan, self.report.zero_ps);
        let mut reset_ps = self.arm_faults();
        let is_own = |op: &Op| op.node.is_none_or(|node| node == rank.index());
        let mut waiting = plan.ops.iter().enumerate().filter(|(_, op)| is_own(op)).peekable();
        // Operations are announced by their places, and nodes that have ended theirs by the numbers after.
        let node_done = |node: usize| (plan.ops.len() + node) as u64;
        let (mut announced, mut nodes_done, mut is_reset) = (false, 0, false);
        loop {
            if !is_reset {
                self.collect();
            }
            if rank.now_ps() >= reset_ps {
                rank.reset_host(Reset::Fundamental, u64::MAX);
                (reset_ps, is_reset) = (u64::MAX, true);
                let started = std::mem::take(&mut self.under_way)
                    .into_values()
                    .chain(self.barrier.take())
                    .map(|(index, start_ps)| (index, Some(start_ps)));
                for (index, start_ps) in started.chain(waiting.by_ref().map(|(index, _)| (index, None))) {
                    self.end(index, start_ps, Status::ABORTED, 0, false);
                }
            }
            let has_ended = |player: &Self, index: &usize| match is_own(&plan.ops[*index]) {
                true => player.ended.contains(index),
                false => rank.is_announced(*index as u64),
            };
            while let Some((index, op)) = waiting.next_if(|(_, op)| {
                self.barrier.is_none()
                    && (op.kind != Kind::Barrier || self.under_way.is_empty())
                    && zero_ps + op.at_ps <= rank.now_ps()
                    && op.after.iter().all(|index| has_ended(self, index))
            }) {
                if op.kind == Kind::Barrier {
                    self.group.as_mut().expect("it was joined").start_barrier()?;
                    self.barrier = Some((index, rank.now_ps() - zero_ps));
                    continue;
                }
                let operation = self.operation(op);
                let id = self.queues.get_mut(&op.queue).expect("it was opened").post(operation)?;
                self.under_way.insert((op.queue, id), (index, rank.now_ps() - zero_ps));
            }
            if !announced && waiting.peek().is_none() && self.under_way.is_empty() && self.barrier.is_none() {
                rank.announce(node_done(rank.index()));
                announced = true;
            }
            nodes_done += (nodes_done..rank.torus().size())
                .take_while(|&node| rank.is_announced(node_done(node)))
                .count();
            if nodes_done == rank.torus().size() {
                return Ok(());
            }
            let next_ps =
                waiting.peek().map(|(_, op)| zero_ps + op.at_ps).filter(|&at_ps| at_ps > rank.now_ps());
            let until_ps = next_ps.unwrap_or(u64::MAX).min(reset_ps);
            match self
                .under_way
                .values()
                .chain(&self.barrier)
                .map(|&(index, _)| index)
                .next()
                .or(waiting.peek().map(|&(index, _)| index))
            {
                Some(index) => rank.card().wait(until_ps, format_args!("op {index}")),
                None => rank.card().wait(until_ps, format_args!("the other nodes")),
            }
        }
    }

    fn operation(&self, op: &Op) -> Operation {
        let local = |place: super::Place| self.regions[&place.buffer].1.at(place.offset);
        let remote = |place: super::Place| self.remotes[&place.buffer].at(place.offset);
        let strided = |operation: Operation, own: u64, far: u64| {
            if op.count > 1 { operation.strided(op.count, own, far) } else { operation }
        };
        let operation = match op.kind {
            Kind::Put => {
                strided(Operation::put(local(op.from), remote(op.to), op.len), op.from.stride, op.to.stride)
            }
            Kind::Get => {
                strided(Operation::get(remote(op.from), local(op.to), op.len), op.to.stride, op.from.stride)
            }
            Kind::Send => Operation::send(
                local(op.from),
                remote(op.to).node,
                if overruns(self.plan, op) { OVERRUNS } else { MESSAGES },
                op.len,
            ),
            Kind::FetchAdd => Operation::fetch_add(remote(op.to), op.value),
            Kind::Swap => Operation::swap(remote(op.to), op.value),
            Kind::CompareSwap => Operation::compare_swap(remote(op.to), op.compare, op.value),
            Kind::Barrier => unreachable!("a barrier is not posted to a queue"),
        };
        if op.fence { operation.fenced() } else { operation }
    }

    fn collect(&mut self) {
        if let Some(outcome) = self.group.as_mut().and_then(Group::poll_barrier) {
            let (index, start_ps) = self.barrier.take().expect("it was started");
            let status = if let Err(Error::Failed { status, .. }) = outcome { status } else { Status::OK };
            self.end(index, Some(start_ps), status, 0, false);
        }
        let mut completions = Vec::new();
        for (&number, queue) in &mut self.queues {
            completions.extend(std::iter::from_fn(|| queue.poll()).map(|completion| (number, completion)));
            for event in std::iter::from_fn(|| queue.poll_event()).filter(|event| event.status == Status::OK)
            {
                if let EventKind::Message { buffer, .. } = event.kind {
                    self.report.messages.push((
                        event.source,
                        event.source_queue,
                        self.receives[buffer as usize],
                    ));
                }
            }
        }
        for (number, completion) in completions {
            let (index, start_ps) = self.under_way.remove(&(number, completion.id)).expect("it was posted");
            self.end(index, Some(start_ps), completion.status, completion.old, completion.repeated);
        }
    }

    fn end(&mut self, index: usize, start_ps: Option<u64>, status: Status, old: u64, repeated: bool) {
        let op = &self.plan.ops[index];
        let old = (op.is_atomic() && status == Status::OK).then_some(old);
        let done_ps = self.rank.now_ps() - self.report.zero_ps;
        self.report.ops.push((index, OpResult { status, start_ps, data_ps: None, done_ps, old, repeated }));
        self.ended.insert(index);
        if op.awaited {
            self.rank.announce(index as u64);
        }
    }
}
