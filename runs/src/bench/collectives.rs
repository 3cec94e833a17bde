//! A barrier and the sum of one `f64`, in the cards and in software over direct PUTs.
//!
//! Each is timed from the moment when all nodes start until the last has its result.

use anyhow::{Result, ensure};
use toroid_driver::{Memory, Operation, Queue, QueueOptions, Reduction, Remote};
use toroid_sim::cluster::Rank;

use super::{Area, Setting};

pub const SAMPLES: usize = 3;
/// A value and the number of its sample.
const SLOT_BYTES: u64 = 16;
/// Enough for the steps of any torus.
const SLOTS: u64 = 32;
/// Between samples, so that acknowledgements are out of the way and the clocks drift.
const PAUSE_PS: u64 = 701_300;

/// Medians.
#[derive(Debug)]
pub struct Collectives {
    pub barrier_ns: f64,
    pub allreduce_ns: f64,
    pub software_barrier_ns: f64,
    pub software_allreduce_ns: f64,
}

/// Recursive doubling. Ranks follow a Gray code round each ring, so in a ring of 2 or 4 every step is one hop.
struct Doubling<'a> {
    rank: &'a Rank,
    queue: Queue,
    area: Area,
    /// By rank.
    remotes: Vec<Remote>,
    own: usize,
    calls: u64,
}

impl<'a> Doubling<'a> {
    fn new(rank: &'a Rank) -> Result<Self> {
        let (torus, area) = (rank.torus(), Area::new(rank, Memory::Host, 2 * SLOTS * SLOT_BYTES)?);
        let mut remotes = rank.exchange(area.region.remote());
        remotes.sort_by_key(|remote| {
            let [x, y, z] = remote.node.coordinates().map(|at| at ^ (at >> 1));
            [z, y, x]
        });
        let own = remotes.iter().take_while(|remote| torus.index(remote.node) != rank.index()).count();
        Ok(Self { rank, queue: rank.card().queue(QueueOptions::default())?, area, remotes, own, calls: 0 })
    }

    fn offset(&self, step: u64) -> u64 {
        (self.calls % 2 * SLOTS + step) * SLOT_BYTES
    }

    /// A barrier needs only the flag, which fits in a header.
    fn send(&mut self, to: usize, step: u64, value: Option<f64>) -> Result<()> {
        let words = [value.unwrap_or(0.0).to_le_bytes(), self.calls.to_le_bytes()];
        let skipped = if value.is_some() { 0 } else { 8 };
        let target = self.remotes[to].at(self.offset(step) + skipped as u64);
        self.queue.post(Operation::put_bytes(&words.as_flattened()[skipped..], target))?;
        Ok(())
    }

    fn receive(&self, step: u64) -> Result<f64> {
        loop {
            let mut words = [[0; 8]; 2];
            self.area.buffer.read(self.offset(step), words.as_flattened_mut())?;
            if u64::from_le_bytes(words[1]) == self.calls {
                return Ok(f64::from_le_bytes(words[0]));
            }
            self.rank.card().wait(u64::MAX, format_args!("step {step} of a software collective"));
        }
    }

    /// Ranks past the largest power of two hand their value to a partner first, and get the sum from it last.
    fn sum(&mut self, mut value: Option<f64>) -> Result<Option<f64>> {
        self.calls += 1;
        let steps = u64::from(self.remotes.len().ilog2());
        let twin = self.own ^ 1 << steps;
        if twin < self.own {
            self.send(twin, steps, value)?;
            return Ok(value.and(Some(self.receive(steps)?)));
        }
        let has_twin = twin < self.remotes.len();
        for step in has_twin.then_some(steps).into_iter().chain(0..steps) {
            if step < steps {
                self.send(self.own ^ 1 << step, step, value)?;
            }
            let other = self.receive(step)?;
            value = value.map(|value| value + other);
        }
        if has_twin {
            self.send(twin, steps, value)?;
        }
        Ok(value)
    }
}

pub fn measure(setting: &Setting, samples: usize) -> Result<Collectives> {
    let program = move |rank: &Rank| {
        let mut group = rank.card().group(0, 0, &rank.torus().nodes().collect::<Vec<_>>())?;
        let (mut doubling, mut spans_ps) = (Doubling::new(rank)?, [const { Vec::new() }; 4]);
        // This warms the TLBs.
        doubling.sum(None)?;
        for (sample, kind) in (0..samples).flat_map(|sample| (0..4).map(move |kind| (sample, kind))) {
            let value = |node: usize| (node * node + sample) as f64 + 0.5;
            let mut sum = [value(rank.index())];
            rank.barrier();
            rank.sleep_until(rank.now_ps() + PAUSE_PS);
            let start_ps = rank.now_ps();
            match kind {
                0 => group.barrier()?,
                1 => group.allreduce(Reduction::Sum, &mut sum)?,
                2 => _ = doubling.sum(None)?,
                _ => sum[0] = doubling.sum(Some(sum[0]))?.unwrap_or(f64::NAN),
            }
            spans_ps[kind].push(rank.now_ps() - start_ps);
            let expected: f64 = (0..rank.torus().size()).map(value).sum();
            ensure!(kind % 2 == 0 || sum[0] == expected, "the sum is {}, not {expected}", sum[0]);
        }
        doubling.queue.finish()?;
        rank.finish()?;
        Ok(spans_ps)
    };
    let nodes = setting.cluster()?.run(program)?.nodes;
    let [barrier_ns, allreduce_ns, software_barrier_ns, software_allreduce_ns] = [0, 1, 2, 3].map(|kind| {
        let slowest = |sample: usize| nodes.iter().map(|node| node.result[kind][sample]).max().unwrap_or(0);
        let mut all: Vec<u64> = (0..samples).map(slowest).collect();
        all.sort();
        all[samples / 2] as f64 / 1000.0
    });
    Ok(Collectives { barrier_ns, allreduce_ns, software_barrier_ns, software_allreduce_ns })
}
