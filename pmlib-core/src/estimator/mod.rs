//! From one sensor's samples and the node's occupancy to each region's energy. It is arithmetic
//! only, and the same evidence gives the same figures however it arrives. `docs/accuracy.md`
//! explains the method.

mod algebra;
mod amount;
mod bounds;
mod curve;
mod epoch;
mod figures;
mod fit;
mod history;
mod interpolation;
mod judge;
mod learning;
mod model;
mod noise;
mod overlap;
mod response;
mod rivals;
mod rows;
mod scene;
mod search;
mod spares;
mod tally;
mod trial;
mod verdict;
mod why;
mod window;

pub use amount::{Amount, Energy, Flags, PLAUSIBLE};
pub use bounds::{Bounds, Reach};
pub use figures::{Estimate, RegionEstimate, Usage};
pub use scene::Evidence;
pub use why::Why;

use crate::clock::{Nanos, SECOND};
use crate::fault::{Fault, Faults};
use crate::occupancy::{LIFE, OUTSIDE, RegionId, Track};
use crate::own_clock::WANDER;
use crate::timeline::{Sample, Span, Stream, Timing};
use crate::wire::wire_struct;
use epoch::{Epoch, MOST_COLUMNS};
use history::History;
use learning::Learnt;
use overlap::Setting;
use rows::Rows;
use scene::memory_of;
use tally::RegionTallies;

/// The rows of an epoch. The last one has from half as many to half as many again.
const EPOCH_ROWS: usize = 640;
/// An epoch is halved, down to 5 rows, while its first half has this many segments of occupancy.
const MOST_SEGMENTS: usize = 100_000;
/// How far past its last sample an epoch looks at the occupancy.
const LEAD: Nanos = SECOND / 8;

#[derive(Debug, Clone, Default)]
pub struct Estimator {
    pub stream: Stream,
    faults: Faults,
    /// Those of the open epoch, after the last of the one before.
    samples: Vec<Sample>,
    /// Whether each one's time comes from the sensor's own clock.
    are_retimed: Vec<bool>,
    has_own_clock: bool,
    /// The open epoch was not yet full with this many rows.
    sparse_rows: usize,
    /// The tallies, by region, have all of the job's time before this.
    settled_until: Nanos,
    tallies: Vec<RegionTallies>,
    history: History,
    learnt: Learnt,
    /// The same from overlapping calls, which have fits of their own.
    learnt_from_overlaps: Learnt,
    /// What previews of the open epoch have learnt. It has no say in the final figures.
    previewed: Option<Learnt>,
}
wire_struct!(Estimator {
    stream,
    faults,
    samples,
    are_retimed,
    has_own_clock,
    sparse_rows,
    settled_until,
    tallies,
    history,
    learnt,
    learnt_from_overlaps,
    previewed
});

impl Estimator {
    pub fn new(stream: Stream) -> Self {
        Self { stream, ..Self::default() }
    }

    /// Samples must come in order.
    pub fn add(&mut self, mut sample: Sample, is_retimed: bool) {
        sample.microwatts = Vec::new();
        std::mem::take(&mut sample.faults).iter().for_each(|fault| self.add_fault(fault));
        if let Some(last) = self.samples.last() {
            sample.timing.at = sample.timing.at.max(last.timing.at + 1);
        }
        self.samples.push(sample);
        self.are_retimed.push(is_retimed);
    }

    /// A domain whose counter is given up counts as summed from power, for all of the run.
    fn add_fault(&mut self, fault: Fault) {
        self.faults.add(fault);
        let domain = self.stream.domains.get_mut(fault.domain);
        if let Some(domain) = domain.filter(|it| fault.kind.uses_power() && !it.integrated) {
            (domain.integrated, domain.quantum_microjoules) = (true, 0);
            if self.stream.is_integrated() {
                self.stream.dynamics = self.stream.power_dynamics;
                (self.learnt, self.learnt_from_overlaps, self.previewed) = Default::default();
            }
        }
    }

    /// Occupancy before this is of no more use.
    pub fn needs_from(&self) -> Nanos {
        let first = self.samples.first().map_or(0, |it| it.timing.earliest.min(it.timing.at));
        first.saturating_sub(memory_of(&self.stream)).min(self.settled_until)
    }

    /// Settles each full epoch for which the evidence, which is `complete_until` then, suffices.
    pub fn settle(&mut self, evidence: Evidence, complete_until: Nanos) {
        while let Some(rows) = self.full_epoch(evidence, complete_until) {
            self.settle_epoch(rows, self.samples[rows].timing.at, evidence);
        }
    }

    fn full_epoch(&mut self, evidence: Evidence, complete_until: Nanos) -> Option<usize> {
        let is_ready = |&rows: &usize| {
            let last = self.samples.get(rows).map_or(Timing::default(), |it| it.timing);
            self.samples.len() > rows + rows / 2
                && last.latest.max(last.at) + LEAD <= complete_until
        };
        let is_full = |&rows: &usize| {
            let span = Span::new(self.samples[0].timing.at, self.samples[rows].timing.at);
            let segments = evidence.occupancy.tracks.values().map(|track| track.near(span).len());
            rows == EPOCH_ROWS || segments.sum::<usize>() > MOST_SEGMENTS
        };
        let sizes = (0..8).rev().map(|halvings| EPOCH_ROWS >> halvings);
        let mut untried = sizes.filter(|&rows| rows > self.sparse_rows).take_while(is_ready);
        let longest = untried.clone().last();
        let full = untried.find(is_full);
        self.sparse_rows = longest.unwrap_or(self.sparse_rows);
        full
    }

    fn settle_epoch(&mut self, count: usize, until: Nanos, evidence: Evidence) {
        let retimed = self.are_retimed[..=count].iter().filter(|&&it| it).count();
        let wander = (2 * retimed > count).then_some(WANDER);
        let rows = Rows::new(&self.samples[..=count], &self.stream);
        let span = Span::new(self.settled_until, until);
        let epoch = Epoch::new(&rows, span, evidence, wander, MOST_COLUMNS);
        self.tallies.resize(evidence.parents.len().max(1), RegionTallies::default());
        for (region, part) in epoch.tallies(&mut self.learnt) {
            self.tallies[region].add(&part);
        }
        let setting = Setting { rows: &rows, span, wander, evidence };
        for (region, whole) in setting.overlap_tallies(&self.learnt, &mut self.learnt_from_overlaps)
        {
            self.tallies[region].add(&RegionTallies { whole, own: Vec::new() });
        }
        self.history.add(&rows, evidence.occupancy.tracks.get(&LIFE));
        self.samples.drain(..count);
        self.are_retimed.drain(..count);
        self.settled_until = self.settled_until.max(until);
        (self.has_own_clock, self.previewed, self.sparse_rows) = (wander.is_some(), None, 0);
    }

    /// Settles all time up to `until` with the samples so far, so that a sensor that hangs doesn't
    /// keep the occupancy for ever.
    pub fn write_off(&mut self, evidence: Evidence, until: Nanos) {
        while self.samples.len() < 2 || self.last_at() < until {
            self.add(Sample { timing: Timing::exactly(until), ..Sample::default() }, false);
        }
        self.settle_epoch(self.samples.len() - 1, self.last_at(), evidence);
    }

    /// Adds a region's time from before [`Self::settled_until`], which its parent has had as its own.
    pub fn add_late(&mut self, region: RegionId, track: &Track, parents: &[RegionId]) {
        if track.segments().first().is_some_and(|segment| segment.span.start < self.settled_until) {
            let whole = self.history.tallies(track, &self.stream);
            self.tallies.resize(parents.len(), RegionTallies::default());
            if parents[region] != OUTSIDE {
                self.tallies[parents[region]].remove_late_child(&whole);
            }
            self.tallies[region].add(&RegionTallies { whole, own: Vec::new() });
        }
    }

    /// Occupancy from before this comes too late for the fit.
    pub fn settled_until(&self) -> Nanos {
        self.settled_until
    }

    pub fn last_at(&self) -> Nanos {
        self.samples.last().map_or(0, |sample| sample.timing.at)
    }

    /// A copy to finish for figures so far, which seldom has to search for the response.
    pub fn preview(&self) -> Self {
        Self { learnt: self.previewed.as_ref().unwrap_or(&self.learnt).clone(), ..self.clone() }
    }

    pub fn learn_from(&mut self, preview: Self) {
        self.previewed = Some(preview.learnt);
    }

    /// The figures, when nothing more will come. `usage` is by region.
    pub fn finish(&mut self, evidence: Evidence, usage: &[Usage]) -> Estimate {
        self.settle(evidence, Nanos::MAX);
        let seen_until = self.samples.last().map_or(0, |it| it.timing.earliest);
        // A sensor with no row gets one that is a gap, so that its missing time is counted.
        let start = evidence.alive.first().map_or(0, |span| span.start);
        while self.samples.len() < 2 {
            self.add(Sample { timing: Timing::exactly(start), ..Sample::default() }, false);
        }
        let end = evidence.alive.last().map_or(0, |span| span.end);
        self.settle_epoch(self.samples.len() - 1, end, evidence);
        self.estimate(evidence, usage, seen_until)
    }
}
