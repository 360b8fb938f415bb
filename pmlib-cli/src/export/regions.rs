//! `report --csv`: a report's regions, and its nodes, as one table.

use std::path::Path;

use anyhow::{Context, Result};
use pmlib_core::internal::report::{NodeReport, RegionReport, Report};
use pmlib_core::region::Energy;

use super::csv::{inert, write_row};
use super::draft::write_one;

/// A column's name, and its cell in one row.
type Cell = (String, String);

pub fn write(report: &Report, with_nodes: bool, path: &Path) -> Result<()> {
    // A job that marks no regions would get an empty table.
    let nodes = if with_nodes || report.regions.is_empty() { &report.nodes[..] } else { &[] };
    let regions = report.regions.iter().map(|region| cells(report, Some(region), None));
    let rows = regions.chain(nodes.iter().map(|node| cells(report, None, Some(node))));
    let written = write_one(path, |out, _| {
        let mut table = csv::Writer::from_writer(out);
        write_row(&mut table, cells(report, None, None).into_iter().map(|cell| cell.0))?;
        for row in rows {
            write_row(&mut table, row.into_iter().map(|cell| cell.1))?;
        }
        Ok(table.flush()?)
    });
    written.with_context(|| format!("can't write {}", path.display()))
}

/// The row of a region or of a node. What isn't known, or belongs to the other kind, is empty.
fn cells(report: &Report, region: Option<&RegionReport>, node: Option<&NodeReport>) -> Vec<Cell> {
    let text = |name: &str, text: Option<&str>| (name.into(), inert(text.unwrap_or("")).into());
    let energy = region.map(|it| it.energy).or(node.map(|it| it.energy));
    let share = node.and_then(NodeReport::job_share);
    let mut cells = vec![
        text("kind", Some(if region.is_some() { "region" } else { "node" })),
        text("path", region.map(|it| &*it.path)),
        text("host", node.map(|it| &*it.host)),
        ("calls".into(), region.map(|it| it.calls.to_string()).unwrap_or_default()),
        number("seconds", region.map(|it| it.seconds).or(node.map(|it| it.seconds))),
    ];
    cells.extend(energy_cells("", energy, report.simulated));
    cells.push(number("self_seconds", region.and_then(|it| it.own_seconds)));
    cells.extend(energy_cells("self_", region.map(|it| it.own_energy), report.simulated));
    cells.extend([
        number(
            "node_watts",
            region.map_or(node.and_then(|it| it.energy.watts()), |it| it.node_watts),
        ),
        number("other_load", node.and_then(|it| it.load).map(|load| load.other)),
        number("joules_by_cpu_time", share.and_then(|it| it.joules_by_cpu_time)),
        number("joules_by_cores", share.and_then(|it| it.joules_by_cores)),
    ]);
    cells
}

fn energy_cells(prefix: &str, energy: Option<Energy>, is_simulated: bool) -> Vec<Cell> {
    let simulated = energy.and(is_simulated.then_some("simulated"));
    let Energy { joules, likely_low, likely_high, low, high, flags, .. } =
        energy.unwrap_or_default();
    let numbers = [
        ("joules", joules),
        ("likely_low", likely_low),
        ("likely_high", likely_high),
        ("low", low),
        ("high", high),
    ];
    let flags: Vec<_> = simulated.into_iter().chain(flags.names()).collect();
    let numbers = numbers.map(|(name, value)| number(&format!("{prefix}{name}"), value));
    numbers.into_iter().chain([(format!("{prefix}flags"), flags.join(" "))]).collect()
}

fn number(name: &str, value: Option<f64>) -> Cell {
    (
        name.to_owned(),
        value.filter(|it| it.is_finite()).map(|it| it.to_string()).unwrap_or_default(),
    )
}
