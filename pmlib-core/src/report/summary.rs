//! A job's figures in a form that adds up over nodes, in any order.

use std::collections::HashMap;

use super::by_name::{add_all_work, add_by_name};
use super::source::duration;
use crate::annotations::Annotations;
use crate::clock::{Nanos, seconds};
use crate::estimator::{Amount, Flags};
use crate::load::NodeLoad;
use crate::node::Coverage;
use crate::power::{Peak, Profile};
use crate::process::Header;
use crate::timeline::{Stream, StreamDomain};
use crate::wire::{wire_enum, wire_struct};

/// Each list of remarks stops here, so that a summary doesn't grow with the job.
const MAX_REMARKS: usize = 40;

/// One domain's energy, in a form that adds up.
#[derive(Debug, Clone, Default)]
pub struct DomainSum {
    pub name: String,
    pub inside: Option<String>,
    pub in_total: bool,
    pub amount: Amount,
}
wire_struct!(DomainSum { name, inside, in_total, amount });

impl DomainSum {
    pub fn new(domain: &StreamDomain, amount: Amount) -> Self {
        Self {
            name: domain.name.clone(),
            inside: domain.inside.clone(),
            in_total: domain.in_total,
            amount,
        }
    }

    pub fn add_all<'a>(sums: &mut Vec<Self>, parts: impl IntoIterator<Item = &'a Self>) {
        add_by_name(sums, parts, |it| &it.name, |sum, part| sum.amount += part.amount);
    }
}

/// One node's totals, which stay apart when summaries are added.
#[derive(Debug, Clone, Default)]
pub struct NodeRow {
    pub host: String,
    pub coverage: Option<Coverage>,
    pub seconds: f64,
    pub energy: Amount,
    pub domains: Vec<DomainSum>,
    pub load: Option<NodeLoad>,
}
wire_struct!(NodeRow { host, coverage, seconds, energy, domains, load });

/// Whether more of a job is to come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunState {
    #[default]
    Ended,
    /// It is on another node, and has lately recorded nothing.
    Silent,
    Running,
}
wire_enum!(RunState { Ended = 0, Silent = 1, Running = 2 });

/// One region, summed over processes and nodes.
#[derive(Debug, Clone, Default)]
pub struct RegionSum {
    pub path: String,
    pub calls: u64,
    /// Its time, and the same without its children, times the `processes` that had it at once.
    pub seconds: f64,
    pub own_seconds: Option<f64>,
    pub processes: u64,
    pub nodes: u64,
    pub flags: Flags,
    pub work: Vec<(String, f64)>,
    pub energy: Amount,
    pub own_energy: Amount,
    pub domains: Vec<DomainSum>,
    /// The sum of the nodes' mean power while it was open, and how many nodes are in that sum.
    pub watts_sum: f64,
    pub watts_count: u64,
}
wire_struct!(RegionSum {
    path,
    calls,
    seconds,
    own_seconds,
    own_energy,
    processes,
    nodes,
    flags,
    work,
    energy,
    domains,
    watts_sum,
    watts_count
});

/// What a figure counts for against the limit on memory, since each has a copy of its names.
pub(crate) fn figures_for(name: &str, container: Option<&str>) -> usize {
    1 + (name.len() + container.map_or(0, str::len)) / 64
}

impl RegionSum {
    /// What its units from the `first` on count for. Each enclosing region lists them too.
    pub(crate) fn work_figures(&self, first: usize) -> usize {
        match self.work[first..].iter().map(|(unit, _)| figures_for(unit, None)).sum() {
            0_usize => 0,
            own => own.saturating_mul(self.path.split('/').count()),
        }
    }

    /// Adds more calls by the same processes, on the same nodes.
    pub(super) fn add_calls(&mut self, other: &Self) {
        let (processes, nodes) = (self.processes.max(other.processes), self.nodes.max(other.nodes));
        let watts_count = self.watts_count.max(other.watts_count);
        let measured = [&*self, other].into_iter().filter(|it| it.watts_count > 0);
        let (joules, time) = measured.fold((0.0, 1e-12), |(joules, time), it| {
            (joules + it.seconds * it.watts_sum / it.watts_count as f64, time + it.seconds)
        });
        self.absorb(other);
        (self.processes, self.nodes) = (processes, nodes);
        (self.watts_sum, self.watts_count) = (joules / time * watts_count as f64, watts_count);
    }

    /// Adds the calls of other processes.
    pub(crate) fn absorb(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.seconds += other.seconds;
        self.own_seconds = match self.processes {
            0 => other.own_seconds,
            _ => self.own_seconds.zip(other.own_seconds).map(|(sum, part)| sum + part),
        };
        self.processes += other.processes;
        self.nodes += other.nodes;
        self.flags |= other.flags;
        add_all_work(&mut self.work, &other.work);
        self.energy += other.energy;
        self.own_energy += other.own_energy;
        DomainSum::add_all(&mut self.domains, &other.domains);
        self.watts_sum += other.watts_sum;
        self.watts_count += other.watts_count;
    }
}

/// A remark, the first host that made it, and how many did.
#[derive(Debug, Clone)]
pub struct NodeNote {
    pub text: String,
    pub host: String,
    pub hosts: u64,
}
wire_struct!(NodeNote { text, host, hosts });

/// The figures of any number of nodes. Summaries add up, and the last one becomes the report.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// The only part that grows with the number of nodes.
    pub rows: Vec<NodeRow>,
    pub(super) run: String,
    pub(super) program: String,
    pub(super) command: String,
    /// The earliest process's start, in nanoseconds since 1970.
    pub(super) unix_start: Option<Nanos>,
    pub(crate) state: RunState,
    pub(super) simulated: bool,
    pub(super) sysroot: Option<String>,
    pub(crate) processes: u64,
    pub(super) lost_nodes: u64,
    /// Further nodes are missing, and their number is unknown.
    pub(super) lacks_nodes: bool,
    /// Each sensor, and its dynamics on the first node that has it.
    pub(super) sources: Vec<(String, String)>,
    pub(super) conditions: Vec<String>,
    pub(super) regions: Vec<RegionSum>,
    pub(super) outside: RegionSum,
    /// A single node's. Several nodes' comes from the profile.
    pub(super) peak: Option<Peak>,
    pub(crate) profile: Profile,
    pub(super) notes: Vec<String>,
    pub(super) node_notes: Vec<NodeNote>,
    /// The annotations that gave regions, and those that should have.
    pub(crate) annotations: Annotations,
    pub asked_for: Annotations,
}
wire_struct!(Summary {
    rows,
    run,
    program,
    command,
    unix_start,
    state,
    simulated,
    sysroot,
    processes,
    lost_nodes,
    lacks_nodes,
    sources,
    conditions,
    regions,
    outside,
    peak,
    profile,
    notes,
    node_notes,
    annotations,
    asked_for,
});

fn remark(remarks: &mut Vec<String>, text: String) {
    if remarks.len() < MAX_REMARKS && !remarks.contains(&text) {
        remarks.push(text);
    }
}

impl Summary {
    /// Adds other nodes. Their clocks may disagree, so each one's power counts from its own start.
    pub fn absorb(&mut self, other: Self) {
        if self.outside.nodes == 0 {
            self.peak = other.peak;
        } else if other.outside.nodes > 0 {
            self.peak = None;
        }
        self.profile.absorb(&other.profile, 0);
        self.rows.extend(other.rows);
        if self.run.is_empty() {
            (self.run, self.program) = (other.run, other.program);
        }
        self.add_origin(&other.command, other.unix_start);
        self.state = self.state.max(other.state);
        self.simulated |= other.simulated;
        self.sysroot = self.sysroot.take().or(other.sysroot);
        self.processes += other.processes;
        self.lost_nodes += other.lost_nodes;
        self.lacks_nodes |= other.lacks_nodes;
        self.annotations |= other.annotations;
        self.asked_for |= other.asked_for;
        other.sources.into_iter().for_each(|source| self.add_source(source));
        other.conditions.into_iter().for_each(|text| remark(&mut self.conditions, text));
        other.notes.into_iter().for_each(|text| self.add_note(text));
        other.node_notes.into_iter().for_each(|note| self.absorb_node_note(note));
        self.outside.absorb(&other.outside);
        let places: HashMap<_, _> =
            self.regions.iter().enumerate().map(|(place, it)| (it.path.as_str(), place)).collect();
        let places: Vec<_> =
            other.regions.iter().map(|region| places.get(region.path.as_str()).copied()).collect();
        for (region, place) in other.regions.into_iter().zip(places) {
            match place {
                Some(place) => self.regions[place].absorb(&region),
                None => self.regions.push(region),
            }
        }
    }

    /// Takes a unit of work out of all regions.
    pub(crate) fn remove_work(&mut self, unit: &str) {
        let regions = self.regions.iter_mut().chain([&mut self.outside]);
        regions.for_each(|region| region.work.retain(|it| it.0 != unit));
    }

    pub fn add_note(&mut self, text: String) {
        remark(&mut self.notes, text);
    }

    /// Each region's path and energy.
    pub(crate) fn region_amounts(&self) -> impl Iterator<Item = (&str, Amount)> {
        let overlaps = |it: &RegionSum| Flags::OVERLAPPING.when(it.flags.has(Flags::OVERLAPPING));
        self.regions.iter().map(move |it| (&*it.path, it.energy.flagged(overlaps(it))))
    }

    /// Counts a node of which nothing is known.
    pub fn add_lost_node(&mut self, why: &str) {
        self.lost_nodes += 1;
        self.add_note(format!("A node is missing: {why}."));
    }

    /// Counts as lost the nodes by which the launch's `all` exceed those that are known.
    pub(crate) fn expect_nodes(&mut self, all: u64) {
        let missing =
            all.min(u32::MAX.into()).saturating_sub(self.rows.len() as u64 + self.lost_nodes);
        if missing > 0 {
            self.lost_nodes += missing;
            self.add_note(format!(
                "There is no recording from {missing} of the launch's {all} nodes."
            ));
        }
    }

    /// Notes any missing ranks: the recorded nodes had `recorded` of the launch's `all`.
    pub(crate) fn expect_ranks(&mut self, recorded: u64, all: u64) {
        if recorded < all && self.lost_nodes == 0 {
            self.lacks_nodes = true;
            let missing = all - recorded;
            self.add_note(format!("There is no recording from the nodes that ran {missing} of the launch's {all} ranks."));
        }
    }

    /// A measure of the memory that the regions take.
    pub(crate) fn region_figures(&self) -> usize {
        let of_domains = |region: &RegionSum| -> usize {
            region.domains.iter().map(|it| figures_for(&it.name, it.inside.as_deref())).sum()
        };
        self.regions.iter().map(|it| 1 + of_domains(it) + it.work_figures(0)).sum()
    }

    pub(super) fn add_node_note(&mut self, host: &str, text: String) {
        self.absorb_node_note(NodeNote { text, host: host.to_owned(), hosts: 1 });
    }

    fn absorb_node_note(&mut self, note: NodeNote) {
        let has_room = self.node_notes.len() < MAX_REMARKS;
        match self.node_notes.iter_mut().find(|known| known.text == note.text) {
            Some(known) if known.host != note.host => known.hosts += note.hosts,
            None if has_room => self.node_notes.push(note),
            _ => {}
        }
    }

    pub(super) fn add_header(&mut self, header: &Header) {
        if self.run.is_empty() {
            (self.run, self.program) = (header.run.clone(), header.program.clone());
        }
        self.add_origin(&header.command, Some(header.unix_start).filter(|&start| start > 0));
        self.simulated |= header.simulated;
        self.asked_for |= header.annotations;
        self.sysroot = self.sysroot.take().or_else(|| header.sysroot.clone());
        header.notes.iter().for_each(|note| self.add_node_note(&header.host, note.clone()));
        let frequency: Vec<_> =
            header.cpu_frequency.iter().map(|(file, value)| format!("{file} {value}")).collect();
        let caps: Vec<_> =
            header.power_caps.iter().map(|(name, watts)| format!("{name} {watts} W")).collect();
        for (title, items) in [("CPU frequency", frequency), ("Power caps", caps)] {
            if !items.is_empty() {
                remark(&mut self.conditions, format!("{title}: {}.", items.join(", ")));
            }
        }
    }

    fn add_origin(&mut self, command: &str, unix_start: Option<Nanos>) {
        if self.command.is_empty() {
            command.clone_into(&mut self.command);
        }
        self.unix_start = self.unix_start.into_iter().chain(unix_start).min();
    }

    fn add_source(&mut self, source: (String, String)) {
        if self.sources.len() < MAX_REMARKS && self.sources.iter().all(|it| it.0 != source.0) {
            self.sources.push(source);
        }
    }

    pub(super) fn add_sources(
        &mut self,
        streams: &[Stream],
        dynamics: &[String],
        job_seconds: f64,
    ) {
        for (index, stream) in streams.iter().enumerate().filter(|it| !it.1.in_total().is_empty()) {
            let what = format!("{} every {}", stream.description, duration(stream.spacing));
            self.add_source((what, dynamics.get(index).cloned().unwrap_or_default()));
            let averaging = seconds(stream.averaging);
            if stream.domains.iter().any(|it| it.in_total && it.integrated)
                && job_seconds < 4.0 * averaging
            {
                let source = &stream.description;
                self.add_note(format!("{source} averages over {averaging:.2} s, so some of this short job's figure is from before it."));
            }
        }
    }
}
