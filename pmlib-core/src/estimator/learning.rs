//! What is known of a sensor's response, carried from one epoch to the next.

use super::algebra::dot;
use super::model::Model;
use super::response::{Response, ResponseRange};
use super::scene::Scene;
use super::search::{Explanation, explanations};
use super::spares::Fitting;
use super::trial::Guess;
use crate::dynamics::{Dynamics, Limits};
use crate::occupancy::RegionId;
use crate::wire::wire_struct;

/// The search uses only the regions with most time, and blurs those that are very busy.
const SEARCHED_REGIONS: usize = 10;
const KNOTS_PER_ROW: usize = 8;
/// The search is repeated after 1, 2, 4 and so on epochs, up to this many.
const LONGEST_PAUSE: u64 = 32;

#[derive(Debug, Clone, Default)]
pub struct Learnt {
    /// The one to go by, and then some that span the others that fit.
    responses: Vec<Response>,
    /// They are a small part of all that the sensor's kind may have.
    is_found: bool,
    /// Of the last search: the regions that could have a column, and the variance of the rows.
    regions: Vec<RegionId>,
    variance: f64,
    pause: u64,
    epochs_left: u64,
}
wire_struct!(Learnt { responses, is_found, regions, variance, pause, epochs_left });

pub struct Responses {
    /// Never empty. Their spares are those of the epoch's whole model.
    pub explanations: Vec<Explanation>,
    /// They were found from this epoch's rows.
    pub is_fresh: bool,
    pub has_edges: bool,
}

/// How far apart the responses' steps would show.
fn spread(responses: &[Response]) -> f64 {
    let latenesses = || responses.iter().map(|response| response.lateness());
    latenesses().fold(f64::MIN, f64::max) - latenesses().fold(f64::MAX, f64::min)
}

impl Learnt {
    pub fn responses(
        &mut self,
        on: Fitting,
        scene: &Scene,
        by_time: &[RegionId],
        range: &ResponseRange,
    ) -> Responses {
        let has_edges = scene.has_edges(on.rows);
        let whole_spread = spread(&[range.least, range.most]);
        // The ends of a long job with no regions are too small a part of it to be worth a search.
        let hardly_matters = by_time.is_empty() && on.rows.end() > 50.0 * whole_spread;
        let is_open = has_edges && !range.is_known();
        if is_open && !hardly_matters && self.is_due(on, scene, by_time) {
            let model = Model::new(scene, &by_time[..by_time.len().min(SEARCHED_REGIONS)]);
            let model = model.thinned(KNOTS_PER_ROW * on.rows.count());
            let hint = self.responses.first().copied().filter(|_| self.is_found);
            let mut found = explanations(Fitting { model: &model, ..on }, range, hint);
            let responses: Vec<_> = found.iter().map(|it| it.guess.response).collect();
            if !self.says_more_than(&responses) {
                (self.is_found, self.responses) =
                    (spread(&responses) < whole_spread / 4.0, responses);
                for spares in found.iter_mut().map(|it| &mut it.guess.spares) {
                    *spares = spares.iter().filter_map(|it| it.moved(&model, on.model)).collect();
                }
                return Responses { explanations: found, is_fresh: true, has_edges };
            }
        }
        let known =
            if self.responses.is_empty() { &range.corners()[..] } else { &self.responses[..] };
        let explanation = |response: &Response| Explanation {
            guess: Guess::plain(range.nearest(response.lateness(), response.window, response.lag)),
            is_nearby: false,
        };
        let explanations = known.iter().take(if is_open { usize::MAX } else { 1 }).map(explanation);
        Responses { explanations: explanations.collect(), is_fresh: false, has_edges }
    }

    /// Whether to search now. That is also worth it as soon as the program does something new.
    fn is_due(&mut self, on: Fitting, scene: &Scene, by_time: &[RegionId]) -> bool {
        let above_mean = &on.series.above_mean;
        let variance = dot(above_mean, above_mean) / on.rows.count() as f64;
        let new = by_time.iter().filter(|region| self.regions.binary_search(region).is_err());
        let new_time: f64 = new.map(|region| scene.curves[region].area(0.0, on.rows.end())).sum();
        let is_new =
            new_time > 0.2 * scene.mean_workers * on.rows.end() || variance > 2.0 * self.variance;
        if self.epochs_left > 0 && (self.is_found || !is_new) {
            self.epochs_left -= 1;
            return false;
        }
        (self.regions, self.variance, self.epochs_left) = (by_time.to_vec(), variance, self.pause);
        self.regions.sort_unstable();
        self.pause = (2 * self.pause + 1).min(LONGEST_PAUSE - 1);
        true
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
