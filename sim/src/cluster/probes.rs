//! Records when signals inside a card are high. It only watches.

use std::ops::Range;

use anyhow::Result;

use crate::verilator::{Model, Port};

/// A time during which a recorded signal was high.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct High {
    /// Its place in the cluster's list.
    pub probe: usize,
    /// From its rise to its fall.
    pub time_ps: Range<u64>,
}

pub struct Probes {
    /// Each with the time of its rise, while it is high.
    signals: Vec<(Port, Option<u64>)>,
    /// In the order of their ends.
    pub highs: Vec<High>,
}

impl Probes {
    pub fn new(model: &mut Model, paths: &[String]) -> Result<Self> {
        let signals = paths.iter().map(|path| Ok((model.probe(path)?, None))).collect::<Result<_>>()?;
        Ok(Self { signals, highs: Vec::new() })
    }

    pub fn sample(&mut self, model: &Model, now_ps: u64) {
        for (probe, (signal, rose_ps)) in self.signals.iter_mut().enumerate() {
            if model.is_high(*signal) {
                rose_ps.get_or_insert(now_ps);
            } else if let Some(rose_ps) = rose_ps.take() {
                self.highs.push(High { probe, time_ps: rose_ps..now_ps });
            }
        }
    }
}
