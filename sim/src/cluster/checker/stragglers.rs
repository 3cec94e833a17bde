//! The claims on one region whose operations have ended, but may still have packets on their way.
//!
//! Nothing tells when the last of those has come. So the latest claims are kept as they are, and older ones only as
//! the range from their first byte to their last.

use std::collections::VecDeque;

use super::notes::Claim;
use crate::host::Access;

pub(super) const KEPT_CLAIMS: usize = 256;

#[derive(Default)]
pub(super) struct Stragglers {
    pub latest: VecDeque<Claim>,
    read: Option<Claim>,
    written: Option<Claim>,
}

fn widen(range: &mut Option<Claim>, claim: Claim) {
    let known = range.unwrap_or(claim);
    let (start, end) = (known.start.min(claim.start), known.end().max(claim.end()));
    *range = Some(Claim { start, len_bytes: end - start, blocks: 1, ..claim });
}

impl Stragglers {
    pub fn add(&mut self, claim: Claim) {
        if !self.latest.contains(&claim) {
            self.latest.push_back(claim);
        }
        if self.latest.len() > KEPT_CLAIMS
            && let Some(oldest) = self.latest.pop_front()
        {
            if oldest.reads {
                widen(&mut self.read, Claim { writes: false, ..oldest });
            }
            if oldest.writes {
                widen(&mut self.written, Claim { reads: false, ..oldest });
            }
        }
    }

    pub fn cover(&self, address: u64, access: &Access) -> bool {
        self.read.iter().chain(&self.written).chain(&self.latest).any(|claim| claim.covers(address, access))
    }
}
