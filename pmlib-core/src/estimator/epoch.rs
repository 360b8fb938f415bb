//! Shares out one epoch's rows among the regions.

use std::collections::BTreeMap;

use super::bounds::{Bounds, Reaches};
use super::curve::Curve;
use super::fit::Problem;
use super::interpolation::Interpolation;
use super::learning::{Learnt, Responses};
use super::model::{self, Model};
use super::response::ResponseRange;
use super::rows::{RowEnergies, Rows};
use super::scene::{Evidence, Presence, Scene, in_seconds, memory_of};
use super::spares::Fitting;
use super::tally::{Bias, RegionTallies, Tally};
use crate::occupancy::{LIFE, RegionId};
use crate::timeline::{DomainSet, Span};

/// The time that a fit takes grows with the square of this.
pub const MOST_COLUMNS: usize = 64;
/// There are at least this many rows for each column.
const ROWS_PER_COLUMN: usize = 4;
/// So few columns are allowed whatever the number of rows.
const FEWEST_COLUMNS: usize = 4;
/// No figure can be had for a region with no column if each call fills less than this of a row,
/// and all of them less than this of the rows from the first to the last.
const SLIGHT: f64 = 0.5;
const SLIGHTLY_FILLED: f64 = 0.02;
/// With fewer rows, a window's ends say more of the response than its inside does.
const FEWEST_INNER_ROWS: usize = 16;

pub struct Epoch<'a> {
    rows: &'a Rows<'a>,
    scene: Scene<'a>,
    range: ResponseRange,
    /// The regions that could have a column, with those of most time first.
    by_time: Vec<RegionId>,
    model: Model,
    reaches: Reaches,
    /// When the sensor should have been measuring, in the rows' seconds.
    watched: Vec<(f64, f64)>,
}

/// A region whose parent is yet to be tallied.
struct Child<'a> {
    curve: &'a Curve,
    has_column: bool,
    tallies: Vec<Tally>,
}

type Tallies = BTreeMap<RegionId, RegionTallies>;

impl<'a> Epoch<'a> {
    /// All the time whose occupancy matters to an epoch.
    pub fn window(rows: &Rows, span: Span) -> Span {
        let [first, last] = [0, rows.count()].map(|it| rows.samples[it].timing);
        let start =
            span.start.min(first.earliest.min(first.at).saturating_sub(memory_of(rows.stream)));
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
        let scene = Scene::new(evidence, Self::window(rows, span), rows);
        let by_time = model::by_time(&scene, rows);
        let columns = (rows.count() / ROWS_PER_COLUMN).max(FEWEST_COLUMNS).min(most_columns);
        Self {
            model: Model::new(&scene, rows, &by_time[..by_time.len().min(columns)]),
            range: ResponseRange::of(rows, wander),
            reaches: Reaches::new(rows),
            watched: span
                .parts_of(evidence.watched)
                .map(|it| in_seconds(it, rows.origin))
                .collect(),
            rows,
            scene,
            by_time,
        }
    }

    pub fn tallies(&self, learnt: &mut Learnt) -> Tallies {
        let (rows, essential) = (self.rows, self.rows.stream.essential());
        let mut known = rows.known(essential);
        if learnt.has_busy_ends {
            self.leave_out_ends(&mut known);
        }
        let series = rows.series(essential, &known);
        let on = Fitting { model: &self.model, rows, series: &series };
        let responses = learnt.responses(on, &self.scene, &self.by_time, &self.range);
        let (tallies, is_uneven) = self.tallies_for(&responses);
        if is_uneven {
            learnt.note_uneven_power();
        }
        tallies
    }

    /// Rows that may show time outside the job would make every response seem to fit badly.
    fn leave_out_ends(&self, known: &mut [bool]) {
        let is_inside = |row: usize| {
            let (from, to) = self.reaches.span_of(row);
            self.scene.alive.area(from, to) > to - from - 1e-6
        };
        if (0..known.len()).filter(|&row| is_inside(row)).count() >= FEWEST_INNER_ROWS {
            known.iter_mut().enumerate().for_each(|(row, known)| *known &= is_inside(row));
        }
    }

    /// The same with no search for the sensor's response.
    pub fn tallies_given(&self, learnt: &Learnt) -> Tallies {
        self.tallies_for(&learnt.known_responses(&self.range)).0
    }

    /// Also returns whether the fit needed spares.
    fn tallies_for(&self, responses: &Responses) -> (Tallies, bool) {
        let (rows, width) = (self.rows, self.rows.stream.domains.len());
        let blank = |&region: &RegionId| {
            (region, RegionTallies { whole: vec![Tally::default(); width], own: Vec::new() })
        };
        let mut tallies: Tallies = self.scene.curves.keys().map(blank).collect();
        for parent in self.scene.curves.keys().filter_map(|&region| self.scene.parent(region)) {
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

    /// For `domains` that are all `known` in the same rows. Returns whether the fit needed spares.
    fn tally_domains(
        &self,
        domains: &[usize],
        known: &[bool],
        responses: &Responses,
        tallies: &mut Tallies,
    ) -> bool {
        let (rows, model) = (self.rows, &self.model);
        let series: Vec<_> =
            domains.iter().map(|&it| rows.series(DomainSet(1 << it), known)).collect();
        let set = DomainSet(domains.iter().map(|domain| 1 << domain).sum());
        let essential = DomainSet(set.0 & rows.stream.essential().0);
        let sum = rows.series(if essential.is_empty() { set } else { essential }, known);
        let [covered, missing] = self.covered_and_missing(known);
        let present = |&id: &RegionId| (id, self.scene.presence(id, &covered));
        let presences: BTreeMap<_, _> = self.scene.curves.keys().map(present).collect();
        let seconds: Vec<_> = model.regions.iter().map(|region| presences[region].share).collect();
        let problem = Problem {
            on: Fitting { model, rows, series: &sum },
            range: &self.range,
            domains: &series,
            lumps: &model.lumps(&self.scene),
            seconds: &seconds,
        };
        let fitted = problem.fit(responses);
        let mut interpolation = None;
        let mut ranked = self.by_time.clone();
        ranked.sort_unstable();

        // Children come first, so that a parent's own figure can be what they leave.
        let mut children = BTreeMap::<RegionId, Vec<Child>>::new();
        for (&region, curve) in self.scene.curves.iter().rev() {
            let (column, Presence { share, alone }) = (model.column_of(region), presences[&region]);
            let near = self.reaches.rows_near(curve);
            let is_slight = column.is_none() && self.is_slight(curve, near.len());
            let mut whole = column.map_or_else(
                || {
                    let is_ranked = ranked.binary_search(&region).is_ok();
                    let cause = if is_ranked { Bias::NoRoom } else { Bias::FewRows };
                    let way =
                        interpolation.get_or_insert_with(|| Interpolation::new(&problem, &fitted));
                    match is_slight {
                        true => way.rough_tallies(curve, share, cause),
                        false => way.tallies(curve, near.clone(), share, cause),
                    }
                },
                |column| fitted.whole[column].clone(),
            );
            let missing = self.scene.presence(region, &missing).share;
            whole
                .iter_mut()
                .for_each(|it| (it.covered, it.alone, it.missing) = (share, alone, missing));
            if is_slight {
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
            if let Some(parent) = self.scene.parent(region) {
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
    fn is_slight(&self, curve: &Curve, rows: usize) -> bool {
        let (spacing, workers) = (self.rows.spacing, self.scene.mean_workers);
        let is_short = |(from, to, level)| (to - from) * level < SLIGHT * spacing * workers;
        curve.area(0.0, self.rows.end()) < SLIGHTLY_FILLED * rows as f64 * spacing * workers
            && curve.stretches(0.0, self.rows.end()).all(is_short)
    }

    /// Of all that the rows could show.
    fn worker_seconds(&self, curve: &Curve) -> f64 {
        let (from, to) = (self.reaches.span_of(0).0, self.reaches.span_of(self.rows.count() - 1).1);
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
        let reaches = self.reaches.of(&self.scene, region, near.clone());
        for ((&domain, series), tally) in domains {
            let (mut bounds, domain) = (Bounds::default(), &self.rows.stream.domains[domain]);
            for (row, &reach) in near.clone().zip(&reaches) {
                let is_known = series.weights[row] > 0.0;
                if is_known && reach.inside > 0.0 {
                    bounds.add(series.joules[row], reach, domain);
                } else {
                    bounds.interrupt();
                    tally.met_a_gap |= reach.inside > 0.0 && self.is_watched(row);
                }
            }
            (tally.low, tally.high) = (bounds.low.max(0.0), bounds.high);
        }
    }

    fn is_watched(&self, row: usize) -> bool {
        let (from, to) = self.reaches.span_of(row);
        let next = self.watched.get(self.watched.partition_point(|it| it.1 <= from));
        next.is_some_and(|it| it.0 < to)
    }

    /// The worker-seconds in the region and none of its children, of all that the rows could show.
    fn own_workers(&self, region: RegionId, children: &[Child]) -> f64 {
        let (from, to) = (self.reaches.span_of(0).0, self.reaches.span_of(self.rows.count() - 1).1);
        let (taken, blur) =
            children.iter().fold((0.0, 0.0), |(sum, blur): (f64, f64), Child { curve, .. }| {
                (sum + curve.area(from, to), blur.max(curve.blur))
            });
        let own = &self.scene.curves[&region];
        // Blurring moves time only across the two ends, and rounding a microsecond at each edge.
        let slack = 2.0 * blur.max(own.blur) * self.scene.mean_workers;
        let has_ends =
            region != LIFE || own.area(from - 1e-3, from) + own.area(to, to + 1e-3) > 0.0;
        (own.area(from, to) - taken).max(0.0) + f64::from(has_ends) * slack
    }
}

/// `own` already lacks the children that have columns. `ceiling` is the most that it could be.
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
