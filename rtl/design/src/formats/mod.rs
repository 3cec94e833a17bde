//! The widths, and the bundles that several folders share. A block takes them all with `use crate::formats::*`.

mod control;
mod dma;
mod layouts;
pub mod network;
mod queues;
mod translation;
mod widths;

pub use self::control::*;
pub use self::dma::*;
pub use self::layouts::*;
pub use self::network::*;
pub use self::queues::*;
pub use self::translation::*;
pub use self::widths::*;
use crate::prim::*;
