//! The emitter: what it translates is exact, and it refuses the rest.

#[macro_use]
mod harness;

mod card;
mod comments;
mod expressions;
mod fields;
mod handshake;
mod manual;
mod modules;
mod refusals;
mod source;
mod statements;
mod waves;
