//! Communication patterns for programs with one rank on each node: halos, allgather, all-to-all, long allreduce
//! and broadcast.
//!
//! The ranks may be in one torus, or in several that a second network joins. The library picks the way for each
//! piece of a message, and the program is the same. Every rank must create the same patterns in the same order.

mod array;
mod collectives;
mod exchange;
mod plan;
mod releases;
mod site;
mod sum;
mod transfer;
mod vigil;
mod world;

pub use array::{Array, Partition};
pub use collectives::{AllToAll, Allgather, Allreduce, Broadcast, Levels};
pub use exchange::Exchange;
pub use site::{Costs, Site};
pub use sum::Sum;
pub use transfer::Transfer;
pub use world::{Traffic, World};
