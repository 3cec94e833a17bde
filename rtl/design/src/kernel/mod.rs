//! The ports for user logic on the FPGA: channels to other FPGAs, and DMA. `docs/kernels.md` describes them.

mod address_mapper;
mod channel;
mod channel_multiplexer;
mod memory_reader;
mod memory_writer;
mod ports;
mod read_issuer;
mod registers;
mod segmenter;
mod top;

pub use ports::{ChannelPorts, ChannelUser, KernelPorts, KernelUser};
pub(crate) use top::KernelEngine;

use crate::formats::*;
use crate::prim::*;

toroid_spec::kernel_layouts!(crate::layout_bundles);

/// The two directions of a kernel's memory accesses, by their place in an array.
const READ: usize = 0;
const WRITE: usize = 1;
const DIRECTIONS: usize = 2;

/// The beats that a channel, and the reader, hold for a kernel that stalls.
const BUFFER_BEATS: u64 = 512;

bundle! {
    /// A descriptor, or what is left of it.
    pub struct Transfer {
        pub key: Bits<24>,
        pub address: Bits<48>,
        pub len_bytes: Bits<32>,
    }

    /// A part of a transfer, no longer than a packet's payload and, within one page.
    pub struct Piece {
        /// From here to the transfer's end.
        pub rest: Transfer,
        pub len_bytes: PacketLength,
        pub beats: FlitCount,
        pub last: Bit,
        pub invalid: Bit,
    }

    /// A piece with its place on the bus.
    pub struct Mapped {
        pub address: Bits<64>,
        pub len_bytes: PacketLength,
        pub beats: FlitCount,
        pub last: Bit,
        pub status: Bits<8>,
    }

    /// A flit from the switch, for one cycle.
    pub struct Arrival {
        pub valid: Bit,
        pub is_header: Bit,
        pub flit: Flit,
    }
}
