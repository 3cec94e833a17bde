//! This card's routing tables, kept ready in RAM.
//!
//! Computing and checking an entry takes microseconds, and writing it to the switch a few cycles. So only a ring
//! that has changed is computed again, and every entry is written, whatever the host or earlier firmware has left.

use toroid_spec::bar::card;
use toroid_spec::network::{DIMENSIONS, MAX_RING};
use toroid_spec::routing::cuts::{Cuts, OwnEntries};
use toroid_spec::routing::{Hop, TableSetting};

use crate::hardware::{field, set};

#[derive(Default)]
struct Table {
    source: Option<OwnEntries>,
    /// How many of its entries are up to date.
    computed: usize,
}

fn bits(hop: Hop) -> u32 {
    field!(Hop.port = hop.port)
        | field!(Hop.first_channel = hop.first_channel)
        | field!(Hop.promote = hop.promote)
}

pub struct Tables {
    node: u32,
    rings: [usize; DIMENSIONS],
    tables: [Table; DIMENSIONS],
    entries: [[u16; MAX_RING]; DIMENSIONS],
}

impl Tables {
    pub fn new(rings: [usize; DIMENSIONS], node: u32) -> Self {
        Self { node, rings, tables: Default::default(), entries: [[0; _]; _] }
    }

    /// Forgets the entries of each ring that these faults change. `usable` has a bit for each port that works.
    #[inline(never)]
    pub fn change(&mut self, cuts: &Cuts, usable: u32) {
        let dead = cuts.dead_node();
        for (dimension, table) in self.tables.iter_mut().enumerate() {
            if self.rings[dimension] > 1 || table.source.is_none() {
                let source = cuts.table(self.node, dimension, dead, usable);
                if table.source.as_ref().is_none_or(|old| old.table != source) {
                    *table = Table { source: Some(source.entries()), computed: 0 };
                }
            }
        }
    }

    /// Computes up to `most` missing entries. Returns whether none is missing then.
    #[inline(never)]
    pub fn compute(&mut self, mut most: usize) -> bool {
        for dimension in 0..DIMENSIONS {
            let Table { source: Some(source), computed } = &mut self.tables[dimension] else { return false };
            let places = *computed..self.rings[dimension].min(*computed + most);
            let (source, entries) = (&*source, &mut self.entries[dimension]);
            for to in places.clone() {
                let entry = source.entry(to);
                entries[to] = (field!(TableSetting.entry.tie0 = bits(entry.tie0))
                    | field!(TableSetting.entry.tie1 = bits(entry.tie1)))
                    as u16;
            }
            (*computed, most) = (places.end, most - places.len());
            if places.end < self.rings[dimension] {
                return false;
            }
        }
        true
    }

    pub fn write(&self) {
        for (dimension, entries) in self.entries.iter().enumerate() {
            for (to, &entry) in entries[..self.rings[dimension]].iter().enumerate() {
                let place = field!(TableSetting.coordinate = to) | field!(TableSetting.dimension = dimension);
                set(card::ROUTE_WRITE, place | u32::from(entry));
            }
        }
    }
}
