//! From one sensor's samples and the node's occupancy to each region's energy. It is arithmetic
//! only, and the same evidence gives the same figures however it arrives.
//!
//! # Method
//!
//! A sensor is late and smooths, so a sample mixes the energy of several calls. The energy between
//! samples is therefore regressed on the time that workers spent in each region. Steps 1 to 8 are
//! done for each epoch of about 640 samples (`epoch.rs`), which keeps memory flat.
//!
//! 1. Each pair of neighbouring samples gives a row: an energy and a weight (`rows.rs`).
//! 2. Each region's number of workers becomes a step function (`epoch_occupancy.rs`, `curve.rs`).
//! 3. The sensor's response, which is a lag, a window and a delay, filters those (`response.rs`)
//!    into the columns of a design matrix (`model.rs`).
//! 4. Weighted ridge regression gives each region's power (`algebra.rs`). Forward selection adds
//!    extra terms for power that is uneven within calls, or drifts (`extra_terms.rs`).
//! 5. The response is unknown, so the residual sum of squares is minimised over it by a grid
//!    (`search.rs`) and Gauss-Newton steps (`gauss_newton.rs`). The responses that fit about as
//!    well are kept as alternatives (`confidence_set.rs`), and serve later epochs too
//!    (`response_tracker.rs`).
//! 6. A region's energy is its fitted power times its time, plus its share of the residuals
//!    (`fit.rs`). One with no column gets the power of the rows that it is in (`interpolation.rs`).
//! 7. Its error is a sandwich variance (`noise.rs`) plus bounds on the biases (`uncertainty.rs`).
//! 8. Hard bounds come from the samples' times alone, with no model (`bounds.rs`).
//! 9. The epochs' tallies are added (`tally.rs`, `figures.rs`) and become a figure with a 95 %
//!    interval (`verdict.rs`, `amount.rs`), or the reason why there is none (`why.rs`).
//!
//! Calls that overlap without nesting get regressions of their own (`overlap.rs`). A range that is
//! named after its epochs were closed is estimated from a coarse record (`history.rs`).
//!
//! # Symbols
//!
//! | | |
//! |---|---|
//! | `i`, `dt_i`, `E_i` | A row, its length in seconds, and its energy in joules |
//! | `P` | The epoch's mean power |
//! | `y`, `W` | The rows' energies less `P dt_i`, and the diagonal matrix of their weights `w_i` |
//! | `X`, `L` | The design matrix, in seconds, and the diagonal matrix of ridge penalties |
//! | `b`, `r` | The coefficients, in watts above `P`, and the residuals `y - X b` |
//! | `M` | The mean number of workers |
//! | `s_i`, `T` | A region's share of row `i`, and its seconds times its share of the workers |
//! | `X'`, `u.v` | A transpose, and a dot product |

mod algebra;
mod amount;
mod bounds;
mod confidence_set;
mod curve;
mod epoch;
mod epoch_occupancy;
mod extra_terms;
mod figures;
mod fit;
mod gauss_newton;
mod history;
mod interpolation;
mod model;
mod noise;
mod overlap;
mod response;
mod response_tracker;
mod rows;
mod search;
mod tally;
mod uncertainty;
mod verdict;
mod why;
mod window;

pub use amount::{Amount, Energy, Flags, PLAUSIBLE, RESOLVED_WITHIN};
pub use bounds::{Bounds, Exposure};
pub use epoch_occupancy::Evidence;
pub use figures::{Estimate, RegionEstimate, Usage};
pub use why::Why;

use crate::clock::{Nanos, SECOND};
use crate::fault::{Fault, Faults};
use crate::occupancy::{LIFE, OUTSIDE, RegionId, Track};
use crate::own_clock::WANDER;
use crate::timeline::{Sample, Span, Stream, Timing};
use crate::wire::wire_struct;
use epoch::{Epoch, MOST_COLUMNS};
use epoch_occupancy::sensor_memory;
use history::History;
use overlap::OverlapFit;
use response_tracker::ResponseTracker;
use rows::Rows;
use tally::RegionTallies;

/// The rows of an epoch. A run's last epoch has up to 1.5 times as many, so that it isn't tiny.
const EPOCH_ROWS: usize = 640;
/// An epoch is halved, down to 5 rows, while its first half has this many segments of occupancy.
const MOST_SEGMENTS: usize = 100_000;
/// How far past its last sample an epoch looks at the occupancy.
const LEAD: Nanos = SECOND / 8;

/// Estimates each region's energy from one sensor's samples, an epoch at a time.
#[derive(Debug, Clone, Default)]
pub struct Estimator {
    pub stream: Stream,
    faults: Faults,
    /// The last sample of the previous epoch, and then those of the open one.
    samples: Vec<Sample>,
    /// Whether each sample's time comes from the sensor's own clock.
    are_retimed: Vec<bool>,
    /// Most samples of the last closed epoch were retimed.
    has_own_clock: bool,
    /// The open epoch was not yet full with this many rows.
    sparse_rows: usize,
    /// The tallies, by region, have all of the job's time before this.
    closed_until: Nanos,
    tallies: Vec<RegionTallies>,
    history: History,
    /// What the epochs so far have shown of the sensor's response.
    tracker: ResponseTracker,
    /// The same from overlapping calls, which have fits of their own.
    overlap_tracker: ResponseTracker,
    /// The same from previews of the open epoch. It has no effect on the final figures.
    preview_tracker: Option<ResponseTracker>,
}
wire_struct!(Estimator {
    stream,
    faults,
    samples,
    are_retimed,
    has_own_clock,
    sparse_rows,
    closed_until,
    tallies,
    history,
    tracker,
    overlap_tracker,
    preview_tracker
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
        if fault.kind.uses_power()
            && let Some(domain) = self.stream.domains.get_mut(fault.domain)
            && !domain.integrated
        {
            (domain.integrated, domain.quantum_microjoules) = (true, 0);
            if self.stream.is_integrated() {
                self.stream.dynamics = self.stream.power_dynamics;
                (self.tracker, self.overlap_tracker, self.preview_tracker) = Default::default();
            }
        }
    }

    /// Occupancy before this is of no more use.
    pub fn needs_from(&self) -> Nanos {
        let first = self.samples.first().map_or(0, |it| it.timing.earliest.min(it.timing.at));
        first.saturating_sub(sensor_memory(&self.stream)).min(self.closed_until)
    }

    /// Closes each full epoch. `evidence` must be complete up to `complete_until`.
    pub fn close_epochs(&mut self, evidence: Evidence, complete_until: Nanos) {
        while let Some(rows) = self.full_epoch(evidence, complete_until) {
            self.close_epoch(rows, self.samples[rows].timing.at, evidence);
        }
    }

    /// The number of rows in the next epoch, if it can be closed now.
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

    /// Fits the first `count` rows, adds the job's time up to `until` to the tallies, and drops the
    /// rows.
    fn close_epoch(&mut self, count: usize, until: Nanos, evidence: Evidence) {
        let retimed = self.are_retimed[..=count].iter().filter(|&&it| it).count();
        let wander = (2 * retimed > count).then_some(WANDER);
        let rows = Rows::new(&self.samples[..=count], &self.stream);
        let span = Span::new(self.closed_until, until);
        let epoch = Epoch::new(&rows, span, evidence, wander, MOST_COLUMNS);
        self.tallies.resize(evidence.parents.len().max(1), RegionTallies::default());
        for (region, part) in epoch.tallies(&mut self.tracker) {
            self.tallies[region].add(&part);
        }
        let overlap_fit = OverlapFit { rows: &rows, span, wander, evidence };
        for (region, whole) in overlap_fit.overlap_tallies(&self.tracker, &mut self.overlap_tracker)
        {
            self.tallies[region].add(&RegionTallies { whole, own: Vec::new() });
        }
        self.history.add(&rows, evidence.occupancy.tracks.get(&LIFE));
        self.samples.drain(..count);
        self.are_retimed.drain(..count);
        self.closed_until = self.closed_until.max(until);
        (self.has_own_clock, self.preview_tracker, self.sparse_rows) = (wander.is_some(), None, 0);
    }

    /// Closes all time up to `until`, as a gap where there are no samples, so that a sensor that
    /// hangs doesn't keep the occupancy for ever.
    pub fn close_with_gap(&mut self, evidence: Evidence, until: Nanos) {
        while self.samples.len() < 2 || self.last_at() < until {
            self.add(Sample { timing: Timing::exactly(until), ..Sample::default() }, false);
        }
        self.close_epoch(self.samples.len() - 1, self.last_at(), evidence);
    }

    /// Adds a region's time from epochs that are closed, and takes it out of its parent's own.
    pub fn add_late(&mut self, region: RegionId, track: &Track, parents: &[RegionId]) {
        if track.segments().first().is_some_and(|segment| segment.span.start < self.closed_until) {
            let whole = self.history.tallies(track, &self.stream);
            self.tallies.resize(parents.len(), RegionTallies::default());
            if parents[region] != OUTSIDE {
                self.tallies[parents[region]].remove_late_child(&whole);
            }
            self.tallies[region].add(&RegionTallies { whole, own: Vec::new() });
        }
    }

    /// Occupancy from before this comes too late for the fit.
    pub fn closed_until(&self) -> Nanos {
        self.closed_until
    }

    pub fn last_at(&self) -> Nanos {
        self.samples.last().map_or(0, |sample| sample.timing.at)
    }

    /// A copy to finish for figures so far, which seldom has to search for the response.
    pub fn preview(&self) -> Self {
        Self {
            tracker: self.preview_tracker.as_ref().unwrap_or(&self.tracker).clone(),
            ..self.clone()
        }
    }

    /// Keeps the response that a finished [`Self::preview`] found, for the next preview.
    pub fn learn_from(&mut self, preview: Self) {
        self.preview_tracker = Some(preview.tracker);
    }

    /// The figures, when nothing more will come. `usage` is by region.
    pub fn finish(&mut self, evidence: Evidence, usage: &[Usage]) -> Estimate {
        self.close_epochs(evidence, Nanos::MAX);
        let seen_until = self.samples.last().map_or(0, |it| it.timing.earliest);
        // A sensor with no row gets one that is a gap, so that its missing time is counted.
        let start = evidence.alive.first().map_or(0, |span| span.start);
        while self.samples.len() < 2 {
            self.add(Sample { timing: Timing::exactly(start), ..Sample::default() }, false);
        }
        let end = evidence.alive.last().map_or(0, |span| span.end);
        self.close_epoch(self.samples.len() - 1, end, evidence);
        self.estimate(evidence, usage, seen_until)
    }
}
