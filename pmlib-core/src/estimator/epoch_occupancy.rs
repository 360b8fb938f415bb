//! The node's occupancy during one epoch, as step functions of time.
//!
//! With `n(t)` workers in a region and `N(t)` on the node, the region's weighted seconds are `T =
//! integral of n / N`. They add up over the regions to the time that the job ran.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::curve::{Curve, since};
use super::rows::Rows;
use crate::clock::{Nanos, seconds};
use crate::occupancy::{LIFE, Occupancy, RegionId, Segment};
use crate::timeline::{Span, Stream};

/// What the estimator is told apart from the samples.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// Each region's parent, which has a lower number. That of overlapping calls is `OUTSIDE`.
    pub parents: &'a [RegionId],
    pub occupancy: &'a Occupancy,
    /// When the job was running on the node.
    pub alive: &'a [Span],
    /// When any of its processes could see the sensor.
    pub watched: &'a [Span],
}

/// How far before a sample the occupancy that it depends on may lie.
pub fn sensor_memory(stream: &Stream) -> Nanos {
    let dynamics = &stream.dynamics;
    let longest = dynamics.greatest_age.max(dynamics.delay.most).max(dynamics.window.most);
    longest.saturating_add(dynamics.lag.most.saturating_mul(5))
}

/// A region's seconds, weighted by its share `n / N` of the node's workers.
#[derive(Debug, Clone, Copy, Default)]
pub struct Presence {
    /// The integral of `n / N`.
    pub share: f64,
    /// The integral of its square, which is less where other workers were elsewhere.
    pub alone: f64,
}

/// The number of workers in each region during one epoch.
pub struct EpochOccupancy<'a> {
    pub parents: &'a [RegionId],
    /// The workers in each region that had any. That of `LIFE` is at least 1 while the job runs.
    pub curves: BTreeMap<RegionId, Rc<Curve>>,
    /// 1 while the job runs.
    pub alive: Curve,
    pub mean_workers: f64,
    /// `1 / N`.
    per_worker: Curve,
}

impl<'a> EpochOccupancy<'a> {
    /// For all of `span`.
    pub fn new(evidence: Evidence<'a>, span: Span, rows: &Rows) -> Self {
        let alive: Vec<_> =
            span.parts_of(evidence.alive).map(|it| Segment::of_one(it, it.length())).collect();
        let alive = Curve::of(&alive, span, rows.origin);
        let tracks = evidence.occupancy.tracks.range(..evidence.parents.len().max(1));
        let near = tracks.map(|(&id, track)| (id, track.near(span))).filter(|it| !it.1.is_empty());
        let mut curves: BTreeMap<_, _> = near
            .map(|(id, segments)| (id, Rc::new(Curve::of(segments, span, rows.origin))))
            .collect();
        // Overlapping calls have no parent here, and damage to a recording may have cost others theirs.
        for region in curves.keys().copied().filter(|&it| it != LIFE).collect::<Vec<_>>() {
            if evidence.parents[region] != LIFE && !curves.contains_key(&evidence.parents[region]) {
                curves.remove(&region);
            }
        }
        // With no worker at all, the node's energy is that of "no region".
        let others = curves.remove(&LIFE).unwrap_or_default().map(|count| (count - 1.0).max(0.0));
        let mut workers = Curve::of_changes(others.changes().chain(alive.changes()).collect());
        workers.blur = others.blur;
        let [worked, lived] = [&workers, &alive].map(|curve| curve.area(0.0, rows.end()));
        let per_worker = workers.map(|count| 1.0 / count.max(1.0));
        curves.insert(LIFE, Rc::new(workers));
        let mean_workers = if lived > 0.0 { (worked / lived).max(1.0) } else { 1.0 };
        Self { parents: evidence.parents, curves, alive, mean_workers, per_worker }
    }

    /// Over `spans`, which are in seconds.
    pub fn presence(&self, region: RegionId, spans: &[(f64, f64)]) -> Presence {
        let (mut per_worker, mut sum) = (self.per_worker.cursor(), Presence::default());
        let segments = spans.iter().flat_map(|&(from, to)| self.curves[&region].segments(from, to));
        for (from, to, workers) in segments.filter(|it| it.1 > it.0) {
            let each = -per_worker.area_at(from) + per_worker.area_at(to);
            let share = (workers * each).min(to - from);
            // A lone worker is alone even where its calls are blurred.
            let is_lone = each > 0.99 * (to - from);
            sum.share += share;
            sum.alone += if is_lone { share } else { share * share / (to - from) };
        }
        sum
    }

    pub fn parent(&self, region: RegionId) -> Option<RegionId> {
        (region != LIFE).then(|| self.parents[region])
    }

    /// Whether anything began or ended that the rows could show.
    pub fn has_edges(&self, rows: &Rows) -> bool {
        let shown = -seconds(sensor_memory(rows.stream))..rows.end();
        let mut breakpoints = self.curves.values().flat_map(|curve| curve.breakpoints());
        breakpoints
            .any(|breakpoint| shown.contains(&breakpoint.at) && breakpoint.at > shown.start + 1e-6)
    }
}

pub fn in_seconds(span: Span, origin: Nanos) -> (f64, f64) {
    (since(origin, span.start), since(origin, span.end))
}
