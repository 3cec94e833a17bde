//! The clocks of one instance, in femtoseconds.
//!
//! Only rising edges matter to the design. So unless a waveform is written, a clock falls in whichever
//! evaluation comes before its next rise, which saves nearly half of them.

use crate::verilator::{Model, Port};

/// Clocks count femtoseconds, and the other models picoseconds.
pub const FS_PER_PS: u64 = 1000;

/// When a clock rises.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Oscillator {
    /// The time between two rises.
    pub period_fs: u64,
    /// It stands low until then.
    pub first_rise_fs: u64,
}

impl Oscillator {
    /// `phase` is a part of the period, from 0 to 1.
    pub fn new(mhz: f64, ppm: f64, phase: f64) -> Self {
        let period_fs = (1e9 / mhz / (1.0 + ppm / 1e6)).round();
        Self { period_fs: period_fs as u64, first_rise_fs: (period_fs * (1.0 + phase)) as u64 }
    }
}

/// One of an instance's [`Clocks`].
#[derive(Clone, Copy, PartialEq)]
pub struct ClockId(usize);

struct Clock {
    /// The inputs that it drives.
    ports: Vec<Port>,
    period_fs: u64,
    next_rise_fs: u64,
    high: bool,
}

impl Clock {
    fn next_edge_fs(&self, exact: bool) -> u64 {
        if exact && self.high { self.next_rise_fs - self.period_fs / 2 } else { self.next_rise_fs }
    }

    fn drive(&mut self, model: &mut Model, high: bool) {
        self.high = high;
        self.ports.iter().for_each(|&port| model.set(port, high));
    }
}

/// All clocks of one instance, each with the inputs that it drives.
pub struct Clocks {
    all: Vec<Clock>,
    exact: bool,
}

impl Clocks {
    /// `exact` clocks fall in the middle of their periods.
    pub fn new(exact: bool) -> Self {
        Self { all: Vec::new(), exact }
    }

    /// A clock that drives nothing yet. Equal oscillators give the same clock.
    pub fn add(&mut self, Oscillator { period_fs, first_rise_fs }: Oscillator) -> ClockId {
        let is_equal = |clock: &Clock| (clock.period_fs, clock.next_rise_fs) == (period_fs, first_rise_fs);
        ClockId(self.all.iter().position(is_equal).unwrap_or_else(|| {
            self.all.push(Clock { ports: Vec::new(), period_fs, next_rise_fs: first_rise_fs, high: false });
            self.all.len() - 1
        }))
    }

    /// From now on `port` follows `clock`, or stands still.
    pub fn connect(&mut self, port: Port, clock: Option<ClockId>) {
        self.all.iter_mut().for_each(|clock| clock.ports.retain(|&driven| driven != port));
        if let Some(ClockId(index)) = clock {
            self.all[index].ports.push(port);
        }
    }

    /// The time of the next evaluation.
    pub fn next_edge_fs(&self) -> u64 {
        self.all.iter().map(|clock| clock.next_edge_fs(self.exact)).min().expect("an instance has clocks")
    }

    /// Whether this clock's next rise is at `now_fs`.
    pub fn rises(&self, ClockId(index): ClockId, now_fs: u64) -> bool {
        self.all[index].next_rise_fs == now_fs
    }

    /// Evaluates the edges at `now_fs`.
    pub fn tick(&mut self, model: &mut Model, now_fs: u64) {
        let due = |clock: &Clock| clock.next_rise_fs == now_fs && !clock.ports.is_empty();
        if self.exact || self.all.iter().any(due) {
            let rises_again = self.all.iter().any(|clock| clock.high && due(clock));
            for clock in &mut self.all {
                if clock.high && (!self.exact || clock.next_edge_fs(true) == now_fs) {
                    clock.drive(model, false);
                }
            }
            if rises_again {
                model.eval();
            }
            for clock in self.all.iter_mut().filter(|clock| due(clock)) {
                clock.drive(model, true);
            }
            model.eval();
        }
        for clock in self.all.iter_mut().filter(|clock| clock.next_rise_fs == now_fs) {
            clock.next_rise_fs += clock.period_fs;
        }
    }
}
