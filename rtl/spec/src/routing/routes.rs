//! Tables that have passed the deadlock check.

use super::dependencies::{self, CheckError};
use super::entry::{Channel, TableSetting};
use super::faults::Faults;
use super::reach;
use super::tables::Tables;
use crate::network::{DIMENSIONS, MAX_RING, Node};

/// Tables whose channel dependency graph has no cycle.
#[derive(Clone, Debug)]
pub struct Routes(Tables);

/// The way of one packet.
#[derive(Debug, PartialEq, Eq)]
pub struct Path {
    /// One for each link that it crosses, in order.
    pub channels: Vec<Channel>,
    /// The node that ejects the packet. If it is not the destination, the packet is undeliverable.
    pub end: Node,
}

impl Routes {
    /// Routes around the faults. If the detours of several dead nodes would close a cycle, they are
    /// left out, and the pairs that need them are unreachable.
    pub fn new(faults: &Faults) -> Result<Self, CheckError> {
        Self::check(Tables::new(faults)).or_else(|_| Self::check(Tables::without_detours(faults)))
    }

    /// Accepts tables that use only working channels and cannot deadlock.
    pub fn check(tables: Tables) -> Result<Self, CheckError> {
        dependencies::check(&tables)?;
        Ok(Self(tables))
    }

    /// The tables that have passed the check.
    pub fn tables(&self) -> &Tables {
        &self.0
    }

    /// The 192 writes that load the switch of `node`, in the order in which it takes them.
    pub fn writes(&self, node: Node) -> impl Iterator<Item = TableSetting> + '_ {
        (0..DIMENSIONS).flat_map(move |dimension| {
            (0..MAX_RING).map(move |coordinate| TableSetting {
                dimension: dimension as u64,
                coordinate: coordinate as u64,
                entry: self.0.table(node, dimension)[coordinate],
            })
        })
    }

    /// The number of ordered pairs of live nodes that lack a route for either value of the tie bit.
    pub fn unreachable_pairs(&self) -> u64 {
        reach::unreachable_pairs(&self.0)
    }

    /// Follows a packet through the tables, as the switches do.
    pub fn path(&self, source: Node, destination: Node, tie: bool) -> Path {
        let channels: Vec<_> = self.0.follow(source, destination, tie).collect();
        let end = channels.last().and_then(|last| self.0.faults().crossing(last.node, last.port));
        Path { channels, end: end.unwrap_or(source) }
    }
}
