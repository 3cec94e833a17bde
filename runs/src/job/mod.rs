//! Runs an outside command whose processes use the cluster's cards, through the C API or libfabric.
//!
//! Each node's program is a [`toroid_provider::Service`]. A process sends it requests over a socket, and the card
//! reaches the process's own memory.

mod command;
mod faults;
mod hub;
mod libraries;
mod node;
mod socket;

use std::process::{Command, ExitStatus};
use std::sync::Arc;

use anyhow::Result;
use toroid_sim::cluster::{Cluster, Counters};
use toroid_sim::host::HostOptions;
use toroid_spec::config::Config;
use toroid_spec::input::in_range;
use toroid_spec::torus::Torus;

use self::command::Supervisor;
use self::faults::Schedule;
use self::hub::Hub;
use crate::scenario::Faults;

#[non_exhaustive]
pub struct Outcome {
    pub status: ExitStatus,
    /// From the start of the command until the cards were idle after its end.
    pub simulated_ps: u64,
    /// In the order of [`Torus::nodes`]; `None` where the host was reset.
    pub counters: Vec<Option<Counters>>,
}

/// Starts `command` when all links are up, and passes `SIGINT`, `SIGTERM` and `SIGHUP` on to it. This process goes
/// on ignoring those three afterwards.
pub fn run(config: &Config, torus: Torus, faults: Faults, mut command: Command) -> Result<Outcome> {
    in_range("the number of nodes", torus.size(), 1..=toroid_provider::MOST_NODES)?;
    let mut cluster = Cluster::new(config, torus)?;
    cluster.host = HostOptions::friendly(0);
    let hub = Arc::new(Hub::new(torus));
    let libraries = libraries::build()?;
    command::prepare(&mut command, &libraries.folder)?;

    let supervisor = Arc::new(Supervisor::new(command, hub.clone()));
    let (starter, schedule) = (supervisor.clone(), Schedule::new(faults));
    let run = cluster.run(move |rank| node::serve(rank, &hub, &starter, &schedule));
    let status = supervisor.end();
    let nodes = run?.nodes;
    Ok(Outcome {
        status: status?,
        simulated_ps: nodes[0].result,
        counters: nodes.into_iter().map(|node| node.counters).collect(),
    })
}
