//! How a register is described. The hardware's decoder, the driver's accessors, the C header and the
//! reference page are all made from these descriptions.

use core::marker::PhantomData;

use crate::layout::{Layout, Packed};

/// Who changes a register, and what a write does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Read and written by software.
    Setting,
    /// Writing its lowest byte makes the card act. It has at most 32 bits, and reads as last written.
    Command,
    /// Read-only, and live.
    Status,
    /// Bits that the card sets and software clears by writing 1.
    Sticky,
    /// Read-only. It counts from reset and wraps.
    Counter,
}

/// One 64-bit register. Bits above its width read as zero.
#[derive(Debug)]
pub struct RegisterInfo {
    /// That of its constant, in upper case.
    pub name: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// In bytes, from the start of its block.
    pub offset: u64,
    /// How it is read and written.
    pub kind: Kind,
    /// Its width.
    pub bits: usize,
    /// Its fields, if it is more than a number or a flag.
    pub layout: Option<&'static Layout>,
    /// Its value after a reset.
    pub reset: u64,
}

/// A group of registers, which BAR0 holds `count` times.
#[derive(Debug)]
pub struct BlockInfo {
    /// That of the module that holds its constants.
    pub name: &'static str,
    /// That module's doc comment.
    pub doc: &'static str,
    /// The first copy's offset in BAR0.
    pub base: u64,
    /// A power of two.
    pub size: u64,
    /// The copies follow each other, `size` bytes apart.
    pub count: usize,
    /// In the order of their declaration.
    pub registers: &'static [RegisterInfo],
}

/// A register whose value is a `T`.
#[derive(Clone, Copy, Debug)]
pub struct Register<T> {
    /// Its place in its block's list.
    pub position: usize,
    /// In BAR0, for the first of its blocks.
    pub address: u64,
    /// The distance to the same register in the next block.
    pub block_size: u64,
    /// Ties it to the type of its value.
    pub value: PhantomData<T>,
}

impl<T> Register<T> {
    /// The same register in block number `block`.
    pub const fn of(self, block: usize) -> Self {
        Self { address: self.address + block as u64 * self.block_size, ..self }
    }
}

/// What a register holds: a flag, a number or a layout.
pub trait Value: Copy {
    /// The word that is stored to the register.
    fn encode(self) -> u64;
    /// The value in a word that was loaded from it.
    fn decode(word: u64) -> Self;
}

impl Value for u64 {
    fn encode(self) -> u64 {
        self
    }

    fn decode(word: u64) -> Self {
        word
    }
}

impl Value for bool {
    fn encode(self) -> u64 {
        self.into()
    }

    fn decode(word: u64) -> Self {
        word & 1 == 1
    }
}

impl<T: Packed + Copy> Value for T {
    fn encode(self) -> u64 {
        self.to_word()
    }

    fn decode(word: u64) -> Self {
        Self::from_word(word)
    }
}

/// Declares a module with a [`Register`] constant for each register, and their [`BlockInfo`] as `BLOCK`.
#[macro_export]
macro_rules! registers {
    ($(#[doc = $doc:literal])* mod $name:ident [base $base:expr, size $size:expr, count $count:expr] {
        $($(#[doc = $register_doc:literal])* $offset:literal $register:ident: $kind:ident($value:tt) $(= $reset:expr)?,)*
    }) => {
        $(#[doc = $doc])*
        pub mod $name {
            use super::*;

            #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "named after the registers")]
            enum Position { $($register),* }

            $(
                $(#[doc = $register_doc])*
                pub const $register: $crate::register::Register<$crate::layout_field!(type $value)> =
                    $crate::register::Register {
                        position: Position::$register as usize,
                        address: $base + $offset,
                        block_size: $size,
                        value: core::marker::PhantomData,
                    };
            )*

            /// The description of this block and its registers.
            pub const BLOCK: &$crate::register::BlockInfo = &$crate::register::BlockInfo {
                name: stringify!($name),
                doc: concat!($($doc),*),
                base: $base,
                size: $size,
                count: $count,
                registers: &[$($crate::register::RegisterInfo {
                    name: stringify!($register),
                    doc: concat!($($register_doc),*),
                    offset: $offset,
                    kind: $crate::register::Kind::$kind,
                    bits: $crate::layout_field!(bits $value),
                    layout: $crate::layout_field!(nested $value),
                    reset: 0 $(+ $reset)?,
                }),*],
            };
        }
    };
}
