//! Applications on the simulated cluster. Their arithmetic is real, and every byte on a torus goes through the
//! cards' Verilog. The time of GPU kernels and of InfiniBand comes from models.

pub mod allgather;
pub mod dslash;
pub mod himeno;
mod lattice;
mod wilson;

use std::sync::Arc;

use anyhow::{Result, ensure};
use toroid_driver::patterns::{Traffic, World};
use toroid_sim::cluster::Rank;
use toroid_spec::input::BadInput;
use toroid_spec::torus::Torus;

use crate::bench::Setting;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    Torus,
    Infiniband,
    /// Two tori, which are the halves of the grid along its last long side, and InfiniBand between all ranks.
    Hybrid,
}

/// Where a workload runs. The setting's torus is the grid of ranks.
#[derive(Clone)]
pub struct Job {
    pub setting: Setting,
    pub network: Network,
    /// Called by rank 0 for each step that it has done.
    pub on_step: Arc<dyn Fn() + Send + Sync>,
}

/// The bytes of all ranks' patterns. The cards' counters have confirmed those on the torus.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Bytes {
    pub torus: u64,
    pub flags: u64,
    pub infiniband: u64,
}

impl Job {
    pub fn new(setting: Setting, network: Network) -> Self {
        Self { setting, network, on_step: Arc::new(|| ()) }
    }

    fn torus(&self) -> Result<Torus, BadInput> {
        let (grid, mut rings) = (self.setting.torus, self.setting.torus.rings());
        match (self.network, rings.iter_mut().rfind(|ring| **ring > 1)) {
            (Network::Torus, _) => {}
            (Network::Infiniband, _) => rings = [1; 3],
            (Network::Hybrid, Some(ring)) if ring.is_multiple_of(2) => *ring /= 2,
            _ => {
                return Err(BadInput(format!(
                    "`--torus` is {grid}, but a hybrid halves its last long side, which must be even"
                )));
            }
        }
        Ok(Torus::new(rings).expect("rings only shrank"))
    }

    /// `program` ends with [`Rank::finish`], while its patterns are alive.
    fn run<T: Send + 'static>(
        &self,
        program: impl Fn(&Rank, &World) -> Result<T> + Send + Sync + 'static,
    ) -> Result<(Vec<T>, Bytes)> {
        let (torus, ranks) = (self.torus()?, self.setting.torus.size());

        let mut cluster = Setting { torus, ..self.setting.clone() }.cluster()?;
        (cluster.tori, cluster.infiniband) = (ranks / torus.size(), self.network != Network::Torus);
        let nodes = cluster
            .run(move |rank| {
                let world = World::new(rank)?;
                Ok((program(rank, &world)?, world.traffic()))
            })?
            .nodes;
        let sum = |bytes: fn(Traffic) -> u64| nodes.iter().map(|node| bytes(node.result.1)).sum();
        let bytes = Bytes {
            torus: sum(|sent| sent.torus_bytes),
            flags: sum(|sent| sent.flag_bytes),
            infiniband: sum(|sent| sent.second_network_bytes),
        };
        for counter in ["bytes_sent", "bytes_received"] {
            let counted: u64 =
                nodes.iter().flat_map(|node| &node.counters).map(|counters| counters.sum(counter)).sum();
            ensure!(
                counted == bytes.torus + bytes.flags,
                "the cards count {counted} {counter}, and the library {bytes:?}"
            );
        }
        Ok((nodes.into_iter().map(|node| node.result.0).collect(), bytes))
    }

    fn step(&self, rank: &Rank) {
        if rank.index() == 0 {
            (self.on_step)();
        }
    }
}

/// Adds the time that `work` takes to `total_ps`.
fn timed<T>(rank: &Rank, total_ps: &mut u64, work: impl FnOnce() -> T) -> T {
    let (start_ps, result) = (rank.now_ps(), work());
    *total_ps += rank.now_ps() - start_ps;
    result
}

/// The longest of the ranks' times, for each of `count` repetitions.
fn longest_us(times_ps: impl Iterator<Item = u64>, count: usize) -> f64 {
    times_ps.max().unwrap_or(0) as f64 / 1e6 / count as f64
}
