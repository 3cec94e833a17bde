//! The sizes of a model, the faults that it allows, and the rule that it breaks on purpose.

use crate::history::Broken;
use crate::packet::Kind;

/// The most operations that a queue has under way. It is also the number of ids.
pub const WINDOW: u8 = 2;
/// The rewinds after which the timer gives up.
pub const TIMER_REWINDS: u8 = 3;

/// A broken rule, which the check must find.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Planted {
    /// A failure is matched to its operation by the id alone.
    FailureByIdAlone,
    /// An answer is taken although an earlier operation is still open.
    AnswersOutOfTurn,
    /// A gap counts as "not carried out" although the operation has been sent again since.
    GapIsAlwaysFlushed,
    /// A second atomic may start while the first is under way.
    TwoAtomics,
    /// The data of a GET need not come without holes.
    DataUntracked,
    /// The repeat of a restart begins the flow anew.
    EveryRestartBeginsAnew,
    /// An operation is carried out after one that has not reached its last packet.
    NoPartial,
    /// A later packet is matched to its operation by the id, which the next operation may have too.
    LaterPacketsById,
    /// `Flushed` is believed although the operation has been sent again, and a bounce has given it its turn.
    FlushedAfterBounce,
    /// Before a flow's first answer, it is the turn of whichever number the source's memory starts with.
    ArbitraryFirstTurn,
    /// A round of rerouting is not followed by a rewind.
    NoRewind,
}

#[derive(Clone, Debug)]
pub struct Rules {
    /// Sequence numbers wrap at this power of two.
    pub numbers: u8,
    /// The programs are all sequences of this many of `kinds`.
    pub length: usize,
    pub kinds: &'static [Kind],
    /// In one run. A reroute counts once, however many packets it loses.
    pub faults: u8,
    /// Otherwise there are also silent losses, bounces, refusals and time-outs that come too early.
    pub only_reroutes: bool,
    /// With the promise that it should break. Other promises are not looked at then.
    pub planted: Option<(Planted, Broken)>,
}

impl Rules {
    pub fn has(&self, planted: Planted) -> bool {
        self.planted.is_some_and(|(rule, _)| rule == planted)
    }

    pub fn add(&self, number: u8, steps: u8) -> u8 {
        (number + steps) % self.numbers
    }

    /// What names an operation in its later packets: as many low bits of its number as count two windows.
    pub fn later_id(&self, id: u8, number: u8) -> u8 {
        if self.has(Planted::LaterPacketsById) { id } else { number % (2 * WINDOW) }
    }

    /// How far `number` is behind `other`.
    pub fn behind(&self, number: u8, other: u8) -> u8 {
        other.wrapping_sub(number) % self.numbers
    }
}
