//! The report: each figure as it may be claimed.

use std::collections::HashMap;

use super::by_name::add_all_work;
use super::summary::{DomainSum, NodeNote, NodeRow, RegionSum, RunState, Summary};
use super::view::View;
use crate::clock::Nanos;
use crate::estimator::{Amount, Energy, Flags, Why};
use crate::load::NodeLoad;
use crate::node::Coverage;
use crate::power::Peak;

const JOULES_PER_KWH: f64 = 3.6e6;

/// A job's final figures, which the table, the JSON and the page all show.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub run: String,
    pub program: String,
    pub command: Option<String>,
    /// In nanoseconds since 1970.
    pub unix_start: Option<Nanos>,
    pub state: RunState,
    pub simulated: bool,
    pub sysroot: Option<String>,
    /// How many were instrumented.
    pub processes: u64,
    /// With the nodes whose recording is lost, which have no row.
    pub node_count: usize,
    pub sources: Vec<String>,
    pub conditions: Vec<String>,
    /// The time of the node that ran longest.
    pub seconds: f64,
    pub peak: Option<Peak>,
    pub energy: Energy,
    /// Summed over nodes by name.
    pub domains: Vec<DomainReport>,
    pub work: Vec<(String, f64)>,
    pub nodes: Vec<NodeReport>,
    /// Each after its parent, in the view's order.
    pub regions: Vec<RegionReport>,
    pub outside: RegionReport,
    pub notes: Vec<String>,
    pub view: View,
    /// The only part of a recorded run that it is on, in seconds from the start.
    pub window: Option<(f64, f64)>,
}

/// One domain's energy, for the job, a node or a region.
#[derive(Debug, Clone)]
pub struct DomainReport {
    pub name: String,
    pub inside: Option<String>,
    pub in_total: bool,
    pub energy: Energy,
}

/// One node's row of a report.
#[derive(Debug, Clone)]
pub struct NodeReport {
    pub host: String,
    pub coverage: Option<Coverage>,
    pub seconds: f64,
    pub energy: Energy,
    pub domains: Vec<DomainReport>,
    pub load: Option<NodeLoad>,
}

/// One region's row of a report, summed over processes and nodes.
#[derive(Debug, Clone, Default)]
pub struct RegionReport {
    pub path: String,
    /// 0 for an outermost region.
    pub depth: usize,
    pub calls: u64,
    /// The mean over the processes that had it side by side.
    pub seconds: f64,
    pub energy: Energy,
    /// Without its children.
    pub own_seconds: Option<f64>,
    pub own_energy: Energy,
    /// A node's mean power while it was open.
    pub node_watts: Option<f64>,
    pub domains: Vec<DomainReport>,
    /// What was added to it, and the same with its descendants'.
    pub work: Vec<(String, f64)>,
    pub work_within: Vec<(String, f64)>,
    /// The best guess at its joules, for ranking only, since it may be unresolved.
    pub weight: f64,
}

impl Energy {
    /// The energy-delay product of something that took `seconds`.
    pub(super) fn edp(&self, seconds: f64) -> Option<f64> {
        self.whole_joules().map(|joules| joules * seconds)
    }

    pub(super) fn work_per_joule(&self, work: f64) -> Option<f64> {
        self.whole_joules().filter(|&joules| joules > 0.0).map(|joules| work / joules)
    }
}

impl Report {
    /// The total in kilowatt-hours.
    pub fn kwh(&self) -> Option<f64> {
        self.energy.joules.map(|joules| joules / JOULES_PER_KWH)
    }

    /// Says that these are the figures of only some of the job's nodes.
    pub fn mark_partial(&mut self) {
        let regions = self.regions.iter_mut().chain([&mut self.outside]);
        let energies = regions.flat_map(|region| [&mut region.energy, &mut region.own_energy]);
        for energy in energies.chain([&mut self.energy]) {
            energy.flags |= Flags::PARTIAL;
        }
    }

    /// The nodes whose total covers all of their time.
    pub fn measured_nodes(&self) -> impl Iterator<Item = &NodeReport> {
        self.nodes.iter().filter(|node| {
            node.energy.covered_seconds > 0.0 && !node.energy.flags.has(Flags::INCOMPLETE)
        })
    }

    /// The measured nodes with the least and the most energy.
    pub fn lowest_and_highest(&self) -> Option<[&NodeReport; 2]> {
        let known = || self.measured_nodes().filter_map(|node| Some((node, node.energy.joules?)));
        let (lowest, _) = known().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let (highest, _) = known().max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some([lowest, highest])
    }

    /// How far the highest node's energy lies above the mean, as a fraction of it.
    pub fn imbalance(&self) -> Option<f64> {
        let joules: Vec<_> = self.measured_nodes().filter_map(|node| node.energy.joules).collect();
        let mean = joules.iter().sum::<f64>() / joules.len() as f64;
        (joules.len() > 1 && mean > 0.0)
            .then(|| joules.iter().copied().fold(0.0, f64::max) / mean - 1.0)
    }
}

pub(crate) fn parent_of(path: &str) -> Option<&str> {
    let mut is_escaped = false;
    let separators = path.bytes().enumerate().filter(|&(_, byte)| {
        let was_escaped = is_escaped;
        is_escaped = byte == b'\\' && !was_escaped;
        byte == b'/' && !was_escaped
    });
    separators.last().map(|(index, _)| &path[..index])
}

/// The paths that enclose `path`, the nearest first.
pub(super) fn ancestors_of(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(parent_of(path), |path| parent_of(path))
}

/// A region's own name, as escaped in its path.
pub fn name_of(path: &str) -> &str {
    parent_of(path).map_or(path, |parent| &path[parent.len() + 1..])
}

fn domains(sums: &[DomainSum], seconds: f64) -> Vec<DomainReport> {
    let resolve = |sum: &DomainSum| DomainReport {
        name: sum.name.clone(),
        inside: sum.inside.clone(),
        in_total: sum.in_total,
        energy: sum.amount.resolve(seconds),
    };
    sums.iter().map(resolve).collect()
}

fn node(row: &NodeRow) -> NodeReport {
    NodeReport {
        host: row.host.clone(),
        coverage: row.coverage,
        seconds: row.seconds,
        energy: row.energy.resolve(row.seconds),
        domains: domains(&row.domains, row.seconds),
        load: row.load,
    }
}

fn region(sum: &RegionSum, flags: Flags) -> RegionReport {
    let seconds = sum.seconds / sum.processes.max(1) as f64;
    let lacks_a_node = (1..sum.nodes).contains(&sum.watts_count) && sum.calls > 0;
    let overlaps = Flags::OVERLAPPING.when(sum.flags.has(Flags::OVERLAPPING));
    let flags = flags | overlaps | Flags::PARTIAL.when(lacks_a_node);
    let energy = sum.energy.flagged(flags).resolve(seconds);
    let own_seconds = sum.own_seconds.map(|own| own / sum.processes.max(1) as f64);
    let own_energy = own_seconds.map(|seconds| sum.own_energy.flagged(flags).resolve(seconds));
    let node_watts = (sum.watts_count > 0).then(|| sum.watts_sum / sum.watts_count as f64);
    RegionReport {
        path: sum.path.clone(),
        depth: 0,
        calls: sum.calls,
        seconds,
        energy,
        own_seconds,
        own_energy: own_energy.unwrap_or_default(),
        node_watts: energy
            .joules
            .and(node_watts.or(energy.watts().map(|watts| watts / sum.nodes.max(1) as f64))),
        domains: domains(&sum.domains, seconds),
        work: sum.work.clone(),
        work_within: sum.work.clone(),
        weight: sum.energy.joules,
    }
}

/// Puts each region after its parent, and gives parents their descendants' work.
fn as_a_tree(regions: Vec<RegionReport>) -> Vec<RegionReport> {
    let places: HashMap<_, _> =
        regions.iter().enumerate().map(|(place, it)| (it.path.as_str(), place)).collect();
    let parents: Vec<_> =
        regions.iter().map(|it| places.get(parent_of(&it.path)?).copied()).collect();
    let mut children = vec![Vec::new(); regions.len() + 1];
    for (place, parent) in parents.iter().enumerate().rev() {
        children[parent.unwrap_or(regions.len())].push(place);
    }
    let (mut regions, mut order) = (regions, Vec::new());
    let mut waiting = children.pop().unwrap_or_default();
    while let Some(place) = waiting.pop() {
        regions[place].depth = parents[place].map_or(0, |parent| regions[parent].depth + 1);
        order.push(place);
        waiting.append(&mut children[place]);
    }
    for &place in order.iter().rev() {
        let mut within = Vec::new();
        add_all_work(&mut within, &regions[place].work_within);
        if let Some(parent) = parents[place] {
            regions[parent].work_within.extend_from_slice(&within);
        }
        regions[place].work_within = within;
    }
    order.into_iter().map(|place| std::mem::take(&mut regions[place])).collect()
}

impl Summary {
    pub fn report(self) -> Report {
        self.report_as(View::default())
    }

    pub fn report_as(self, view: View) -> Report {
        self.with_overlaps_joined().arranged(view).resolve(view)
    }

    fn resolve(&self, view: View) -> Report {
        let node_count = self.rows.len() + self.lost_nodes as usize;
        let with_energy = self.rows.iter().filter(|row| row.energy.is_measured()).count();
        let partial = Flags::PARTIAL.when((1..node_count).contains(&with_energy));
        let seconds = self.rows.iter().map(|row| row.seconds).fold(0.0, f64::max);
        let energy = self
            .rows
            .iter()
            .map(|row| row.energy)
            .sum::<Amount>()
            .flagged(partial)
            .resolve(seconds);
        let (mut summed, mut work) = (Vec::new(), Vec::new());
        DomainSum::add_all(&mut summed, self.rows.iter().flat_map(|row| &row.domains));
        add_all_work(&mut work, self.regions.iter().flat_map(|it| &it.work));

        let peak = self.peak.or_else(|| self.profile.peak());
        let lost = Flags::PARTIAL.when(self.lost_nodes > 0);
        let node_note = |NodeNote { text, host, hosts }: &NodeNote| match hosts {
            _ if node_count == 1 => sentence(text),
            1 => sentence(&format!("On {host}: {text}")),
            _ => sentence(&format!("On {host} and {} more: {text}", hosts - 1)),
        };
        let mut nodes: Vec<_> = self.rows.iter().map(node).collect();
        nodes.sort_by(|a, b| a.host.cmp(&b.host));
        let mut report = Report {
            run: self.run.clone(),
            program: self.program.clone(),
            command: (!self.command.is_empty()).then(|| self.command.clone()),
            unix_start: self.unix_start,
            state: self.state,
            simulated: self.simulated,
            sysroot: self.sysroot.clone(),
            processes: self.processes,
            node_count,
            sources: self.sources.iter().map(source).collect(),
            conditions: self.conditions.clone(),
            seconds,
            // Badly timed steps count in the mean but in no window, and no peak is below the mean.
            peak: peak
                .zip(energy.watts())
                .map(|(peak, mean)| Peak { watts: peak.watts.max(mean), ..peak }),
            energy,
            domains: domains(&summed, seconds),
            work,
            nodes,
            regions: as_a_tree(self.regions.iter().map(|sum| region(sum, lost)).collect()),
            outside: region(&self.outside, partial),
            notes: self
                .node_notes
                .iter()
                .map(node_note)
                .chain(self.notes.iter().cloned())
                .chain(self.annotations.notes(self.asked_for))
                .collect(),
            view,
            window: None,
        };
        // Advice on how to time it better would be of no use.
        if report.outside.energy.why.is_some() && report.outside.seconds < seconds / 100.0 {
            report.outside.energy.why = Some(Why::Leftover);
        }
        if self.lacks_nodes {
            report.mark_partial();
        }
        report.notes.extend(report.parts_note());
        report.notes.extend(report.gaps());
        report
    }
}

impl Report {
    /// Names the nodes and domains that lack time.
    fn gaps(&self) -> Vec<String> {
        let mut gaps = self.nodes.iter().flat_map(|node| {
            // A running job's samples lag a little behind its time.
            let is_only_late = |energy: &Energy| {
                self.state == RunState::Running && energy.covered_seconds > node.seconds - 2.0
            };
            let lacking = node.domains.iter().filter(move |it| {
                it.in_total && it.energy.flags.has(Flags::INCOMPLETE) && !is_only_late(&it.energy)
            });
            lacking.map(move |domain| (node, domain))
        });
        let describe = |(node, domain): (&NodeReport, &DomainReport)| {
            let (name, host, covered, seconds) =
                (&domain.name, &node.host, domain.energy.covered_seconds, node.seconds);
            format!(
                "On {host}, {name} is incomplete: it was measured for {covered:.2} s of {seconds:.2} s."
            )
        };
        let mut notes: Vec<_> = gaps.by_ref().take(4).map(describe).collect();
        let more = gaps.count();
        if more > 0 {
            notes.push(format!("{more} more domains are incomplete."));
        }
        notes
    }
}

fn source((sensor, dynamics): &(String, String)) -> String {
    if dynamics.is_empty() { sensor.clone() } else { format!("{sensor} ({dynamics})") }
}

/// Capitalises only a plain first word, not a name such as `gpu0` or a path.
fn sentence(text: &str) -> String {
    let is_plain = text
        .split(' ')
        .next()
        .is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let (first, rest) =
        text.split_at(usize::from(is_plain && !text.is_empty() && !text.starts_with(' ')));
    format!("{}{}.", first.to_ascii_uppercase(), rest.trim_end_matches('.'))
}
