//! The tallies of calls that overlap others without nesting. They are in no sum, so each region's
//! are fitted apart, and change no other figure.
//!
//! That fit has a tree of its own. Each of the busiest other regions is split in two: its time
//! during the overlapping calls lies under them, and the rest beside them.

use super::epoch::{Epoch, MOST_COLUMNS};
use super::epoch_occupancy::Evidence;
use super::response_tracker::ResponseTracker;
use super::rows::Rows;
use super::tally::{Bias, RegionTallies, Tally};
use crate::clock::seconds;
use crate::occupancy::{LIFE, OUTSIDE, Occupancy, RegionId, Track};
use crate::timeline::Span;

/// So many regions get a fit in each epoch. The others get their share of each row, by time.
const MOST_FITTED: usize = 8;
const MOST_NEIGHBOURS: usize = 12;
/// Time that may have been in another region is taken to be within this many mean powers of it.
const NEIGHBOURS_RANGE: f64 = 0.5;
/// The overlapping calls, in their own tree.
const CALLS: RegionId = OUTSIDE + 1;

/// One epoch's inputs, from which each overlapping region gets a regression of its own.
pub struct OverlapFit<'a> {
    pub rows: &'a Rows<'a>,
    pub span: Span,
    pub wander: Option<f64>,
    pub evidence: Evidence<'a>,
}

impl OverlapFit<'_> {
    /// `tracker` is from the fit of the regions that nest, and `own` from these fits.
    pub fn overlap_tallies(
        &self,
        tracker: &ResponseTracker,
        own: &mut ResponseTracker,
    ) -> Vec<(RegionId, Vec<Tally>)> {
        let Evidence { parents, occupancy, .. } = self.evidence;
        let occupancy_span = Epoch::occupancy_span(self.rows, self.span);
        let is_overlapping = |region: RegionId| parents[region] == OUTSIDE;
        let tracks = occupancy.tracks.range(CALLS..parents.len().max(CALLS));
        if !tracks.clone().any(|(&region, _)| is_overlapping(region)) {
            return Vec::new();
        }
        let near = |track: &Track| track.near(occupancy_span).iter().copied().collect::<Track>();
        let workers = occupancy.tracks.get(&LIFE).map(near).unwrap_or_default();
        let capped =
            |track: &Track| near(track).combine(&workers, |own, all| own.min(all.max(1.0)));
        let mut tracks: Vec<_> = tracks.map(|(&region, track)| (region, capped(track))).collect();
        tracks.retain(|(_, track)| !track.is_empty());
        tracks.sort_by_cached_key(|(_, track)| std::cmp::Reverse(track.time()));

        let overlapping: Vec<_> = tracks.iter().filter(|it| is_overlapping(it.0)).collect();
        let (fitted, others) = overlapping.split_at(overlapping.len().min(MOST_FITTED));
        let mut tallies = Vec::new();
        for (region, calls) in fitted {
            let neighbours = tracks.iter().filter(|it| it.0 != *region).take(MOST_NEIGHBOURS);
            let (parents, occupancy, doubt) = self.split(calls, neighbours, &workers);
            let epoch = self.epoch(&parents, &occupancy, MOST_COLUMNS);
            // Only the first of these regressions may search for the response.
            let mut all = if tracker.is_found() {
                epoch.tallies_given(tracker)
            } else if tallies.is_empty() {
                epoch.tallies(own)
            } else {
                epoch.tallies_given(own)
            };
            let mut whole = all.remove(&CALLS).unwrap_or_default().whole;
            for (tally, total) in whole.iter_mut().zip(&all[&LIFE].whole) {
                let watts = total.joules / total.covered.max(1e-9);
                tally.add_bias(Bias::SteadyMix, NEIGHBOURS_RANGE * doubt * watts);
            }
            tallies.push((*region, whole));
        }
        if !others.is_empty() {
            let tracks = others.iter().map(|&it| it.clone()).chain([(LIFE, workers)]);
            let (parents, occupancy) =
                (vec![LIFE; parents.len()], Occupancy { tracks: tracks.collect() });
            let all = self.epoch(&parents, &occupancy, 0).tallies_given(tracker);
            let whole = |(region, it): (RegionId, RegionTallies)| (region, it.whole);
            tallies.extend(all.into_iter().filter(|it| it.0 != LIFE).map(whole));
        }
        tallies
    }

    fn epoch<'a>(
        &'a self,
        parents: &'a [RegionId],
        occupancy: &'a Occupancy,
        columns: usize,
    ) -> Epoch<'a> {
        let evidence = Evidence { parents, occupancy, ..self.evidence };
        Epoch::new(self.rows, self.span, evidence, self.wander, columns)
    }

    /// The tree for `calls`. Where only some workers are in them and some in a neighbour, the two
    /// are taken as independent: it also gives the seconds by which that may be wrong.
    fn split<'a>(
        &self,
        calls: &Track,
        neighbours: impl Iterator<Item = &'a (RegionId, Track)>,
        workers: &Track,
    ) -> (Vec<RegionId>, Occupancy, f64) {
        let share = |track: &Track| track.combine(workers, |own, all| own / all.max(1.0));
        let (own_share, mut doubt) = (share(calls), 0);
        let mut neighbours: Vec<_> = neighbours.collect();
        let parent_of = |region: RegionId| self.evidence.parents[region];
        neighbours.sort_by_key(|&&(region, _)| (parent_of(region) == OUTSIDE, region));
        let mut free = workers.clone();
        let mut parents = vec![LIFE; CALLS + 1];
        let mut tracks = vec![workers.clone(), Track::default(), calls.clone()];
        for (region, track) in &neighbours {
            let parent = neighbours.iter().position(|it| it.0 == parent_of(*region));
            let mut track = track.clone();
            // Siblings can't share a worker, so one that overlaps gets only those that are left.
            if parent.is_none() {
                track = track.combine(&free, f64::min);
                free = free.combine(&track, |free, taken| free - taken);
            }
            parents.extend(
                parent.map_or([CALLS, LIFE], |it| [1, 2].map(|half| CALLS + 2 * it + half)),
            );
            tracks.push(track.combine(&own_share, |own, during| own * during));
            tracks.push(track.combine(&own_share, |own, during| own * (1.0 - during)));
            doubt += own_share.combine(&share(&track), |a, b| a.min(b) - a * b).time();
        }
        (parents, Occupancy { tracks: tracks.into_iter().enumerate().collect() }, seconds(doubt))
    }
}
