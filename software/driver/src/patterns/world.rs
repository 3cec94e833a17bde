//! All ranks of a program, and what their patterns share.

use std::cell::{Cell, RefCell};

use super::plan::Networks;
use super::releases::Releases;
use super::site::Site;
use crate::error::require;
use crate::{Buffer, BufferOptions, Card, Error, Memory, Queue, QueueOptions};

/// The bytes that one rank's patterns have sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The data that went through the torus.
    pub torus_bytes: u64,
    /// The words on the torus that say that data is there, or that there is room for it.
    pub flag_bytes: u64,
    /// The data that went through the second network.
    pub second_network_bytes: u64,
}

/// It takes three of the card's queues, and each [`Array`](super::Array) up to four more.
pub struct World<'s> {
    pub(super) site: &'s dyn Site,
    /// For data that is not sent by a chain.
    pub(super) queues: RefCell<[Queue; 2]>,
    pub(super) releases: RefCell<Releases>,
    patterns: Cell<u64>,
    pub(super) traffic: Cell<Traffic>,
}

impl<'s> World<'s> {
    /// Refuses ranks that are neither one torus, nor several with a second network.
    pub fn new(site: &'s dyn Site) -> Result<Self, Error> {
        let nodes = site.card().shared.torus.size();
        require!(
            site.ranks() == nodes || (site.ranks().is_multiple_of(nodes) && site.has_second_network()),
            "{} ranks are neither one torus of {nodes}, nor several with a second network",
            site.ranks()
        );
        let queue = || site.card().queue(QueueOptions::default());
        Ok(Self {
            site,
            queues: RefCell::new([queue()?, queue()?]),
            releases: RefCell::new(Releases::new(queue()?)),
            patterns: Cell::default(),
            traffic: Cell::default(),
        })
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.site.rank()
    }

    /// The number of ranks in all tori.
    pub fn ranks(&self) -> usize {
        self.site.ranks()
    }

    /// The card that this rank's patterns use.
    pub fn card(&self) -> &'s Card {
        self.site.card()
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.traffic.get()
    }

    pub(super) fn next_id(&self) -> u64 {
        self.patterns.replace(self.patterns.get() + 1)
    }

    /// Names a message on the second network. Those that are under way together differ in the low bits of these.
    pub(super) fn tag(id: u64, run: u64, place: usize) -> u64 {
        id << 44 | (run % (1 << 16)) << 28 | place as u64
    }

    pub(super) fn allocate(&self, memory: Memory, len_bytes: u64) -> Result<Buffer, Error> {
        self.card().allocate(match memory {
            Memory::Host => BufferOptions::host(len_bytes),
            Memory::Gpu => BufferOptions::gpu(len_bytes),
        })
    }

    pub(super) fn networks(&self, memory: Memory) -> Networks {
        let (torus, has_second) = (self.card().shared.torus, self.site.has_second_network());
        Networks { torus, has_second, costs: self.site.costs(memory) }
    }

    /// All ranks but `me`, in an order in which no two ranks turn to the same one at once, in any torus.
    pub(super) fn others(&self, me: usize) -> impl Iterator<Item = usize> + use<> {
        let (ranks, nodes) = (self.ranks(), self.card().shared.torus.size());
        (1..ranks).map(move |step| (me / nodes + step / nodes) * nodes % ranks + (me + step) % nodes)
    }
}
