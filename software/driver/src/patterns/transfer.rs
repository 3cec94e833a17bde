//! Equal blocks on their way from one rank's buffer to another's.

use crate::{Buffer, Error};

/// A transfer is cut into at most this many pieces, which can take different ways.
const MOST_PIECES: u64 = 32;
/// A shorter piece would cost either network more than its bytes.
const LEAST_PIECE_BYTES: u64 = 2048;

/// `count` blocks of `len_bytes` for rank `to`. Offsets and strides are for the source, then for the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The rank that receives it.
    pub to: usize,
    /// Where the first block starts in each buffer.
    pub offsets: [u64; 2],
    /// The length of one block.
    pub len_bytes: u64,
    /// The number of blocks.
    pub count: u64,
    /// The bytes from the start of one block to that of the next, in each buffer.
    pub strides: [u64; 2],
}

pub(super) const SOURCE: usize = 0;
pub(super) const TARGET: usize = 1;

impl Transfer {
    pub(super) const WORDS: usize = 7;

    /// A single block.
    pub fn contiguous(to: usize, offsets: [u64; 2], len_bytes: u64) -> Self {
        Self { to, offsets, len_bytes, count: 1, strides: [len_bytes; 2] }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.len_bytes * self.count
    }

    /// Just past its last byte at one end, unless that overflows.
    pub(super) fn reach(&self, end: usize) -> Option<u64> {
        self.count
            .saturating_sub(1)
            .checked_mul(self.strides[end])?
            .checked_add(self.len_bytes)?
            .checked_add(self.offsets[end])
    }

    /// As one block, if its blocks touch at both ends.
    pub(super) fn joined(self) -> Self {
        match self.count == 1 || self.strides == [self.len_bytes; 2] {
            true => Self::contiguous(self.to, self.offsets, self.bytes()),
            false => self,
        }
    }

    pub(super) fn pieces(self) -> impl Iterator<Item = Self> {
        let piece_bytes = self.bytes().div_ceil(MOST_PIECES).next_multiple_of(LEAST_PIECE_BYTES);
        let (units, step) = match self.count {
            1 => (self.len_bytes, piece_bytes),
            count => (count, piece_bytes.div_ceil(self.len_bytes)),
        };
        (0..units).step_by(step as usize).map(move |first| match self.count {
            1 => {
                Self::contiguous(self.to, self.offsets.map(|offset| offset + first), step.min(units - first))
            }
            _ => Self {
                offsets: [SOURCE, TARGET].map(|end| self.offsets[end] + first * self.strides[end]),
                count: step.min(units - first),
                ..self
            },
        })
    }

    pub(super) fn gather(&self, source: &Buffer) -> Result<Vec<u8>, Error> {
        let mut data = vec![0; self.bytes() as usize];
        for (block, number) in data.chunks_mut(self.len_bytes as usize).zip(0..) {
            source.read(self.offsets[SOURCE] + number * self.strides[SOURCE], block)?;
        }
        Ok(data)
    }

    pub(super) fn scatter(&self, data: &[u8], target: &Buffer) -> Result<(), Error> {
        data.chunks(self.len_bytes as usize).zip(0..).try_for_each(|(block, number)| {
            target.write(self.offsets[TARGET] + number * self.strides[TARGET], block)
        })
    }

    pub(super) fn to_words(self) -> [u64; Self::WORDS] {
        let Self { to, offsets, len_bytes, count, strides } = self;
        [to as u64, offsets[0], offsets[1], len_bytes, count, strides[0], strides[1]]
    }

    pub(super) fn from_words(
        [to, from, at, len_bytes, count, from_stride, to_stride]: [u64; Self::WORDS],
    ) -> Self {
        Self { to: to as usize, offsets: [from, at], len_bytes, count, strides: [from_stride, to_stride] }
    }
}
