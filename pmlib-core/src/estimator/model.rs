//! The linear model of the node's power, and its design matrix.
//!
//! With `n_j` workers in region `j` and none of its children, of `N` on the node:
//!
//! ```text
//! power = sum over j of p_j n_j / M  +  p_base (1 - N / M)  +  extra terms
//! ```
//!
//! So `p_j` is the node's power with `M` workers in that region, and `p_base` is its power with
//! none. Time outside the job is one more region. With `V` the sensor's filter (`response.rs`) and
//! `alive` 1 while the job runs, the columns are:
//!
//! ```text
//! region j          V[n_j] / M
//! outside the job   dt - V[alive]
//! base              V[alive] - V[N] / M
//! ```
//!
//! They add up to `dt`, so fitting `y` gives each power less `P`. A region with no column is pooled
//! with its parent: the model gives both the same power.

use std::rc::Rc;

use super::algebra::{LeastSquares, add_scaled};
use super::curve::Curve;
use super::epoch_occupancy::EpochOccupancy;
use super::response::SensorView;
use super::rows::Rows;
use crate::occupancy::{LIFE, RegionId};

/// The prior standard deviation of each kind of coefficient, in mean powers.
const REGION_RANGE: f64 = 3.0;
const BASE_RANGE: f64 = 0.5;
pub const EXTRA_TERM_RANGE: f64 = 1.0;
/// A region in fewer rows has no column.
pub const FEWEST_ROWS: usize = 3;

/// The penalty for a normal prior with a standard deviation of `range` mean powers, if a row's
/// noise is 1 % of its energy. It is weak, and matters only where columns are nearly collinear.
pub fn ridge(rows: &Rows, range: f64) -> f64 {
    (0.01 * rows.spacing / range).powi(2)
}

/// The regions that have columns in an epoch. Theirs come first, then that of the time outside the
/// job, then the base power's.
#[derive(Clone)]
pub struct Model {
    /// `LIFE`, and then each region after its parent.
    pub regions: Vec<RegionId>,
    /// The column of each one's parent. That of `LIFE` means nothing.
    pub parents: Vec<usize>,
    pub curves: Vec<Rc<Curve>>,
    /// Whether any region is pooled with each column's.
    pub has_pooled: Vec<bool>,
    /// The fraction of the workers' time that is in pooled regions.
    pub pooled_fraction: f64,
    alive: Curve,
    pub mean_workers: f64,
}

/// The regions that can have a column, with those of most time first.
pub fn by_time(occupancy: &EpochOccupancy, rows: &Rows) -> Vec<RegionId> {
    let is_seen_enough = |curve: &Curve| {
        let (mut count, mut next) = (0, 0);
        curve.segments(0.0, rows.end()).any(|(from, to, _)| {
            let first = rows.edges.partition_point(|&edge| edge <= from).saturating_sub(1);
            let end = rows.edges.partition_point(|&edge| edge < to);
            count += end.saturating_sub(first.max(next));
            next = end;
            count >= FEWEST_ROWS
        })
    };
    let seen = occupancy.curves.range(LIFE + 1..).filter(|(_, curve)| is_seen_enough(curve));
    let mut times: Vec<_> = seen.map(|(&id, curve)| (id, curve.area(0.0, rows.end()))).collect();
    times.sort_by(|a, b| b.1.total_cmp(&a.1));
    times.into_iter().map(|(region, _)| region).collect()
}

impl Model {
    pub fn new(occupancy: &EpochOccupancy, rows: &Rows, chosen: &[RegionId]) -> Self {
        let mut chosen = chosen.to_vec();
        chosen.sort_unstable();
        let (mut regions, mut parents) = (vec![LIFE], vec![0]);
        for region in chosen {
            if let Ok(parent) = regions.binary_search(&occupancy.parents[region]) {
                regions.push(region);
                parents.push(parent);
            }
        }
        let curves = regions.iter().map(|region| occupancy.curves[region].clone()).collect();
        let (alive, mean_workers) = (occupancy.alive.clone(), occupancy.mean_workers);
        let has_pooled = vec![false; regions.len()];
        let mut model = Self {
            regions,
            parents,
            curves,
            has_pooled,
            pooled_fraction: 0.0,
            alive,
            mean_workers,
        };
        for (parent, curve) in model.pooled(occupancy) {
            model.has_pooled[parent] = true;
            model.pooled_fraction +=
                curve.area(0.0, rows.end()) / (mean_workers * rows.end()).max(1e-9);
        }
        model
    }

    /// The outermost of the regions that have no column, each with its parent's column.
    pub fn pooled<'a>(&self, occupancy: &'a EpochOccupancy) -> Vec<(usize, &'a Curve)> {
        let others = occupancy.curves.iter().filter(|(id, _)| self.column_of(**id).is_none());
        others
            .filter_map(|(&id, it)| Some((self.column_of(occupancy.parents[id])?, &**it)))
            .collect()
    }

    /// With at most about `breakpoints` in each curve.
    pub fn thinned(mut self, breakpoints: usize) -> Self {
        let busy = self.curves.iter_mut().filter(|curve| curve.breakpoints().len() > breakpoints);
        busy.for_each(|curve| *curve = Rc::new(curve.thinned(breakpoints)));
        self
    }

    pub fn column_of(&self, region: RegionId) -> Option<usize> {
        self.regions.binary_search(&region).ok()
    }

    pub fn children(&self, column: usize) -> impl Iterator<Item = usize> {
        (1..self.regions.len()).filter(move |&child| self.parents[child] == column)
    }

    /// By column: the region's worker-seconds without its children's, over `M`.
    pub fn own_seconds(&self, rows: &Rows) -> Vec<f64> {
        let whole = |column: usize| self.curves[column].area(0.0, rows.end()) / self.mean_workers;
        let mut own: Vec<_> = (0..self.curves.len()).map(whole).collect();
        (1..own.len()).for_each(|child| own[self.parents[child]] -= whole(child));
        own
    }

    pub fn outside_job_column(&self) -> usize {
        self.regions.len()
    }

    pub fn base_column(&self) -> usize {
        self.regions.len() + 1
    }

    /// The design matrix, in seconds.
    pub fn columns(&self, rows: &Rows, view: &SensorView) -> Vec<Vec<f64>> {
        let mut columns: Vec<_> = self.curves.iter().map(|curve| view.of(curve)).collect();
        columns.iter_mut().flatten().for_each(|time| *time /= self.mean_workers);
        let (mut outside_job, mut base) = (rows.lengths.clone(), view.of(&self.alive));
        add_scaled(&mut outside_job, -1.0, &base);
        add_scaled(&mut base, -1.0, &columns[0]);
        // Parents come first, so each child's column still includes its own children.
        for child in 1..columns.len() {
            let (earlier, later) = columns.split_at_mut(child);
            add_scaled(&mut earlier[self.parents[child]], -1.0, &later[0]);
        }
        columns.extend([outside_job, base]);
        columns
    }

    /// The regression on [`Self::columns`].
    pub fn system(&self, rows: &Rows, view: &SensorView, weights: &[f64]) -> LeastSquares {
        let mut system = LeastSquares::new(rows.count());
        for (index, column) in self.columns(rows, view).into_iter().enumerate() {
            let range = if index == self.base_column() { BASE_RANGE } else { REGION_RANGE };
            system.add_column(column, weights, ridge(rows, range));
        }
        system
    }
}
