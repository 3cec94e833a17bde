//! Dimension-order routing by table, with detours and a deadlock check.
//!
//! [`Routes::new`] computes the tables of a torus and checks them. [`Routes::writes`] gives them in the
//! form that a switch loads. After a fault, each card's firmware computes and checks its own with `cuts`.

pub mod cuts;
mod entry;
mod ring;

pub use entry::{Channel, Hop, TableEntry, TableSetting, hop_port, turn_exists};

#[cfg(feature = "std")]
mod dependencies;
#[cfg(feature = "std")]
mod faults;
#[cfg(feature = "std")]
mod reach;
#[cfg(feature = "std")]
mod routes;
#[cfg(feature = "std")]
mod tables;
#[cfg(feature = "std")]
pub use {
    dependencies::CheckError,
    faults::{Down, FaultError, Faults},
    routes::{Path, Routes},
    tables::{Table, Tables},
};

#[cfg(test)]
mod cuts_tests;
#[cfg(test)]
mod tests;
