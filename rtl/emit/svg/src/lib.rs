//! An empty stand-in for `svg` 0.10, which a future Rust will reject. `rust-hdl-core` 0.46 depends on that
//! crate but uses nothing of it.
