//! How a host behaves, and the faults that it can be given.

use crate::profile::HostProfile;

/// The choices that PCIe leaves to a host. Delays and rates are in [`HostProfile`].
#[derive(Clone, Debug)]
pub struct HostOptions {
    /// The host's random choices follow from it.
    pub seed: u64,
    /// Delays and interleaves completions, stalls RQ and CC, holds requests in the hard block,
    /// shuffles write-combined stores, and varies every field that a completion must echo.
    pub unfriendly: bool,
    /// How reads are answered.
    pub split: Split,
    /// Overrides the profile's Max_Payload_Size.
    pub max_payload_bytes: Option<u32>,
    /// Overrides the profile's Max_Read_Request_Size.
    pub max_read_request_bytes: Option<u32>,
    /// Without extended tags the card may use only 32.
    pub extended_tags: bool,
    /// Added to the time that a write to the GPU takes.
    pub gpu_write_extra_ns: u64,
    /// When the hard block gives up on a read. By default 50 ms, the end of PCIe's default range.
    pub completion_timeout_ns: u64,
}

impl HostOptions {
    /// The host of the tests: it does all that PCIe allows.
    pub fn unfriendly(seed: u64) -> Self {
        Self { unfriendly: true, split: Split::Random, ..Self::friendly(seed) }
    }

    /// The host of the benchmarks: the profile's delays, and completions of the largest size.
    pub fn friendly(seed: u64) -> Self {
        Self {
            seed,
            unfriendly: false,
            split: Split::Largest,
            max_payload_bytes: None,
            max_read_request_bytes: None,
            extended_tags: true,
            gpu_write_extra_ns: 0,
            completion_timeout_ns: 50_000_000,
        }
    }

    pub(super) fn apply(&self, profile: &HostProfile) -> HostProfile {
        HostProfile {
            max_payload_bytes: self.max_payload_bytes.unwrap_or(profile.max_payload_bytes),
            max_read_request_bytes: self.max_read_request_bytes.unwrap_or(profile.max_read_request_bytes),
            ..profile.clone()
        }
    }
}

/// Where the answer to a read is cut into completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// Only where the payload limit requires it.
    Largest,
    /// At some of the 64-byte boundaries.
    Random,
    /// At every multiple of 64 bytes.
    Every64,
    /// At every multiple of 128 bytes.
    Every128,
}

/// A way for the host to leave the card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    /// PERST#: the hard block loses all that it holds.
    Fundamental,
    /// A reset of the card's function alone. The PCIe link stays up.
    FunctionLevel,
    /// Registers stay reachable, and reads under way are still answered.
    BusMasterOff,
}

/// What goes wrong with one read request of the card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadFault {
    /// Answered with Unsupported Request.
    Unsupported,
    /// The last completion is replaced by a Completer Abort.
    Abort,
    /// The first completion is poisoned.
    Poisoned,
    /// The hard block finds the last completion corrupt while handing it over.
    Discontinued,
    /// The first completion claims that fewer bytes remain than do.
    ShortCount,
    /// The first completion claims that more bytes remain than do.
    LongCount,
    /// The first completion has the wrong lower address.
    WrongAddress,
    /// The last completion carries more data than was asked for.
    ExtraData,
    /// The right answer, after a completion for a tag that is not in use.
    IdleTag,
    /// The first completion is sent twice.
    Duplicate,
    /// Never answered.
    Silent,
    /// The right answer, with the first completion held back and the others spaced out.
    Delayed {
        /// Added to the delay of the first completion.
        first_ns: u64,
        /// Added between each two completions.
        step_ns: u64,
    },
}
