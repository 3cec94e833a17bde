//! BAR0: the registers and the queues' pages.

mod bank;
mod card_registers;
mod decoder;
mod link_registers;
mod queue_settings;

pub use bank::{Bank, RegisterAccess};
pub use card_registers::CardRegisters;
pub use decoder::BarDecoder;
pub use link_registers::LinkRegisters;

use crate::formats::*;
use crate::prim::*;
