//! Figures against message size or the number of nodes, as a table, as JSON and as a plot.

use std::path::Path;

use anyhow::{Context, Result};
use plotters::prelude::*;
use serde_json::{Value, json};

use crate::report::Report;

pub const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 90, 181), RGBColor(220, 50, 32), RGBColor(0, 140, 90), RGBColor(110, 110, 110)];

#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Bytes,
    Nodes,
}

pub struct Sweep {
    pub axis: Axis,
    pub name: &'static str,
    pub unit: &'static str,
    pub card: String,
    pub sizes: Vec<u64>,
    /// At most four.
    pub names: &'static [&'static str],
    /// All sizes of the first curve, then of the second, and so on.
    pub values: Vec<f64>,
}

impl Sweep {
    fn curves(&self) -> impl Iterator<Item = (&'static str, &[f64])> {
        self.names.iter().copied().zip(self.values.chunks(self.sizes.len()))
    }

    fn key(&self) -> &'static str {
        if self.axis == Axis::Bytes { "bytes" } else { "nodes" }
    }

    /// Adds the table to the report, and draws `NAME.svg` if there is a folder.
    pub fn add_to(&self, report: &mut Report, folder: Option<&Path>) -> Result<()> {
        report.text += &self.table();
        report.json["sweep"] = self.json();
        let Some(path) = folder.map(|folder| folder.join(format!("{}.svg", self.name))) else {
            return Ok(());
        };
        self.draw(&path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn table(&self) -> String {
        let mut text = format!(
            "{:>10}{}\n",
            self.key(),
            self.names.iter().map(|name| format!("{name:>21}")).collect::<String>()
        );
        for (row, size) in self.sizes.iter().enumerate() {
            let cells: String = self.curves().map(|(_, values)| format!("{:>21.3}", values[row])).collect();
            text += &format!("{size:>10}{cells}\n");
        }
        text
    }

    fn json(&self) -> Value {
        let row = |(row, size)| {
            let mut json = json!({ self.key(): size });
            self.curves()
                .for_each(|(name, values): (_, &[f64])| json[name] = values.get(row).copied().into());
            json
        };
        self.sizes.iter().enumerate().map(row).collect()
    }

    fn draw(&self, path: &Path) -> Result<()> {
        let (low, high) = self
            .values
            .iter()
            .filter(|&&value| value > 0.0)
            .fold((f64::MAX, 0.0), |(low, high), &value| (value.min(low), value.max(high)));
        let (first, last) = (self.sizes[0] as f64, self.sizes[self.sizes.len() - 1] as f64);
        let page = SVGBackend::new(path, (720, 480)).into_drawing_area();
        page.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&page)
            .caption(format!("{} on {}, simulated", self.name, self.card), ("sans-serif", 20))
            .margin(24)
            .x_label_area_size(44)
            .y_label_area_size(64)
            .build_cartesian_2d(
                (first..last.max(2.0 * first)).log_scale().base(2.0),
                (low / 2.0..high * 2.0).log_scale(),
            )?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_label_formatter(&|bytes| format!("{bytes:.0}"))
            .y_label_formatter(&|value| format!("{}", *value as f32))
            .x_desc(if self.axis == Axis::Bytes { "message size (bytes)" } else { "nodes" })
            .y_desc(self.unit)
            .draw()?;
        for ((name, values), colour) in self.curves().zip(COLOURS) {
            let points = self
                .sizes
                .iter()
                .map(|&size| size as f64)
                .zip(values.iter().copied())
                .filter(|&(_, value)| value > 0.0);
            chart
                .draw_series(LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3))?
                .label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
        }
        let corner = if matches!(self.name, "latency" | "allgather") {
            SeriesLabelPosition::UpperLeft
        } else {
            SeriesLabelPosition::LowerMiddle
        };
        chart.configure_series_labels().position(corner).background_style(WHITE).draw()?;
        Ok(page.present()?)
    }
}
