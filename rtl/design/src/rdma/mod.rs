//! The RDMA engines: whole operations between the memories of two nodes, on virtual addresses.
//!
//! `queues` keeps the rings and the operations under way, `tx` makes requests, and `rx` carries out what arrives. The
//! files beside them serve more than one. `docs/architecture.md` follows an operation through the blocks.

mod counters;
mod flow_index;
mod op_decoder;
mod packetiser;
mod queues;
mod rx;
mod top;
mod tx;
mod types;

pub use flow_index::FlowIndex;
pub use top::Rdma;
