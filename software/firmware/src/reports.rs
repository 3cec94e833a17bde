//! The faults that this update has brought in. The list lies where the host can read it.

use toroid_spec::cpu::{MAX_HOST_REPORTS, MAX_LINK_REPORTS, Report, report, shared};
use toroid_spec::network::DIMENSIONS;
use toroid_spec::routing::cuts::Cuts;

use crate::hardware::{field, read, write};

pub struct Reports {
    pub cuts: Cuts,
    about_links: usize,
    about_hosts: usize,
}

impl Reports {
    pub fn new(rings: [usize; DIMENSIONS]) -> Self {
        Self { cuts: Cuts::new(rings), about_links: 0, about_hosts: 0 }
    }

    /// Empties the list, and tells the host not to trust it yet.
    pub fn open(&mut self) {
        write(shared::SEQUENCE, read(shared::SEQUENCE) | 1);
        (self.about_links, self.about_hosts) = (0, 0);
        self.cuts.clear();
    }

    pub fn publish(&self) {
        write(shared::REPORT_COUNT, self.count() as u32);
        write(shared::SEQUENCE, read(shared::SEQUENCE).wrapping_add(1));
    }

    pub fn count(&self) -> usize {
        self.about_links + self.about_hosts
    }

    /// Cards may then know different links, and so cannot agree on ways around them.
    pub fn has_overflowed(&self) -> bool {
        self.about_links == MAX_LINK_REPORTS
    }

    pub fn get(&self, place: usize) -> u32 {
        read(shared::REPORTS + 4 * place as u64)
    }

    /// Returns whether the list has grown.
    #[inline(always)]
    pub fn add(&mut self, word: u32) -> bool {
        !(0..self.count()).any(|place| self.get(place) == word) && self.push(word)
    }

    #[inline(never)]
    fn push(&mut self, word: u32) -> bool {
        let is_host = u64::from(field!(word, Report.kind)) == report::HOST_DOWN;
        let is_full = if is_host { self.about_hosts == MAX_HOST_REPORTS } else { self.has_overflowed() };
        if is_full {
            return false;
        }
        write(shared::REPORTS + 4 * self.count() as u64, word);
        if is_host {
            self.about_hosts += 1;
        } else {
            self.about_links += 1;
            self.cuts.add(field!(word, Report.node), field!(word, Report.port) as usize);
        }
        true
    }
}
