//! Waiting, with a look at the card now and then.
//!
//! A card that is reset or gone writes nothing more, and neither does a dead rank. So a program that has waited in
//! vain for a while reads the card's registers. While news keeps coming it hardly ever does, since a read is slow.

use std::cell::Cell;
use std::fmt::Arguments;

use toroid_spec::bar::card;

use super::Shared;
use crate::{Error, Wait};

const US: u64 = 1_000_000;
/// The time between two looks grows with the silence, within these bounds.
const SHORTEST_GAP_PS: u64 = 20 * US;
const LONGEST_GAP_PS: u64 = 250 * US;
/// News of other things puts a look off for no longer than this.
const BUSY_GAP_PS: u64 = 2000 * US;

pub(crate) struct Lookout {
    /// When the program first found nothing, after its last news.
    silent_since_ps: Cell<Option<u64>>,
    looked_ps: Cell<u64>,
    lost: Cell<bool>,
}

impl Lookout {
    pub fn new(now_ps: u64) -> Self {
        Self { silent_since_ps: Cell::new(None), looked_ps: Cell::new(now_ps), lost: Cell::new(false) }
    }

    /// The program has started something, or has had an answer.
    pub fn note_news(&self) {
        self.silent_since_ps.set(None);
    }

    /// The time of the last look.
    pub fn looked_ps(&self) -> u64 {
        self.looked_ps.get()
    }

    fn due_ps(&self, now_ps: u64) -> u64 {
        let (since_ps, looked_ps) = (self.silent_since_ps.get().unwrap_or(now_ps), self.looked_ps.get());
        self.silent_since_ps.set(Some(since_ps));
        let gap_ps = (looked_ps.saturating_sub(since_ps) / 4).clamp(SHORTEST_GAP_PS, LONGEST_GAP_PS);
        (since_ps.max(looked_ps) + gap_ps).min(looked_ps + BUSY_GAP_PS)
    }
}

impl Shared {
    /// The card has been closed, reset or opened by another, or is gone. It reports nothing more.
    pub fn is_lost(&self) -> bool {
        self.closed.get() || self.lookout.lost.get()
    }

    /// Asks the card whether it still is this handle's to change: it has not been closed, nor opened by another.
    pub fn is_own(&self) -> bool {
        if !self.closed.get() {
            let frame = self.device.load(card::PAGE_TABLE_FRAME.address);
            self.closed.set(frame != self.page_table >> 12 && frame != u64::MAX);
        }
        !self.closed.get()
    }

    /// The same without the slow read, unless the card is known to be lost.
    pub fn seems_own(&self) -> bool {
        !self.is_lost() || self.is_own()
    }

    /// For whatever is about to set the card up.
    pub fn require_own(&self) -> Result<(), Error> {
        if self.seems_own() { Ok(()) } else { Err(Error::Gone) }
    }

    /// For a poll that has found nothing: looks at the card and its list of faults, if that is due.
    pub fn look_out(&self) {
        let now_ps = self.device.now_ps();
        if self.is_lost() || now_ps < self.lookout.due_ps(now_ps) {
            return;
        }
        let (enabled, frame) =
            (self.device.load(card::HOST_ENABLE.address), self.device.load(card::PAGE_TABLE_FRAME.address));
        if frame != self.page_table >> 12 {
            self.lookout.lost.set(true);
            // A card that has a new user must be left alone.
            self.closed.set(frame != u64::MAX);
        } else if enabled != 1 {
            self.lookout.lost.set(true);
            // A card that is gone touches no memory either.
            let _ = self.drain();
        } else {
            // If it has gone just now, the next look will tell.
            let _ = self.read_faults();
        }
        self.lookout.looked_ps.set(self.device.now_ps());
    }

    /// Waits for news or for the deadline. It returns early after a look at the card.
    pub fn wait(&self, deadline_ps: u64, vector: Option<usize>, reason: Arguments) {
        let now_ps = self.device.now_ps();
        let due_ps = if self.is_lost() { now_ps + LONGEST_GAP_PS } else { self.lookout.due_ps(now_ps) };
        let until_ps = deadline_ps.min(due_ps);
        self.device.wait(Wait { until_ps, deadline_ps, vector, reason });
        match self.device.now_ps() {
            now_ps if now_ps < until_ps => self.lookout.note_news(),
            _ => self.look_out(),
        }
    }
}
