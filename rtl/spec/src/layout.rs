//! Bit layouts and code lists, and the macros that declare them.
//!
//! A layout is declared inside a macro that takes another macro's name. Here it is expanded with
//! [`layouts!`](crate::layouts) into a plain struct; the hardware expands the same text into a
//! rust-hdl struct.

/// The description of a bit layout, from which the C header and the reference page are written.
#[derive(Debug)]
pub struct Layout {
    /// As it is written in the source.
    pub name: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// From bit 0 upwards, without gaps. A field whose name starts with `reserved` is zero.
    pub fields: &'static [Field],
}

/// One field of a [`Layout`].
#[derive(Debug)]
pub struct Field {
    /// As it is written in the source.
    pub name: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// Its width.
    pub bits: usize,
    /// Its own layout, if it is no plain number.
    pub nested: Option<&'static Layout>,
}

/// A field with nesting resolved.
#[cfg(feature = "std")]
#[derive(Debug)]
pub struct PlacedField {
    /// The names from the outermost field inwards, joined by `_`.
    pub name: String,
    /// Its doc comment.
    pub doc: &'static str,
    /// Its lowest bit.
    pub offset: usize,
    /// Its width.
    pub bits: usize,
}

/// Where a field lies in a layout.
#[derive(Clone, Copy)]
pub struct Span {
    /// Its lowest bit.
    pub offset: usize,
    /// Its width.
    pub bits: usize,
}

impl Layout {
    /// The width of all its fields together.
    pub fn bits(&self) -> usize {
        self.fields.iter().map(|field| field.bits).sum()
    }

    /// Where a field lies, for use at compile time. `path` has its names from the outermost inwards.
    pub const fn span(&self, path: &[&str]) -> Span {
        let (mut place, mut offset) = (0, 0);
        while !self.fields[place].name.eq_ignore_ascii_case(path[0]) {
            offset += self.fields[place].bits;
            place += 1;
        }
        match (&self.fields[place], path) {
            (Field { nested: Some(inner), .. }, [_, rest @ ..]) if !rest.is_empty() => {
                let span = inner.span(rest);
                Span { offset: offset + span.offset, ..span }
            }
            (field, _) => Span { offset, bits: field.bits },
        }
    }

    /// Every innermost field with its position.
    #[cfg(feature = "std")]
    pub fn placed(&self) -> Vec<PlacedField> {
        let mut placed = Vec::new();
        let mut offset = 0;
        for field in self.fields {
            match field.nested {
                Some(inner) => placed.extend(inner.placed().into_iter().map(|leaf| PlacedField {
                    name: format!("{}_{}", field.name, leaf.name),
                    offset: offset + leaf.offset,
                    ..leaf
                })),
                None => placed.push(PlacedField {
                    name: field.name.into(),
                    doc: field.doc,
                    offset,
                    bits: field.bits,
                }),
            }
            offset += field.bits;
        }
        placed
    }
}

/// A struct with a bit layout. Bit 0 is the lowest bit of the first byte.
pub trait Packed: Sized {
    /// Its width.
    const BITS: usize;
    /// Its fields.
    const LAYOUT: &'static Layout;

    /// Sets this value's bits in zeroed `bytes`, from bit `offset`.
    ///
    /// # Panics
    /// If a field's value is wider than the field.
    fn put(&self, bytes: &mut [u8], offset: usize);

    /// Reads a value from bit `offset` of `bytes`.
    fn take(bytes: &[u8], offset: usize) -> Self;

    /// The value as `N` bytes, padded with zeros.
    fn to_bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.put(&mut bytes, 0);
        bytes
    }

    /// Reads a value from the start of `bytes`.
    fn from_bytes(bytes: &[u8]) -> Self {
        Self::take(bytes, 0)
    }

    /// For layouts of at most 64 bits.
    fn to_word(&self) -> u64 {
        u64::from_le_bytes(self.to_bytes())
    }

    /// For layouts of at most 64 bits.
    fn from_word(word: u64) -> Self {
        Self::take(&word.to_le_bytes(), 0)
    }
}

/// Sets a field in zeroed `bytes`. Panics, with the field's `name`, if the value does not fit.
pub fn put_bits(bytes: &mut [u8], offset: usize, bits: usize, value: u64, name: &str) {
    assert!(u128::from(value) >> bits == 0, "{value:#x} does not fit the {bits} bits of `{name}`");
    let shifted = (u128::from(value) << (offset % 8)).to_le_bytes();
    for (byte, add) in bytes[offset / 8..(offset + bits).div_ceil(8)].iter_mut().zip(shifted) {
        *byte |= add;
    }
}

/// Reads a field of up to 64 bits.
pub fn take_bits(bytes: &[u8], offset: usize, bits: usize) -> u64 {
    let covering = &bytes[offset / 8..(offset + bits).div_ceil(8)];
    let wide = covering.iter().rev().fold(0, |wide, &byte| wide << 8 | u128::from(byte));
    (wide >> (offset % 8) & ((1 << bits) - 1)) as u64
}

/// The parts of [`layouts!`](crate::layouts) that depend on a field's kind.
#[macro_export]
macro_rules! layout_field {
    (type 1) => {
        bool
    };
    (type $bits:literal) => {
        u64
    };
    (type ($bits:expr)) => {
        u64
    };
    (type $nested:ident) => {
        $nested
    };
    (bits $bits:literal) => {
        $bits
    };
    (bits ($bits:expr)) => {
        $bits
    };
    (bits $nested:ident) => {
        <$nested as $crate::layout::Packed>::BITS
    };
    (nested $bits:literal) => {
        None
    };
    (nested ($bits:expr)) => {
        None
    };
    (nested $nested:ident) => {
        Some(<$nested as $crate::layout::Packed>::LAYOUT)
    };
    (put $bits:literal, $value:expr, $name:expr, $bytes:expr, $at:expr) => {
        $crate::layout::put_bits($bytes, $at, $bits, u64::from($value), $name)
    };
    (put ($bits:expr), $value:expr, $name:expr, $bytes:expr, $at:expr) => {
        $crate::layout::put_bits($bytes, $at, $bits, $value, $name)
    };
    (put $nested:ident, $value:expr, $name:expr, $bytes:expr, $at:expr) => {
        $crate::layout::Packed::put(&$value, $bytes, $at)
    };
    (take 1, $bytes:expr, $at:expr) => {
        $crate::layout::take_bits($bytes, $at, 1) != 0
    };
    (take $bits:literal, $bytes:expr, $at:expr) => {
        $crate::layout::take_bits($bytes, $at, $bits)
    };
    (take ($bits:expr), $bytes:expr, $at:expr) => {
        $crate::layout::take_bits($bytes, $at, $bits)
    };
    (take $nested:ident, $bytes:expr, $at:expr) => {
        <$nested as $crate::layout::Packed>::take($bytes, $at)
    };
}

/// Declares [`Packed`] structs. A field is `name: 1` (a `bool`), `name: 12` or
/// `name: (CONSTANT)` (a `u64`), or `name: Other` (a nested layout).
#[macro_export]
macro_rules! layouts {
    ($($(#[doc = $doc:literal])* struct $name:ident {
        $($(#[doc = $field_doc:literal])* $field:ident: $kind:tt,)*
    })*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name {
            $($(#[doc = $field_doc])* #[doc = concat!("\n\nThe field `", stringify!($field), "`.")] pub $field: $crate::layout_field!(type $kind),)*
        }

        impl $crate::layout::Packed for $name {
            const BITS: usize = 0 $(+ $crate::layout_field!(bits $kind))*;
            const LAYOUT: &'static $crate::layout::Layout = &$crate::layout::Layout {
                name: stringify!($name),
                doc: concat!($($doc),*),
                fields: &[$($crate::layout::Field {
                    name: stringify!($field),
                    doc: concat!($($field_doc),*),
                    bits: $crate::layout_field!(bits $kind),
                    nested: $crate::layout_field!(nested $kind),
                }),*],
            };

            fn put(&self, bytes: &mut [u8], mut offset: usize) {
                $(
                    offset += $crate::layout_field!(bits $kind);
                    let at = offset - $crate::layout_field!(bits $kind);
                    $crate::layout_field!(put $kind, self.$field, stringify!($field), bytes, at);
                )*
            }

            fn take(bytes: &[u8], mut offset: usize) -> Self {
                Self {$($field: {
                    offset += $crate::layout_field!(bits $kind);
                    $crate::layout_field!(take $kind, bytes, offset - $crate::layout_field!(bits $kind))
                }),*}
            }
        }
    )*};
}

/// The values that a field can take.
#[derive(Debug)]
pub struct CodeList {
    /// The name of the module that holds the constants.
    pub name: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// In the order of the source.
    pub codes: &'static [Code],
}

/// One value of a [`CodeList`].
#[derive(Debug)]
pub struct Code {
    /// As it is written in the source.
    pub name: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// Its number.
    pub value: u64,
}

/// Declares a module of `u64` constants, with their [`CodeList`] as `LIST`. With `enum Name` after the module's name,
/// it also declares an enumeration of them, for software. The hardware uses the constants.
#[macro_export]
macro_rules! codes {
    ($(#[doc = $doc:literal])* mod $name:ident, enum $kind:ident {
        $($(#[doc = $code_doc:literal])* $code:ident as $variant:ident = $value:expr,)*
    }) => {
        $crate::codes! { $(#[doc = $doc])* mod $name { $($(#[doc = $code_doc])* $code = $value,)* } }

        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {
            $($(#[doc = $code_doc])* $variant,)*
        }

        impl $kind {
            /// The number that stands for it in a register, a descriptor or a packet.
            pub const fn code(self) -> u64 {
                match self {
                    $(Self::$variant => $name::$code,)*
                }
            }

            /// The one that this number stands for, if any.
            pub const fn from_code(code: u64) -> Option<Self> {
                match code {
                    $($name::$code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
    ($(#[doc = $doc:literal])* mod $name:ident {
        $($(#[doc = $code_doc:literal])* $code:ident = $value:expr,)*
    }) => {
        $(#[doc = $doc])*
        pub mod $name {
            $($(#[doc = $code_doc])* pub const $code: u64 = $value;)*

            /// All of them, with their names and meanings.
            pub const LIST: &$crate::layout::CodeList = &$crate::layout::CodeList {
                name: stringify!($name),
                doc: concat!($($doc),*),
                codes: &[$($crate::layout::Code {
                    name: stringify!($code),
                    doc: concat!($($code_doc),*),
                    value: $code,
                }),*],
            };
        }
    };
}
