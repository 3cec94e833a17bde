//! What a card's firmware needs to route by itself: the cables that are reported dead, and its own tables.
//!
//! It allocates nothing. A node is the 18 bits of its [`Node`](crate::network::Node) layout.

use super::entry::{Hop, TableEntry, hop_port};
use super::ring::{Ring, Start, dateline};
use crate::cpu::MAX_LINK_REPORTS;
use crate::network::{DIMENSIONS, LINKS};

const COORDINATE_BITS: usize = 6;
/// With more dead cables than this, nobody looks for a dead node among them, which takes quadratic time.
const MOST_ANALYSED: usize = 24;

/// A node's position in its ring of one dimension.
pub fn coordinate(node: u32, dimension: usize) -> usize {
    (node >> (COORDINATE_BITS * dimension)) as usize % (1 << COORDINATE_BITS)
}

/// The node at position 0 of this node's ring.
fn ring_start(node: u32, dimension: usize) -> u32 {
    node & !(((1 << COORDINATE_BITS) - 1) << (COORDINATE_BITS * dimension))
}

/// The node at the far end of the cable at `port`.
pub fn neighbour(rings: [usize; DIMENSIONS], node: u32, port: usize) -> u32 {
    let (dimension, size) = (port / 2, rings[port / 2]);
    let at = coordinate(node, dimension) + if port.is_multiple_of(2) { 1 } else { size - 1 };
    let at = if at < size { at } else { at - size };
    ring_start(node, dimension) | (at as u32) << (COORDINATE_BITS * dimension)
}

/// The node whose + link it is, and above that its dimension.
#[derive(Clone, Copy, PartialEq)]
struct Cable(u32);

impl Cable {
    const NODE_BITS: usize = DIMENSIONS * COORDINATE_BITS;

    fn at(rings: [usize; DIMENSIONS], node: u32, port: usize) -> Self {
        let from = if port.is_multiple_of(2) { node } else { neighbour(rings, node, port) };
        Self(from | (port as u32 / 2) << Self::NODE_BITS)
    }

    fn from(self) -> u32 {
        self.0 % (1 << Self::NODE_BITS)
    }

    fn dimension(self) -> usize {
        (self.0 >> Self::NODE_BITS) as usize
    }
}

/// The dead cables of a torus.
pub struct Cuts {
    rings: [usize; DIMENSIONS],
    cables: [Cable; MAX_LINK_REPORTS],
    count: usize,
}

impl Cuts {
    /// No cable is dead yet.
    pub fn new(rings: [usize; DIMENSIONS]) -> Self {
        Self { rings, cables: [Cable(0); _], count: 0 }
    }

    /// Forgets all dead cables.
    pub fn clear(&mut self) {
        self.count = 0;
    }

    fn cables(&self) -> &[Cable] {
        &self.cables[..self.count]
    }

    /// Notes the cable at `port` of `node` as dead. Either end may name it, and more than once.
    pub fn add(&mut self, node: u32, port: usize) {
        let cable = Cable::at(self.rings, node, port);
        if !self.cables().contains(&cable) {
            self.cables[self.count] = cable;
            self.count += 1;
        }
    }

    fn ports(&self) -> impl Iterator<Item = usize> {
        (0..LINKS).filter(|port| self.rings[port / 2] > 1)
    }

    /// The node whose cables are all dead, if there is exactly one. Only then are there detours, because
    /// those of several nodes can close a cycle.
    pub fn dead_node(&self) -> Option<u32> {
        if !(2..=MOST_ANALYSED).contains(&self.count) {
            return None;
        }
        let is_dead =
            |&node: &u32| self.ports().all(|port| self.cables().contains(&Cable::at(self.rings, node, port)));
        let mut dead = self.cables().iter().map(|cable| cable.from()).filter(is_dead);
        dead.next().filter(|&first| dead.all(|other| other == first))
    }

    /// A bound on the hops between two nodes that are still joined. It is short while no ring is cut twice, or
    /// one node is all that is lost.
    pub fn diameter(&self) -> u32 {
        let [x, y, z] = self.rings;
        let ring = |cable: &Cable| ring_start(cable.0, cable.dimension());
        let is_alone = |(place, cable)| self.cables()[..place].iter().all(|other| ring(other) != ring(cable));
        let longest_way =
            |dimension: usize| match self.cables().iter().any(|cable| cable.dimension() == dimension) {
                true => self.rings[dimension] - 1,
                false => self.rings[dimension] / 2,
            };
        let whole = x / 2 + y / 2 + z / 2;
        let hops = if let [cable] = self.cables()
            && let size = self.rings[cable.dimension()]
            && size / 2 < whole
        {
            // Only two nodes of that ring need the cable, and they have a parallel ring two hops longer.
            whole.max((size - 1).min(size / 2 + 2))
        } else if self.count <= MOST_ANALYSED && self.cables().iter().enumerate().all(is_alone) {
            (0..DIMENSIONS).map(longest_way).sum()
        } else if self.count == self.ports().count() && self.dead_node().is_some() {
            x + y + z - 3
        } else {
            x * y * z - 1
        };
        hops as u32
    }

    /// One dimension's table of `node`. `dead` is [`dead_node`](Self::dead_node), and `usable` has a bit for
    /// each of the node's ports that works.
    #[inline(always)]
    pub fn table(&self, node: u32, dimension: usize, dead: Option<u32>, usable: u32) -> OwnTable {
        // A node that has lost all its cables can still reach itself.
        let dead = dead.filter(|&dead| dead != node);
        let bit = |other| match ring_start(other, dimension) == ring_start(node, dimension) {
            true => 1 << coordinate(other, dimension),
            false => 0,
        };
        let broken = |along| {
            self.cables()
                .iter()
                .filter(|cable| cable.dimension() == along)
                .fold(0, |mask, cable| mask | bit(cable.from()))
        };
        let size = self.rings[dimension];
        let detour = (dimension + 1..DIMENSIONS).find(|&next| self.rings[next] > 1);
        let dead_nodes = dead.map_or(0, bit);
        // What only a detour needs is left out without one, so that equal tables compare as equal.
        let (detours, detour_bit) = match detour {
            Some(next) if dead_nodes != 0 => (!broken(next), 1 << (2 * next)),
            _ => (0, 0),
        };
        let ring = Ring {
            dimension,
            size,
            dateline: dateline(size, dead.map_or(0, |dead| 1 << coordinate(dead, dimension))),
            dead_nodes,
            broken_links: broken(dimension),
            detour_port: 2 * detour.unwrap_or(0),
            detours,
        };
        OwnTable {
            ring,
            position: coordinate(node, dimension),
            usable: usable & (3 << (2 * dimension) | detour_bit),
        }
    }
}

/// All that one table of one node depends on.
#[derive(Clone, Copy, PartialEq)]
pub struct OwnTable {
    pub(super) ring: Ring,
    position: usize,
    usable: u32,
}

impl OwnTable {
    /// Does the work that all entries share.
    #[inline(always)]
    pub fn entries(&self) -> OwnEntries {
        let start = |minus| self.ring.start(self.ring.step(self.position, minus));
        OwnEntries {
            table: *self,
            own: self.ring.start(self.position),
            plus: start(false),
            minus: start(true),
        }
    }
}

/// Computes a table's entries, one at a time.
pub struct OwnEntries {
    /// The table whose entries these are.
    pub table: OwnTable,
    own: Start,
    plus: Start,
    minus: Start,
}

impl OwnEntries {
    /// The entry for coordinate `to`. A hop that fails the check, or needs a port that does not work, becomes
    /// "no route".
    #[inline(always)]
    pub fn entry(&self, to: usize) -> TableEntry {
        let tie0 = self.hop(to, false);
        let may_differ = self.table.ring.tie_can_matter(self.table.position, to);
        TableEntry { tie0, tie1: if may_differ { self.hop(to, true) } else { tie0 } }
    }

    #[inline(always)]
    fn hop(&self, to: usize, tie: bool) -> Hop {
        let OwnTable { ring, position, usable } = &self.table;
        let own = ring.hop(&self.own, to, tie);
        let works = own.port >= hop_port::HERE || usable >> own.port & 1 == 1;
        let onward = ring.hop(if own.port % 2 == 1 { &self.minus } else { &self.plus }, to, tie);
        if works && ring.is_safe(*position, to, own, onward) { own } else { Hop::plain(hop_port::NONE) }
    }
}
