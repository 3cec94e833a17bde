//! The RDMA engines: whole operations between the memories of two nodes, on virtual addresses.
//!
//! `docs/architecture.md` follows an operation through the blocks.

mod atomic_limit;
mod atomic_unit;
mod committer;
mod composer;
mod control;
mod drain;
mod hold;
mod ingress;
mod junction;
mod late_failures;
mod mover;
mod numbering;
mod operation_table;
mod packetiser;
mod receive_buffers;
mod receiver;
mod reception;
mod recovery;
mod responder;
mod response_gate;
mod retirer;
mod rewinder;
mod ring_fetcher;
mod ring_writer;
mod send_cursor;
mod sender;
mod sequencer;
mod silence_timer;
mod slicer;
mod stream_gate;
mod stream_history;
mod stream_index;
mod submissions;
mod tally;
mod timebase;
mod top;
mod transmit;
mod types;

pub use control::{Doorbells, RdmaControl, RdmaReport};
pub use drain::Drain;
pub use stream_index::StreamIndex;
pub use top::{READERS, Rdma, WRITERS, read_buffer_bytes};
pub use types::{Key, PageEntry, QueueFlags, QueueSet, RingSetting, Ticks};
