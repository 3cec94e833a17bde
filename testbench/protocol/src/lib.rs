//! A model of one flow, from one queue to one node, and a check of all its states.
//!
//! `source` and `target` hold the rules of the two cards, `world` the library and the network between them, and
//! `history` what really happened, against which the promises are held. `docs/verification.md` says what is assumed.

#![cfg(test)]

mod history;
mod packet;
mod rules;
mod source;
mod target;
mod tests;
mod world;
