//! The channel dependency check (Dally and Seitz).
//!
//! It follows sets of packets, not pairs of nodes. A packet that dimension `d`'s table routes has
//! reached its coordinates below `d`, and those above `d` have had no say yet. So a mask of
//! coordinates in `d`, for each value of the tie bit, says exactly which packets can be in a channel.
//! The classes have the same routes and separate channels, so one graph stands for both.

use std::collections::{BTreeMap, VecDeque};

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};

use super::entry::{Channel, Hop, hop_port, turn_exists};
use super::tables::{Table, Tables};
use crate::network::{LINKS, Node};
use crate::torus::{DIMENSIONS, Torus};

const CHANNELS_PER_NODE: usize = 2 * LINKS;

/// Why a set of tables must not be loaded.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    /// Packets could wait for each other for ever, in a ring through this channel.
    #[error("the routes can deadlock: {0} is on a cycle of channel dependencies")]
    Cycle(Channel),
    /// A table sends packets into a channel that is not there.
    #[error("a route uses {0}, which is down or does not exist")]
    DeadChannel(Channel),
    /// A packet would go from the first channel to the second, which the switch does not join.
    #[error("a route turns from {0} to {1}, and the crossbar has no such turn")]
    Turn(Channel, Channel),
    /// This node's table sends packets through the dimensions in the wrong order.
    #[error("a table of node {0} breaks dimension order")]
    Order(Node),
}

/// Packets with one tie bit, routed by one dimension's tables to any of a mask of coordinates.
#[derive(Clone, Copy)]
struct Packets {
    dimension: usize,
    tie: usize,
    coordinates: u64,
}

struct Search<'a> {
    tables: &'a Tables,
    torus: Torus,
    /// For each shared table and tie bit, its hops with the coordinates that take them.
    hops: &'a [[Vec<(Hop, u64)>; 2]],
    /// The packets seen in each channel, by dimension and tie bit.
    seen: Vec<[[u64; 2]; DIMENSIONS]>,
    /// For each channel, a mask of the far node's channels that it can wait for.
    waits_for: Vec<u16>,
    /// Channels with packets that have not been followed yet, as index, dimension and tie bit.
    pending: VecDeque<(u32, u8, u8)>,
}

pub(super) fn check(tables: &Tables) -> Result<(), CheckError> {
    let torus = tables.faults().torus();
    let channels = torus.size() * CHANNELS_PER_NODE;
    let hops: Vec<_> =
        tables.shared().iter().map(|table| [false, true].map(|tie| group(table, tie))).collect();
    let mut search = Search {
        tables,
        torus,
        hops: &hops,
        seen: vec![[[0; 2]; DIMENSIONS]; channels],
        waits_for: vec![0; channels],
        pending: VecDeque::new(),
    };
    for node in tables.faults().live_nodes() {
        for tie in 0..2 {
            search.route(node, None, Packets { dimension: 0, tie, coordinates: u64::MAX })?;
        }
    }
    while let Some((index, dimension, tie)) = search.pending.pop_front() {
        let (index, dimension, tie) = (index as usize, usize::from(dimension), usize::from(tie));
        let channel = search.channel(index);
        let far =
            tables.faults().crossing(channel.node, channel.port).ok_or(CheckError::DeadChannel(channel))?;
        let coordinates = search.seen[index][dimension][tie];
        search.route(far, Some(channel), Packets { dimension, tie, coordinates })?;
    }
    search.find_cycle().map_or(Ok(()), |channel| Err(CheckError::Cycle(channel)))
}

fn group(table: &Table, tie: bool) -> Vec<(Hop, u64)> {
    let mut hops = BTreeMap::new();
    for (coordinate, entry) in table.iter().enumerate() {
        *hops.entry(entry.hop(tie)).or_default() |= 1_u64 << coordinate;
    }
    hops.into_iter().collect()
}

impl Search<'_> {
    fn index(&self, channel: Channel) -> usize {
        self.torus.index(channel.node) * CHANNELS_PER_NODE + 2 * channel.port + channel.number
    }

    fn channel(&self, index: usize) -> Channel {
        Channel {
            node: self.torus.node(index / CHANNELS_PER_NODE),
            port: index / 2 % LINKS,
            number: index % 2,
        }
    }

    fn route(&mut self, node: Node, arrival: Option<Channel>, packets: Packets) -> Result<(), CheckError> {
        let Packets { dimension, tie, .. } = packets;
        for &(hop, takers) in &self.hops[self.tables.indices(node)[dimension]][tie] {
            let coordinates = takers & packets.coordinates;
            if coordinates == 0 {
                continue;
            }
            if let Some(next) = hop.channel(node, arrival) {
                self.enter(arrival, next, Packets { coordinates, ..packets })?;
            } else if hop.port == hop_port::HERE && takers != 1 << node.coordinates()[dimension] {
                return Err(CheckError::Order(node));
            } else if hop.port == hop_port::HERE && dimension + 1 < DIMENSIONS {
                self.route(node, arrival, Packets { dimension: dimension + 1, tie, coordinates: u64::MAX })?;
            }
        }
        Ok(())
    }

    fn enter(&mut self, arrival: Option<Channel>, next: Channel, packets: Packets) -> Result<(), CheckError> {
        if next.port / 2 < packets.dimension {
            return Err(CheckError::Order(next.node));
        }
        if let Some(from) = arrival {
            if !turn_exists(from.port, from.number, next.port) {
                return Err(CheckError::Turn(from, next));
            }
            let from = self.index(from);
            self.waits_for[from] |= 1 << (2 * next.port + next.number);
        }
        let index = self.index(next);
        let seen = &mut self.seen[index][packets.dimension][packets.tie];
        if packets.coordinates & !*seen != 0 {
            *seen |= packets.coordinates;
            self.pending.push_back((index as u32, packets.dimension as u8, packets.tie as u8));
        }
        Ok(())
    }

    fn find_cycle(&self) -> Option<Channel> {
        let edges =
            self.waits_for.iter().enumerate().filter(|(_, waits)| **waits != 0).flat_map(|(from, waits)| {
                let Channel { node, port, .. } = self.channel(from);
                let far = self.torus.neighbour(node, port).map_or(0, |far| self.torus.index(far));
                let next = (0..CHANNELS_PER_NODE).filter(move |next| waits >> next & 1 == 1);
                next.map(move |next| (NodeIndex::new(from), NodeIndex::new(far * CHANNELS_PER_NODE + next)))
            });
        let graph = DiGraph::<(), ()>::from_edges(edges);
        toposort(&graph, None).err().map(|cycle| self.channel(cycle.node_id().index()))
    }
}
