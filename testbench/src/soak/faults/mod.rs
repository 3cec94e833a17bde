//! What goes wrong in a round, and how a node's program brings it about.

mod draw;

use std::fmt;

use anyhow::Result;
pub use draw::draw;
use toroid_driver::{Access, BufferOptions};
use toroid_sim::cluster::{Rank, ReadOf};
use toroid_sim::host::{HostOptions, ReadFault, Reset};
use toroid_spec::bar::card;
use toroid_spec::link::port;
use toroid_spec::network::LINKS;

use super::setting::Setting;
use super::theme::Trouble;

/// Shorter than the defaults, which take long to simulate.
const DEAD_US: u64 = 16;
const READ_TIMEOUT_CYCLES: u64 = 5000;
const COMPLETION_TIMEOUT_NS: u64 = 40_000;

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    Noise {
        rate: f64,
        burst_bits: u32,
    },
    /// The link outlives it.
    ShortCut {
        port: usize,
        ns: u64,
    },
    /// The link dies, and comes back.
    Outage {
        port: usize,
        ns: u64,
    },
    DeadCable {
        port: usize,
    },
    DeadNode,
    /// The switch is in the wrong epoch, so it drops what arrives, and its neighbours drop what it sends.
    Drops {
        ns: u64,
    },
    /// `TIMEOUT_US` is less than a round trip.
    Haste {
        ns: u64,
    },
    Reads {
        fault: ReadFault,
        count: u64,
    },
    /// The host and the GPU answer no read and take no write.
    Stall {
        ns: u64,
    },
    /// The GPU fails the next read that confirms writes.
    FailedFlush,
    /// Another region comes and goes, which empties the TLBs.
    TlbFlush,
    HostReset {
        kind: Reset,
        restarts: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub node: usize,
    /// It strikes when this many of the node's operations have been posted.
    pub after: usize,
    pub cause: Cause,
}

fn kills_links(setting: &Setting) -> bool {
    matches!(setting.trouble, Trouble::DeadCable | Trouble::DeadNode)
}

/// The round's host. Its hard block gives up early if a fault leaves a read without an answer.
pub fn host(setting: &Setting, faults: &[Fault]) -> HostOptions {
    match faults.iter().any(|fault| fault.cause.loses_reads()) {
        true => HostOptions { completion_timeout_ns: COMPLETION_TIMEOUT_NS, ..setting.host.clone() },
        false => setting.host.clone(),
    }
}

/// Shortens the waits that the round's faults will cause.
pub fn prepare(rank: &Rank, setting: &Setting, faults: &[Fault]) {
    if let Some(timeout_us) = setting.timeout_us {
        rank.card().write(card::TIMEOUT_US, timeout_us);
    }
    if kills_links(setting) {
        (0..LINKS).for_each(|link| rank.card().write(port::DEAD_US.of(link), DEAD_US));
    }
    if faults.iter().any(|fault| fault.node == rank.index() && fault.cause.loses_reads()) {
        rank.card().write(card::READ_TIMEOUT_CYCLES, READ_TIMEOUT_CYCLES);
    }
}

impl Cause {
    /// Whether a PCIe read can be left without a whole answer.
    pub fn loses_reads(&self) -> bool {
        matches!(self, Self::Reads { fault, .. } if !matches!(fault, ReadFault::Delayed { .. }))
    }

    pub fn loses_packets(&self) -> bool {
        use Cause::*;
        matches!(self, Outage { .. } | DeadCable { .. } | DeadNode | Drops { .. } | HostReset { .. })
    }

    pub fn strike(self, rank: &Rank) -> Result<()> {
        let (card, now_ps) = (rank.card(), rank.now_ps());
        match self {
            Self::Noise { rate, burst_bits } => (0..LINKS).for_each(|port| {
                rank.change_cable(port, |cable| {
                    (cable.bit_error_rate, cable.burst_bits) = (rate, burst_bits)
                });
            }),
            Self::ShortCut { port, ns } | Self::Outage { port, ns } => {
                rank.cut(port, now_ps, now_ps + ns * 1000)
            }
            Self::DeadCable { port } => rank.cut(port, now_ps, u64::MAX),
            Self::DeadNode => (0..LINKS).for_each(|port| rank.cut(port, now_ps, u64::MAX)),
            Self::Drops { ns } => {
                card.write(card::EPOCH, 1);
                rank.sleep_ns(ns);
                card.write(card::EPOCH, 0);
            }
            Self::Haste { ns } => {
                let usual = card.read(card::TIMEOUT_US);
                card.write(card::TIMEOUT_US, 1);
                rank.sleep_ns(ns);
                card.write(card::TIMEOUT_US, usual);
            }
            Self::Reads { fault, count } => rank.fail_payload_reads(fault, count),
            Self::Stall { ns } => rank.stall_host(ns * 1000),
            Self::FailedFlush => rank.fail_reads(ReadOf::Flush, ReadFault::Unsupported, 1),
            Self::TlbFlush => {
                drop(card.register(&card.allocate(BufferOptions::host(8))?, .., Access::NONE)?)
            }
            Self::HostReset { kind, .. } => rank.reset_host(kind, 2_000_000),
        }
        Ok(())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Noise { burst_bits: 0, .. } => "bit errors",
            Self::Noise { .. } => "error bursts",
            Self::ShortCut { .. } => "short cut",
            Self::Outage { .. } => "long cut",
            Self::DeadCable { .. } => "cut for good",
            Self::DeadNode => "node down",
            Self::Drops { .. } => "dropped packets",
            Self::Haste { .. } => "early time-outs",
            Self::Reads { fault: ReadFault::Delayed { .. }, .. } => "late PCIe reads",
            Self::Reads { .. } => "bad PCIe reads",
            Self::Stall { .. } => "host stall",
            Self::FailedFlush => "failed GPU flush",
            Self::TlbFlush => "TLB flush",
            Self::HostReset { .. } => "host reset",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rank {}, after posting {}: {:?}", self.node, self.after, self.cause)
    }
}
