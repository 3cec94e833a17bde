//! An ordered flow of letters, reads and writes to each node, on one of the card's queues.
//!
//! Every node keeps a few receive buffers posted for each other, and a letter takes a credit for one. A buffer is
//! emptied and posted again at once, so credits come back whatever the processes do, and no SEND is ever refused.

use std::collections::{HashMap, VecDeque};

use toroid_driver::*;
use toroid_spec::rdma::MAX_RING_ENTRIES;
use toroid_spec::torus::Torus;

use super::task::{Body, Letter, Task, node_of};
use crate::process::Failure;
use crate::wire::{self, EAGER_BYTES, FailureKind, RequestKind};

/// With room for a header.
const SLOT_BYTES: u64 = EAGER_BYTES + 64;
const SEND_SLOTS: u64 = 64;
const MOST_CREDITS: usize = 16;
/// The library gives a quarter of a ring back at a time.
const EVENT_ROOM: usize = MAX_RING_ENTRIES * 3 / 4;
/// Credits go back half at a time, so a node has at most two notifications on their way.
const RETURNS: usize = 2;
/// How often the library is asked which nodes are dead.
const CHECK_PS: u64 = 20_000_000;
const FEWEST_CREDITS: usize = 4;
/// Each takes room in the event ring.
pub const MOST_NODES: usize = EVENT_ROOM / (FEWEST_CREDITS + RETURNS);

enum Work {
    /// With the task that it ends.
    Letter(Vec<u8>, Option<Task>),
    /// A short write has been copied.
    Access(Task, Option<Vec<u8>>),
    Credits,
}

#[derive(Default)]
struct Link {
    credits: usize,
    owed: usize,
    backlog: VecDeque<Work>,
    /// A letter has failed or the node is dead, so no more may follow.
    failure: Option<Failure>,
}

struct Posted {
    node: usize,
    work: Work,
    slot: Option<u64>,
    /// The buffer of a long read or write.
    region: Option<Region>,
}

pub enum News {
    Letter(Letter, Vec<u8>),
    Broken(usize, Failure),
}

pub struct Channel {
    queue: Queue,
    card: Card,
    torus: Torus,
    slots: Buffer,
    region: Region,
    free_slots: Vec<u64>,
    /// The slot of each receive buffer.
    receives: HashMap<u64, u64>,
    links: Vec<Link>,
    credits: usize,
    under_way: VecDeque<Posted>,
    /// When the nodes were last checked for life.
    checked_ps: u64,
}

impl Channel {
    pub fn new(card: &Card, torus: Torus, number: usize) -> Result<Self, Error> {
        if torus.size() > MOST_NODES {
            return Err(Error::Invalid(format!("the provider serves at most {MOST_NODES} nodes")));
        }
        let credits = MOST_CREDITS.min(EVENT_ROOM / torus.size() - RETURNS) / RETURNS * RETURNS;
        let count = SEND_SLOTS + (credits * torus.size()) as u64;
        let slots = card.allocate(BufferOptions::host(count * SLOT_BYTES).page_bytes(2 << 20))?;
        let region = card.register(&slots, .., Access::NONE)?;
        let mut queue = card.queue(QueueOptions::default().number(number).entries(MAX_RING_ENTRIES))?;
        let mut offsets = (0..count).map(|slot| slot * SLOT_BYTES);
        let free_slots = offsets.by_ref().take(SEND_SLOTS as usize).collect();
        let receives = offsets.map(|slot| Ok((queue.post_receive(region.at(slot), SLOT_BYTES)?, slot)));
        let receives = receives.collect::<Result<_, Error>>()?;
        let links = torus.nodes().map(|_| Link { credits, ..Link::default() }).collect();
        let (card, under_way) = (card.clone(), VecDeque::new());
        Ok(Self {
            queue,
            card,
            torus,
            slots,
            region,
            free_slots,
            receives,
            links,
            credits,
            under_way,
            checked_ps: 0,
        })
    }

    pub fn failure(&self, node: usize) -> Option<Failure> {
        self.links.get(node).map_or(Some(Failure::new(FailureKind::Invalid)), |link| link.failure)
    }

    pub fn is_busy(&self) -> bool {
        !self.under_way.is_empty()
    }

    pub fn send(&mut self, letter: Letter) {
        self.send_with(letter, &[], None);
    }

    pub fn send_with(&mut self, letter: Letter, payload: &[u8], task: Option<Task>) {
        let mut bytes = postcard::to_stdvec(&letter.head).expect("a head is plain data");
        bytes.extend(payload);
        self.links[letter.node].backlog.push_back(Work::Letter(bytes, task));
        self.advance(letter.node);
    }

    pub fn access(&mut self, task: Task, copy: Option<Vec<u8>>) {
        let node = node_of(task.request.peer);
        self.links[node].backlog.push_back(Work::Access(task, copy));
        self.advance(node);
    }

    /// Leaves the memory of closed endpoints alone. What has been copied from it still goes out.
    pub fn drop_orphans(&mut self) {
        let is_orphan = |work: &Work| matches!(work, Work::Access(task, None) if task.is_orphan());
        self.links.iter_mut().for_each(|link| link.backlog.retain(|work| !is_orphan(work)));
        self.under_way
            .iter_mut()
            .filter(|posted| is_orphan(&posted.work))
            .for_each(|posted| posted.region = None);
    }

    pub fn abandon(&mut self) {
        self.links.iter_mut().for_each(|link| link.backlog.clear());
    }

    fn advance(&mut self, node: usize) {
        while let Some(&slot) = self.free_slots.last() {
            let Link { credits, backlog, failure, .. } = &mut self.links[node];
            let may_go =
                |work: &mut Work| *credits > 0 || failure.is_some() || matches!(work, Work::Access(..));
            let Some(work) = backlog.pop_front_if(may_go) else { return };
            match failure.map_or_else(|| Ok(self.post(node, &work, slot)?), Err) {
                Ok(region) => {
                    self.links[node].credits -= usize::from(matches!(work, Work::Letter(..)));
                    self.under_way.push_back(Posted { node, work, slot: self.free_slots.pop(), region });
                }
                Err(failure) => {
                    if let Work::Letter(_, Some(task)) | Work::Access(task, _) = work {
                        task.end(Err(failure));
                    }
                }
            }
        }
    }

    fn post(&mut self, node: usize, work: &Work, slot: u64) -> Result<Option<Region>, Error> {
        let (node, mut local, mut region) = (self.torus.node(node), self.region.at(slot), None);
        if let Work::Letter(bytes, _) | Work::Access(_, Some(bytes)) = work {
            self.slots.write(slot, bytes)?;
        }
        let operation = match work {
            Work::Letter(bytes, _) => Operation::send(local, node, self.queue.number(), bytes.len() as u64),
            Work::Access(task, _) => {
                let wire::Request { kind, len_bytes, key, region_address, .. } = task.request;
                let remote =
                    Remote { node, key: key.try_into().unwrap_or(u32::MAX), address: region_address };
                if len_bytes > EAGER_BYTES {
                    local = region.insert(task.register(&self.card, len_bytes, Access::NONE)?).at(0);
                }
                match kind {
                    RequestKind::Read => Operation::get(remote, local, len_bytes),
                    _ => Operation::put(local, remote, len_bytes),
                }
            }
            Work::Credits => unreachable!("credits wait for nothing"),
        };
        self.queue.post(operation)?;
        Ok(region)
    }

    fn end_access(&mut self, task: &Task, slot: u64) -> Result<(), Error> {
        let wire::Request { kind, address, len_bytes, peer, .. } = task.request;
        if kind == RequestKind::Read && len_bytes <= EAGER_BYTES && !task.is_orphan() {
            let mut bytes = vec![0; len_bytes as usize];
            self.slots.read(slot, &mut bytes)?;
            task.endpoint.process.write(address, &bytes)?;
        } else if let (RequestKind::Write, Some(data)) = (kind, task.data()) {
            self.send(task.letter(peer, Body::Written { data, len_bytes }));
        }
        Ok(())
    }

    fn complete(&mut self, status: Status) -> Option<News> {
        let Posted { node, work, slot, region } = self.under_way.pop_front().expect("it was posted");
        let (outcome, mut news) = (Failure::check(status), None);
        match &work {
            Work::Access(task, _) => {
                task.end(outcome.and_then(|()| Ok(self.end_access(task, slot.expect("it has one"))?)));
            }
            Work::Letter(_, Some(task)) => task.end(outcome),
            _ => {}
        }
        if let (Err(failure), Work::Letter(..) | Work::Credits) = (outcome, work) {
            news = Some(self.break_link(node, failure));
        }
        self.free_slots.extend(slot);
        drop(region);
        news
    }

    fn break_link(&mut self, node: usize, failure: Failure) -> News {
        self.links[node].failure = Some(failure);
        News::Broken(node, failure)
    }

    fn take(&mut self, event: Event) -> Result<Option<News>, Error> {
        let node = self.torus.index(event.source);
        let EventKind::Message { buffer, len_bytes } = event.kind else {
            self.links[node].credits += self.credits / RETURNS;
            return Ok(None);
        };
        let slot = self.receives.remove(&buffer).expect("it was posted");
        let mut bytes = vec![0; len_bytes.min(SLOT_BYTES) as usize];
        self.slots.read(slot, &mut bytes)?;
        self.receives.insert(self.queue.post_receive(self.region.at(slot), SLOT_BYTES)?, slot);
        self.links[node].owed = (self.links[node].owed + 1) % (self.credits / RETURNS);
        if self.links[node].owed == 0 {
            self.queue.post(Operation::notify(event.source, self.queue.number(), 0))?;
            self.under_way.push_back(Posted { node, work: Work::Credits, slot: None, region: None });
        }
        let head = postcard::take_from_bytes(&bytes).map_err(|_| Failure::new(FailureKind::Other));
        Ok(Some(match Failure::check(event.status).and(head) {
            Ok((head, payload)) => News::Letter(Letter { node, head }, payload.into()),
            Err(failure) => self.break_link(node, failure),
        }))
    }

    /// A receive sends nothing, so no failure would tell it that its peer is dead. One without a route may return.
    fn find_dead_nodes(&mut self, news: &mut Vec<News>) {
        self.card.look_out();
        if self.card.now_ps() < self.checked_ps + CHECK_PS {
            return;
        }
        self.checked_ps = self.card.now_ps();
        for node in 0..self.links.len() {
            if self.links[node].failure.is_none()
                && let Some(status) = self.card.lost_touch(self.torus.node(node))
                && status != Status::UNREACHABLE
                && let Err(failure) = Failure::check(status)
            {
                news.push(self.break_link(node, failure));
            }
        }
    }

    /// Also says whether the card has reported anything.
    pub fn poll(&mut self) -> (Vec<News>, bool) {
        let (mut news, mut has_reported) = (Vec::new(), false);
        while let Some(event) = self.queue.poll_event() {
            has_reported = true;
            news.extend(self.take(event).expect("slots and nodes are within their bounds"));
        }
        while let Some(completion) = self.queue.poll() {
            has_reported = true;
            news.extend(self.complete(completion.status));
        }
        self.find_dead_nodes(&mut news);
        if has_reported || !news.is_empty() {
            (0..self.links.len()).for_each(|node| self.advance(node));
        }
        (news, has_reported)
    }
}
