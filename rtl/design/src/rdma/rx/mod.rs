//! The receive engine: from arriving packets to memory, events and responses.

mod access_builder;
mod arrival;
mod atomic_unit;
mod committer;
mod flow_gate;
mod flow_history;
mod header_decoder;
mod ingress;
mod late_failures;
mod outcome_builder;
mod page_splitter;
mod payload_writer;
mod receiver;
mod responder;
mod top;

pub use top::RxEngine;
