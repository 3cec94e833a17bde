//! One planned operation, and the buffers that it can name.

use std::ops::Range;

use toroid_driver::Status;

/// Each node's buffers. The first three are pairs: host memory, then GPU memory. Sources never change.
pub const SOURCE: usize = 0;
pub const FETCHED: usize = 2;
pub const SHARED: usize = 4;
pub const INBOX: usize = 6;
/// The part of a shared buffer that its short region covers. Nothing near it is ever written.
pub const SHORT: Range<usize> = 104..4200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Put,
    InlinePut,
    NotifiedPut,
    Get,
    Send,
    Notify,
    FetchAdd,
    Swap,
    CompareSwap,
}

/// What is wrong with an operation on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Bounds,
    StaleKey,
    OtherOwner,
    Rights,
    StaleLocalKey,
    LocalRights,
    Misaligned,
    NoNode,
    NoQueue,
    NoBuffer,
    TooLong,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub buffer: usize,
    pub offset: usize,
    /// From one block to the next.
    pub stride: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub kind: Kind,
    pub refusal: Option<Refusal>,
    pub peer: usize,
    /// The peer's queue that gets the event.
    pub queue: usize,
    pub local: Place,
    pub remote: Place,
    pub len: usize,
    pub blocks: usize,
    /// An operand. A notification has the step's number in its low half.
    pub value: u64,
    pub compare: u64,
    /// An atomic operation on a word that other queues and nodes use too.
    pub contended: bool,
    pub signalled: bool,
    pub fenced: bool,
    /// Its source is what a GET of its queue has fetched.
    pub relays: bool,
    /// The last of those that are posted with one call.
    pub ends_batch: bool,
    /// It is posted only when the program has seen the end of all before it.
    pub waits: bool,
}

impl Kind {
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::FetchAdd | Self::Swap | Self::CompareSwap)
    }

    pub fn has_event(self) -> bool {
        matches!(self, Self::NotifiedPut | Self::Send | Self::Notify)
    }

    /// The ways in which it can be wrong.
    pub fn refusals(self) -> &'static [Refusal] {
        use Refusal::*;
        match self {
            Self::Put | Self::InlinePut | Self::NotifiedPut => {
                &[Bounds, Bounds, StaleKey, OtherOwner, Rights, NoNode]
            }
            Self::Get => &[Bounds, StaleKey, OtherOwner, Rights, StaleLocalKey, LocalRights],
            Self::Send => &[NoQueue, NoBuffer, NoBuffer, TooLong, TooLong],
            Self::Notify => &[NoQueue, NoNode],
            _ => &[Bounds, StaleKey, Rights, Misaligned, Misaligned],
        }
    }
}

impl Refusal {
    pub fn status(self) -> Status {
        match self {
            Self::Bounds => Status::REMOTE_BOUNDS,
            Self::StaleKey | Self::OtherOwner | Self::NoQueue => Status::REMOTE_KEY,
            Self::Rights => Status::REMOTE_ACCESS,
            Self::StaleLocalKey => Status::LOCAL_KEY,
            Self::LocalRights => Status::LOCAL_ACCESS,
            Self::Misaligned => Status::INVALID,
            Self::NoNode => Status::UNREACHABLE,
            Self::NoBuffer => Status::NO_RECEIVE_BUFFER,
            Self::TooLong => Status::TOO_LONG,
        }
    }
}

impl Step {
    /// The bytes of each block at one of its ends.
    pub fn ranges(&self, end: Place) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.len;
        (0..self.blocks).map(move |block| end.offset + block * end.stride).map(move |at| at..at + len)
    }

    /// What an atomic operation makes of a word.
    pub fn applied_to(&self, old: u64) -> u64 {
        match self.kind {
            Kind::FetchAdd => old.wrapping_add(self.value),
            Kind::CompareSwap if old != self.compare => old,
            _ => self.value,
        }
    }
}
