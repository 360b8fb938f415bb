//! From a process's running total of work to the times in which that work was done.

use pmlib_core::internal::time::{Nanos, SECOND, Span};

use super::work_timing::WorkTiming;

/// Work is noted only a few times a second, so a shorter span would mostly show the rounding.
const SHORTEST_SPAN: Nanos = 2 * SECOND;
/// Work from before this long a time without any is not spread over that time.
const PAUSE: Nanos = SECOND;

/// A time, and a running total then.
pub type SeriesPoint = (Nanos, f64);

/// Cuts a running total into spans. While no region that gets work is open the total is exact,
/// however the code adds to it, so spans end there if they can. Otherwise they end where it rose:
/// a code that adds its work at the end of a long step did that work all through the step.
pub struct WorkSpans<'a> {
    work_timing: &'a WorkTiming,
    /// Where the open span starts.
    opened: SeriesPoint,
    /// Where the open span would end: usually at the total's last rise.
    risen: SeriesPoint,
    /// How often the total rose since the last idle moment. A call's only rise stands for all of
    /// it.
    rises: u64,
    /// The time of the last point.
    latest: Nanos,
}

impl<'a> WorkSpans<'a> {
    pub fn starting(time: Nanos, work_timing: &'a WorkTiming) -> Self {
        Self { work_timing, opened: (time, 0.0), risen: (time, 0.0), rises: 0, latest: time }
    }

    pub fn add(&mut self, (time, total): SeriesPoint, emit: &mut impl FnMut(Span, f64)) {
        if time < self.latest {
            return;
        }
        self.latest = time;
        if total > self.risen.1 && total.is_finite() {
            if self.is_in_a_pause() {
                self.close(emit);
            }
            (self.risen, self.rises) = ((time, total), self.rises + 1);
            if self.work_timing.busy_time(self.opened.0, time) >= SHORTEST_SPAN {
                self.close(emit);
            }
        }
        if self.work_timing.is_idle_at(time) {
            self.end_call(emit);
        }
    }

    fn is_in_a_pause(&self) -> bool {
        self.rises > 1 && self.work_timing.busy_time(self.risen.0, self.latest) >= PAUSE
    }

    fn end_call(&mut self, emit: &mut impl FnMut(Span, f64)) {
        if self.rises > 0 {
            if !self.is_in_a_pause() {
                self.risen.0 = self.latest;
            }
            self.close(emit);
            (self.risen.0, self.rises) = (self.latest, 0);
            self.close(emit);
        }
    }

    fn close(&mut self, emit: &mut impl FnMut(Span, f64)) {
        if self.risen.0 > self.opened.0 {
            self.work_timing.spread(
                Span::new(self.opened.0, self.risen.0),
                self.risen.1 - self.opened.1,
                emit,
            );
            self.opened = self.risen;
        }
    }

    /// A process that was killed may have been in the middle of a step.
    pub fn finish(mut self, ended_well: bool, emit: &mut impl FnMut(Span, f64)) {
        if ended_well {
            self.end_call(emit);
            self.risen.0 = self.latest;
        }
        self.close(emit);
    }
}

#[cfg(test)]
mod tests {
    use pmlib_core::internal::power::Grid;
    use pmlib_core::internal::time::{MILLISECOND, seconds};
    use proptest::prelude::*;

    use super::*;

    const BIN: Nanos = 10 * MILLISECOND;

    /// The parts of 800 bins, from their paces and a total that is noted at every `tick`th.
    fn parts_of(
        pace: impl Fn(u64) -> f64,
        total_at: impl Fn(u64) -> u64,
        tick: usize,
        ended_well: bool,
    ) -> Vec<(Span, f64)> {
        let paces = Vec::from_iter((0..800).map(pace));
        let work_timing = WorkTiming::from_bins(Grid { bin: BIN, end: 800 * BIN }, &paces);
        let (mut work_spans, mut parts) = (WorkSpans::starting(0, &work_timing), Vec::new());
        let mut emit = |span, amount| parts.push((span, amount));
        for bin in (tick as u64..800).step_by(tick).chain([800]) {
            work_spans.add((bin * BIN, total_at(bin) as f64), &mut emit);
        }
        work_spans.finish(ended_well, &mut emit);
        parts
    }

    /// Where the parts end in seconds, and their work, when nothing is known of the regions.
    fn spans_of(total_at: impl Fn(u64) -> u64, ended_well: bool) -> Vec<(f64, f64)> {
        let parts = parts_of(|_| 0.0, |bin| total_at(bin / 25), 25, ended_well);
        parts.into_iter().map(|(span, amount)| (seconds(span.end), amount)).collect()
    }

    #[test]
    fn work_added_at_the_end_of_a_long_step_is_spread_over_the_step() {
        let in_steps = |tick| tick / 12 * 100;
        assert_eq!(spans_of(in_steps, true), [(3.0, 100.0), (6.0, 100.0), (8.0, 0.0)]);
        assert_eq!(spans_of(in_steps, false), [(3.0, 100.0), (6.0, 100.0)]);
    }

    #[test]
    fn work_from_before_a_pause_stays_before_it() {
        let paused = |tick: u64| tick.min(6) + tick.saturating_sub(27);
        assert_eq!(spans_of(paused, true), [(1.5, 6.0), (7.0, 1.0), (8.0, 4.0)]);
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn each_call_gets_its_own_work_whenever_in_the_call_that_is_added(
            (setup, length, wait) in (1..200_u64, 5..190_u64, 25..100_u64),
            added_after in 0.0..1.0_f64,
        ) {
            let calls: Vec<_> = (setup..790 - length).step_by((length + wait) as usize).collect();
            let call_at = |bin| calls.iter().position(|&start| (start..start + length).contains(&bin));
            let work = |call: usize| 100 * (1 + call as u64 % 3);
            let delay = (added_after * length as f64) as u64;
            let total_at = |bin| (0..calls.len()).filter(|&it| calls[it] + delay < bin).map(work).sum();
            let parts = parts_of(|bin| call_at(bin).map_or(0.0, |_| 1.0), total_at, 22, true);
            prop_assert_eq!(parts.iter().map(|(span, _)| span.length()).sum::<u64>(), 800 * BIN);
            for (span, amount) in parts {
                let per_bin = call_at(span.start / BIN).map_or(0.0, |it| work(it) as f64 / length as f64);
                prop_assert!((amount - per_bin * (span.length() / BIN) as f64).abs() < 1e-6);
            }
        }
    }
}
