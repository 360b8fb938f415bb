//! The number of workers in one region, over time.

use crate::clock::{MICROSECOND, Nanos};
use crate::timeline::Span;

/// A span of time over which the number of workers is taken as constant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Segment {
    pub span: Span,
    /// The time that workers spent in the region, summed over the workers.
    pub time: Nanos,
    /// How far from its place here some of that time may really lie. 0 if the segment is exact.
    pub blur: Nanos,
}

impl Segment {
    /// One worker, who was in the region for `time` of `span`.
    pub fn of_one(span: Span, time: Nanos) -> Self {
        Self { span, time, blur: if time == span.length() { 0 } else { span.length() } }
    }

    pub fn workers(&self) -> f64 {
        self.time as f64 / self.span.length() as f64
    }

    /// The part in `window`, with its time in proportion.
    pub fn within(&self, window: Span) -> Self {
        let span = self.span.within(window);
        if span == self.span {
            return *self;
        }
        let scaled = u128::from(self.time) * u128::from(span.length());
        Self { span, time: (scaled / u128::from(self.span.length())) as Nanos, ..*self }
    }

    /// Whether it begins where `last` ends, with the same number of workers.
    fn continues(&self, last: &Self) -> bool {
        let cross = |a: &Self, b: &Self| u128::from(a.time) * u128::from(b.span.length());
        last.span.end == self.span.start && cross(self, last) == cross(last, self)
    }

    fn join(&mut self, next: &Self) {
        self.span.end = next.span.end;
        self.time = self.time.saturating_add(next.time);
        self.blur = self.blur.max(next.blur);
    }
}

/// One region's workers over time, as segments in order that don't overlap. Between them it is
/// empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Track(Vec<Segment>);

impl FromIterator<Segment> for Track {
    fn from_iter<I: IntoIterator<Item = Segment>>(in_order: I) -> Self {
        let mut track = Self::default();
        in_order.into_iter().for_each(|segment| track.push(segment));
        track
    }
}

impl Track {
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The segments that reach into `window`, uncut.
    pub fn near(&self, window: Span) -> &[Segment] {
        let later = &self.0[self.0.partition_point(|segment| segment.span.end <= window.start)..];
        &later[..later.partition_point(|segment| segment.span.start < window.end)]
    }

    pub fn within(&self, window: Span) -> Self {
        self.near(window).iter().map(|segment| segment.within(window)).collect()
    }

    /// When each call began, in a stretch from `start` that has so many `calls`. `None` unless the
    /// track shows each of them.
    pub fn begins(&self, start: Nanos, calls: u64) -> Option<Vec<Nanos>> {
        let (mut begins, mut last) = (Vec::new(), (0, 0));
        for segment in &self.0 {
            let workers = segment.workers().round() as u64;
            let before = if last.0 == segment.span.start { last.1 } else { 0 };
            // Workers who are there at the start, give or take its rounding, began earlier.
            let is_new = segment.span.start > start.saturating_add(2 * MICROSECOND);
            let new = if is_new { workers.saturating_sub(before) } else { 0 };
            if segment.blur > 0 || new > (calls - begins.len() as u64).min(1 << 12) {
                return None;
            }
            begins.extend(std::iter::repeat_n(segment.span.start, new as usize));
            last = (segment.span.end, workers);
        }
        (begins.len() as u64 == calls).then_some(begins)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The time in the region, summed over the workers.
    pub fn time(&self) -> Nanos {
        self.0.iter().fold(0, |sum, segment| sum.saturating_add(segment.time))
    }

    /// `segment` must not begin before the last one ends.
    #[inline]
    pub fn push(&mut self, segment: Segment) {
        match self.0.last_mut() {
            _ if segment.time == 0 || segment.span.length() == 0 => {}
            Some(last) if segment.continues(last) => last.join(&segment),
            _ => self.0.push(segment),
        }
    }

    /// The same for a segment that may lie anywhere.
    pub fn insert(&mut self, segment: Segment) {
        if self.0.last().is_none_or(|last| last.span.end <= segment.span.start) {
            self.push(segment);
        } else {
            self.add(Self::from_iter([segment]));
        }
    }

    /// Where this track has workers, `level` makes a new number of them from its own and `other`'s.
    pub fn combine(&self, other: &Self, level: impl Fn(f64, f64) -> f64) -> Self {
        let mut combined = Self::default();
        for own in &self.0 {
            let mut add = |span: Span, others: f64, blur: Nanos| {
                let time = (level(own.workers(), others) * span.length() as f64).round() as Nanos;
                combined.push(Segment { span, time, blur: blur.max(own.blur) });
            };
            let mut from = own.span.start;
            for segment in other.near(own.span) {
                let common = segment.span.within(own.span);
                add(Span::new(from, common.start), 0.0, 0);
                add(common, segment.workers(), segment.blur);
                from = common.end;
            }
            add(Span::new(from, own.span.end), 0.0, 0);
        }
        combined
    }

    /// Adds up segments that may overlap, and come in any order.
    pub fn sum(mut segments: Vec<Segment>) -> Self {
        /// One worker in fixed point, so that sums of exact segments stay exact.
        const ONE: i128 = 1 << 40;
        segments.retain(|segment| segment.span.length() > 0);
        segments.sort_by_key(|segment| segment.span.start);
        if segments.is_sorted_by(|one, next| one.span.end <= next.span.start) {
            return segments.into_iter().collect();
        }
        // A sweep over the edges, counting the workers and the blurred segments that are open.
        let blur = segments.iter().map(|segment| segment.blur).max().unwrap_or(0);
        let edges = segments.iter().flat_map(|segment| {
            let workers = i128::from(segment.time) * ONE / i128::from(segment.span.length());
            let blurred = i32::from(segment.blur > 0);
            [(segment.span.start, workers, blurred), (segment.span.end, -workers, -blurred)]
        });
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable_by_key(|&(time, ..)| time);
        let (mut workers, mut blurred) = (0, 0);
        let between = edges.windows(2).map(|pair| {
            (workers, blurred) = (workers + pair[0].1, blurred + pair[0].2);
            let span = Span::new(pair[0].0, pair[1].0);
            let time = workers.saturating_mul(span.length().into()).saturating_add(ONE / 2) / ONE;
            Segment { span, time: time as Nanos, blur: if blurred > 0 { blur } else { 0 } }
        });
        between.collect()
    }

    pub fn add(&mut self, mut other: Self) {
        let Some(first) = other.0.first() else { return };
        let apart = self.0.partition_point(|segment| segment.span.end <= first.span.start);
        if apart < self.0.len() {
            other.0.extend(self.0.drain(apart..));
            other = Self::sum(other.0);
        }
        let mut segments = other.0.into_iter();
        // Only the first can join the last one here.
        if let Some(first) = segments.next() {
            self.push(first);
        }
        self.0.extend(segments);
    }

    /// Removes all that lies before `time`, and returns it.
    pub fn take_before(&mut self, time: Nanos) -> Self {
        let count = self.0.partition_point(|segment| segment.span.end <= time);
        let mut earlier = Self(self.0.drain(..count).collect());
        if let Some(cut) = self.0.first_mut().filter(|segment| segment.span.start < time) {
            let before = cut.within(Span::new(0, time));
            (cut.span.start, cut.time) = (time, cut.time - before.time);
            earlier.push(before);
        }
        earlier
    }

    /// Joins short neighbours until about `count` segments are left. Long ones keep their edges.
    pub fn coarsen(&mut self, count: usize) {
        let (Some(first), Some(last)) = (self.0.first(), self.0.last()) else { return };
        let mut resolution = (last.span.end - first.span.start).div_ceil(count as Nanos);
        while self.0.len() > count {
            self.0.dedup_by(|next, kept| {
                let length = next.span.end - kept.span.start;
                if length <= resolution {
                    kept.join(next);
                    kept.blur = kept.blur.max(length);
                }
                length <= resolution
            });
            resolution += resolution / 4 + 1;
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;

    /// One worker's calls.
    pub fn any_track(unit: Nanos) -> impl Strategy<Value = Track> {
        prop::collection::vec((0..9 * unit, 1..9 * unit), 0..30).prop_map(|calls| {
            let mut end = 0;
            let call = |(gap, length)| {
                end += gap + length;
                Segment::of_one(Span::new(end - length, end), length)
            };
            calls.into_iter().map(call).collect()
        })
    }

    fn time_in(track: &Track, window: Span) -> Nanos {
        track.near(window).iter().map(|segment| segment.within(window).time).sum()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_sum_has_all_of_its_workers_time_in_every_window(
            tracks in prop::collection::vec(any_track(1), 1..5), start in 0..200u64, length in 0..200u64,
        ) {
            let (mut sum, window) = (Track::default(), Span::new(start, start + length));
            tracks.iter().for_each(|track| sum.add(track.clone()));
            let apart: Nanos = tracks.iter().map(|track| time_in(track, window)).sum();
            prop_assert_eq!(time_in(&sum, window), apart);
            let whole = sum.time();
            prop_assert_eq!(sum.take_before(start).time() + sum.time(), whole);
        }

        #[test]
        fn coarsening_moves_no_time_further_than_its_blur(
            track in any_track(1000), count in 1..20usize, start in 0..200_000u64, length in 0..99_000u64,
        ) {
            let mut coarse = track.clone();
            coarse.coarsen(count);
            prop_assert!(coarse.segments().len() <= count && coarse.time() == track.time());
            let blur = coarse.segments().iter().map(|segment| segment.blur).max().unwrap_or(0);
            let wider = Span::new(start.saturating_sub(blur), start + length + blur);
            prop_assert!(time_in(&coarse, wider) >= time_in(&track, Span::new(start, start + length)));
        }
    }
}
