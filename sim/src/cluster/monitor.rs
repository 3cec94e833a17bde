//! Watches what a host tells its card and what the card does to memory, without the driver's help.
//!
//! It checks the rings at once: the card may only read and write them where it should, and each operation ends
//! exactly once, in order. Accesses to buffers go into a [`Trace`], to be checked against all nodes' operations.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use toroid_spec::bar::*;
use toroid_spec::collective::{GroupResult, GroupSetting, VECTOR_BYTES, groups};
use toroid_spec::kernel::kernel_ports;
use toroid_spec::layout::Packed;
use toroid_spec::rdma::*;

use crate::host::{Access, Host};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Region {
    pub key: u64,
    pub base: u64,
    pub end: u64,
    pub layout: RegionPages,
    /// The bus address of each of its pages.
    pub pages: Vec<u64>,
    /// When software learned that the card has stopped using it.
    pub until_ps: u64,
}

/// A descriptor. A receive buffer stands as a descriptor of `op` 0.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Posted {
    pub queue: usize,
    pub owner: u64,
    pub descriptor: Descriptor,
    pub strides: Strides,
    pub posted_ps: u64,
    /// When its end became visible, and its status.
    pub ended: Option<(u64, u64)>,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Trace {
    pub regions: Vec<Region>,
    pub posted: Vec<Posted>,
    pub accesses: Vec<Access>,
}

#[derive(Default)]
struct Queue {
    rings: [RingPlace; 4],
    owner: u64,
    /// Software is no longer owed its completions.
    closed: bool,
    submitted: u64,
    /// Places in `Trace::posted`, oldest first.
    under_way: VecDeque<usize>,
    receives_posted: u64,
    /// The same, by the low bits of their numbers.
    receives: HashMap<u64, usize>,
}

#[derive(Default)]
pub struct Monitor {
    pub trace: Trace,
    pub stores: u64,
    /// The card's registers, as last written.
    registers: HashMap<u64, u64>,
    queues: HashMap<usize, Queue>,
    /// The start of each group's result page.
    result_pages: HashMap<u64, u64>,
    /// The ends of the rings' and the page table's allocations, by their starts.
    control_memory: Arc<Mutex<BTreeMap<u64, u64>>>,
    /// Regions that are valid; that have been removed; and that a `DRAIN` has been asked for.
    valid: Vec<usize>,
    removed: Vec<usize>,
    draining: Vec<usize>,
}

fn read<T: Packed, const N: usize>(host: &Host, address: u64) -> T {
    let mut bytes = [0; N];
    host.read(address, &mut bytes);
    T::from_bytes(&bytes)
}

fn entry_address(ring: RingPlace, position: u64, entry_bytes: usize) -> u64 {
    (ring.frame << 12) + position % (ring.last + 1) * entry_bytes as u64
}

impl Monitor {
    pub fn allocated(&mut self, address: u64, len_bytes: u64) {
        self.control_memory.lock().expect("no holder panics").insert(address, address + len_bytes);
    }

    pub fn released(&mut self, address: u64) {
        self.control_memory.lock().expect("no holder panics").remove(&address);
        self.result_pages.retain(|_, page| *page != address);
    }

    /// Tells buffers from rings and the page table.
    pub fn payload_filter(&self) -> impl Fn(u64) -> bool + Send + use<> {
        let control = self.control_memory.clone();
        move |address| {
            control
                .lock()
                .expect("no holder panics")
                .range(..=address)
                .next_back()
                .is_none_or(|(_, &end)| address >= end)
        }
    }

    pub fn host_lost(&mut self) {
        self.queues.values_mut().for_each(|queue| queue.closed = true);
        self.removed.append(&mut self.valid);
    }

    /// `word` is the store's first 8 bytes.
    pub fn stored(&mut self, host: &Host, now_ps: u64, offset: u64, word: u64) {
        self.stores += 1;
        if let Some(within) = offset.checked_sub(area::QUEUE_PAGES) {
            let (queue, count) = ((within / QUEUE_PAGE_BYTES) as usize, word & 0xFFFF);
            match within % QUEUE_PAGE_BYTES {
                page::SUBMITTED => (0..count).for_each(|_| self.submit(host, now_ps, queue)),
                page::DIRECT => self.submit(host, now_ps, queue),
                page::RECEIVES_POSTED => (0..count).for_each(|_| self.post_receive(host, now_ps, queue)),
                _ => {}
            }
            return;
        }
        self.registers.insert(offset, word);
        if offset == card::REGION_WRITE.address {
            self.write_region(host, Key::from_word(word));
        } else if offset == card::DRAIN.address {
            self.draining.append(&mut self.removed);
        } else if offset == card::HOST_ENABLE.address && word == 0 {
            self.host_lost();
        } else if offset == card::RING_WRITE.address {
            let (choice, place) = (RingChoice::from_word(word), self.register(card::RING_PLACE.address));
            self.queues.entry(choice.queue as usize).or_default().rings[choice.ring as usize] =
                RingPlace::from_word(place);
        } else if offset == groups::GROUP_WRITE.address && GroupSetting::from_word(word).open {
            let page = self.register(groups::RESULT_FRAME.address) << 12;
            self.result_pages.insert(GroupSetting::from_word(word).group, page);
        } else if offset == card::QUEUE_WRITE.address {
            let setting = QueueSetting::from_word(word);
            let queue = self.queues.entry(setting.queue as usize).or_default();
            match setting.enabled {
                true => *queue = Queue { rings: queue.rings, owner: setting.owner, ..Queue::default() },
                false => queue.closed = true,
            }
        }
    }

    pub fn loaded(&mut self, now_ps: u64, offset: u64, word: u64) {
        if offset == card::STATE.address && !CardState::from_word(word).draining {
            self.draining.drain(..).for_each(|region| self.trace.regions[region].until_ps = now_ps);
        }
    }

    fn register(&self, address: u64) -> u64 {
        self.registers.get(&address).copied().unwrap_or(0)
    }

    fn write_region(&mut self, host: &Host, key: Key) {
        let regions = &self.trace.regions;
        self.removed.extend(
            self.valid.extract_if(.., |&mut region| Key::from_word(regions[region].key).index == key.index),
        );
        if key.generation != 0 {
            let [base, end] =
                [card::REGION_BASE, card::REGION_END].map(|register| self.register(register.address));
            let layout = RegionPages::from_word(self.register(card::REGION_PAGES.address));
            let (shift, table) =
                (PAGE_SHIFTS[layout.size as usize], self.register(card::PAGE_TABLE_FRAME.address) << 12);
            let page = |number: u64| {
                read::<PageEntry, 8>(host, table + (layout.bias + number) % (1 << 24) * 8).frame << 12
            };
            let pages = (base >> shift..end.div_ceil(1 << shift)).map(page).collect();
            self.valid.push(self.trace.regions.len());
            self.trace.regions.push(Region {
                key: key.to_word(),
                base,
                end,
                layout,
                pages,
                until_ps: u64::MAX,
            });
        }
    }

    fn submit(&mut self, host: &Host, posted_ps: u64, number: usize) {
        let Some(queue) = self.queues.get_mut(&number).filter(|queue| !queue.closed) else { return };
        let address =
            entry_address(queue.rings[ring::SUBMISSION as usize], queue.submitted, DESCRIPTOR_BYTES);
        let (descriptor, strides) = (read::<_, 32>(host, address), read::<_, 32>(host, address + 32));
        queue.submitted += 1;
        queue.under_way.push_back(self.trace.posted.len());
        self.trace.posted.push(Posted {
            queue: number,
            owner: queue.owner,
            descriptor,
            strides,
            posted_ps,
            ended: None,
        });
    }

    fn post_receive(&mut self, host: &Host, posted_ps: u64, number: usize) {
        let Some(queue) = self.queues.get_mut(&number).filter(|queue| !queue.closed) else { return };
        let address = entry_address(queue.rings[ring::RECEIVE as usize], queue.receives_posted, ENTRY_BYTES);
        let Receive { address, len_bytes, key, .. } = read::<_, ENTRY_BYTES>(host, address);
        let descriptor =
            Descriptor { local_address: address, local_key: key, len_bytes, ..Descriptor::default() };
        queue.receives.insert(queue.receives_posted & 0xFFFF, self.trace.posted.len());
        queue.receives_posted += 1;
        let posted = Posted {
            queue: number,
            owner: queue.owner,
            descriptor,
            strides: Strides::default(),
            posted_ps,
            ended: None,
        };
        self.trace.posted.push(posted);
    }

    pub fn kernel_posted(&mut self, posted_ps: u64, descriptor: Descriptor) {
        let (owner, strides) = (self.register(kernel_ports::OWNER.address), Strides::default());
        self.trace.posted.push(Posted { queue: 0, owner, descriptor, strides, posted_ps, ended: None });
    }

    pub fn accessed(&mut self, host: &Host, access: Access) -> Result<()> {
        if self.payload_filter()(access.address) {
            self.trace.accesses.push(access);
            return Ok(());
        }
        let result_bytes = (VECTOR_BYTES + GroupResult::BITS / 8) as u64;
        let ends_result = |&page: &u64| {
            page <= access.address && access.address + access.len_bytes as u64 == page + result_bytes
        };
        if access.is_write && self.result_pages.values().any(ends_result) {
            return Ok(());
        }
        let holds = |ring: RingPlace| {
            (access.address.wrapping_sub(ring.frame << 12)) < (ring.last + 1) * ENTRY_BYTES as u64
        };
        let mut written = self.queues.iter().flat_map(|(&number, queue)| {
            [ring::COMPLETION, ring::EVENT]
                .into_iter()
                .filter(|&kind| holds(queue.rings[kind as usize]))
                .map(move |kind| (number, kind))
        });
        match (written.next(), access.is_write) {
            (None, false) => Ok(()),
            (Some((number, kind)), true) if access.len_bytes == ENTRY_BYTES => {
                self.ended(access.time_ps, number, kind, read::<_, ENTRY_BYTES>(host, access.address))
            }
            _ => bail!("the card misuses a ring or the page table: {access:x?}"),
        }
    }

    fn ended(&mut self, now_ps: u64, number: usize, kind: u64, entry: Completion) -> Result<()> {
        let (queue, posted) =
            (self.queues.get_mut(&number).expect("its ring was found"), &mut self.trace.posted);
        if kind == ring::EVENT {
            if entry.op == op::SEND {
                let Some(receive) = queue.receives.remove(&entry.index) else {
                    bail!("queue {number} reports receive buffer {}, which is not posted", entry.index);
                };
                posted[receive].ended = Some((now_ps, entry.status));
            }
            return Ok(());
        }
        let silent =
            (entry.index.wrapping_sub(queue.submitted - queue.under_way.len() as u64) & 0xFFFF) as usize;
        ensure!(
            silent < queue.under_way.len(),
            "queue {number} completes operation {}, which is not under way",
            entry.index
        );
        for (place, operation) in queue.under_way.drain(..=silent).enumerate() {
            let (signal, status) = (
                posted[operation].descriptor.signal,
                if place == silent { entry.status } else { status::OK },
            );
            ensure!(
                place == silent || !signal,
                "queue {number} skips a completion before that of operation {}",
                entry.index
            );
            ensure!(
                place < silent || signal || status != status::OK,
                "queue {number} completes unsignalled operation {}",
                entry.index
            );
            posted[operation].ended = Some((now_ps, status));
        }
        Ok(())
    }

    /// The oldest operation of each open queue that is still owed a completion.
    pub fn owed(&self) -> Vec<String> {
        let open = self.queues.values().filter(|queue| !queue.closed);
        let oldest = open.filter_map(|queue| {
            queue.under_way.iter().map(|&at| &self.trace.posted[at]).find(|posted| posted.descriptor.signal)
        });
        let mut lines: Vec<String> = oldest
            .map(|Posted { queue, descriptor, posted_ps, .. }| {
                let name = op::LIST
                    .codes
                    .iter()
                    .find(|code| code.value == descriptor.op)
                    .map_or("operation", |code| code.name);
                format!(
                    "queue {queue}: {name} of {} bytes to node {}, posted at {} ns",
                    descriptor.len_bytes,
                    descriptor.node,
                    posted_ps / 1000
                )
            })
            .collect();
        lines.sort();
        lines
    }
}
