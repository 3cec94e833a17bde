//! Toroid's registers, packets, descriptors, routing and configuration, each written once.
//!
//! Without the feature `std`, it has what firmware needs.

#![cfg_attr(not(feature = "std"), no_std)]

pub mod bar;
#[cfg(feature = "std")]
#[doc(hidden)]
pub mod c_header;
#[cfg(feature = "std")]
#[doc(hidden)]
pub mod catalogue;
pub mod collective;
#[cfg(feature = "std")]
pub mod config;
pub mod cpu;
#[cfg(feature = "std")]
pub mod input;
pub mod kernel;
#[doc(hidden)]
pub mod layout;
pub mod link;
pub mod network;
pub mod rdma;
#[cfg(feature = "std")]
#[doc(hidden)]
pub mod reference;
#[doc(hidden)]
pub mod register;
pub mod routing;
#[cfg(feature = "std")]
mod serialise;
#[cfg(feature = "std")]
pub mod torus;

#[cfg(feature = "std")]
pub use catalogue::constants;
