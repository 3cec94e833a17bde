//! `toroid bench collectives`.

use anyhow::Result;
use serde_json::json;
use toroid_runs::bench::{Setting, collectives};

use super::Common;
use crate::report::{Report, bad_input};

pub fn run(common: Common) -> Result<Report> {
    if common.plot.is_some() {
        return Err(bad_input("`--plot`: this benchmark has no sweep to draw"));
    }
    let config = common.card.load()?;
    let setting = Setting { torus: common.torus.unwrap_or(config.default_torus), config, seed: common.seed };
    let found = collectives::measure(&setting, collectives::SAMPLES)?;
    let metrics = json!({
        "barrier_ns": found.barrier_ns, "allreduce_ns": found.allreduce_ns,
        "software_barrier_ns": found.software_barrier_ns, "software_allreduce_ns": found.software_allreduce_ns,
    });
    let note =
        "host software takes no simulated time; the software twins use recursive doubling over direct PUTs";
    let extra = json!({ "samples": collectives::SAMPLES, "note": note });
    Ok(common.report("collectives", &setting.config, setting.torus, metrics, extra))
}
