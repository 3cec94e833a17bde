//! The times in which a host and its GPU answer no read and take no write.

use std::ops::Range;

#[derive(Default)]
pub(super) struct Stalls {
    /// Those that have not begun. They may overlap.
    planned: Vec<Range<u64>>,
    /// The end of the latest that has begun. Answers that were due before it leave then.
    until_ps: u64,
}

impl Stalls {
    pub fn add(&mut self, time_ps: Range<u64>) {
        self.planned.push(time_ps);
    }

    /// Starts those that are due.
    pub fn advance(&mut self, now_ps: u64) {
        for stall in self.planned.extract_if(.., |stall| stall.start <= now_ps) {
            self.until_ps = self.until_ps.max(stall.end);
        }
    }

    /// Cuts short the one that is under way.
    pub fn end(&mut self, now_ps: u64) {
        self.advance(now_ps);
        self.until_ps = self.until_ps.min(now_ps);
    }

    pub fn until_ps(&self) -> u64 {
        self.until_ps
    }
}
