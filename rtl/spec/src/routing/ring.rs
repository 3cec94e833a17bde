//! The routing function: the way from one position of a ring to another.

use super::entry::{Hop, hop_port};

/// Up to this size, most trips in a ring are of one hop, and would crowd channel 1.
const SMALL_RING: usize = 4;

/// All that routing in one ring depends on. The masks have a bit for each position.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Ring {
    pub dimension: usize,
    pub size: usize,
    /// The position at which packets that go straight on move to channel 1.
    pub dateline: usize,
    pub dead_nodes: u64,
    /// Positions whose + link leads nowhere.
    pub broken_links: u64,
    /// The + port of the next dimension that has links.
    pub detour_port: usize,
    /// Positions from which a packet may leave by `detour_port`.
    pub detours: u64,
}

/// A position from which packets leave, with what all its hops have in common.
#[derive(Clone, Copy)]
pub(super) struct Start {
    at: usize,
    is_dead: bool,
    /// The hops before a broken link, going + and going -.
    reach: [usize; 2],
}

/// Most masks are empty, and the card's processor is slow to shift 64 bits.
fn has(mask: u64, position: usize) -> bool {
    mask != 0 && mask >> position & 1 == 1
}

/// The first position at which no detour ends, given the coordinates of all dead nodes. Packets enter a ring
/// at its dateline on channel 0, so from there a chain of them could reach around to the detour's own channel.
pub(super) fn dateline(size: usize, dead: u64) -> usize {
    (0..size).find(|&at| !has(dead, at.checked_sub(1).unwrap_or(size - 1))).unwrap_or(0)
}

impl Ring {
    pub fn step(&self, from: usize, minus: bool) -> usize {
        match minus {
            true => from.checked_sub(1).unwrap_or(self.size - 1),
            false => Some(from + 1).filter(|&next| next < self.size).unwrap_or(0),
        }
    }

    fn hops(&self, from: usize, to: usize, minus: bool) -> usize {
        let (from, to) = if minus { (to, from) } else { (from, to) };
        if to >= from { to - from } else { to + self.size - from }
    }

    pub fn start(&self, at: usize) -> Start {
        let (mut reach, mut rest, mut link) = ([self.size; 2], self.broken_links, 0);
        while rest != 0 {
            if rest & 1 == 1 {
                let before = self.hops(at, link, false);
                reach = [reach[0].min(before), reach[1].min(self.size - 1 - before)];
            }
            (rest, link) = (rest >> 1, link + 1);
        }
        Start { at, is_dead: has(self.dead_nodes, at), reach }
    }

    #[inline(always)]
    pub fn hop(&self, start: &Start, to: usize, tie: bool) -> Hop {
        let from = start.at;
        if to >= self.size || start.is_dead {
            return Hop::plain(hop_port::NONE);
        } else if from == to {
            return Hop::plain(hop_port::HERE);
        }
        let (to_dead, up) = (has(self.dead_nodes, to), self.hops(from, to, false));
        let down = self.size - up;
        // The way to a dead node is open if it leads to a neighbour that can start the detour.
        let is_open = |hops: usize, minus: bool| match to_dead {
            false => hops <= start.reach[usize::from(minus)],
            true => hops - 1 <= start.reach[usize::from(minus)] && has(self.detours, self.step(to, !minus)),
        };
        let minus = match (is_open(up, false), is_open(down, true)) {
            (false, false) => return Hop::plain(hop_port::NONE),
            // Odd positions read the tie bit inverted, so that even one value of it loads both
            // directions. In a ring of two that would put both nodes on one cable.
            (true, true) if up == down => tie ^ (self.size > 2 && from % 2 == 1),
            (true, true) => down < up,
            (_, minus) => minus,
        };
        let is_last = if minus { down } else { up } == 1;
        if is_last && to_dead {
            return Hop::plain(self.detour_port as u64);
        }
        // The last hop takes channel 1, so that a packet about to leave the ring does not queue
        // with those that stay in it.
        Hop {
            port: (2 * self.dimension + usize::from(minus)) as u64,
            first_channel: is_last && (self.size > SMALL_RING || tie),
            promote: is_last || from == self.dateline,
        }
    }

    /// Whether the tie bit can change the hop of `from` or of one of its neighbours.
    pub fn tie_can_matter(&self, from: usize, to: usize) -> bool {
        self.size <= SMALL_RING || (2 * self.hops(from, to, false)).abs_diff(self.size) <= 2
    }

    /// One node's share of the deadlock check, for a torus with at most one dead node. `onward` is the same
    /// packet's hop at the next position in its direction. If every hop of every node passes, packets never turn
    /// back, only channel 0 leads through a dateline and it ends there, and dimension order is broken only by
    /// that node's detours. Then the channel dependency graph has no cycle.
    #[inline(always)]
    pub fn is_safe(&self, from: usize, to: usize, hop: Hop, onward: Hop) -> bool {
        let (minus, takes_channel_1) = (hop.port % 2 == 1, hop.first_channel || hop.promote);
        if hop.port >= hop_port::HERE || from == to {
            hop.port == hop_port::NONE || (hop.port == hop_port::HERE && from == to)
        } else if hop.port as usize / 2 != self.dimension {
            let is_next_to_it = [false, true].into_iter().any(|minus| self.step(from, minus) == to);
            hop.port as usize == self.detour_port
                && has(self.dead_nodes, to)
                && is_next_to_it
                && !takes_channel_1
        } else {
            let meets_dateline =
                (1..self.hops(from, to, minus)).contains(&self.hops(from, self.dateline, minus));
            (hop.promote || from != self.dateline)
                && !(takes_channel_1 && meets_dateline)
                && onward.port != hop.port ^ 1
        }
    }
}
