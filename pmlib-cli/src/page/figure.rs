//! A run as one figure for a paper: energy by region, and power over time.

use anyhow::Result;
use pmlib_core::internal::recording::Run;
use pmlib_core::internal::report::{Report, Unit};
use pmlib_core::region::Flags;

use super::svg::Svg;
use super::{region_energy, timeline};

/// The text of an SVG file. `report` is that of `run`, or of the `window` in it, which is in seconds
/// from the run's start.
pub fn figure(run: &Run, report: &Report, window: Option<(f64, f64)>) -> Result<String> {
    let mut svg = Svg::default();
    if !report.regions.is_empty() {
        region_energy::draw(&mut svg, report);
        svg.bottom += 8.0;
    }
    timeline::draw(&mut svg, run, report, window)?;

    let energy = &report.energy;
    let mut total = region_energy::figure(energy, Unit::for_total(energy));
    if energy.flags != Flags::default() {
        total += &format!(" ({})", Vec::from_iter(energy.flags.names()).join(", "));
    }
    let part = window.map(|(from, to)| format!(" from {}", timeline::range_text(from, to)));
    let title = format!("Energy of {}{}", report.program, part.unwrap_or_default());
    svg.note(&format!("{title}: {total}."));
    if let Some(root) = &report.sysroot {
        svg.note(&format!("Sensors were read under PMLIB_SYSROOT={root}"));
    }
    Ok(format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}", svg.finish(&title)))
}
