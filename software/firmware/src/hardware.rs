//! The processor's devices and the card's registers.

use toroid_spec::cpu::local;
use toroid_spec::register::Register;

/// Reads a field, `field!(word, Layout.name)`, or puts a value in its place, `field!(Layout.name = value)`.
/// Unlike `Packed`, it takes two or three instructions.
macro_rules! field {
    ($layout:ident $(.$name:ident)+ = $value:expr) => {
        ($value as u32) << field!(@span $layout $($name)+).offset
    };
    (@span $layout:ident $($name:ident)+) => {
        const { <$layout as toroid_spec::layout::Packed>::LAYOUT.span(&[$(stringify!($name)),+]) }
    };
    ($word:expr, $layout:ident $(.$name:ident)+) => {{
        let span = field!(@span $layout $($name)+);
        ($word >> span.offset) as u32 & (u32::MAX >> (32 - span.bits))
    }};
}
pub(crate) use field;

/// Takes a `local` or `shared` address, plus an offset.
pub fn read(address: u64) -> u32 {
    // SAFETY: no Rust object lies at such an address.
    unsafe { (address as *const u32).read_volatile() }
}

pub fn write(address: u64, value: u32) {
    // SAFETY: as above.
    unsafe { (address as *mut u32).write_volatile(value) }
}

pub fn read_pair(address: u64) -> u64 {
    u64::from(read(address)) | u64::from(read(address + 4)) << 32
}

/// The lower half of a register.
pub fn get<T>(register: Register<T>) -> u32 {
    read(local::REGISTERS + register.address)
}

pub fn get_whole<T>(register: Register<T>) -> u64 {
    read_pair(local::REGISTERS + register.address)
}

pub fn set<T>(register: Register<T>, value: u32) {
    write(local::REGISTERS + register.address, value);
}

pub fn now_us() -> u32 {
    read(local::TIME_US)
}

/// A loop over the ports in a mask, `each_port!(port in mask => ..)`. It is unrolled, so each pass has constant
/// bits and addresses.
macro_rules! each_port {
    ($port:ident in $mask:expr => $body:expr) => {
        each_port!(@unrolled $port, $mask, $body, 0 1 2 3 4 5)
    };
    (@unrolled $port:ident, $mask:expr, $body:expr, $($number:literal)+) => {{
        const { assert!([$($number),+].len() == toroid_spec::network::LINKS) };
        let mask: u32 = $mask;
        if mask != 0 {
            $(if mask & 1 << $number != 0 {
                let $port: usize = $number;
                $body;
            })+
        }
    }};
}
pub(crate) use each_port;

/// The numbers of a mask's set bits.
pub fn ports(mut mask: u32) -> impl Iterator<Item = usize> {
    let mut next = 0;
    core::iter::from_fn(move || {
        while mask != 0 {
            let is_set = mask & 1 == 1;
            (mask, next) = (mask >> 1, next + 1);
            if is_set {
                return Some(next - 1);
            }
        }
        None
    })
}
