//! Exact, readable Verilog-2001 from rust-hdl blocks.
//!
//! rust-hdl's own generator copies text and leaves widths to Verilog's rules, which are not Rust's. This one
//! runs each `update` symbolically, with every width known, and prints the result as continuous assignments
//! and registers. Struct signals become one wire per field. What it cannot translate exactly, it refuses.

mod bundle;
mod comment;
mod design;
mod docs;
mod elaborate;

mod graph;
mod handshake;
mod handshake_checks;
mod names;
mod print;
mod register;
mod render;
mod scope;
mod source_check;
mod tag;

pub use comment::without_docs;
pub use design::{Design, Emitter, Module, with_large_stack};
pub use docs::Docs;
pub use handshake::HandshakeRule;
pub use handshake_checks::handshake_checks;
pub use scope::{PortValue, port_values};
pub use source_check::check_source;

/// Why a block has no exact translation.
#[derive(Debug, thiserror::Error)]
#[error("cannot emit `{path}` ({block}): {reason}")]
pub struct Error {
    /// The instance, from the top down.
    pub path: String,
    /// Its Rust type.
    pub block: String,
    pub reason: String,
}

/// A step that may refuse, before the block's name is attached to the reason.
type Refusable<T> = Result<T, String>;

/// All that a file of hardware imports.
pub mod prelude {
    pub use rust_hdl_core::prelude::{
        Bit, Bits, BlackBox, Block, Constant, In, LiteralType, Local, Logic, LogicBlock, LogicInterface,
        LogicJoin, LogicLink, LogicState, LogicStruct, Out, Signal, Signed, Synth, ToBits, TypeDescriptor,
        TypeField, TypeKind, VCDValue, Verilog, VerilogLiteral, Wrapper, ast, bit_cast, bits, block, clock,
        clog2, hdl_gen, logic, probe, signed_cast, synth, type_descriptor, unsigned_cast,
    };

    pub use crate::bundle::FromBits;
    pub use crate::register::{Domain, Edge, Flop, Reg};
    pub use crate::tag::Tag;
    pub use crate::{bundle, dff_setup, named, states};
}
