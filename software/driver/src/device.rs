//! All that the library needs of a machine.

use std::fmt::Arguments;

use crate::Error;

/// Where a buffer lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// The CPU's memory.
    Host,
    /// A GPU's memory, which the card reaches over PCIe without the CPU.
    Gpu,
}

/// What a program waits for.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Wait<'a> {
    /// Return by this time at the latest.
    pub until_ps: u64,
    /// The program's own deadline, or `u64::MAX` if it has none. `until_ps` is earlier when the library wakes
    /// only to look at the card.
    pub deadline_ps: u64,
    /// Sleep until this MSI-X vector fires, or has fired since the last such wait. Otherwise return when the
    /// card may have written memory since the last such wait.
    pub vector: Option<usize>,
    /// For the report of a hang.
    pub reason: Arguments<'a>,
}

/// One card's registers, the memory that it can reach, and time. Memory is named by bus address.
pub trait Device {
    /// Stores to BAR0, after all earlier stores and memory writes.
    fn store(&self, offset: u64, bytes: &[u8]);

    /// The same as one write-combined line, whose pieces may arrive in any order.
    fn store_combined(&self, offset: u64, bytes: &[u8]);

    /// Loads 8 bytes from BAR0. A card that is gone reads as all ones.
    fn load(&self, offset: u64) -> u64;

    /// Zeroed host memory at consecutive bus addresses, aligned to 4 KiB.
    fn allocate_contiguous(&self, len_bytes: u64) -> Result<u64, Error>;

    /// Zeroed pages, each aligned to its size.
    fn allocate_pages(&self, memory: Memory, page_bytes: u64, count: usize) -> Result<Vec<u64>, Error>;

    /// Gives back a page or a contiguous allocation.
    fn release(&self, address: u64);

    /// Reads within one allocation.
    fn read(&self, address: u64, bytes: &mut [u8]);

    /// Writes within one allocation.
    fn write(&self, address: u64, bytes: &[u8]);

    /// Sets up and unmasks an MSI-X vector.
    fn enable_interrupt(&self, vector: usize);

    /// The time since any fixed start. It never goes back.
    fn now_ps(&self) -> u64;

    /// It may return early.
    fn wait(&self, wait: Wait);
}
