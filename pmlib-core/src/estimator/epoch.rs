//! One epoch from rows to tallies. It fits the regions that have columns, interpolates the others,
//! and adds each one's hard bounds. A parent's own figure is what its children leave.

use std::collections::BTreeMap;

use super::bounds::{Bounds, RowSupports};
use super::curve::Curve;
use super::epoch_occupancy::{EpochOccupancy, Evidence, Presence, in_seconds, sensor_memory};
use super::extra_terms::FitInput;
use super::fit::Problem;
use super::interpolation::Interpolation;
use super::model::{self, Model};
use super::response::ResponseRange;
use super::response_tracker::{EpochResponses, ResponseTracker};
use super::rows::{RowEnergies, Rows};
use super::tally::{Bias, RegionTallies, Tally};
use crate::occupancy::{LIFE, RegionId};
use crate::timeline::{DomainSet, Span};

/// The time that a fit takes grows with the square of this.
pub const MOST_COLUMNS: usize = 64;
/// There are at least this many rows for each column.
const ROWS_PER_COLUMN: usize = 4;
/// So few columns are allowed whatever the number of rows.
const FEWEST_COLUMNS: usize = 4;
/// A region with no column is sparse, and can get no figure, if each call fills less than this of a
/// row, and all of them less than `SPARSE_FILL` of the rows from the first to the last.
const SPARSE_CALL: f64 = 0.5;
const SPARSE_FILL: f64 = 0.02;
/// With fewer rows, a window's ends say more of the response than its inside does.
const FEWEST_INNER_ROWS: usize = 16;

/// The rows that are fitted at once, with the occupancy and the model for them.
pub struct Epoch<'a> {
    rows: &'a Rows<'a>,
    occupancy: EpochOccupancy<'a>,
    range: ResponseRange,
    /// The regions that could have a column, with those of most time first.
    by_time: Vec<RegionId>,
    model: Model,
    supports: RowSupports,
    /// When the sensor should have been measuring, in the rows' seconds.
    watched: Vec<(f64, f64)>,
}

/// A region whose parent is yet to be tallied.
struct Child<'a> {
    curve: &'a Curve,
    has_column: bool,
    tallies: Vec<Tally>,
}

/// One epoch's result, for each region that had workers.
type Tallies = BTreeMap<RegionId, RegionTallies>;

impl<'a> Epoch<'a> {
    /// All the time whose occupancy matters to an epoch.
    pub fn occupancy_span(rows: &Rows, span: Span) -> Span {
        let [first, last] = [0, rows.count()].map(|it| rows.samples[it].timing);
        let start =
            span.start.min(first.earliest.min(first.at).saturating_sub(sensor_memory(rows.stream)));
        Span::new(start, span.end.max(last.latest.max(last.at).saturating_add(super::LEAD)))
    }

    /// `span` is the job's time that it answers for, which may reach beyond the rows.
    pub fn new(
        rows: &'a Rows,
        span: Span,
        evidence: Evidence<'a>,
        wander: Option<f64>,
        most_columns: usize,
    ) -> Self {
        let occupancy = EpochOccupancy::new(evidence, Self::occupancy_span(rows, span), rows);
        let by_time = model::by_time(&occupancy, rows);
        let columns = (rows.count() / ROWS_PER_COLUMN).max(FEWEST_COLUMNS).min(most_columns);
        Self {
            model: Model::new(&occupancy, rows, &by_time[..by_time.len().min(columns)]),
            range: ResponseRange::of(rows, wander),
            supports: RowSupports::new(rows),
            watched: span
                .parts_of(evidence.watched)
                .map(|it| in_seconds(it, rows.origin))
                .collect(),
            rows,
            occupancy,
            by_time,
        }
    }

    /// Each region's tallies. It searches for the sensor's response if that is due.
    pub fn tallies(&self, tracker: &mut ResponseTracker) -> Tallies {
        let (rows, essential) = (self.rows, self.rows.stream.essential());
        let mut known = rows.known(essential);
        if tracker.has_busy_ends {
            self.leave_out_ends(&mut known);
        }
        let series = rows.series(essential, &known);
        let input = FitInput { model: &self.model, rows, series: &series };
        let responses = tracker.responses(input, &self.occupancy, &self.by_time, &self.range);
        let (tallies, is_uneven) = self.tallies_for(&responses);
        if is_uneven {
            tracker.note_uneven_power();
        }
        tallies
    }

    /// Makes gaps of the rows that may show time outside a window, since they would make every
    /// response seem to fit badly.
    fn leave_out_ends(&self, known: &mut [bool]) {
        let is_inside = |row: usize| {
            let (from, to) = self.supports.span_of(row);
            self.occupancy.alive.area(from, to) > to - from - 1e-6
        };
        if (0..known.len()).filter(|&row| is_inside(row)).count() >= FEWEST_INNER_ROWS {
            known.iter_mut().enumerate().for_each(|(row, known)| *known &= is_inside(row));
        }
    }

    /// The same with no search for the sensor's response.
    pub fn tallies_given(&self, tracker: &ResponseTracker) -> Tallies {
        self.tallies_for(&tracker.known_responses(&self.range)).0
    }

    /// Also returns whether the fit needed extra terms.
    fn tallies_for(&self, responses: &EpochResponses) -> (Tallies, bool) {
        let (rows, width) = (self.rows, self.rows.stream.domains.len());
        let blank = |&region: &RegionId| {
            (region, RegionTallies { whole: vec![Tally::default(); width], own: Vec::new() })
        };
        let mut tallies: Tallies = self.occupancy.curves.keys().map(blank).collect();
        for parent in
            self.occupancy.curves.keys().filter_map(|&region| self.occupancy.parent(region))
        {
            tallies.entry(parent).or_default().own.resize(width, Tally::default());
        }
        let mut by_gaps = BTreeMap::<Vec<bool>, Vec<usize>>::new();
        for domain in 0..width {
            by_gaps.entry(rows.known(DomainSet(1 << domain))).or_default().push(domain);
        }
        let mut is_uneven = false;
        for (known, domains) in &by_gaps {
            is_uneven |= self.tally_domains(domains, known, responses, &mut tallies);
        }
        (tallies, is_uneven)
    }

    /// For `domains` that are all `known` in the same rows. Returns whether the fit needed extra
    /// terms.
    fn tally_domains(
        &self,
        domains: &[usize],
        known: &[bool],
        responses: &EpochResponses,
        tallies: &mut Tallies,
    ) -> bool {
        let (rows, model) = (self.rows, &self.model);
        let series: Vec<_> =
            domains.iter().map(|&it| rows.series(DomainSet(1 << it), known)).collect();
        let set = DomainSet(domains.iter().map(|domain| 1 << domain).sum());
        let essential = DomainSet(set.0 & rows.stream.essential().0);
        let sum = rows.series(if essential.is_empty() { set } else { essential }, known);
        let [covered, missing] = self.covered_and_missing(known);
        let present = |&id: &RegionId| (id, self.occupancy.presence(id, &covered));
        let presences: BTreeMap<_, _> = self.occupancy.curves.keys().map(present).collect();
        let seconds: Vec<_> = model.regions.iter().map(|region| presences[region].share).collect();
        let problem = Problem {
            input: FitInput { model, rows, series: &sum },
            range: &self.range,
            domains: &series,
            pooled: &model.pooled(&self.occupancy),
            seconds: &seconds,
        };
        let fitted = problem.fit(responses);
        let mut interpolation = None;
        let mut ranked = self.by_time.clone();
        ranked.sort_unstable();

        // Children come first, so that a parent's own figure can be what they leave.
        let mut children = BTreeMap::<RegionId, Vec<Child>>::new();
        for (&region, curve) in self.occupancy.curves.iter().rev() {
            let (column, Presence { share, alone }) = (model.column_of(region), presences[&region]);
            let near = self.supports.rows_near(curve);
            let is_sparse = column.is_none() && self.is_sparse(curve, near.len());
            let mut whole = if let Some(column) = column {
                fitted.whole[column].clone()
            } else {
                let is_ranked = ranked.binary_search(&region).is_ok();
                let cause = if is_ranked { Bias::ColumnLimit } else { Bias::FewRows };
                let interpolation =
                    interpolation.get_or_insert_with(|| Interpolation::new(&problem, &fitted));
                if is_sparse {
                    interpolation.rough_tallies(curve, share, cause)
                } else {
                    interpolation.tallies(curve, near.clone(), share, cause)
                }
            };
            let missing = self.occupancy.presence(region, &missing).share;
            for tally in &mut whole {
                (tally.covered, tally.alone, tally.missing) = (share, alone, missing);
            }
            if is_sparse {
                let workers = self.worker_seconds(curve);
                for (&domain, tally) in domains.iter().zip(&mut whole) {
                    tally.high = workers * rows.stream.domains[domain].ceiling_watts as f64;
                }
            } else {
                self.add_bounds(region, near, domains.iter().zip(&series).zip(&mut whole));
            }

            let sums = tallies.entry(region).or_default();
            if let Some(children) = children.remove(&region) {
                let own = column.map_or(&whole, |column| &fitted.own[column]);
                let workers = self.own_workers(region, &children);
                for (place, &domain) in domains.iter().enumerate() {
                    let ceiling = workers * rows.stream.domains[domain].ceiling_watts as f64;
                    let children = children.iter().map(|it| (it.has_column, &it.tallies[place]));
                    sums.own[domain] =
                        without_children(own[place], &whole[place], children, ceiling);
                }
            }
            domains.iter().zip(&whole).for_each(|(&domain, tally)| sums.whole[domain] = *tally);
            if let Some(parent) = self.occupancy.parent(region) {
                children.entry(parent).or_default().push(Child {
                    curve,
                    has_column: column.is_some(),
                    tallies: whole,
                });
            }
        }
        fitted.is_uneven
    }

    /// Whether a region fills a small part of the `rows` that it is spread over, and never much of
    /// one.
    fn is_sparse(&self, curve: &Curve, rows: usize) -> bool {
        let (spacing, workers) = (self.rows.spacing, self.occupancy.mean_workers);
        let is_short = |(from, to, level)| (to - from) * level < SPARSE_CALL * spacing * workers;
        curve.area(0.0, self.rows.end()) < SPARSE_FILL * rows as f64 * spacing * workers
            && curve.segments(0.0, self.rows.end()).all(is_short)
    }

    /// The curve's integral over the support of all rows.
    fn worker_seconds(&self, curve: &Curve) -> f64 {
        let (from, to) = self.supports.whole_span();
        curve.area(from - curve.blur, to + curve.blur)
    }

    /// The time of the rows that are `known`, and the watched time that they leave out.
    fn covered_and_missing(&self, known: &[bool]) -> [Vec<(f64, f64)>; 2] {
        let mut covered = Vec::<(f64, f64)>::new();
        for (edges, _) in self.rows.edges.windows(2).zip(known).filter(|it| *it.1) {
            match covered.last_mut().filter(|last| last.1 == edges[0]) {
                Some(last) => last.1 = edges[1],
                None => covered.push((edges[0], edges[1])),
            }
        }
        let ends = [f64::MIN].into_iter().chain(covered.iter().map(|it| it.1));
        let holes = ends.zip(covered.iter().map(|it| it.0).chain([f64::MAX]));
        let missing = holes.flat_map(|(from, to)| {
            let first = self.watched.partition_point(|it| it.1 <= from);
            let watched = self.watched[first..].iter().take_while(move |it| it.0 < to);
            watched.map(move |it| (it.0.max(from), it.1.min(to)))
        });
        let missing = missing.collect();
        [covered, missing]
    }

    fn add_bounds<'b>(
        &self,
        region: RegionId,
        near: std::ops::Range<usize>,
        domains: impl Iterator<Item = ((&'b usize, &'b RowEnergies), &'b mut Tally)>,
    ) {
        let exposures = self.supports.of(&self.occupancy, region, near.clone());
        for ((&domain, series), tally) in domains {
            let (mut bounds, domain) = (Bounds::default(), &self.rows.stream.domains[domain]);
            for (row, &exposure) in near.clone().zip(&exposures) {
                let is_known = series.weights[row] > 0.0;
                if is_known && exposure.inside > 0.0 {
                    bounds.add(series.joules[row], exposure, domain);
                } else {
                    bounds.interrupt();
                    tally.met_a_gap |= exposure.inside > 0.0 && self.is_watched(row);
                }
            }
            (tally.low, tally.high) = (bounds.low.max(0.0), bounds.high);
        }
    }

    fn is_watched(&self, row: usize) -> bool {
        let (from, to) = self.supports.span_of(row);
        let next = self.watched.get(self.watched.partition_point(|it| it.1 <= from));
        next.is_some_and(|it| it.0 < to)
    }

    /// The most worker-seconds that the region can have had outside its children, in the support of
    /// all rows.
    fn own_workers(&self, region: RegionId, children: &[Child]) -> f64 {
        let (from, to) = self.supports.whole_span();
        let (taken, blur) =
            children.iter().fold((0.0, 0.0), |(sum, blur): (f64, f64), Child { curve, .. }| {
                (sum + curve.area(from, to), blur.max(curve.blur))
            });
        let own = &self.occupancy.curves[&region];
        // Blurring moves time only across the two ends, and rounding a microsecond at each edge.
        let slack = 2.0 * blur.max(own.blur) * self.occupancy.mean_workers;
        let has_ends =
            region != LIFE || own.area(from - 1e-3, from) + own.area(to, to + 1e-3) > 0.0;
        (own.area(from, to) - taken).max(0.0) + f64::from(has_ends) * slack
    }
}

/// A region's tally without its children. `own` already lacks those that have columns, and
/// `ceiling` is the most joules that it could have.
fn without_children<'a>(
    mut own: Tally,
    whole: &Tally,
    children: impl Iterator<Item = (bool, &'a Tally)>,
    ceiling: f64,
) -> Tally {
    (own.low, own.high, own.met_a_gap) = (whole.low, whole.high, whole.met_a_gap);
    (own.covered, own.missing) = (whole.covered, whole.missing);
    let mut beside_others = whole.covered - whole.alone;
    for (has_column, child) in children {
        if !has_column {
            own.remove(child);
        }
        (own.low, own.high) = (own.low - child.high, own.high - child.low);
        (own.covered, own.missing) = (own.covered - child.covered, own.missing - child.missing);
        beside_others += child.covered - child.alone;
    }
    (own.covered, own.missing) = (own.covered.max(0.0), own.missing.max(0.0));
    // Its own workers can't have shared the node for longer than the rows show them mixed.
    own.alone = (own.covered - beside_others.min(own.mixed)).max(0.0);
    own.high = own.high.min(ceiling).max(0.0);
    own.low = own.low.clamp(0.0, own.high);
    own
}
