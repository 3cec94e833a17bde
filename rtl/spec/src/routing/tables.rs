//! The tables of a whole torus. Rings in the same state share theirs.

use std::array;
use std::collections::HashMap;

use super::entry::{Channel, TableEntry, hop_port};
use super::faults::Faults;
use super::ring::{Ring, Start, dateline};
use crate::network::{MAX_RING, Node};
use crate::torus::DIMENSIONS;

/// One node's table for one dimension, by the destination's coordinate.
pub type Table = [TableEntry; MAX_RING];

/// Three tables for each node, not yet checked.
#[derive(Clone, Debug)]
pub struct Tables {
    faults: Faults,
    shared: Vec<Table>,
    /// Indices into `shared`, by node and dimension.
    choice: Vec<[usize; DIMENSIONS]>,
}

impl Tables {
    /// Computes them, with detours around the faults.
    pub fn new(faults: &Faults) -> Self {
        Self::compute(faults, true)
    }

    pub(super) fn without_detours(faults: &Faults) -> Self {
        Self::compute(faults, false)
    }

    fn compute(faults: &Faults, with_detours: bool) -> Self {
        let torus = faults.torus();
        let mut shared = Vec::new();
        let mut choice = vec![[0; DIMENSIONS]; torus.size()];
        let mut first_table = HashMap::new();
        for (dimension, size) in torus.rings().into_iter().enumerate() {
            let dead = torus.nodes().filter(|&node| !faults.is_live(node));
            let dateline =
                dateline(size, dead.fold(0, |mask, node| mask | 1 << node.coordinates()[dimension]));
            let next_dimension = (dimension + 1..DIMENSIONS).find(|&d| torus.rings()[d] > 1);
            let detour_port = next_dimension.filter(|_| with_detours).map(|d| 2 * d);
            for start in torus.nodes().filter(|node| node.coordinates()[dimension] == 0) {
                let positions = |test: &dyn Fn(Node) -> bool| {
                    (0..size).map(|at| u64::from(test(start.with(dimension, at))) << at).sum()
                };
                let ring = Ring {
                    dimension,
                    size,
                    dateline,
                    dead_nodes: positions(&|node| !faults.is_live(node)),
                    broken_links: positions(&|node| faults.crossing(node, 2 * dimension).is_none()),
                    detour_port: detour_port.unwrap_or_default(),
                    detours: positions(&|node| detour_port.and_then(|p| faults.crossing(node, p)).is_some()),
                };
                let first = *first_table.entry(ring).or_insert_with(|| {
                    let entry = |from: &Start, to| TableEntry {
                        tie0: ring.hop(from, to, false),
                        tie1: ring.hop(from, to, true),
                    };
                    let starts = (0..size).map(|at| ring.start(at));
                    shared.extend(starts.map(|from| array::from_fn(|to| entry(&from, to))));
                    shared.len() - size
                });
                for at in 0..size {
                    choice[torus.index(start.with(dimension, at))][dimension] = first + at;
                }
            }
        }
        Self { faults: faults.clone(), shared, choice }
    }

    /// Changes every entry, for instance to try another use of the channels.
    pub fn map_entries(mut self, change: impl Fn(TableEntry) -> TableEntry) -> Self {
        self.shared.iter_mut().flatten().for_each(|entry| *entry = change(*entry));
        self
    }

    /// The faults that they were computed for.
    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// The table by which `node` routes in one dimension.
    pub fn table(&self, node: Node, dimension: usize) -> &Table {
        &self.shared[self.indices(node)[dimension]]
    }

    /// The channels that a packet takes. In tables that fail the check, they may never end.
    pub(super) fn follow(&self, source: Node, destination: Node, tie: bool) -> impl Iterator<Item = Channel> {
        let step = move |node, arrival| {
            let mut hops =
                (0..DIMENSIONS).map(|d| self.table(node, d)[destination.coordinates()[d]].hop(tie));
            hops.find(|hop| hop.port != hop_port::HERE)?.channel(node, arrival)
        };
        std::iter::successors(step(source, None), move |&from| {
            step(self.faults.crossing(from.node, from.port)?, Some(from))
        })
    }

    /// Every table in use, once.
    pub fn shared(&self) -> &[Table] {
        &self.shared
    }

    /// Which of the [`shared`](Self::shared) tables `node` has for x, y and z.
    pub fn indices(&self, node: Node) -> [usize; DIMENSIONS] {
        self.choice[self.faults.torus().index(node)]
    }
}
