//! Barriers and reductions along trees of cards. `docs/collectives.md` has the protocol.

mod combiner;
mod float_adder;
mod float_order;
mod group_table;
mod mailboxes;
mod stepper;
mod top;
mod tree_sender;
mod vectors;

pub use float_adder::{ADDER_CYCLES, DoubleAdder, SingleAdder};
pub use top::Collectives;
use toroid_spec::collective::GROUPS;

use crate::formats::*;
use crate::prim::*;

toroid_spec::collective_layouts!(crate::layout_bundles);

type GroupId = Bits<3>;
/// One bit for each group.
type GroupSet = Bits<GROUPS>;

bundle! {
    /// A group as its host has set it up.
    pub struct Membership {
        pub root: Bit,
        pub children: Bits<3>,
        pub key: Bits<24>,
        pub result_frame: Bits<52>,
    }

    /// What a neighbour has last said, apart from its vector.
    pub struct Letter {
        pub round: Bits<8>,
        pub status: Bits<8>,
        pub call: Call,
    }

    /// One pass over a group's kept vector.
    pub struct Pass {
        /// A group keeps two vectors: those of the latest even and odd traversals.
        pub odd: Bit,
        pub call: Call,
        /// The other operand is the host's, and not a mailbox's.
        pub from_host: Bit,
        /// Take the other operand as it is.
        pub replaces: Bit,
        /// Leave the kept vector as it is.
        pub keeps: Bit,
    }

    /// Who is sent the vector of the last pass.
    pub struct Mailing {
        pub to_parent: Bit,
        pub to_children: Bit,
        pub to_host: Bit,
        /// All eight words, and not only the first.
        pub whole: Bit,
        pub letter: Letter,
    }

    /// A word of a vector, for one cycle.
    pub struct VectorWord {
        pub valid: Bit,
        pub index: Bits<3>,
        pub data: Bits<64>,
    }
}
