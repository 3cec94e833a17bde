//! The provider's protocol: reliable, ordered messages and RMA between the endpoints of all nodes.
//!
//! It sends nothing twice. It outlives its endpoints, so it can tell their peers that they are gone.

mod channel;
mod matching;
mod rendezvous;
mod task;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

pub use channel::MOST_NODES;
use channel::{Channel, News};
use matching::{Content, Lists, Message};
use rendezvous::Rendezvous;
use task::{Body, Endpoint, Envelope, Head, Letter, Task, name, node_of};
use toroid_driver::{Card, Error};
use toroid_spec::torus::Torus;

use crate::Process;
use crate::process::Failure;
use crate::wire::{self, EAGER_BYTES, FailureKind, Notice, NoticeKind, Request, RequestKind};

/// The card's queues that it takes.
pub const QUEUES: usize = 2;
const GONE: Failure = Failure::new(FailureKind::PeerGone);

pub struct Messenger {
    channel: Channel,
    rendezvous: Rendezvous,
    node: usize,
    nodes: usize,
    opened: u32,
    /// By name.
    endpoints: BTreeMap<u64, (Rc<Endpoint>, Lists)>,
    gone: HashSet<u64>,
}

impl Messenger {
    pub fn new(card: &Card, torus: Torus, first_queue: usize) -> Result<Self, Error> {
        Ok(Self {
            channel: Channel::new(card, torus, first_queue)?,
            rendezvous: Rendezvous::new(card, torus, first_queue + 1)?,
            node: torus.index(card.node()),
            nodes: torus.size(),
            opened: 0,
            endpoints: BTreeMap::new(),
            gone: HashSet::new(),
        })
    }

    /// Returns the new endpoint's name.
    pub fn open(&mut self, process: Rc<dyn Process>, recipient: u64) -> u64 {
        self.opened += 1;
        let name = name(self.node, self.opened);
        let endpoint = Endpoint { name, process, recipient, is_closed: false.into() };
        self.endpoints.insert(name, (Rc::new(endpoint), Lists::default()));
        name
    }

    pub fn close(&mut self, name: u64) {
        let Some((endpoint, _)) = self.endpoints.remove(&name) else { return };
        endpoint.is_closed.set(true);
        self.channel.drop_orphans();
        self.rendezvous.fail(&|_| false, GONE);
        (0..self.nodes).for_each(|node| self.say_gone(node, name as u32));
    }

    pub fn close_all(&mut self) {
        while let Some(&name) = self.endpoints.keys().next() {
            self.close(name);
        }
    }

    pub fn abandon(&mut self) {
        self.channel.abandon();
    }

    fn say_gone(&mut self, node: usize, from: u32) {
        self.channel.send(Letter { node, head: Head { from, to: 0, body: Body::Gone } });
    }

    /// Why nothing can pass between here and a peer.
    fn failure(&self, peer: u64) -> Option<Failure> {
        self.channel.failure(node_of(peer)).or(self.gone.contains(&peer).then_some(GONE))
    }

    pub fn start(&mut self, request: Request) {
        let failure = self.failure(request.peer);
        let Some((endpoint, lists)) = self.endpoints.get_mut(&request.object) else { return };
        let task = Task { endpoint: endpoint.clone(), request };
        match (request.kind, failure) {
            (RequestKind::Cancel, _) => lists.cancel(request.context),
            (RequestKind::Receive, _) => {
                if let Some((task, message)) =
                    lists.receive(task, failure.filter(|_| request.peer != wire::ANY_PEER))
                {
                    self.deliver(task, message);
                }
            }
            (_, Some(failure)) => task.end(Err(failure)),
            (_, None) => self.transmit(task),
        }
    }

    /// What is short is copied at once, so the process may use an injected buffer again.
    fn transmit(&mut self, task: Task) {
        let Request { kind, address, len_bytes, peer, .. } = task.request;
        let is_copied = match kind {
            RequestKind::Send => len_bytes <= EAGER_BYTES && !task.request.has(wire::UNTIL_DELIVERED),
            _ => len_bytes <= EAGER_BYTES && kind == RequestKind::Write,
        };
        match (kind, is_copied.then(|| task.endpoint.process.read(address, len_bytes as usize)).transpose()) {
            (_, Err(error)) => task.end(Err(error.into())),
            (RequestKind::Send, Ok(Some(bytes))) => {
                let letter = task.letter(peer, Body::Eager { tag: task.tag(), data: task.data() });
                self.channel.send_with(letter, &bytes, Some(task));
            }
            (RequestKind::Send, Ok(None)) => self.rendezvous.offer(&mut self.channel, task),
            (_, Ok(copy)) => self.channel.access(task, copy),
        }
    }

    fn deliver(&mut self, task: Task, Message { envelope, content }: Message) {
        let room = if task.request.has(wire::DISCARD) { 0 } else { task.request.len_bytes };
        let len_bytes = envelope.len_bytes.min(room);
        match (content, self.failure(envelope.source)) {
            (Content::Bytes(bytes), _) => {
                let outcome = task.endpoint.process.write(task.request.address, &bytes[..len_bytes as usize]);
                task.end_with(&envelope, outcome.map_err(Failure::from));
            }
            (Content::Offer(_), Some(failure)) => task.end_with(&envelope, Err(failure)),
            (Content::Offer(offer), None) => self.rendezvous.accept(task, envelope, offer, len_bytes),
        }
    }

    fn lose(&mut self, is_lost: &dyn Fn(u64) -> bool, failure: Failure) {
        self.rendezvous.fail(is_lost, failure);
        self.endpoints.values_mut().for_each(|(_, lists)| lists.fail(is_lost, failure));
    }

    fn read(&mut self, Letter { node, head: Head { from, to, body } }: Letter, payload: Vec<u8>) {
        let source = name(node, from);
        if let Body::Gone = body {
            self.gone.insert(source);
            return self.lose(&|peer| peer == source, GONE);
        }
        let Some((endpoint, lists)) = self.endpoints.get_mut(&name(self.node, to)) else {
            return self.say_gone(node, to);
        };
        let (tag, data, len_bytes, content) = match body {
            Body::Eager { tag, data } => (tag, data, payload.len() as u64, Content::Bytes(payload)),
            Body::Offer { tag, data, len_bytes, offer } => (tag, data, len_bytes, Content::Offer(offer)),
            Body::Accept { offer, target } => return self.rendezvous.accepted(offer, target),
            Body::Failed { receipt, failure } => return self.rendezvous.end_receipt(receipt, Err(failure)),
            Body::Written { data, len_bytes } => {
                let (kind, flags) = (NoticeKind::WrittenByPeer, wire::HAS_DATA);
                return endpoint.notify(Notice {
                    kind,
                    flags,
                    data,
                    len_bytes,
                    peer: source,
                    ..Notice::default()
                });
            }
            Body::Gone => unreachable!("it is for no endpoint"),
        };
        let envelope = Envelope { source, tag, data, len_bytes };
        if let Some((task, message)) = lists.arrive(Message { envelope, content }) {
            self.deliver(task, message);
        }
    }

    /// Says whether the card has reported anything, or an operation is under way.
    pub fn progress(&mut self) -> bool {
        let (news, has_reported) = self.channel.poll();
        for news in news {
            match news {
                News::Letter(letter, payload) => self.read(letter, payload),
                News::Broken(node, failure) => self.lose(&|peer| node_of(peer) == node, failure),
            }
        }
        self.rendezvous.progress(&mut self.channel) | has_reported | self.channel.is_busy()
    }
}
