//! Puts off a death by `SIGINT`, `SIGTERM` or `SIGHUP` until compilers are stopped and temporary files removed.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering};

use libc::{SIG_DFL, SIGHUP, SIGINT, SIGTERM, sighandler_t};

/// The signal that has come, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);
static REPRIEVES: Mutex<usize> = Mutex::new(0);

extern "C" fn note(signal: c_int) {
    PENDING.store(signal, Ordering::SeqCst);
}

fn noting() -> sighandler_t {
    note as extern "C" fn(c_int) as sighandler_t
}

/// Leaves alone a signal that the program ignores, as under `nohup`, or handles itself.
fn swap_handlers(from: sighandler_t, to: sighandler_t) {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // SAFETY: all zeros are a valid `sigaction`, and `note` only stores to an atomic.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            if libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == from {
                libc::signal(signal, to);
            }
        }
    }
}

/// While any exists, those signals are only noted. The process dies of one when the last is dropped.
pub struct Reprieve(());

impl Reprieve {
    /// Begins to put those signals off.
    pub fn start() -> Self {
        let mut count = REPRIEVES.lock().expect("no holder panics");
        swap_handlers(SIG_DFL, noting());
        *count += 1;
        Self(())
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        PENDING.load(Ordering::SeqCst) != 0
    }
}

impl Drop for Reprieve {
    fn drop(&mut self) {
        let mut count = REPRIEVES.lock().expect("no holder panics");
        *count -= 1;
        if *count == 0 {
            swap_handlers(noting(), SIG_DFL);
            match PENDING.swap(0, Ordering::SeqCst) {
                0 => {}
                // SAFETY: it has no preconditions.
                signal => _ = unsafe { libc::raise(signal) },
            }
        }
    }
}
