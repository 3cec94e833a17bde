//! What the rest of the card exchanges with the host interface.

use crate::prim::*;

bundle! {
    /// A read of 0 to 1,024 bytes at any byte address. Length 0 is PCIe's zero-length read, which
    /// returns once the target has applied all earlier writes.
    pub struct ReadRequest {
        pub address: Bits<64>,
        pub len_bytes: Bits<11>,
    }

    /// A read is answered with one beat for every 32 bytes or part of them, and with at least one.
    pub struct ReadBeat {
        /// The first byte is in bits 7:0. Bytes past the end are zero, and all of a failed read.
        pub data: Bits<256>,
        pub last: Bit,
        /// The same on all beats of a read.
        pub failed: Bit,
    }

    /// A write of 1 to 1,024 bytes at any byte address, in one beat for every 32 bytes or part of them.
    pub struct WriteBeat {
        /// Read on the first beat only, like `len_bytes`.
        pub address: Bits<64>,
        pub len_bytes: Bits<11>,
        /// The first byte is in bits 7:0.
        pub data: Bits<256>,
        pub last: Bit,
    }

    /// A part of a 32-byte line of BAR0 that the host wrote.
    pub struct Store {
        /// The line's byte offset.
        pub address: Bits<20>,
        /// Bytes outside `mask` are junk.
        pub data: Bits<256>,
        pub mask: Bits<32>,
        /// Bytes that the host wrote and the hard block damaged. They are not in `mask`.
        pub damaged: Bits<32>,
    }

    /// Pulses of one core cycle, to be counted.
    pub struct HostEvents {
        /// A read was answered with Unsupported Request or Completer Abort.
        pub failed_completion: Bit,
        /// A completion was poisoned, or corrupted in the hard block.
        pub poisoned_completion: Bit,
        /// A completion's byte count, length, address or attributes did not fit its read.
        pub malformed_completion: Bit,
        /// No read waited for a completion: it was late, repeated, stray, or the rest of a failed read.
        pub unexpected_completion: Bit,
        pub read_timeout: Bit,
        /// A request from the host was of an unsupported kind, or corrupted in the hard block.
        pub bad_request: Bit,
        /// `host_up` fell.
        pub host_lost: Bit,
    }
}
