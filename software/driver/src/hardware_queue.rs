//! One of the card's queues, with its rings in host memory.

use std::collections::BTreeSet;
use std::rc::Rc;

use toroid_spec::bar::{QUEUE_PAGE_BYTES, QueueSetting, RingChoice, RingKind, RingPlace, area, card, page};
use toroid_spec::layout::Packed;
use toroid_spec::rdma::{Completion, DESCRIPTOR_BYTES, ENTRY_BYTES, MAX_RING_ENTRIES, status};

use crate::card::Shared;
use crate::error::require;
use crate::operation::Encoded;
use crate::{Card, Error, Node};

/// No card can be part of a torus that has this node, so an operation for it fails at once, and in its turn.
pub(crate) const NOWHERE: Node = Node { x: 63, y: 63, z: 63 };

pub(crate) struct Ring {
    shared: Rc<Shared>,
    address: u64,
    pub entries: usize,
    entry_bytes: usize,
    /// The entries that software has written or read.
    pub position: u64,
    /// Those that it has read and not yet released to the card.
    unreleased: usize,
}

/// Something for each of a queue's rings.
pub(crate) struct Rings<T> {
    pub submission: T,
    pub receive: T,
    pub completion: T,
    pub event: T,
}

impl<T: Copy> Rings<T> {
    pub fn all(each: T) -> Self {
        Self { submission: each, receive: each, completion: each, event: each }
    }
}

impl Ring {
    /// Allocates a ring of queue `number`, and tells the card where it lies.
    fn open(shared: &Rc<Shared>, number: usize, kind: RingKind, entries: usize) -> Result<Self, Error> {
        require!(
            (1..=MAX_RING_ENTRIES).contains(&entries),
            "a ring has 1 to {MAX_RING_ENTRIES} entries, not {entries}"
        );
        let entry_bytes = if kind == RingKind::Submission { DESCRIPTOR_BYTES } else { ENTRY_BYTES };
        let address = shared.device.allocate_contiguous((entries * entry_bytes) as u64)?;
        shared.write(card::RING_PLACE, RingPlace { last: entries as u64 - 1, frame: address >> 12 });
        shared.write(card::RING_WRITE, RingChoice { queue: number as u64, ring: kind.code() });
        Ok(Self { shared: shared.clone(), address, entries, entry_bytes, position: 0, unreleased: 0 })
    }

    fn slot(&self) -> u64 {
        self.address + self.position % self.entries as u64 * self.entry_bytes as u64
    }

    pub fn push(&mut self, entry: &[u8]) {
        self.shared.lookout.note_news();
        self.shared.device.write(self.slot(), entry);
        self.position += 1;
    }

    fn pop(&mut self) -> Option<Completion> {
        // The phase is in the last byte, which the card writes last.
        let (mut last, mut bytes) = ([0], [0; ENTRY_BYTES]);
        self.shared.device.read(self.slot() + ENTRY_BYTES as u64 - 1, &mut last);
        let phase = (self.position / self.entries as u64).is_multiple_of(2);
        (last[0] >> 7 == u8::from(phase)).then(|| {
            self.shared.device.read(self.slot(), &mut bytes);
            self.shared.lookout.note_news();
            self.position += 1;
            self.unreleased += 1;
            Completion::from_bytes(&bytes)
        })
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        self.shared.device.release(self.address);
    }
}

pub(crate) struct HardwareQueue {
    pub shared: Rc<Shared>,
    pub number: usize,
    pub interrupts: bool,
    rings: Rings<Ring>,
    /// The nodes whose flows have been started.
    pub started: BTreeSet<Node>,
    /// The last look at the card that has been acted on.
    looked_ps: u64,
    /// An operation has ended as unreachable since a ring was last found empty.
    has_given_up: bool,
}

impl HardwareQueue {
    pub fn open(
        card: &Card,
        number: Option<usize>,
        entries: Rings<usize>,
        interrupts: bool,
    ) -> Result<Self, Error> {
        let shared = card.shared.clone();
        shared.require_own()?;
        let (count, open) = (shared.capabilities.queues as usize, shared.open_queues.get());
        let is_free = |number: usize| number < count && open >> number & 1 == 0;
        let number = match number {
            Some(number) => number,
            None => (0..count)
                .find(|&number| is_free(number))
                .ok_or(Error::Exhausted(format!("queues: the card has {count}")))?,
        };
        require!(is_free(number), "queue {number} is open already, or not one of the card's {count}");
        let open_ring = |kind, entries| Ring::open(&shared, number, kind, entries);
        let rings = Rings {
            submission: open_ring(RingKind::Submission, entries.submission)?,
            receive: open_ring(RingKind::Receive, entries.receive)?,
            completion: open_ring(RingKind::Completion, entries.completion)?,
            event: open_ring(RingKind::Event, entries.event)?,
        };
        if interrupts {
            shared.device.enable_interrupt(number);
        }
        let setting = QueueSetting {
            queue: number as u64,
            enabled: true,
            interrupts,
            reserved: false,
            owner: card.owner.into(),
        };
        shared.write(card::QUEUE_WRITE, setting);
        shared.open_queues.set(open | 1 << number);
        let looked_ps = shared.lookout.looked_ps();
        let queue = Self {
            shared,
            number,
            interrupts,
            rings,
            started: BTreeSet::new(),
            looked_ps,
            has_given_up: false,
        };
        queue.doorbell(page::COMPLETIONS_RELEASED, entries.completion);
        queue.doorbell(page::EVENTS_RELEASED, entries.event);
        queue.shared.poll(card::STATE, |_| true)?;
        Ok(queue)
    }

    pub fn ring(&mut self, kind: RingKind) -> &mut Ring {
        match kind {
            RingKind::Submission => &mut self.rings.submission,
            RingKind::Receive => &mut self.rings.receive,
            RingKind::Completion => &mut self.rings.completion,
            RingKind::Event => &mut self.rings.event,
        }
    }

    pub fn page(&self) -> u64 {
        area::QUEUE_PAGES + self.number as u64 * QUEUE_PAGE_BYTES
    }

    /// A card that is lost may have a new user, so it is told nothing more.
    pub fn doorbell(&self, offset: u64, count: usize) {
        if !self.shared.is_lost() {
            self.shared.device.store(self.page() + offset, &(count as u32).to_le_bytes());
        }
    }

    /// The nodes of its flows whose answers have no route.
    fn unserved(&self) -> impl Iterator<Item = &Node> {
        self.started.iter().filter(|&&node| node != NOWHERE && !self.shared.serves(node))
    }

    /// The card finds out by itself that its requests have no route, but not that the answers have none.
    fn give_up_on_unserved(&self) {
        for (place, node) in self.unserved().enumerate() {
            // The card keeps one such node for a queue. A load gives it time to act before the next replaces it.
            if place > 0 {
                self.shared.device.load(card::STATE.address);
            }
            self.shared.device.store(self.page() + page::GIVE_UP, &node.to_bytes::<4>());
        }
    }

    /// For a poll that has found nothing, while operations may be under way.
    pub fn look_out(&mut self) {
        self.shared.look_out();
        let looked_ps = self.shared.lookout.looked_ps();
        if std::mem::replace(&mut self.looked_ps, looked_ps) != looked_ps && !self.shared.is_lost() {
            self.give_up_on_unserved();
        }
    }

    /// Writes a descriptor to the submission ring, as part of its node's flow, and returns its bytes.
    pub fn submit(&mut self, mut encoded: Encoded) -> Vec<u8> {
        let node = encoded.descriptor.node;
        encoded.descriptor.restart = self.started.insert(node);
        // Neighbouring nodes, and neighbouring queues, take different ways where two are equally short.
        encoded.descriptor.tie = (node.coordinates().iter().sum::<usize>() + self.number) % 2 == 1;
        let bytes = encoded.bytes();
        self.ring(RingKind::Submission).push(&bytes);
        bytes
    }

    /// The next entry of the completion or event ring. Room goes back to the card a quarter of a ring at a time.
    pub fn take(&mut self, kind: RingKind) -> Option<Completion> {
        let Some(entry) = self.ring(kind).pop() else {
            // The queue's next operation may be for another of the nodes that the card is to give up on.
            if std::mem::take(&mut self.has_given_up)
                && self.unserved().nth(1).is_some()
                && !self.shared.is_lost()
            {
                self.give_up_on_unserved();
            }
            return None;
        };
        let ring = self.ring(kind);
        if ring.unreleased >= ring.entries.div_ceil(4) {
            let count = std::mem::take(&mut ring.unreleased);
            self.doorbell(
                if kind == RingKind::Event { page::EVENTS_RELEASED } else { page::COMPLETIONS_RELEASED },
                count,
            );
        }
        self.has_given_up |= entry.status == status::UNREACHABLE;
        Some(entry)
    }

    pub fn wait(&self, reason: std::fmt::Arguments) {
        self.shared.wait(u64::MAX, self.interrupts.then_some(self.number), reason);
    }
}

impl Drop for HardwareQueue {
    fn drop(&mut self) {
        let shared = &self.shared;
        if shared.is_own() {
            shared.write(
                card::QUEUE_WRITE,
                QueueSetting { queue: self.number as u64, ..QueueSetting::default() },
            );
            let is_idle = |busy: u64| {
                let is_idle = busy >> self.number & 1 == 0;
                if !is_idle && shared.read_faults() == Ok(true) {
                    self.give_up_on_unserved();
                }
                is_idle
            };
            // A card that is gone touches no memory either.
            let _ = shared.poll(card::BUSY_QUEUES, is_idle).and_then(|()| shared.drain());
        }
        shared.open_queues.set(shared.open_queues.get() & !(1 << self.number));
    }
}
