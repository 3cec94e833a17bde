//! The handshake rule of streams: once `valid` is high, it and `beat` hold until `ready`, except in reset.
//!
//! A module has only a comment for each stream that is checked in it. The checks are made from those comments,
//! so they stay out of the synthesised text, and a folder of emitted files is all that they need.

mod streams;

use rust_hdl_core::ast::VerilogLink;
use rust_hdl_core::prelude::{Block, Logic, LogicJoin, LogicLink, Probe};
pub(crate) use streams::checked_streams;

use crate::tag;

/// The comment is `OPENING`, the stream, `MIDDLE`, the clock domain, and a full stop. Both are ports of the
/// module, or of a child with the instance's name and a dot before them.
const OPENING: &str = "    // Stream ";
const MIDDLE: &str = " keeps the handshake rule on ";

pub(crate) fn comment(stream: &str, domain: &str) -> String {
    format!("{OPENING}{stream}{MIDDLE}{domain}.\n")
}

/// The stream and the domain, if the line is such a comment.
pub(crate) fn read_comment(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix(OPENING)?.strip_suffix('.')?.split_once(MIDDLE)
}

/// A field that marks an interface of `valid`, `ready` and `beat` as keeping the rule. It has no wires.
#[derive(Default)]
pub struct HandshakeRule;

impl HandshakeRule {
    /// Does nothing. `#[derive(LogicInterface)]` joins every field.
    pub fn join(&mut self, _other: &mut Self) {}
}

impl Logic for HandshakeRule {
    fn update(&mut self) {}
}

impl LogicJoin for HandshakeRule {}

impl LogicLink for HandshakeRule {
    fn link(&mut self, _other: &mut Self) {}

    fn link_hdl(_my_name: &str, _this: &str, _that: &str) -> Vec<VerilogLink> {
        Vec::new()
    }

    fn link_connect_source(&mut self) {}

    fn link_connect_dest(&mut self) {}
}

impl Block for HandshakeRule {
    fn connect_all(&mut self) {}

    fn update_all(&mut self) {}

    fn has_changed(&self) -> bool {
        false
    }

    fn accept(&self, _name: &str, probe: &mut dyn Probe) {
        probe.visit_start_namespace(tag::STREAM, self);
        probe.visit_end_namespace(tag::STREAM, self);
    }
}
