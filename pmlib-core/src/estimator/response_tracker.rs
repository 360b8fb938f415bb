//! Carries the sensor's response from one epoch to the next, and decides when to search again.
//!
//! A search costs far more than a fit, so it is repeated with exponential back-off. A check, which
//! fits the alternatives and tests for extra terms, also gets rarer while the workload is steady.

use super::algebra::dot;
use super::epoch_occupancy::EpochOccupancy;
use super::extra_terms::{self, FitInput};
use super::gauss_newton::Parameters;
use super::model::Model;
use super::response::{Response, ResponseRange};
use super::search::{Hypothesis, find_hypotheses};
use crate::dynamics::{Dynamics, Limits};
use crate::occupancy::RegionId;
use crate::wire::wire_struct;

/// The search leaves out regions whose time together is less than this fraction.
const NEGLIGIBLE: f64 = 0.005;
/// If this fraction of the time is pooled, the response can't be found, and a search with
/// `FEW_REGIONS` is enough to show that.
const HOPELESS: f64 = 0.25;
const FEW_REGIONS: usize = 6;
/// The search thins each region's curve to this many breakpoints.
const BREAKPOINTS_PER_ROW: usize = 8;
/// The search is repeated after 1, 4, 16 and so on epochs, up to this many.
const LONGEST_PAUSE: u64 = 256;
/// While nothing changes, the fit is checked after a third of the epochs so far, up to this many.
const MOST_UNCHECKED: u64 = 31;

/// What the epochs so far have shown of a sensor's response, and when to look again.
#[derive(Debug, Clone, Default)]
pub struct ResponseTracker {
    /// The response to report with, and then its alternatives.
    responses: Vec<Response>,
    /// Their mean delays span less than a quarter of what the sensor's kind allows.
    is_found: bool,
    /// The workload at the last search.
    searched: Workload,
    /// The epochs between searches, and those until the next.
    pause: u64,
    epochs_left: u64,
    /// The workload at the last check.
    checked: Workload,
    /// The epochs since a fit last needed extra terms, and since one was checked.
    steady: u64,
    unchecked: u64,
    /// The account is of a window, around which the job went on with power that no region explains.
    pub has_busy_ends: bool,
}
wire_struct!(ResponseTracker {
    responses,
    is_found,
    searched,
    pause,
    epochs_left,
    checked,
    steady,
    unchecked,
    has_busy_ends
});

/// A summary of what the program did in an epoch, by which to notice a change.
#[derive(Debug, Clone, Default)]
struct Workload {
    regions: Vec<RegionId>,
    /// Of the rows' energies about the mean power.
    variance: f64,
}
wire_struct!(Workload { regions, variance });

impl Workload {
    fn of(input: FitInput, occupancy: &EpochOccupancy) -> Self {
        let variance =
            dot(&input.series.above_mean, &input.series.above_mean) / input.rows.count() as f64;
        Self { regions: occupancy.curves.keys().copied().collect(), variance }
    }

    /// Whether more than the fraction `allowed` of the time is in regions that are new since
    /// `before`, or the power varies much more.
    fn differ(&self, before: &Self, allowed: f64, occupancy: &EpochOccupancy, end: f64) -> bool {
        let new = self.regions.iter().filter(|it| before.regions.binary_search(it).is_err());
        let new_time: f64 = new.map(|region| occupancy.curves[region].area(0.0, end)).sum();
        new_time > allowed * occupancy.mean_workers * end || self.variance > 2.0 * before.variance
    }
}

/// The hypotheses to fit one epoch under, and how thoroughly.
pub struct EpochResponses {
    /// The one to report, and then its alternatives. Their terms refer to the epoch's whole model.
    pub hypotheses: Vec<Hypothesis>,
    /// They were found from this epoch's rows.
    pub is_fresh: bool,
    /// Whether to test for more extra terms.
    pub tries_extras: bool,
    /// How many epochs the alternatives' bias stands for: this one, and those that went unchecked.
    pub epochs: f64,
}

/// The range of the responses' mean delays.
fn spread(responses: &[Response]) -> f64 {
    let mean_delays = || responses.iter().map(|response| response.mean_delay());
    mean_delays().fold(f64::MIN, f64::max) - mean_delays().fold(f64::MAX, f64::min)
}

/// The model to search with. A region that it leaves out makes the search less sure.
fn searched_model(input: FitInput, occupancy: &EpochOccupancy, by_time: &[RegionId]) -> Model {
    let (end, mut left) = (input.rows.end(), 0.0);
    let is_needed = |region: &RegionId| {
        left += occupancy.curves[region].area(0.0, end);
        left > NEGLIGIBLE * occupancy.mean_workers * end
    };
    let needed = by_time.iter().rposition(is_needed).map_or(0, |last| last + 1);
    let count =
        if input.model.pooled_fraction > HOPELESS { FEW_REGIONS } else { needed.max(FEW_REGIONS) };
    let chosen = &by_time[..count.min(input.model.regions.len() - 1)];
    Model::new(occupancy, input.rows, chosen).thinned(BREAKPOINTS_PER_ROW * input.rows.count())
}

impl ResponseTracker {
    /// The hypotheses for the next epoch. It searches if that is due.
    pub fn responses(
        &mut self,
        input: FitInput,
        occupancy: &EpochOccupancy,
        by_time: &[RegionId],
        range: &ResponseRange,
    ) -> EpochResponses {
        let (has_edges, workload, end) =
            (occupancy.has_edges(input.rows), Workload::of(input, occupancy), input.rows.end());
        // The ends of a long job with no regions are too small a part of it to be worth a search.
        let hardly_matters = by_time.is_empty() && end > 50.0 * spread(&[range.least, range.most]);
        let is_in_doubt = has_edges && !range.is_known();
        let has_new_evidence =
            !self.is_found && workload.differ(&self.searched, 0.2, occupancy, end);
        let mut found = None;
        if is_in_doubt && !hardly_matters {
            self.epochs_left = self.epochs_left.saturating_sub(1);
            if self.epochs_left == 0 || has_new_evidence {
                self.searched = workload.clone();
                found = self.search(input, &searched_model(input, occupancy, by_time), range);
            }
        }
        let is_due = self.unchecked >= (self.steady / 3).min(MOST_UNCHECKED);
        let is_new = workload.differ(&self.checked, 0.0, occupancy, end);
        let (checks, is_fresh) = (found.is_some() || is_due || is_new, found.is_some());
        // A new workload can't have biased the epochs that went unchecked.
        let epochs = if is_new { 1.0 } else { self.unchecked as f64 + 1.0 };
        self.steady += 1;
        if checks {
            (self.checked, self.unchecked) = (workload, 0);
        } else {
            self.unchecked += 1;
        }
        let mut hypotheses = found.unwrap_or_else(|| self.known(range));
        if !(is_in_doubt && checks) {
            hypotheses.truncate(1);
        }
        EpochResponses { hypotheses, is_fresh, tries_extras: has_edges && checks, epochs }
    }

    pub fn is_found(&self) -> bool {
        self.is_found
    }

    /// The hypotheses so far, with no search.
    pub fn known_responses(&self, range: &ResponseRange) -> EpochResponses {
        let mut hypotheses = self.known(range);
        if range.is_known() {
            hypotheses.truncate(1);
        }
        EpochResponses { hypotheses, is_fresh: false, tries_extras: true, epochs: 1.0 }
    }

    pub fn note_uneven_power(&mut self) {
        self.steady = 0;
    }

    fn known(&self, range: &ResponseRange) -> Vec<Hypothesis> {
        let known =
            if self.responses.is_empty() { &range.corners()[..] } else { &self.responses[..] };
        let hypothesis = |response: &Response| Hypothesis {
            parameters: Parameters::plain(range.nearest(
                response.mean_delay(),
                response.window,
                response.lag,
            )),
            is_near_best: false,
        };
        known.iter().map(hypothesis).collect()
    }

    /// Searches, and keeps the responses. `None` if that tells less than was known.
    fn search(
        &mut self,
        input: FitInput,
        model: &Model,
        range: &ResponseRange,
    ) -> Option<Vec<Hypothesis>> {
        let hint = if self.is_found { self.responses.first().copied() } else { None };
        // After two searches in a row have found the response, a local search is enough.
        let is_sure = self.is_found && self.pause >= 4;
        self.pause = (4 * self.pause).clamp(1, LONGEST_PAUSE);
        self.epochs_left = self.pause;
        let mut candidates = extra_terms::candidates(model, input.rows);
        candidates.retain(|extra| extra.moved(model, input.model).is_some());
        let mut found =
            find_hypotheses(FitInput { model, ..input }, range, candidates, hint, is_sure);
        let responses: Vec<_> = found.iter().map(|it| it.parameters.response).collect();
        if self.says_more_than(&responses) {
            return None;
        }
        let is_found = spread(&responses) < spread(&[range.least, range.most]) / 4.0;
        if is_found && !self.is_found {
            (self.pause, self.epochs_left) = (1, 1);
        }
        (self.is_found, self.responses) = (is_found, responses);
        for extras in found.iter_mut().map(|it| &mut it.parameters.extras) {
            *extras = extras.iter().filter_map(|it| it.moved(model, input.model)).collect();
        }
        Some(found)
    }

    /// Whether what was found before is narrower than `responses`, and lies among them.
    fn says_more_than(&self, responses: &[Response]) -> bool {
        let together = [responses, &self.responses[..self.responses.len().min(1)]].concat();
        self.is_found
            && spread(&self.responses) < spread(responses) / 2.0
            && spread(&together) <= spread(responses)
    }

    /// `stated`, with the limits that the marks have shown, if they have.
    pub fn found(&self, stated: Dynamics) -> Option<Dynamics> {
        let limits = |index: usize| {
            let values = || self.responses.iter().map(|response| response.in_nanos()[index]);
            Some(Limits { least: values().min()?, usual: values().next()?, most: values().max()? })
        };
        let found = Dynamics { delay: limits(0)?, window: limits(1)?, lag: limits(2)?, ..stated };
        self.is_found.then_some(found)
    }
}
