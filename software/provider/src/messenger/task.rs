//! Endpoints, what they ask for, and what they tell each other.

use std::cell::Cell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use toroid_driver::{Access, Card, Error, Region};

use crate::Process;
use crate::process::Failure;
use crate::wire::{self, FailureKind, Notice, NoticeKind, Request, RequestKind};

/// An endpoint's name has its node's index above its number there. No number is used twice.
pub fn name(node: usize, number: u32) -> u64 {
    (node as u64) << 32 | u64::from(number)
}

pub fn node_of(name: u64) -> usize {
    (name >> 32) as usize
}

pub struct Endpoint {
    pub name: u64,
    pub process: Rc<dyn Process>,
    pub recipient: u64,
    /// Its process hears no more of it, and has its memory back.
    pub is_closed: Cell<bool>,
}

impl Endpoint {
    pub fn notify(&self, notice: Notice) {
        if !self.is_closed.get() {
            self.process.notify(Notice { recipient: self.recipient, ..notice });
        }
    }
}

pub struct Task {
    pub endpoint: Rc<Endpoint>,
    pub request: Request,
}

impl Task {
    pub fn is_orphan(&self) -> bool {
        self.endpoint.is_closed.get()
    }

    /// Makes a region of the start of its buffer.
    pub fn register(&self, card: &Card, len_bytes: u64, access: Access) -> Result<Region, Error> {
        card.register(&self.endpoint.process.pin(card, self.request.address, len_bytes)?, .., access)
    }

    fn report(&self, notice: Notice) {
        let Request { kind, flags, context, .. } = self.request;
        let kind = match kind {
            RequestKind::Send => NoticeKind::Sent,
            RequestKind::Receive => NoticeKind::Received,
            RequestKind::Read => NoticeKind::Read,
            RequestKind::Write => NoticeKind::Written,
            _ => unreachable!("{kind:?} starts no task"),
        };
        if notice.failure != FailureKind::None || !self.request.has(wire::SILENT) {
            self.endpoint.notify(Notice { kind, flags: flags | notice.flags, context, ..notice });
        }
    }

    pub fn end(&self, outcome: Result<(), Failure>) {
        let Request { len_bytes, peer, tag, .. } = self.request;
        let done = Notice { len_bytes, ..Notice::default() };
        self.report(Notice { peer, tag, ..outcome.map_or_else(Failure::notice, |()| done) });
    }

    /// Ends a receive that has matched a message.
    pub fn end_with(&self, envelope: &Envelope, outcome: Result<(), Failure>) {
        let len_bytes = match self.request.has(wire::PEEK | wire::DISCARD) {
            true => envelope.len_bytes,
            false => envelope.len_bytes.min(self.request.len_bytes),
        };
        let overflow_bytes = envelope.len_bytes - len_bytes;
        let failure = if overflow_bytes > 0 { FailureKind::Truncated } else { FailureKind::None };
        let done = Notice { failure, len_bytes, overflow_bytes, ..Notice::default() };
        self.report(Notice {
            flags: if envelope.data.is_some() { wire::HAS_DATA } else { 0 },
            peer: envelope.source,
            tag: envelope.tag.unwrap_or(0),
            data: envelope.data.unwrap_or(0),
            ..outcome.map_or_else(Failure::notice, |()| done)
        });
    }

    pub fn tag(&self) -> Option<u64> {
        self.request.has(wire::TAGGED).then_some(self.request.tag)
    }

    pub fn data(&self) -> Option<u64> {
        self.request.has(wire::HAS_DATA).then_some(self.request.data)
    }

    pub fn letter(&self, to: u64, body: Body) -> Letter {
        Letter { node: node_of(to), head: Head { from: self.endpoint.name as u32, to: to as u32, body } }
    }
}

/// What a receive learns of a message.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub source: u64,
    pub tag: Option<u64>,
    pub data: Option<u64>,
    pub len_bytes: u64,
}

/// A header, and the node that it goes to or comes from.
pub struct Letter {
    pub node: usize,
    pub head: Head,
}

/// The start of each of the card's messages. It has the endpoints' numbers.
#[derive(Serialize, Deserialize)]
pub struct Head {
    pub from: u32,
    pub to: u32,
    pub body: Body,
}

#[derive(Serialize, Deserialize)]
pub enum Body {
    /// The message follows.
    Eager { tag: Option<u64>, data: Option<u64> },
    /// A message waits at its sender.
    Offer { tag: Option<u64>, data: Option<u64>, len_bytes: u64, offer: u64 },
    /// An offer has matched. Without a target, none of its data is wanted.
    Accept { offer: u64, target: Option<Target> },
    /// The data for a target will not come.
    Failed { receipt: u64, failure: Failure },
    /// A write has ended.
    Written { data: u64, len_bytes: u64 },
    /// The sending endpoint is no more.
    Gone,
}

/// Where an offer's data goes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Target {
    pub key: u32,
    pub address: u64,
    pub len_bytes: u64,
    /// The value of the notification that follows the data.
    pub receipt: u64,
}
