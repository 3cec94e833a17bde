//! The firmware of Toroid's embedded processor. It watches the host and the neighbours, routes around faults, and
//! translates addresses when told to. `docs/processor.md` describes it.
//!
//! One loop does all that in short steps, and sleeps when nothing is pending. So it takes no interrupt.

#![no_std]
#![no_main]

mod findings;
mod hardware;
mod host;
mod log;
mod neighbours;
mod reports;
mod round;
mod supervisor;
mod tables;
mod translator;

use core::arch::{asm, global_asm};

use hardware::{field, get, now_us, read, write};
use log::log;
use supervisor::Supervisor;
use toroid_spec::cpu::{Pending, Placement, local, processor, shared};
use translator::Translator;

/// How often firmware shows life, and looks at what raises no interrupt.
const TICK_US: u32 = 50;
/// The timer's and the external interrupt's bits in `mie`.
const WAKE_UPS: u32 = 1 << 7 | 1 << 11;

global_asm!(
    ".section .text.start",
    ".global _start",
    "_start: li sp, {stack}",
    "la t0, 1f",
    "csrw mtvec, t0",
    "li t0, {wake_ups}",
    "csrw mie, t0",
    "j {main}",
    "1: csrr a0, mcause",
    "csrr a1, mepc",
    "j {trapped}",
    stack = const shared::HOST_BEAT,
    wake_ups = const WAKE_UPS,
    main = sym main,
    trapped = sym trapped,
);

/// Returns what is pending after the translators' questions, which come first. It sleeps unless `busy`.
fn wait(translators: &mut [Translator; 2], busy: bool) -> u32 {
    loop {
        let pending = read(local::PENDING);
        if field!(pending, Pending.questions) & 1 != 0 {
            translators[0].answer();
        }
        if field!(pending, Pending.questions) & 2 != 0 {
            translators[1].answer();
        }
        if busy || pending & (field!(Pending.links = 1) | field!(Pending.alarm = 1)) != 0 {
            return pending;
        } else if pending == 0 {
            // SAFETY: it only waits.
            unsafe { asm!("wfi") };
        }
    }
}

/// Waits as [`wait`] does, and says whether a tick has passed.
#[inline(never)]
fn next_step(translators: &mut [Translator; 2], busy: bool) -> bool {
    let is_tick = field!(wait(translators, busy), Pending.alarm) == 1;
    if is_tick {
        show_life();
    }
    is_tick
}

fn show_life() {
    write(local::ALIVE, 0);
    write(local::ALARM_US, now_us().wrapping_add(TICK_US));
}

extern "C" fn main() -> ! {
    show_life();
    write(local::HOLD, 0);
    log("started", &[]);
    let mut translators = [Translator::new(0), Translator::new(1)];
    loop {
        write(local::LINKS, 0);
        if field!(get(processor::PLACEMENT), Placement.placed) == 1 {
            break;
        }
        next_step(&mut translators, false);
    }
    let (mut supervisor, mut is_tick) = (Supervisor::new(), true);
    loop {
        let busy = supervisor.step(is_tick);
        is_tick = read(local::PENDING) != field!(Pending.links = 1) && next_step(&mut translators, busy);
    }
}

/// A panic is an illegal instruction, and so ends here too. The hardware notices that firmware shows no more life, and goes on without it.
extern "C" fn trapped(cause: u32, pc: u32) -> ! {
    log("stopped by exception # at address #", &[cause, pc]);
    loop {
        core::hint::spin_loop();
    }
}
