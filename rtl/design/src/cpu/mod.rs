//! The embedded processor: an RV32I core, its RAM, and its ways to the rest of the card.

mod alu;
mod core;
mod decoder;
mod fetch_buffer;
mod peripherals;
mod program_ram;
mod questions;
mod registers;
mod top;
mod trap_unit;

pub use core::{BusRequest, Core};

pub use top::Processor;

use crate::formats::*;
use crate::prim::*;

/// What `scripts/firmware` has built from `software/firmware`, from address 0.
pub const FIRMWARE: &[u8] = include_bytes!("firmware.bin");

type Word32 = Bits<32>;
