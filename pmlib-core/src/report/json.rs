//! The report as JSON. `docs/reports.md` lists the keys, which are never taken away.

use std::fmt::Write;

use super::footnotes::cause_of;
use super::resolved::{DomainReport, NodeReport, RegionReport, Report};
use super::summary::RunState;
use super::words::{coverage_name, iso_8601};
use crate::clock::seconds;
use crate::estimator::{Energy, Flags};

const FORMAT: u32 = 1;

fn text(value: &str) -> String {
    let mut quoted = String::from('"');
    for c in value.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            _ if c.is_control() => _ = write!(quoted, "\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

fn optional_text(value: Option<&str>) -> String {
    value.map_or("null".to_owned(), text)
}

fn number(value: impl Into<Option<f64>>) -> String {
    value
        .into()
        .filter(|value| value.is_finite())
        .map_or("null".to_owned(), |value| format!("{value:?}"))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

/// A list with an item on each line.
fn rows(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.map(|item| format!("\n  {item}")).collect::<Vec<_>>().join(","))
}

fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>, separator: &str) -> String {
    let fields: Vec<_> =
        fields.into_iter().map(|(key, value)| format!("{}: {value}", text(key))).collect();
    format!("{{{}}}", fields.join(separator))
}

fn object<'a>(members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    fields(members, ", ")
}

fn energy(energy: &Energy) -> String {
    let always = [
        ("joules", number(energy.joules)),
        ("low", number(energy.low)),
        ("high", number(energy.high)),
        ("likely_low", number(energy.likely_low)),
        ("likely_high", number(energy.likely_high)),
        ("covered_seconds", number(energy.covered_seconds)),
        ("flags", list(energy.flags.names().map(text))),
    ];
    let fit = [("fit_low", energy.fit_low), ("fit_high", energy.fit_high)];
    let fit = fit.into_iter().filter_map(|(key, value)| Some((key, number(value?))));
    let why = energy.flags.has(Flags::UNRESOLVED).then(|| ("why", text(&cause_of(energy.why))));
    object(always.into_iter().chain(fit).chain(why))
}

fn domains(domains: &[DomainReport]) -> String {
    list(domains.iter().map(|domain| {
        object([
            ("name", text(&domain.name)),
            ("inside", optional_text(domain.inside.as_deref())),
            ("in_total", domain.in_total.to_string()),
            ("energy", energy(&domain.energy)),
        ])
    }))
}

fn work(work: &[(String, f64)], figure: impl Fn(f64) -> Option<f64>) -> String {
    object(work.iter().map(|(unit, amount)| (unit.as_str(), number(figure(*amount)))))
}

fn node(node: &NodeReport) -> String {
    let share = node.job_share().map(|share| {
        object([
            ("joules_by_cpu_time", number(share.joules_by_cpu_time)),
            ("joules_by_cores", number(share.joules_by_cores)),
        ])
    });
    let always = [
        ("host", text(&node.host)),
        ("coverage", optional_text(node.coverage.map(coverage_name))),
        ("seconds", number(node.seconds)),
        ("energy", energy(&node.energy)),
        ("domains", domains(&node.domains)),
        ("other_load", number(node.load.map(|load| load.other))),
    ];
    object(always.into_iter().chain(share.map(|share| ("job_share", share))))
}

fn time_and_energy(region: &RegionReport) -> [(&'static str, String); 5] {
    [
        ("seconds", number(region.seconds)),
        ("energy", energy(&region.energy)),
        ("node_watts", number(region.node_watts)),
        ("edp", number(region.energy.edp(region.seconds))),
        ("domains", domains(&region.domains)),
    ]
}

fn region(region: &RegionReport) -> String {
    let identity = [("path", text(&region.path)), ("calls", region.calls.to_string())];
    let own_and_work = [
        ("self_seconds", number(region.own_seconds)),
        ("self_energy", energy(&region.own_energy)),
        ("work", work(&region.work, Some)),
        (
            "work_per_joule",
            work(&region.work_within, |amount| region.energy.work_per_joule(amount)),
        ),
    ];
    object(identity.into_iter().chain(time_and_energy(region)).chain(own_and_work))
}

impl Report {
    pub fn to_json(&self) -> String {
        self.to_json_with([])
    }

    /// With `extra` members after the report's own. Each is a key, and a value that is JSON already.
    pub fn to_json_with<'a>(&self, extra: impl IntoIterator<Item = (&'a str, String)>) -> String {
        let advice = self.footnotes().into_iter().map(|footnote| footnote.text());
        let running = match self.state {
            RunState::Ended => "false",
            RunState::Silent => "null",
            RunState::Running => "true",
        };
        let members = [
            ("format", FORMAT.to_string()),
            ("version", text(env!("CARGO_PKG_VERSION"))),
            ("run", text(&self.run)),
            ("program", text(&self.program)),
            ("command", optional_text(self.command.as_deref())),
            ("started", optional_text(self.unix_start.map(iso_8601).as_deref())),
            ("running", running.to_owned()),
            ("from_seconds", number(self.window.map(|(from, _)| from))),
            ("to_seconds", number(self.window.map(|(_, to)| to))),
            ("simulated", self.simulated.to_string()),
            ("sysroot", optional_text(self.sysroot.as_deref())),
            ("sources", list(self.sources.iter().map(|source| text(source)))),
            ("seconds", number(self.seconds)),
            ("mean_watts", number(self.energy.watts())),
            ("peak_watts", number(self.peak.map(|peak| peak.watts))),
            ("peak_window_seconds", number(self.peak.map(|peak| seconds(peak.window)))),
            ("edp", number(self.energy.edp(self.seconds))),
            ("energy", energy(&self.energy)),
            ("kwh", number(self.kwh())),
            ("work", work(&self.work, Some)),
            ("work_per_joule", work(&self.work, |amount| self.energy.work_per_joule(amount))),
            ("node_count", self.node_count.to_string()),
            ("nodes_measured", self.measured_nodes().count().to_string()),
            ("imbalance", number(self.imbalance())),
            ("nodes", rows(self.nodes.iter().map(node))),
            ("regions", rows(self.regions.iter().map(region))),
            ("outside_regions", object(time_and_energy(&self.outside))),
            ("notes", rows(self.notes.iter().cloned().chain(advice).map(|note| text(&note)))),
        ];
        fields(members.into_iter().chain(extra), ",\n ") + "\n"
    }
}
