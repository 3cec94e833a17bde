//! What travels between engines, switches and links.

pub use super::widths::Word;
use crate::prim::*;

toroid_spec::network_layouts!(crate::layout_bundles);

bundle! {
    /// One flit. A packet is a header flit and exactly as many more as its [`Route`] says.
    pub struct Flit {
        pub data: Word,
        /// The packet's final flit.
        pub last: Bit,
        /// Padding that a link made up to close a packet that was cut. Its data means nothing.
        pub aborted: Bit,
    }

    /// A flit between a switch and a link. Credits stand in for a ready signal.
    pub struct LinkFlit {
        pub valid: Bit,
        pub channel: Bits<2>,
        pub flit: Flit,
    }
}
