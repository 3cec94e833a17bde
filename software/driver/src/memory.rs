//! Buffers, and the regions through which the card reaches them.

use std::ops::{Bound, Range, RangeBounds};
use std::rc::Rc;

use toroid_spec::bar::{RegionPages, card};
use toroid_spec::layout::Packed;
use toroid_spec::rdma::{Key, PAGE_SHIFTS, PageEntry, right};

use crate::card::PAGE_TABLE_ENTRIES;
use crate::error::require;
use crate::{Card, Error, Memory, Node};

/// The virtual address of every allocated buffer's first page. Keys tell the buffers apart.
const VIRTUAL_BASE: u64 = 0x7000_0000_0000;
pub(crate) const LAST_ADDRESS: u64 = (1 << 48) - 1;

/// The size and the pages of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct BufferOptions {
    memory: Memory,
    len_bytes: u64,
    page_bytes: u64,
    page_offset: u64,
}

impl BufferOptions {
    /// Host memory in 4 KiB pages.
    pub fn host(len_bytes: u64) -> Self {
        Self { memory: Memory::Host, len_bytes, page_bytes: 4096, page_offset: 0 }
    }

    /// GPU memory in 64 KiB pages.
    pub fn gpu(len_bytes: u64) -> Self {
        Self { memory: Memory::Gpu, page_bytes: 65_536, ..Self::host(len_bytes) }
    }

    /// 4 KiB, 64 KiB or 2 MiB.
    pub fn page_bytes(self, page_bytes: u64) -> Self {
        Self { page_bytes, ..self }
    }

    /// Where the buffer starts in its first page.
    pub fn page_offset(self, page_offset: u64) -> Self {
        Self { page_offset, ..self }
    }

    fn pages(self) -> Result<usize, Error> {
        let Self { len_bytes, page_bytes, page_offset, .. } = self;
        let count = len_bytes.saturating_add(page_offset).div_ceil(page_bytes).max(1);
        require!(count <= PAGE_TABLE_ENTRIES, "{len_bytes} bytes take more than {PAGE_TABLE_ENTRIES} pages");
        Ok(count as usize)
    }
}

/// Pinned memory. It is given back when its last clone and its last region are gone.
#[derive(Clone)]
pub struct Buffer(Rc<Pages>);

struct Pages {
    card: Card,
    options: BufferOptions,
    addresses: Vec<u64>,
    /// The virtual address of the first page.
    base: u64,
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.addresses.iter().for_each(|&page| self.card.shared.device.release(page));
    }
}

impl Card {
    /// Zeroed memory.
    pub fn allocate(&self, options: BufferOptions) -> Result<Buffer, Error> {
        Buffer::new(self, options)
    }

    /// Makes a buffer of a program's own memory, whose regions keep the program's addresses. `pin` gets the address
    /// of the first 4 KiB page and the number of pages. It returns their bus addresses, for [`Device::release`].
    pub fn pin(
        &self,
        address: u64,
        len_bytes: u64,
        pin: impl FnOnce(u64, usize) -> Result<Vec<u64>, Error>,
    ) -> Result<Buffer, Error> {
        Buffer::pinned(self, address, len_bytes, pin)
    }
}

impl Buffer {
    fn new(card: &Card, options: BufferOptions) -> Result<Self, Error> {
        let BufferOptions { memory, page_bytes, page_offset, .. } = options;
        require!(
            PAGE_SHIFTS.iter().any(|shift| 1 << shift == page_bytes),
            "a page has 4096, 65536 or 2097152 bytes, not {page_bytes}"
        );
        require!(
            page_offset < page_bytes,
            "an offset of {page_offset} is not within a page of {page_bytes} bytes"
        );
        let addresses = card.shared.device.allocate_pages(memory, page_bytes, options.pages()?)?;
        Ok(Self(Rc::new(Pages { card: card.clone(), options, addresses, base: VIRTUAL_BASE })))
    }

    fn pinned(
        card: &Card,
        address: u64,
        len_bytes: u64,
        pin: impl FnOnce(u64, usize) -> Result<Vec<u64>, Error>,
    ) -> Result<Self, Error> {
        require!(
            address.saturating_add(len_bytes) <= LAST_ADDRESS,
            "{len_bytes} bytes at {address:#x} lie beyond the card's 48 bits of address"
        );
        let options = BufferOptions::host(len_bytes);
        let options = options.page_offset(address % options.page_bytes);
        let base = address - options.page_offset;
        let addresses = pin(base, options.pages()?)?;
        Ok(Self(Rc::new(Pages { card: card.clone(), options, addresses, base })))
    }

    /// The size that was asked for, without the rest of its pages.
    pub fn len_bytes(&self) -> u64 {
        self.0.options.len_bytes
    }

    /// Whether it lies in the host or the GPU.
    pub fn memory(&self) -> Memory {
        self.0.options.memory
    }

    /// The bus address and the length of each contiguous part of `len_bytes` from `offset`.
    pub fn bus_ranges(&self, offset: u64, len_bytes: u64) -> Result<Vec<(u64, usize)>, Error> {
        let BufferOptions { page_bytes, page_offset, len_bytes: size, .. } = self.0.options;
        require!(
            offset.saturating_add(len_bytes) <= size,
            "{len_bytes} bytes at {offset} overrun a buffer of {size}"
        );
        let (mut at, end, mut ranges) = (page_offset + offset, page_offset + offset + len_bytes, Vec::new());
        while at < end {
            let len = (page_bytes - at % page_bytes).min(end - at);
            ranges.push((self.0.addresses[(at / page_bytes) as usize] + at % page_bytes, len as usize));
            at += len;
        }
        Ok(ranges)
    }

    /// Fills `bytes` from `offset` on. Refuses to read past the buffer's end.
    pub fn read(&self, offset: u64, mut bytes: &mut [u8]) -> Result<(), Error> {
        for (address, len) in self.bus_ranges(offset, bytes.len() as u64)? {
            self.0.card.shared.device.read(address, bytes.split_off_mut(..len).expect("the ranges add up"));
        }
        Ok(())
    }

    /// Stores `bytes` from `offset` on. Refuses to write past the buffer's end.
    pub fn write(&self, offset: u64, mut bytes: &[u8]) -> Result<(), Error> {
        for (address, len) in self.bus_ranges(offset, bytes.len() as u64)? {
            self.0.card.shared.device.write(address, bytes.split_off(..len).expect("the ranges add up"));
        }
        Ok(())
    }

    /// A copy of all its bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len_bytes() as usize];
        self.read(0, &mut bytes).expect("the whole buffer is within itself");
        bytes
    }
}

/// What other nodes may do to a region. Atomic operations need [`READ_WRITE`](Self::READ_WRITE).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access(u64);

impl Access {
    /// Only this node's own operations may use it.
    pub const NONE: Self = Self(right::LOCAL_WRITE);
    /// They may GET from it.
    pub const READ: Self = Self(right::LOCAL_WRITE | right::REMOTE_READ);
    /// They may PUT to it.
    pub const WRITE: Self = Self(right::LOCAL_WRITE | right::REMOTE_WRITE);
    /// They may GET, PUT and use atomic operations.
    pub const READ_WRITE: Self = Self(right::LOCAL_WRITE | right::REMOTE_READ | right::REMOTE_WRITE);

    /// Also forbids this node's own GETs and receives to write it.
    pub fn without_local_write(self) -> Self {
        Self(self.0 & !right::LOCAL_WRITE)
    }
}

/// Registered memory. Dropping it waits until the card can no longer touch it; operations that still name it
/// then fail.
pub struct Region {
    start: Local,
    first_entry: u64,
}

impl Card {
    /// Lets the card use a range of a buffer's bytes. The region is valid when this returns.
    pub fn register(
        &self,
        buffer: &Buffer,
        range: impl RangeBounds<u64>,
        access: Access,
    ) -> Result<Region, Error> {
        Region::new(self, buffer, range, access)
    }
}

impl Region {
    fn new(
        card: &Card,
        buffer: &Buffer,
        range: impl RangeBounds<u64>,
        access: Access,
    ) -> Result<Self, Error> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => buffer.len_bytes(),
        };
        let (shared, Pages { options, addresses, base, .. }) = (&card.shared, &*buffer.0);
        shared.require_own()?;
        require!(Rc::ptr_eq(shared, &buffer.0.card.shared), "the buffer belongs to another card");
        require!(
            start <= end && end <= options.len_bytes,
            "{start}..{end} is not a range of a buffer of {} bytes",
            options.len_bytes
        );
        let page_of = |offset| {
            (((options.page_offset + offset) / options.page_bytes) as usize).min(addresses.len() - 1)
        };
        let pages = &addresses[page_of(start)..=page_of(end.saturating_sub(1).max(start))];
        let (key, first_entry) = shared.regions.borrow_mut().take(pages.len() as u64)?;

        let entry = |page: &u64| PageEntry { present: true, reserved: 0, frame: page >> 12 }.to_bytes::<8>();
        shared
            .device
            .write(shared.page_table + first_entry * 8, &pages.iter().flat_map(entry).collect::<Vec<_>>());
        let base = base + options.page_offset + start;
        shared.write(card::REGION_BASE, base);
        shared.write(card::REGION_END, base + (end - start));
        let layout = RegionPages {
            bias: first_entry.wrapping_sub(base / options.page_bytes) % (1 << 24),
            size: PAGE_SHIFTS.iter().take_while(|&shift| 1 << shift < options.page_bytes).count() as u64,
            target: u64::from(options.memory == Memory::Gpu),
            rights: access.0,
            reserved: false,
            owner: card.owner.into(),
        };
        shared.write(card::REGION_PAGES, layout);
        shared.write(card::REGION_WRITE, key);
        let start = Local { buffer: buffer.clone(), range: start..end, key, address: base };
        let region = Self { start, first_entry };
        shared.poll(card::STATE, |_| true)?;
        Ok(region)
    }

    /// The place `offset` bytes into the region, for this node's operations.
    pub fn at(&self, offset: u64) -> Local {
        let Local { range, address, .. } = &self.start;
        Local {
            range: range.start.saturating_add(offset)..range.end,
            address: address.saturating_add(offset),
            ..self.start.clone()
        }
    }

    /// The region's start, for other nodes' operations.
    pub fn remote(&self) -> Remote {
        Remote {
            node: self.start.buffer.0.card.node(),
            key: self.start.key.to_word() as u32,
            address: self.start.address,
        }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let shared = &self.start.buffer.0.card.shared;
        if shared.seems_own() {
            shared.write(card::REGION_WRITE, Key { generation: 0, ..self.start.key });
            // A card that is gone touches no memory either.
            let _ = shared.drain();
        }
        shared.regions.borrow_mut().give_back(self.start.key, self.first_entry);
    }
}

/// A place in one of this node's regions.
#[derive(Clone)]
pub struct Local {
    pub(crate) buffer: Buffer,
    /// From here to the region's end, as offsets in the buffer.
    pub(crate) range: Range<u64>,
    pub(crate) key: Key,
    pub(crate) address: u64,
}

impl Local {
    pub(crate) fn check(&self, extent: u64) -> Result<(), Error> {
        require!(
            self.range.start.saturating_add(extent) <= self.range.end,
            "{extent} bytes overrun the local region"
        );
        Ok(())
    }
}

/// A place in a region of any node. It is plain data, to be handed to other nodes by any means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Remote {
    /// The node whose card has the region.
    pub node: Node,
    /// 24 bits.
    pub key: u32,
    /// A virtual address. The card uses 48 bits, and any higher address is out of bounds.
    pub address: u64,
}

impl Remote {
    /// The place `offset` bytes further on. The remote card checks the bounds.
    pub fn at(self, offset: u64) -> Self {
        Self { address: self.address.saturating_add(offset), ..self }
    }
}
