//! How many workers were in each region at each moment. It adds up over threads and processes.

mod track;
mod wire;

use std::collections::BTreeMap;

pub use track::{Segment, Track};

use crate::clock::Nanos;

/// A region's index in its tree. A parent's is lower than its children's.
pub type RegionId = usize;

/// The parent of the outermost regions. Its figure is the total, and its track counts all workers.
pub const LIFE: RegionId = 0;
/// The time in no region. It has no track: its workers are those of `LIFE` that no region has.
pub const OUTSIDE: RegionId = 1;

/// A track for each region that was open. A region's track includes its descendants' workers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Occupancy {
    pub tracks: BTreeMap<RegionId, Track>,
}

impl Occupancy {
    pub fn segments(&self) -> usize {
        self.tracks.values().map(|track| track.segments().len()).sum()
    }

    pub fn add(&mut self, other: Self) {
        for (region, track) in other.tracks {
            self.tracks.entry(region).or_default().add(track);
        }
    }

    /// The same as adding them one by one, but in time that doesn't grow with their square.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut segments = BTreeMap::<RegionId, Vec<Segment>>::new();
        for (region, track) in parts.into_iter().flat_map(|part| part.tracks) {
            segments.entry(region).or_default().extend(track.segments());
        }
        Self {
            tracks: segments.into_iter().map(|(id, segments)| (id, Track::sum(segments))).collect(),
        }
    }

    /// Removes all that lies before `time`, and returns it.
    pub fn take_before(&mut self, time: Nanos) -> Self {
        let earlier = self.tracks.iter_mut().map(|(&id, track)| (id, track.take_before(time)));
        let tracks = earlier.filter(|(_, track)| !track.is_empty()).collect();
        self.tracks.retain(|_, track| !track.is_empty());
        Self { tracks }
    }

    /// Blurs the busiest tracks until about `budget` segments are left, and one for each region at
    /// least. Regions with more time keep more of their detail.
    pub fn coarsen(&mut self, budget: usize) {
        if self.segments() <= budget {
            return;
        }
        let regions = self.tracks.range(LIFE + 1..);
        let mean_time = regions.clone().map(|(_, track)| track.time() as f64).sum::<f64>()
            / regions.count().max(1) as f64;
        let demand = |(&region, track): (&RegionId, &Track)| {
            let weight = if region == LIFE { 1.0 } else { track.time() as f64 / mean_time };
            (1.0 + weight, track.segments().len())
        };
        let demands: Vec<_> = self.tracks.iter().map(demand).collect();
        let allowed = |scale: f64, weight: f64| ((scale * weight) as usize).max(1);
        // Bisect for the largest scale that keeps within the budget.
        let (mut fits, mut too_many) = (0.0, budget as f64);
        for _ in 0..16 {
            let scale = f64::midpoint(fits, too_many);
            let kept =
                demands.iter().map(|&(weight, segments)| allowed(scale, weight).min(segments));
            if kept.sum::<usize>() <= budget {
                fits = scale;
            } else {
                too_many = scale;
            }
        }
        for (track, (weight, _)) in self.tracks.values_mut().zip(demands) {
            track.coarsen(allowed(fits, weight));
        }
    }
}
