//! One running instance of a design, and access to its ports.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context as _, Result, ensure};

use super::Options;

/// Half a cycle at 250 MHz.
const HALF_CYCLE_PS: u64 = 2000;

pub(crate) struct PortInfo {
    pub name: String,
    pub width: u32,
    pub is_input: bool,
}

/// A port of the top module. It is valid for every instance of the design that it came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Port(usize);

/// The functions of `shim.cpp`.
pub(super) struct Library {
    context_new: unsafe extern "C" fn(c_int) -> *mut c_void,
    context_open_wave: unsafe extern "C" fn(*mut c_void, *const c_char),
    context_record: unsafe extern "C" fn(*mut c_void, u64),
    context_close_wave: unsafe extern "C" fn(*mut c_void),
    context_free: unsafe extern "C" fn(*mut c_void),
    dut_new: unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void,
    dut_ports: unsafe extern "C" fn(*mut c_void, *mut *mut u8),
    dut_eval: unsafe extern "C" fn(*mut c_void) -> *const c_char,
    stream_was_withdrawn: unsafe extern "C" fn() -> bool,
    dut_signal: unsafe extern "C" fn(*mut c_void, *const c_char, *const c_char, *mut u32) -> *mut u8,
    dut_free: unsafe extern "C" fn(*mut c_void),
    ports: Vec<PortInfo>,
    by_name: HashMap<String, Port>,
    _code: libloading::Library,
}

impl Library {
    pub fn load(path: &Path, ports: Vec<PortInfo>) -> Result<Self> {
        // SAFETY: the library was built from `shim.cpp`, whose functions have these signatures.
        unsafe {
            let code = libloading::Library::new(path)?;
            Ok(Self {
                context_new: *code.get(b"context_new")?,
                context_open_wave: *code.get(b"context_open_wave")?,
                context_record: *code.get(b"context_record")?,
                context_close_wave: *code.get(b"context_close_wave")?,
                context_free: *code.get(b"context_free")?,
                dut_new: *code.get(b"dut_new")?,
                dut_ports: *code.get(b"dut_ports")?,
                dut_eval: *code.get(b"dut_eval")?,
                stream_was_withdrawn: *code.get(b"stream_was_withdrawn")?,
                dut_signal: *code.get(b"dut_signal")?,
                dut_free: *code.get(b"dut_free")?,
                by_name: ports
                    .iter()
                    .enumerate()
                    // Verilator marks a name that C++ or its library has.
                    .map(|(index, port)| (port.name.trim_start_matches("__SYM__").to_owned(), Port(index)))
                    .collect(),
                ports,
                _code: code,
            })
        }
    }
}

struct Context {
    library: &'static Library,
    raw: *mut c_void,
    tracing: bool,
    /// The first time that the waveform can still take.
    unrecorded_ps: AtomicU64,
}

// SAFETY: a context is shared only by instances that trace, and `Options::wave` keeps those on one thread.
unsafe impl Send for Context {}
unsafe impl Sync for Context {}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: its instances are gone.
        unsafe { (self.library.context_free)(self.raw) }
    }
}

/// Where a port's value lives: `bytes` little-endian bytes.
#[derive(Clone, Copy)]
struct Slot {
    at: *mut u8,
    bytes: usize,
    width: u32,
}

impl Slot {
    fn new(at: *mut u8, width: u32) -> Self {
        let bytes = if width <= 64 { width.div_ceil(8).next_power_of_two() } else { width.div_ceil(32) * 4 };
        Self { at, bytes: bytes as usize, width }
    }
}

/// One running instance of a design.
pub struct Model {
    context: Arc<Context>,
    raw: *mut c_void,
    slots: Vec<Slot>,
    cycle_time_ps: u64,
    checks_streams: bool,
}

// SAFETY: an instance's state is reached only through its `Model`.
unsafe impl Send for Model {}

pub(super) fn start(library: &'static Library, options: &Options, which: Range<usize>) -> Result<Vec<Model>> {
    let context = |index: usize| {
        // Verilator takes a positive `int`; zero is the shim's word for no randomness.
        let seed = options
            .seed
            .map_or(0, |seed| seed.wrapping_mul(1 << 20).wrapping_add(index as u64) % 0x7FFF_FFFE + 1);
        // SAFETY: the function has no preconditions.
        let raw = unsafe { (library.context_new)(seed as c_int) };
        Arc::new(Context { library, raw, tracing: options.wave.is_some(), unrecorded_ps: AtomicU64::new(0) })
    };
    let shared = options.wave.as_ref().map(|_| context(0));
    let models = which.map(|index| (index, &options.names[index]));
    let models =
        models.map(|(index, name)| Model::new(shared.clone().unwrap_or_else(|| context(index)), name));
    let models = models.collect::<Result<Vec<_>>>()?;
    if let (Some(context), Some(path)) = (shared, &options.wave) {
        let path = CString::new(path.as_os_str().as_encoded_bytes())?;
        // SAFETY: the context is live, and the function copies the name.
        unsafe { (library.context_open_wave)(context.raw, path.as_ptr()) }
    }
    Ok(models)
}

impl Model {
    fn new(context: Arc<Context>, name: &str) -> Result<Self> {
        let (library, name) = (context.library, CString::new(name)?);
        let mut places = vec![std::ptr::null_mut(); library.ports.len()];
        // SAFETY: `dut_ports` was generated from the same port list, and writes one pointer for each.
        let raw = unsafe {
            let raw = (library.dut_new)(context.raw, name.as_ptr());
            (library.dut_ports)(raw, places.as_mut_ptr());
            raw
        };
        let slots =
            places.into_iter().zip(&library.ports).map(|(at, port)| Slot::new(at, port.width)).collect();
        let mut model = Self { context, raw, slots, cycle_time_ps: 0, checks_streams: true };
        for (index, _) in library.ports.iter().enumerate().filter(|(_, port)| port.is_input) {
            model.set_bytes(Port(index), &[]);
        }
        Ok(model)
    }

    /// The top module's port of this name.
    pub fn port(&self, name: &str) -> Result<Port> {
        self.context
            .library
            .by_name
            .get(name)
            .copied()
            .with_context(|| format!("the design has no port `{name}`"))
    }

    /// One of the signals in `visible.vlt`, to be read like a port of this instance alone. The path starts with
    /// the top module's name.
    pub(crate) fn probe(&mut self, path: &str) -> Result<Port> {
        let (scope, name) = path.rsplit_once('.').context("a signal's path has a scope")?;
        let (scope, name) = (CString::new(scope)?, CString::new(name)?);
        let mut bytes = 0;
        // SAFETY: the instance is live, and the function only reads the names and writes the size.
        let at =
            unsafe { (self.context.library.dut_signal)(self.raw, scope.as_ptr(), name.as_ptr(), &mut bytes) };
        ensure!(!at.is_null(), "the design has no visible signal `{path}`");
        self.slots.push(Slot::new(at, 8 * bytes));
        Ok(Port(self.slots.len() - 1))
    }

    pub(crate) fn ports(&self) -> impl Iterator<Item = (Port, &PortInfo)> {
        self.context.library.ports.iter().enumerate().map(|(index, info)| (Port(index), info))
    }

    /// A port's value, lowest byte first.
    #[inline]
    pub fn bytes(&self, port: Port) -> &[u8] {
        let Slot { at, bytes, .. } = self.slots[port.0];
        // SAFETY: the slot lies in this instance, which only `&mut self` changes.
        unsafe { std::slice::from_raw_parts(at, bytes) }
    }

    /// Sets an input, lowest byte first. Missing bytes are zero, and bits past its width are dropped.
    #[inline]
    pub fn set_bytes(&mut self, port: Port, value: &[u8]) {
        let Slot { at, bytes, width } = self.slots[port.0];
        // SAFETY: the slot lies in this instance.
        let slot = unsafe { std::slice::from_raw_parts_mut(at, bytes) };
        let kept = value.len().min(width.div_ceil(8) as usize);
        slot[..kept].copy_from_slice(&value[..kept]);
        slot[kept..].fill(0);
        slot[(width as usize - 1) / 8] &= 0xFF >> (7 - (width - 1) % 8);
    }

    /// A port's lowest 64 bits.
    #[inline]
    pub fn get(&self, port: Port) -> u64 {
        match *self.bytes(port) {
            [a] => a.into(),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            ref wide => u64::from_le_bytes(*wide.first_chunk().expect("other slots have 8 bytes or more")),
        }
    }

    /// Whether a port of one bit is 1.
    #[inline]
    pub fn is_high(&self, port: Port) -> bool {
        self.bytes(port)[0] != 0
    }

    /// Sets an input. Bits past its width are dropped.
    #[inline]
    pub fn set(&mut self, port: Port, value: impl Into<u64>) {
        let (Slot { at, bytes, width }, value) = (self.slots[port.0], value.into());
        // SAFETY: the slot lies in this instance, and has this size.
        match bytes {
            1 => unsafe { *at = value as u8 & 0xFF >> (8 - width) },
            8 => unsafe { at.cast::<u64>().write_unaligned((value & u64::MAX >> (64 - width)).to_le()) },
            _ => self.set_bytes(port, &value.to_le_bytes()),
        }
    }

    /// [`get`](Self::get) by name, for tests. Panics if there is no such port.
    pub fn peek(&self, name: &str) -> u64 {
        self.get(self.port(name).unwrap())
    }

    /// [`set`](Self::set) by name, for tests. Panics if there is no such port.
    pub fn poke(&mut self, name: &str, value: u64) {
        self.set(self.port(name).unwrap(), value);
    }

    /// Lets the design react to its inputs. Panics if one of its streams breaks the handshake rule.
    #[inline]
    pub fn eval(&mut self) {
        // SAFETY: the instance is live.
        let checker = unsafe { (self.context.library.dut_eval)(self.raw) };
        if !checker.is_null() && self.checks_streams {
            self.fail_handshake(checker);
        }
    }

    #[cold]
    fn fail_handshake(&self, checker: *const c_char) {
        // SAFETY: the shim never frees a checker's path, and its function has no preconditions.
        let (path, withdrawn) = unsafe {
            (CStr::from_ptr(checker).to_string_lossy(), (self.context.library.stream_was_withdrawn)())
        };
        let stream = path.strip_suffix("_handshake").unwrap_or(&path);
        let fault = if withdrawn { "`valid` fell" } else { "`beat` changed" };
        panic!("stream {stream} broke the handshake rule: {fault} before `ready`");
    }

    /// Lets the streams break the handshake rule, for a test whose own inputs break it.
    pub fn ignore_handshake_rule(&mut self) {
        self.checks_streams = false;
    }

    /// Adds the present state of all instances to their waveform, if there is one and the time is new.
    #[inline]
    pub fn record(&mut self, time_ps: u64) {
        let context = &*self.context;
        if context.tracing && context.unrecorded_ps.fetch_max(time_ps + 1, Ordering::Relaxed) <= time_ps {
            // SAFETY: the waveform is open or closed for good, and its instances are on this thread.
            unsafe { (context.library.context_record)(context.raw, time_ps) }
        }
    }

    /// The first half of a 250 MHz cycle for a design with one clock. Afterwards the outputs are what the
    /// rising edge will see.
    pub fn fall(&mut self, clock: Port) {
        self.half_cycle(clock, false);
    }

    /// The second half of that cycle.
    pub fn rise(&mut self, clock: Port) {
        self.half_cycle(clock, true);
    }

    /// Runs one period of this clock.
    pub fn cycle(&mut self, clock: Port) {
        self.fall(clock);
        self.rise(clock);
    }

    fn half_cycle(&mut self, clock: Port, level: bool) {
        self.set(clock, level);
        self.eval();
        self.record(self.cycle_time_ps);
        self.cycle_time_ps += HALF_CYCLE_PS;
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // SAFETY: the waveform reads every instance of its context, so it closes before the first one goes.
        unsafe {
            if self.context.tracing
                && self.context.unrecorded_ps.swap(u64::MAX, Ordering::Relaxed) != u64::MAX
            {
                (self.context.library.context_close_wave)(self.context.raw);
            }
            (self.context.library.dut_free)(self.raw);
        }
    }
}
