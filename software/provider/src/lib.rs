//! The C API and the libfabric provider of the Toroid network card. `docs/mpi.md` is their manual.
//!
//! Both have two halves. A program loads a small C library, which turns its calls into [`wire`] requests.
//! A node's [`Service`] carries them out with the host library, on the program's own memory.
//! The Rust items here serve `toroid run`, and are no stable interface.

#![warn(missing_docs)]

mod api;
mod messenger;
mod process;
mod service;
mod user_queue;
pub mod wire;

pub use messenger::MOST_NODES;
pub use process::{AddressSpace, Process};
pub use service::Service;

macro_rules! embedded {
    ($folder:literal: $($name:literal)*) => {
        [$(($name, include_str!(concat!("../", $folder, "/", $name)))),*]
    };
}

/// The C files of `libtoroid.so`, with their names.
pub const API_SOURCES: &[(&str, &str)] = &embedded!("c": "connection.c" "api.c");

/// Those of `libtoroid-fi.so`, which needs libfabric and `libtoroid.so`.
pub const PROVIDER_SOURCES: &[(&str, &str)] =
    &embedded!("c": "info.c" "fabric.c" "domain.c" "av.c" "cq.c" "endpoint.c" "transfer.c" "calls.c");

/// The headers that both need.
pub const INNER_HEADERS: &[(&str, &str)] = &embedded!("c": "wire.h" "statuses.h" "connection.h" "provider.h");

/// The C API's header.
pub const HEADERS: &[(&str, &str)] = &embedded!("include": "toroid.h");
