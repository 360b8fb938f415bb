//! `pmlib list`

use std::time::{Duration, Instant};

use anyhow::Result;
use pmlib_core::internal::sensors::{Domain, FindingKind, Node};
use pmlib_core::{Counter, Error, Meter, Settings};
use serde::Serialize;

use crate::inspect::Total;
use crate::output::{JsonOption, Table, escaped, number};

/// The least time for which the counters are watched, so that energy summed from power has some.
const LEAST_POLLING: Duration = Duration::from_millis(300);
/// An energy counter's power is awaited for at most this many of its updates.
const UPDATES: u32 = 10;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Show the counters as a tree of what contains what, with live values and what is in the total
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib list                       this node's counters
  PMLIB_BACKENDS=sim pmlib list    those of the simulated node")]
pub struct Args {
    #[command(flatten)]
    json: JsonOption,
}

/// All that `list` says. Its fields are the keys of the JSON.
#[derive(Serialize)]
struct Listing {
    #[serde(flatten)]
    total: Total,
    counters: Vec<ListedCounter>,
    notes: Vec<String>,
}

/// One counter, with its value now.
#[derive(Serialize)]
struct ListedCounter {
    name: String,
    value: Option<f64>,
    unit: &'static str,
    /// Why there is no value.
    error: Option<String>,
    /// Summed from power since this command began.
    integrated: bool,
    domain: Option<String>,
    inside: Option<String>,
    in_total: bool,
    period_seconds: f64,
    resolution: f64,
    source: String,
}

pub fn run(args: Args) -> Result<()> {
    let config = Settings::from_env()?.config;
    let node = Node::discover(&config);
    let domains: Vec<_> = node.sensors.iter().flat_map(|sensor| sensor.domains.clone()).collect();
    let notes = (node.findings.iter())
        .filter(|finding| finding.kind != FindingKind::Absent || domains.is_empty())
        .map(|finding| format!("{}: {}", finding.backend, finding.message))
        .collect();
    let total = Total::of(&node, &config);
    let counters = if domains.is_empty() { Vec::new() } else { poll(&Meter::from_node(node)?) };
    let listing = Listing { total, counters, notes };
    args.json.emit(&listing, || describe(&listing, &domains))
}

/// Polls the counters until their power is known, and then reads each.
fn poll(meter: &Meter) -> Vec<ListedCounter> {
    let start = Instant::now();
    let is_awaited = |counter: &&Counter| {
        matches!(meter.read(counter.name()), Err(Error::PowerUnknown { .. }))
            && start.elapsed() < UPDATES * counter.period().min(LEAST_POLLING)
    };
    while meter.counters().iter().filter(is_awaited).count() > 0 || start.elapsed() < LEAST_POLLING
    {
        std::thread::sleep(POLL_INTERVAL);
    }
    let entry = |counter: &Counter| {
        let reading = meter.read(counter.name());
        ListedCounter {
            name: counter.name().to_owned(),
            value: reading.as_ref().ok().map(|reading| reading.value()),
            unit: counter.unit(),
            integrated: reading.as_ref().is_ok_and(|reading| reading.is_integrated()),
            error: reading.err().map(|error| error.to_string()),
            domain: counter.domain().map(str::to_owned),
            inside: counter.inside().map(str::to_owned),
            in_total: counter.is_in_total(),
            period_seconds: counter.period().as_secs_f64(),
            resolution: counter.resolution(),
            source: counter.source().to_owned(),
        }
    };
    meter.counters().iter().map(entry).collect()
}

impl ListedCounter {
    fn show(&self) -> String {
        number::or_unknown(self.value, |value| match self.unit {
            "J" if self.integrated => "from power".to_owned(),
            "J" => number::joules(value),
            "W" => number::watts(value),
            unit => format!("{value} {unit}").trim_end().to_owned(),
        })
    }
}

fn describe(listing: &Listing, domains: &[Domain]) -> String {
    let mut rest: Vec<_> = listing.counters.iter().collect();
    let mut tree = Table::new(&["domain", ">power", ">energy", ">updates", "in total", "source"]);
    for (indent, domain) in branches(domains, None, "") {
        let [power, energy] = ["power", "energy"].map(|quantity| {
            let name = format!("{}_{quantity}", domain.name);
            rest.iter().position(|entry| entry.name == name).map(|index| rest.remove(index))
        });
        let Some(either) = energy.or(power) else { continue };
        let outermost = std::iter::successors(Some(domain), |inner| {
            domains.iter().find(|outer| inner.inside.as_ref() == Some(&outer.name))
        });
        let standing = match outermost.last() {
            _ if domain.in_total => "yes",
            Some(outer) if outer.in_total => "inside",
            _ => "no",
        };
        tree.row([
            format!("{indent}{}", domain.name),
            power.map(ListedCounter::show).unwrap_or_default(),
            energy.map(ListedCounter::show).unwrap_or_default(),
            number::seconds(either.period_seconds),
            standing.to_owned(),
            either.source.clone(),
        ]);
    }
    let mut others = Table::new(&["other counter", ">value"]);
    rest.iter().for_each(|entry| others.row([entry.name.clone(), entry.show()]));

    let mut text = String::new();
    if !domains.is_empty() {
        text +=
            &format!("{tree}\nA domain's counters are named DOMAIN_power and DOMAIN_energy.\n\n");
    }
    if !rest.is_empty() {
        text += &format!("{others}\n");
    }
    text += &listing.total.describe();
    let errors = listing.counters.iter().filter_map(|entry| entry.error.as_ref());
    let mut remarks: Vec<_> = listing.notes.iter().chain(errors).collect();
    remarks.dedup();
    text.extend(remarks.iter().map(|remark| format!("note: {}\n", escaped(remark))));
    if listing.total.coverage.is_none() || listing.total.partial {
        text += "`pmlib doctor` shows what to ask for.\n";
    }
    text
}

/// The domains inside `outer`, depth first, each with the lines that lead to it.
fn branches<'a>(
    domains: &'a [Domain],
    outer: Option<&str>,
    trunk: &str,
) -> Vec<(String, &'a Domain)> {
    let inner: Vec<_> = domains.iter().filter(|it| it.inside.as_deref() == outer).collect();
    let mut rows = Vec::new();
    for (index, &domain) in inner.iter().enumerate() {
        let (twig, below) = match outer {
            None => ("", ""),
            Some(_) if index + 1 == inner.len() => ("`- ", "   "),
            Some(_) => ("|- ", "|  "),
        };
        rows.push((format!("{trunk}{twig}"), domain));
        rows.extend(branches(domains, Some(&domain.name), &format!("{trunk}{below}")));
    }
    rows
}
