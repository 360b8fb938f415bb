//! A track as a step function `f` of time in seconds, whose integral `F` is quick to look up.
//!
//! After a first-order lag with time constant `tau`, `f` becomes `g`. With `t_k` the last
//! breakpoint before `t`:
//!
//! ```text
//! g(t)          = f(t) - d_k exp(-(t - t_k) / tau)
//! d_k           = d_(k-1) exp(-(t_k - t_(k-1)) / tau) + the jump of f at t_k
//! integral of g = F(t) - tau g(t)
//! ```

use crate::clock::{Nanos, SECOND};
use crate::occupancy::Segment;
use crate::timeline::Span;

/// Seconds from `origin`, which may be later.
pub fn since(origin: Nanos, time: Nanos) -> f64 {
    time.wrapping_sub(origin) as i64 as f64 * (1.0 / SECOND as f64)
}

/// A time at which a curve changes its level.
#[derive(Debug, Clone, Copy)]
pub struct Breakpoint {
    pub at: f64,
    /// The integral up to `at`.
    area: f64,
    /// The value from `at` until the next breakpoint.
    pub level: f64,
}

/// A step function, which is 0 before its first step.
#[derive(Debug, Clone)]
pub struct Curve {
    breakpoints: Vec<Breakpoint>,
    /// The most that any of its segments is blurred, in seconds.
    pub blur: f64,
}

impl Default for Curve {
    fn default() -> Self {
        Self { breakpoints: vec![Breakpoint { at: -1e12, area: 0.0, level: 0.0 }], blur: 0.0 }
    }
}

impl Curve {
    /// Nothing outside `span` counts, so it doesn't matter how much of that is still or yet known.
    pub fn of(segments: &[Segment], span: Span, origin: Nanos) -> Self {
        let (mut curve, mut blur) = (Self::default(), 0);
        curve.breakpoints.reserve(segments.len() + 1);
        for segment in segments {
            curve.step(since(origin, segment.span.start.max(span.start)), segment.workers());
            curve.step(since(origin, segment.span.end.min(span.end)), 0.0);
            blur = segment.blur.max(blur);
        }
        Self { blur: since(0, blur), ..curve }
    }

    /// From pairs of a time and a change of level, in any order.
    pub fn of_changes(mut changes: Vec<(f64, f64)>) -> Self {
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut curve, mut level) = (Self::default(), 0.0);
        for (at, change) in changes {
            level += change;
            curve.step(at, if level.abs() < 1e-9 { 0.0 } else { level });
        }
        curve
    }

    #[inline]
    fn step(&mut self, at: f64, level: f64) {
        let index = self.breakpoints.len() - 1;
        let last = &mut self.breakpoints[index];
        if at <= last.at {
            last.level = level;
        } else if level != last.level {
            let area = last.area + last.level * (at - last.at);
            self.breakpoints.push(Breakpoint { at, area, level });
        }
    }

    /// Without the first, which lies before all time.
    pub fn breakpoints(&self) -> &[Breakpoint] {
        &self.breakpoints[1..]
    }

    /// The time of each breakpoint, and the change of level there.
    pub fn changes(&self) -> impl Iterator<Item = (f64, f64)> {
        self.breakpoints.windows(2).map(|pair| (pair[1].at, pair[1].level - pair[0].level))
    }

    /// The start, end and level of each part between `from` and `to` whose level isn't 0.
    pub fn segments(&self, from: f64, to: f64) -> impl Iterator<Item = (f64, f64, f64)> {
        let first =
            self.breakpoints.partition_point(|breakpoint| breakpoint.at <= from).saturating_sub(1);
        let pairs = self.breakpoints[first..].windows(2).take_while(move |pair| pair[0].at < to);
        let occupied = pairs.filter(|pair| pair[0].level != 0.0);
        occupied.map(move |pair| (pair[0].at.max(from), pair[1].at.min(to), pair[0].level))
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        let mut curve = Self { blur: self.blur, ..Self::default() };
        self.breakpoints()
            .iter()
            .for_each(|breakpoint| curve.step(breakpoint.at, change(breakpoint.level)));
        curve
    }

    /// With about `count` breakpoints, which must be fewer than now, and the same integral at each.
    pub fn thinned(&self, count: usize) -> Self {
        let breakpoints = self.breakpoints();
        let resolution = (breakpoints[breakpoints.len() - 1].at - breakpoints[0].at) / count as f64;
        let mut kept = self.breakpoints[..2].to_vec();
        for (index, &breakpoint) in breakpoints.iter().enumerate().skip(1) {
            let place = kept.len() - 1;
            let last = &mut kept[place];
            if breakpoints.get(index + 1).is_none_or(|next| next.at - last.at > resolution) {
                last.level = (breakpoint.area - last.area) / (breakpoint.at - last.at);
                kept.push(breakpoint);
            }
        }
        Self { breakpoints: kept, blur: self.blur.max(resolution) }
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { breakpoints: &self.breakpoints, index: 0 }
    }

    /// The integral from `from` to `to`.
    pub fn area(&self, from: f64, to: f64) -> f64 {
        let mut cursor = self.cursor();
        -cursor.area_at(from) + cursor.area_at(to)
    }

    /// After a first-order lag, which may be 0.
    pub fn lagged(&self, lag: f64) -> Lagged<'_> {
        let mut shortfalls = Vec::new();
        if lag > 0.0 {
            let (mut shortfall, rate) = (0.0, 1.0 / lag);
            shortfalls.push(0.0);
            shortfalls.extend(
                self.breakpoints.windows(2).map(|pair| decay((pair[1].at - pair[0].at) * rate)),
            );
            for (left, (_, change)) in shortfalls[1..].iter_mut().zip(self.changes()) {
                shortfall = shortfall * *left + change;
                *left = shortfall;
            }
        }
        Lagged { breakpoints: &self.breakpoints, shortfalls, lag }
    }
}

/// A curve after a first-order lag.
pub struct Lagged<'a> {
    breakpoints: &'a [Breakpoint],
    /// Each `d_k`: how far the lagged level is below the curve's at a breakpoint. Empty with no
    /// lag.
    shortfalls: Vec<f64>,
    lag: f64,
}

impl Lagged<'_> {
    /// The integral up to each of the rising `times`.
    pub fn areas_at(&self, times: &[f64]) -> Vec<f64> {
        let (breakpoints, rate, mut areas) =
            (self.breakpoints, 1.0 / self.lag, vec![0.0; times.len()]);
        let first = times.first().copied().unwrap_or(0.0);
        let mut index =
            breakpoints.partition_point(|breakpoint| breakpoint.at <= first).saturating_sub(1);
        for (area, &time) in areas.iter_mut().zip(times) {
            while breakpoints.get(index + 1).is_some_and(|next| next.at <= time) {
                index += 1;
            }
            let (breakpoint, passed) = (&breakpoints[index], time - breakpoints[index].at);
            *area = breakpoint.area + breakpoint.level * (passed - self.lag);
            if let Some(shortfall) = self.shortfalls.get(index)
                && passed * rate < 12.0
            {
                *area += self.lag * shortfall * decay(passed * rate);
            }
        }
        areas
    }
}

/// `exp(-x)` to 0.0002. The search for a lag spends most of its time here.
#[inline]
fn decay(x: f64) -> f64 {
    let y = x.clamp(0.0, 1e3) / 4.0;
    let root = 1.0 / (1.0 + y * (1.0 + y * (0.5 + y * (1.0 / 6.0 + y * (1.0 / 24.0)))));
    (root * root) * (root * root)
}

/// Looks up a curve's integral, fastest at times that rise.
pub struct Cursor<'a> {
    breakpoints: &'a [Breakpoint],
    index: usize,
}

impl Cursor<'_> {
    #[inline]
    pub fn area_at(&mut self, time: f64) -> f64 {
        const NEAR: usize = 16;
        let has_passed = |index: usize| {
            self.breakpoints.get(index).is_some_and(|breakpoint| breakpoint.at <= time)
        };
        if has_passed(self.index + NEAR) || !has_passed(self.index) {
            self.index = self
                .breakpoints
                .partition_point(|breakpoint| breakpoint.at <= time)
                .saturating_sub(1);
        }
        while has_passed(self.index + 1) {
            self.index += 1;
        }
        let breakpoint = &self.breakpoints[self.index];
        breakpoint.area + breakpoint.level * (time - breakpoint.at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lagged_step_follows_the_exponential() {
        let curve = Curve::of_changes(vec![(1.0, 2.0), (9.0, -2.0)]);
        let times = [0.5, 1.1, 2.0, 5.0];
        for (time, area) in times.into_iter().zip(curve.lagged(0.5).areas_at(&times)) {
            let passed = f64::max(time - 1.0, 0.0);
            let truth = 2.0 * (passed - 0.5 * (1.0 - (-passed / 0.5).exp()));
            assert!((area - truth).abs() < 3e-4, "{area} at {time} s, not {truth}");
        }
    }
}
