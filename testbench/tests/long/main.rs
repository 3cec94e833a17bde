//! Tests of whole cards that take too long for every change. `scripts/test --long` runs them.

mod cuts;
#[allow(dead_code)]
#[path = "../system/harness.rs"]
mod harness;
#[path = "../system/mixed.rs"]
mod mixed;
mod rounds;
mod watchdog;
