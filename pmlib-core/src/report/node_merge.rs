//! Merges the processes of one node, so that its energy counts once however many there are.

mod part;

use std::collections::{BTreeSet, HashMap};

pub use part::NodePart;

use super::by_name::add_all_work;
use super::summary::{DomainSum, NodeRow, RegionSum, Summary};
use crate::attribution::{Amount, Crowd, Flags, LIFE, OUTSIDE, Sketch, dead_counters};
use crate::clock::{Nanos, seconds};
use crate::power::{Peak, Profile};
use crate::process::{Figures, Header, RegionFigures, Role};
use crate::timeline::{Span, Stream, StreamDomain};
use crate::wire::wire_struct;

/// A region is `shared` if, while it was open, this fraction of the other processes was elsewhere.
const MANY_ELSEWHERE: f64 = 0.2;
/// A process can't have claimed a smaller part of its share than one in this many.
const MOST_CORRECTION: f64 = 1e12;

/// When an instrumented process was alive, and which of the node's streams it saw.
#[derive(Debug, Clone, Default)]
pub struct Life {
    pub span: Span,
    pub streams: Vec<usize>,
}
wire_struct!(Life { span, streams });

/// By stream, then domain.
type Amounts = Vec<Vec<Amount>>;

/// What is known of the node apart from its processes' figures.
#[derive(Default)]
pub struct NodeTotals {
    pub time: Nanos,
    /// Without it, the total is the sum of the processes' shares.
    pub energy: Option<Amounts>,
    /// The time and energy of the job while no instrumented process was alive.
    pub bare: Option<(Nanos, Amounts)>,
    pub peak: Option<Peak>,
    pub profile: Profile,
}

#[derive(Clone, Default)]
struct Merged {
    sum: RegionSum,
    amounts: Amounts,
    /// By stream and domain: the whole domain's watts times each process's seconds, and those seconds.
    power: Vec<Vec<(f64, f64)>>,
    /// How many processes had it open at each of the node's instants.
    open_at: Vec<u32>,
}

/// How to put right the share of a stream that a process took.
struct Correction {
    factor: f64,
    /// The seconds' worth of the whole node's power that the corrected share may be off by.
    doubt: f64,
}

pub struct NodeMerge {
    streams: Vec<Stream>,
    crowds: Vec<Crowd>,
    everyone: Crowd,
    expected_figures: usize,
    instants: Vec<Nanos>,
    /// In the order of region ids: the whole life, no region, then paths as first seen.
    regions: Vec<Merged>,
    index_of: HashMap<String, usize>,
    /// What the regions' work counts for against the limits on a recording.
    pub(crate) work_figures: usize,
    pub(crate) most_units: usize,
    row: NodeRow,
    partial: bool,
    /// The names of domains whose counters measure nothing.
    dead: BTreeSet<String>,
    summary: Summary,
}

impl NodeMerge {
    /// `streams` are all that any process saw, and `lives` are those of the instrumented processes.
    pub fn new(streams: Vec<Stream>, lives: Vec<Life>) -> Self {
        let crowd_of = |stream| {
            Crowd::of(
                lives.iter().filter(|life| life.streams.contains(&stream)).map(|life| life.span),
            )
        };
        let alive = Span::union(lives.iter().map(|life| life.span));
        let whole =
            Span::new(alive.first().map_or(0, |it| it.start), alive.last().map_or(0, |it| it.end));
        let mut merge = Self {
            crowds: (0..streams.len()).map(crowd_of).collect(),
            everyone: Crowd::of(lives.iter().map(|life| life.span)),
            expected_figures: lives.len(),
            instants: if lives.len() > 1 {
                Sketch::instants(whole, whole).collect()
            } else {
                Vec::new()
            },
            regions: Vec::new(),
            index_of: HashMap::new(),
            work_figures: 0,
            most_units: 0,
            row: NodeRow::default(),
            partial: false,
            dead: BTreeSet::new(),
            summary: Summary::default(),
            streams,
        };
        merge.regions = vec![merge.new_region(""); OUTSIDE + 1];
        merge
    }

    fn new_region(&self, path: &str) -> Merged {
        let widths = || self.streams.iter().map(|stream| stream.domains.len());
        Merged {
            sum: RegionSum { path: path.to_owned(), ..RegionSum::default() },
            amounts: widths().map(|width| vec![Amount::default(); width]).collect(),
            power: widths().map(|width| vec![(0.0, 0.0); width]).collect(),
            open_at: vec![0; self.instants.len()],
        }
    }

    pub fn add_header(&mut self, header: &Header) {
        self.row.host.clone_from(&header.host);
        self.row.coverage = self.row.coverage.or(header.coverage);
        self.partial |= header.partial;
        self.summary.add_header(header);
    }

    /// A note that the report gives with the host's name. Call it after [`Self::add_header`].
    pub fn add_node_note(&mut self, note: String) {
        self.summary.add_node_note(&self.row.host, note);
    }

    /// `streams` are the indices among the node's of the process's own.
    pub fn add_figures(&mut self, role: Role, streams: &[usize], figures: &Figures) {
        figures.notes.iter().for_each(|note| self.summary.add_note(note.clone()));
        if role != Role::Instrumented {
            return;
        }
        let corrections: Vec<_> = streams
            .iter()
            .zip(&figures.claimed_seconds)
            .map(|it| self.correction(it, figures.life))
            .collect();
        let killed = Flags::INCOMPLETE.when(!figures.finished);
        for (id, region) in
            figures.regions.iter().enumerate().filter(|(id, it)| *id <= OUTSIDE || it.calls > 0)
        {
            let index = if id <= OUTSIDE { id } else { self.index_of_path(&region.path) };
            let merged = &mut self.regions[index];
            let known_units = merged.sum.work.len();
            merged.add_time_and_work(region, killed, &self.instants);
            self.work_figures += merged.sum.work_figures(known_units);
            self.most_units = self.most_units.max(merged.sum.work.len());
            for (own, (domains, correction)) in region.energy.iter().zip(&corrections).enumerate() {
                let sums =
                    merged.amounts[streams[own]].iter_mut().zip(&mut merged.power[streams[own]]);
                for (index, (domain, (sum, power))) in domains.iter().zip(sums).enumerate() {
                    let usual =
                        figures.regions[LIFE].energy.get(own).and_then(|it| it.get(index)?.watts);
                    let watts = usual.unwrap_or(0.0).max(domain.watts.unwrap_or(0.0));
                    let amount = Amount { flags: domain.amount.flags.closed(), ..domain.amount };
                    *sum += correction
                        .as_ref()
                        .map_or(amount, |it| it.apply(amount, watts, id == LIFE));
                    if let Some(watts) = domain.watts {
                        *power = (
                            power.0 + watts * seconds(region.time),
                            power.1 + seconds(region.time),
                        );
                    }
                }
            }
        }
    }

    pub(crate) fn region_count(&self) -> usize {
        self.regions.len()
    }

    fn index_of_path(&mut self, path: &str) -> usize {
        self.index_of.get(path).copied().unwrap_or_else(|| {
            self.index_of.insert(path.to_owned(), self.regions.len());
            self.regions.push(self.new_region(path));
            self.regions.len() - 1
        })
    }

    /// Processes that shared a sampler knew of each other, and need none.
    fn correction(&self, (&stream, &claimed): (&usize, &f64), life: Span) -> Option<Correction> {
        let crowd = &self.crowds[stream];
        let (mean, doubt) = crowd.mean_and_deviation(life);
        let factor = mean * seconds(life.length()) / claimed;
        ((0.0..MOST_CORRECTION).contains(&factor) && (factor - 1.0).abs() > 1e-3)
            .then_some(Correction { factor, doubt })
    }

    fn was_shared(&self, merged: &Merged) -> bool {
        let (mut elsewhere, mut open) = (0.0, 0.0);
        for (&instant, &inside) in self.instants.iter().zip(&merged.open_at) {
            let (alive, inside) = (self.everyone.alive_at(instant) as f64, f64::from(inside));
            elsewhere += inside * (alive - inside).max(0.0) / (alive - 1.0).max(1.0);
            open += inside;
        }
        // A few instants prove little. Then it counts whether the others had the region at all.
        let most_alive = self.everyone.most_alive() as f64;
        let absent = (most_alive - merged.sum.processes as f64) / (most_alive - 1.0).max(1.0);
        if open >= 8.0 * merged.sum.processes as f64 {
            elsewhere > MANY_ELSEWHERE * open
        } else {
            absent > MANY_ELSEWHERE
        }
    }

    fn domains(&self) -> impl Iterator<Item = &StreamDomain> + Clone {
        self.streams.iter().flat_map(|stream| &stream.domains)
    }

    /// The total, and each domain.
    fn sums(&self, amounts: &Amounts, flags: Flags) -> (Amount, Vec<DomainSum>) {
        let sum = |(domain, &amount): (&StreamDomain, &Amount)| {
            let unknown = Amount::default().flagged(Flags::PARTIAL);
            let amount = if self.dead.contains(&domain.name) { unknown } else { amount };
            DomainSum::new(domain, amount.flagged(flags))
        };
        let domains: Vec<_> = self.domains().zip(amounts.iter().flatten()).map(sum).collect();
        let members =
            || domains.iter().filter(|domain| domain.in_total).map(|domain| domain.amount);
        let is_lost = |amount: Amount| !amount.is_measured() && amount.flags.has(Flags::INCOMPLETE);
        let partial = self.partial
            || (members().any(is_lost) && members().any(|amount| amount.is_measured()));
        (members().sum::<Amount>().flagged(flags | Flags::PARTIAL.when(partial)), domains)
    }

    fn mean_watts(&self, merged: &Merged) -> Option<f64> {
        let domains = self.domains().zip(merged.power.iter().flatten());
        let means = domains
            .filter(|(domain, (_, time))| domain.in_total && *time > 0.0)
            .map(|(_, (sum, time))| sum / time);
        means.reduce(|sum, watts| sum + watts)
    }

    pub fn finish(mut self, totals: NodeTotals) -> Summary {
        let mut regions = std::mem::take(&mut self.regions);
        let life = &regions[LIFE];
        let whole = totals.energy.as_ref().unwrap_or(&life.amounts).iter().flatten();
        self.dead =
            dead_counters(self.domains().zip(whole), totals.time).map(str::to_owned).collect();
        for name in self.dead.clone() {
            self.add_node_note(format!("the counter of {name} never moved, so the total lacks it"));
        }
        let unheard = Flags::INCOMPLETE.when((life.sum.processes as usize) < self.expected_figures);
        (self.row.energy, self.row.domains) = match &totals.energy {
            Some(amounts) => self.sums(amounts, Flags::default()),
            None => self.sums(&life.amounts, life.sum.flags | unheard),
        };
        self.row.seconds = seconds(totals.time);
        self.summary.processes = self.expected_figures as u64;

        let outside = &mut regions[OUTSIDE];
        outside.sum.flags |= unheard;
        if let Some((time, amounts)) = &totals.bare {
            outside
                .amounts
                .iter_mut()
                .flatten()
                .zip(amounts.iter().flatten())
                .for_each(|(sum, bare)| *sum += *bare);
            outside.sum.processes = outside.sum.processes.max(1);
            outside.sum.seconds += seconds(*time) * outside.sum.processes as f64;
        }
        let finished = regions.into_iter().skip(OUTSIDE).map(|merged| {
            let flags = merged.sum.flags | Flags::SHARED.when(self.was_shared(&merged));
            let (energy, domains) = self.sums(&merged.amounts, flags);
            let watts = self.mean_watts(&merged);
            let (watts_sum, watts_count) = (watts.unwrap_or(0.0), u64::from(watts.is_some()));
            RegionSum { flags, energy, domains, watts_sum, watts_count, nodes: 1, ..merged.sum }
        });
        let mut finished: Vec<_> = finished.collect();
        self.summary.outside = finished.remove(0);
        self.summary.regions = finished;
        self.summary.add_sources(&self.streams, self.row.seconds);
        Summary { rows: vec![self.row], peak: totals.peak, profile: totals.profile, ..self.summary }
    }
}

impl Merged {
    fn add_time_and_work(&mut self, region: &RegionFigures, flags: Flags, instants: &[Nanos]) {
        self.sum.calls = self.sum.calls.saturating_add(region.calls);
        self.sum.seconds += seconds(region.time);
        self.sum.processes += 1;
        self.sum.flags |= region.flags | flags;
        add_all_work(&mut self.sum.work, &region.work);
        self.open_at
            .iter_mut()
            .zip(instants)
            .for_each(|(open, &instant)| *open += u32::from(region.sketch.was_open(instant)));
    }
}

impl Correction {
    /// `watts` is the domain's mean power, which the power at any moment is taken to be within twice.
    fn apply(&self, amount: Amount, watts: f64, is_whole_life: bool) -> Amount {
        let scaled = amount.scaled(self.factor);
        // A region can't be off by more than it is, unless it is all there is.
        let most = if is_whole_life {
            f64::INFINITY
        } else {
            amount.high.max(amount.joules).max(scaled.high)
        };
        scaled.widened((2.0 * watts * self.doubt).min(most))
    }
}
