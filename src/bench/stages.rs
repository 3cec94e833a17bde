//! The stages of a PUT, as a table and as a waveform of the signals that end them.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use serde_json::json;
use toroid_runs::bench::stages::Stage;

use crate::report::Report;

const ROW_PIXELS: u32 = 30;
const MARGIN_NS: f64 = 12.0;

pub fn add_to(report: &mut Report, key: &str, stages: &[Stage]) {
    if !stages.is_empty() {
        report.text += &format!("{key:<44}{:>8}{:>8}\n", "cycles", "ns");
    }
    for Stage { name, cycles, ns, .. } in stages {
        report.text += &format!("  {name:<42}{cycles:>8.1}{ns:>8.1}\n");
    }
    report.json[key] = json!(stages);
}

pub fn draw(stages: &[Stage], card: &str, path: &Path) -> Result<()> {
    let pulses: Vec<_> = stages.iter().flat_map(|stage| &stage.pulse).collect();
    let (start, end) = (pulses[0].ns.start - MARGIN_NS, pulses[pulses.len() - 1].ns.end + MARGIN_NS);
    let page = SVGBackend::new(path, (980, 110 + ROW_PIXELS * pulses.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption(format!("an 8-byte PUT on {card}, simulated"), ("sans-serif", 20))
        .margin(16)
        .margin_left(370)
        .x_label_area_size(40)
        .build_cartesian_2d(start..end, 0.0..pulses.len() as f64)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .max_light_lines(0)
        .x_label_formatter(&|ns| format!("{ns:.0}"))
        .x_desc("ns after the store; blue in the source, red in the target")
        .draw()?;
    for (row, pulse) in pulses.iter().rev().enumerate() {
        let (low, high, [rise, fall]) = (row as f64 + 0.2, row as f64 + 0.8, [pulse.ns.start, pulse.ns.end]);
        let colour = super::sweep::COLOURS[usize::from(pulse.is_in_target)];
        let trace = [(start, low), (rise, low), (rise, high), (fall, high), (fall, low), (end, low)];
        chart.draw_series(LineSeries::new(trace, colour.stroke_width(2)))?;
        let (_, top) = chart.backend_coord(&(start, high));
        page.draw(&Text::new(pulse.signal, (8, top + 4), ("sans-serif", 15)))?;
    }
    Ok(page.present()?)
}
