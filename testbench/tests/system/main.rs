//! Whole cards, driven by the real driver.

mod checkers;
mod collectives;
mod failed_reads;
mod firmware;
mod harness;
mod kernels;
mod links;
mod losses;
mod manual;
mod messages;
mod mixed;
mod ordering;
mod other_card;
mod patterns;
mod protection;
mod queues;
mod rerouting;
mod resuming;
mod rounds;
mod soak;
mod speed;
mod stalls;
mod streams;
mod transfers;
mod waits;
mod watchdog;
