//! Merges the processes of one node, so that its energy counts once however many there are.

use std::collections::{HashMap, HashSet};

use super::figures::{Figures, RegionFigures};
use super::overlap_sample::OverlapSample;
use super::process_shares::ProcessShares;
use crate::clock::{Nanos, seconds};
use crate::estimator::{Amount, Flags};
use crate::occupancy::{LIFE, OUTSIDE};
use crate::process::Role;
use crate::report::{
    Amounts, NodeFacts, NodeFigures, NodeRegion, RegionSum, add_all_work, parent_of,
};
use crate::timeline::{Span, Stream};

/// A region is `shared` if, while it was open, this fraction of the other processes was elsewhere.
const MANY_ELSEWHERE: f64 = 0.2;
/// A larger factor than this comes from damage, and is not applied.
const MOST_CORRECTION: f64 = 1e12;

/// When an instrumented process was alive, and which of the node's streams it saw.
#[derive(Debug, Clone, Default)]
pub struct Life {
    pub span: Span,
    pub streams: Vec<usize>,
}

/// One region, summed over the processes so far.
#[derive(Clone, Default)]
struct MergedRegion {
    sum: RegionSum,
    amounts: Amounts,
    /// By stream and domain: the whole domain's watts times each process's seconds, and those seconds.
    power: Vec<Vec<(f64, f64)>>,
    /// How many processes had it open at each of the node's instants.
    open_at: Vec<u32>,
}

/// Scales the share of a stream that a process claimed to its true share. Processes with samplers
/// of their own each claimed all of it.
struct Correction {
    factor: f64,
    /// The corrected share may be off by the node's energy of this many seconds.
    uncertainty: f64,
}

/// Adds up the stored figures of a node's processes, one process at a time.
pub struct NodeMerge {
    streams: Vec<Stream>,
    /// By stream, among the processes that saw it.
    shares: Vec<ProcessShares>,
    everyone: ProcessShares,
    expected_figures: usize,
    instants: Vec<Nanos>,
    /// In the order of region ids: the whole life, no region, then paths as first seen.
    regions: Vec<MergedRegion>,
    index_of: HashMap<String, usize>,
    /// What the regions' work counts for against the limits on a recording.
    pub work_figures: usize,
    pub most_units: usize,
    pub facts: NodeFacts,
}

impl NodeMerge {
    /// `streams` are all that any process saw, and `lives` are those of the instrumented processes.
    pub fn new(streams: Vec<Stream>, lives: Vec<Life>) -> Self {
        let shares_of = |stream| {
            ProcessShares::of(
                lives.iter().filter(|life| life.streams.contains(&stream)).map(|life| life.span),
            )
        };
        let alive = Span::union(lives.iter().map(|life| life.span));
        let whole =
            Span::new(alive.first().map_or(0, |it| it.start), alive.last().map_or(0, |it| it.end));
        let mut merge = Self {
            shares: (0..streams.len()).map(shares_of).collect(),
            everyone: ProcessShares::of(lives.iter().map(|life| life.span)),
            expected_figures: lives.len(),
            instants: if lives.len() > 1 {
                OverlapSample::instants(whole).collect()
            } else {
                Vec::new()
            },
            regions: Vec::new(),
            index_of: HashMap::new(),
            work_figures: 0,
            most_units: 0,
            facts: NodeFacts::default(),
            streams,
        };
        merge.regions = vec![merge.new_region(""); OUTSIDE + 1];
        merge
    }

    fn new_region(&self, path: &str) -> MergedRegion {
        let widths = || self.streams.iter().map(|stream| stream.domains.len());
        MergedRegion {
            sum: RegionSum { path: path.to_owned(), ..RegionSum::default() },
            amounts: widths().map(|width| vec![Amount::default(); width]).collect(),
            power: widths().map(|width| vec![(0.0, 0.0); width]).collect(),
            open_at: vec![0; self.instants.len()],
        }
    }

    /// `streams` are the indices among the node's of the process's own.
    pub fn add_figures(&mut self, role: Role, streams: &[usize], figures: &Figures) {
        figures.notes.iter().for_each(|note| self.facts.summary.add_note(note.clone()));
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

    pub fn region_count(&self) -> usize {
        self.regions.len()
    }

    fn index_of_path(&mut self, path: &str) -> usize {
        self.index_of.get(path).copied().unwrap_or_else(|| {
            self.index_of.insert(path.to_owned(), self.regions.len());
            self.regions.push(self.new_region(path));
            self.regions.len() - 1
        })
    }

    /// `None` if the claim was right, as it is where processes shared a sampler.
    fn correction(&self, (&stream, &claimed): (&usize, &f64), life: Span) -> Option<Correction> {
        let process_shares = &self.shares[stream];
        let (mean, uncertainty) = process_shares.mean_and_deviation(life);
        let factor = mean * seconds(life.length()) / claimed;
        ((0.0..MOST_CORRECTION).contains(&factor) && (factor - 1.0).abs() > 1e-3)
            .then_some(Correction { factor, uncertainty })
    }

    /// Whether the region gets the `shared` flag.
    fn was_shared(&self, merged: &MergedRegion) -> bool {
        let (mut elsewhere, mut open) = (0.0, 0.0);
        for (&instant, &inside) in self.instants.iter().zip(&merged.open_at) {
            let (alive, inside) = (self.everyone.alive_at(instant) as f64, f64::from(inside));
            elsewhere += inside * (alive - inside).max(0.0) / (alive - 1.0).max(1.0);
            open += inside;
        }
        // With too few sampled instants, go by how many processes never had the region.
        let most_alive = self.everyone.most_alive() as f64;
        let absent = (most_alive - merged.sum.processes as f64) / (most_alive - 1.0).max(1.0);
        if open >= 8.0 * merged.sum.processes as f64 {
            elsewhere > MANY_ELSEWHERE * open
        } else {
            absent > MANY_ELSEWHERE
        }
    }

    /// The node's `total` is for all of the job's `time`. `uninstrumented` is the job's time and
    /// energy while no instrumented process was alive.
    pub fn finish(
        mut self,
        (time, total): (Nanos, Amounts),
        uninstrumented: (Nanos, Amounts),
    ) -> NodeFigures {
        let mut regions = std::mem::take(&mut self.regions);
        let lacks_figures = (regions[LIFE].sum.processes as usize) < self.expected_figures;
        let outside = &mut regions[OUTSIDE];
        outside.sum.flags |= Flags::INCOMPLETE.when(lacks_figures);
        let sums = outside.amounts.iter_mut().flatten();
        sums.zip(uninstrumented.1.iter().flatten())
            .for_each(|(sum, uninstrumented)| *sum += *uninstrumented);
        outside.sum.processes = outside.sum.processes.max(1);
        outside.sum.seconds += seconds(uninstrumented.0) * outside.sum.processes as f64;

        let parents: HashSet<_> = self.index_of.keys().filter_map(|path| parent_of(path)).collect();
        let finished = regions.into_iter().skip(OUTSIDE).map(|merged| {
            let flags = merged.sum.flags | Flags::SHARED.when(self.was_shared(&merged));
            let mean = |&(sum, time): &(f64, f64)| (time > 0.0).then(|| sum / time);
            let watts = merged.power.iter().map(|it| it.iter().map(mean).collect()).collect();
            // Threads may each have claimed all of the node, so a parent's own part is unknown.
            let is_leaf = !parents.contains(&*merged.sum.path);
            let own = if is_leaf { merged.amounts.clone() } else { Vec::new() };
            let own_seconds = is_leaf.then_some(merged.sum.seconds);
            let sum = RegionSum { flags, own_seconds, ..merged.sum };
            NodeRegion { sum, whole: merged.amounts, own, watts }
        });
        let mut regions: Vec<_> = finished.collect();
        let (outside, Self { facts, streams, .. }) = (regions.remove(0), self);
        NodeFigures { facts, streams, time, total, outside, regions, ..NodeFigures::default() }
    }
}

impl MergedRegion {
    fn add_time_and_work(&mut self, region: &RegionFigures, flags: Flags, instants: &[Nanos]) {
        self.sum.calls = self.sum.calls.saturating_add(region.calls);
        self.sum.seconds += seconds(region.time);
        self.sum.processes += 1;
        self.sum.flags |= region.flags | flags;
        add_all_work(&mut self.sum.work, &region.work);
        self.open_at.iter_mut().zip(instants).for_each(|(open, &instant)| {
            *open += u32::from(region.overlap_sample.was_open(instant))
        });
    }
}

impl Correction {
    /// `watts` is the domain's mean power. The power is assumed never to exceed twice that.
    fn apply(&self, amount: Amount, watts: f64, is_whole_life: bool) -> Amount {
        let scaled = amount.scaled(self.factor);
        // A region's added error is capped at its own energy. That of the whole life is not.
        let most = if is_whole_life {
            f64::INFINITY
        } else {
            amount.high.max(amount.joules).max(scaled.high)
        };
        scaled.widened((2.0 * watts * self.uncertainty).min(most))
    }
}
