//! What is known of a sensor's response, carried from one epoch to the next.

use super::algebra::dot;
use super::model::Model;
use super::response::{Response, ResponseRange};
use super::scene::Scene;
use super::search::{Explanation, explanations};
use super::spares::{self, Fitting};
use super::trial::Guess;
use crate::dynamics::{Dynamics, Limits};
use crate::occupancy::RegionId;
use crate::wire::wire_struct;

/// The search leaves out regions whose time together is less than this fraction.
const NEGLIGIBLE: f64 = 0.005;
/// If this fraction has no column the response can't be pinned, and a few regions will show that.
const HOPELESS: f64 = 0.25;
const FEW_REGIONS: usize = 6;
/// It blurs the regions that are very busy.
const BREAKPOINTS_PER_ROW: usize = 8;
/// It is repeated after 1, 4, 16 and so on epochs, up to this many.
const LONGEST_PAUSE: u64 = 256;
/// While nothing changes, the fit is checked after a third of the epochs so far, up to this many.
const MOST_UNCHECKED: u64 = 31;

#[derive(Debug, Clone, Default)]
pub struct Learnt {
    /// The one to go by, and then some that span the others that fit.
    responses: Vec<Response>,
    /// They are a small part of all that the sensor's kind may have.
    is_found: bool,
    searched: Habits,
    pause: u64,
    epochs_left: u64,
    checked: Habits,
    /// The epochs since a fit last needed spares, and since one was checked.
    steady: u64,
    unchecked: u64,
    /// The account is of a window, around which the job went on with power that no region explains.
    pub has_busy_ends: bool,
}
wire_struct!(Learnt {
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

/// What the program did in an epoch.
#[derive(Debug, Clone, Default)]
struct Habits {
    regions: Vec<RegionId>,
    /// Of the rows.
    variance: f64,
}
wire_struct!(Habits { regions, variance });

impl Habits {
    fn of(on: Fitting, scene: &Scene) -> Self {
        let variance = dot(&on.series.above_mean, &on.series.above_mean) / on.rows.count() as f64;
        Self { regions: scene.curves.keys().copied().collect(), variance }
    }

    /// Whether more than the fraction `allowed` of the time is in regions that are new since
    /// `before`, or the power varies much more.
    fn differ(&self, before: &Self, allowed: f64, scene: &Scene, end: f64) -> bool {
        let new = self.regions.iter().filter(|it| before.regions.binary_search(it).is_err());
        let new_time: f64 = new.map(|region| scene.curves[region].area(0.0, end)).sum();
        new_time > allowed * scene.mean_workers * end || self.variance > 2.0 * before.variance
    }
}

pub struct Responses {
    /// Never empty. Their spares are those of the epoch's whole model.
    pub explanations: Vec<Explanation>,
    /// They were found from this epoch's rows.
    pub is_fresh: bool,
    pub tries_spares: bool,
    /// How many epochs the rivals' differences stand for: this, and those that went unchecked.
    pub epochs: f64,
}

/// How far apart the responses' steps would show.
fn spread(responses: &[Response]) -> f64 {
    let latenesses = || responses.iter().map(|response| response.lateness());
    latenesses().fold(f64::MIN, f64::max) - latenesses().fold(f64::MAX, f64::min)
}

/// The model to search with. A region that it leaves out makes the search less sure.
fn searched_model(on: Fitting, scene: &Scene, by_time: &[RegionId]) -> Model {
    let (end, mut left) = (on.rows.end(), 0.0);
    let is_needed = |region: &RegionId| {
        left += scene.curves[region].area(0.0, end);
        left > NEGLIGIBLE * scene.mean_workers * end
    };
    let needed = by_time.iter().rposition(is_needed).map_or(0, |last| last + 1);
    let count = if on.model.lumped > HOPELESS { FEW_REGIONS } else { needed.max(FEW_REGIONS) };
    let chosen = &by_time[..count.min(on.model.regions.len() - 1)];
    Model::new(scene, on.rows, chosen).thinned(BREAKPOINTS_PER_ROW * on.rows.count())
}

impl Learnt {
    pub fn responses(
        &mut self,
        on: Fitting,
        scene: &Scene,
        by_time: &[RegionId],
        range: &ResponseRange,
    ) -> Responses {
        let (has_edges, habits, end) =
            (scene.has_edges(on.rows), Habits::of(on, scene), on.rows.end());
        // The ends of a long job with no regions are too small a part of it to be worth a search.
        let hardly_matters = by_time.is_empty() && end > 50.0 * spread(&[range.least, range.most]);
        let is_open = has_edges && !range.is_known();
        let is_lost = !self.is_found && habits.differ(&self.searched, 0.2, scene, end);
        let mut found = None;
        if is_open && !hardly_matters {
            self.epochs_left = self.epochs_left.saturating_sub(1);
            if self.epochs_left == 0 || is_lost {
                self.searched = habits.clone();
                found = self.search(on, &searched_model(on, scene, by_time), range);
            }
        }
        let is_due = self.unchecked >= (self.steady / 3).min(MOST_UNCHECKED);
        let is_new = habits.differ(&self.checked, 0.0, scene, end);
        let (checks, is_fresh) = (found.is_some() || is_due || is_new, found.is_some());
        // What is new has had no part in the epochs before.
        let epochs = if is_new { 1.0 } else { self.unchecked as f64 + 1.0 };
        (self.steady, self.unchecked) =
            (self.steady + 1, if checks { 0 } else { self.unchecked + 1 });
        if checks {
            self.checked = habits;
        }
        let mut explanations = found.unwrap_or_else(|| self.known(range));
        if !(is_open && checks) {
            explanations.truncate(1);
        }
        Responses { explanations, is_fresh, tries_spares: has_edges && checks, epochs }
    }

    pub fn is_found(&self) -> bool {
        self.is_found
    }

    pub fn known_responses(&self, range: &ResponseRange) -> Responses {
        let mut explanations = self.known(range);
        if range.is_known() {
            explanations.truncate(1);
        }
        Responses { explanations, is_fresh: false, tries_spares: true, epochs: 1.0 }
    }

    pub fn note_uneven_power(&mut self) {
        self.steady = 0;
    }

    fn known(&self, range: &ResponseRange) -> Vec<Explanation> {
        let known =
            if self.responses.is_empty() { &range.corners()[..] } else { &self.responses[..] };
        let explanation = |response: &Response| Explanation {
            guess: Guess::plain(range.nearest(response.lateness(), response.window, response.lag)),
            is_nearby: false,
        };
        known.iter().map(explanation).collect()
    }

    /// `None` if it finds out less than was known.
    fn search(
        &mut self,
        on: Fitting,
        model: &Model,
        range: &ResponseRange,
    ) -> Option<Vec<Explanation>> {
        let hint = self.responses.first().copied().filter(|_| self.is_found);
        // What two searches in a row have found needs only to be followed.
        let is_sure = self.is_found && self.pause >= 4;
        self.pause = (4 * self.pause).clamp(1, LONGEST_PAUSE);
        self.epochs_left = self.pause;
        let mut candidates = spares::candidates(model, on.rows);
        candidates.retain(|spare| spare.moved(model, on.model).is_some());
        let mut found = explanations(Fitting { model, ..on }, range, candidates, hint, is_sure);
        let responses: Vec<_> = found.iter().map(|it| it.guess.response).collect();
        if self.says_more_than(&responses) {
            return None;
        }
        let is_found = spread(&responses) < spread(&[range.least, range.most]) / 4.0;
        if is_found && !self.is_found {
            (self.pause, self.epochs_left) = (1, 1);
        }
        (self.is_found, self.responses) = (is_found, responses);
        for spares in found.iter_mut().map(|it| &mut it.guess.spares) {
            *spares = spares.iter().filter_map(|it| it.moved(model, on.model)).collect();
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
