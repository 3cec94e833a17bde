//! Tests of whole cards that take too long for every change. `scripts/test --long` runs them.

#[allow(dead_code)]
#[path = "../system/harness.rs"]
mod harness;
mod watchdog;
