//! How far a region's work in a window may be off.
//!
//! A program may add a call's work at any moment of the call, and only the stretch is recorded. So
//! where calls lie on both sides of a window's end, the work of one call for each worker may be on
//! the wrong side.

use crate::clock::{MICROSECOND, Nanos, SECOND};
use crate::occupancy::Track;
use crate::process::add_work;
use crate::timeline::Span;
use crate::wire::wire_struct;

/// Recorded times are rounded, so this little of a region may only seem to be in the window.
pub const ROUNDING: Nanos = 10 * MICROSECOND;
/// With several processes, work can be recorded this long before the occupancy of its calls.
const LONGEST_LEAD: Nanos = 2 * SECOND;

/// Follows one region through its stretches.
#[derive(Debug, Clone, Default)]
pub struct WorkDoubt {
    /// Where the region has been open since it last got work.
    was_inside: bool,
    was_outside: bool,
    /// A call was open at the end of the last stretch with work.
    was_open: bool,
    /// By unit: the work of one call of each worker when it last got any, and the doubt so far.
    per_call: Vec<(String, f64)>,
    doubt: Vec<(String, f64)>,
}
wire_struct!(WorkDoubt { was_inside, was_outside, was_open, per_call, doubt });

impl WorkDoubt {
    /// Takes the `stretch` in which the region had this `track`, and got so much work and calls.
    pub fn add(
        &mut self,
        work: Vec<(String, f64)>,
        (calls, processes): (u64, u64),
        track: Option<&Track>,
        stretch: Span,
        window: Span,
    ) {
        let Some(track) = track.filter(|track| !track.is_empty()) else {
            let is_near =
                |end| stretch.start < end && end < stretch.end.saturating_add(LONGEST_LEAD);
            if is_near(window.start) || is_near(window.end) {
                work.iter().for_each(|(unit, amount)| add_work(&mut self.doubt, unit, *amount));
            }
            return;
        };
        let inside = track.within(window).time();
        self.was_inside |= inside > ROUNDING;
        self.was_outside |= track.time().saturating_sub(inside) > ROUNDING;
        if work.is_empty() {
            return;
        }
        let workers = track.segments().iter().map(|it| it.workers().ceil());
        let part = (workers.fold(processes as f64, f64::max) / calls.max(1) as f64).min(1.0);
        // The call that crosses the window's end may be an earlier one, with more work.
        if !self.was_open {
            self.per_call.clear();
        }
        self.set_per_call(&work, |earlier, amount| (part * amount).max(earlier));
        self.doubt = self.amounts();
        self.set_per_call(&work, |_, amount| part * amount);

        // A call that is still open may be the one that got the work.
        let last_open = track.segments().last().map_or(0, |segment| segment.span.end);
        self.was_open = last_open.saturating_add(ROUNDING) >= stretch.end;
        let ends_inside = window.start < stretch.end && stretch.end <= window.end;
        self.was_inside = self.was_open && ends_inside;
        self.was_outside = self.was_open && !ends_inside;
    }

    /// `value` takes a unit's earlier value, or 0, and its amount in `work`.
    fn set_per_call(&mut self, work: &[(String, f64)], value: impl Fn(f64, f64) -> f64) {
        for (unit, amount) in work {
            match self.per_call.iter_mut().find(|it| it.0 == *unit) {
                Some((_, known)) => *known = value(*known, *amount),
                None => self.per_call.push((unit.clone(), value(0.0, *amount))),
            }
        }
    }

    /// By unit.
    pub fn amounts(&self) -> Vec<(String, f64)> {
        let mut doubt = self.doubt.clone();
        if self.was_inside && self.was_outside {
            self.per_call.iter().for_each(|(unit, amount)| add_work(&mut doubt, unit, *amount));
        }
        doubt
    }
}

#[cfg(test)]
mod tests {
    use super::super::{RegionTotals, TeamStretch, Window};
    use super::*;
    use crate::clock::MILLISECOND;
    use crate::marks::Counts;
    use crate::occupancy::Segment;

    /// The work in `window`, unless that is left out. Each worker makes all `calls`, and adds
    /// 1 when `part` of each has passed.
    fn work_in(calls: &[Span], workers: u64, part: f64, window: Span) -> Option<f64> {
        let (mut window, mut work) = (Window::new(window), 0.0);
        for second in 0..=calls.last().unwrap().end / SECOND {
            let span = Span::new(second * SECOND, (second + 1) * SECOND);
            let mut stretch = TeamStretch { life: Span::new(0, span.end), ..Default::default() };
            let parts = calls.iter().map(|call| call.within(span));
            let track = parts
                .map(|it| Segment {
                    time: workers * it.length(),
                    ..Segment::of_one(it, it.length())
                })
                .collect();
            stretch.occupancy.tracks.insert(2, track);
            let count = |part: f64| {
                let time = |call: &Span| call.start + (part * call.length() as f64) as Nanos;
                workers * calls.iter().filter(|call| time(call) < span.end).count() as u64
            };
            let done = vec![("site".to_owned(), count(part) as f64)];
            let counts = Counts { calls: count(0.0), work: done, ..Counts::default() };
            stretch.totals.insert(2, RegionTotals { counts, processes: 1 });
            if let Some(totals) = window.cut(1, stretch).totals.get(&2) {
                work = totals.counts.work.first().map_or(0.0, |it| it.1);
            }
        }
        window.doubtful_units().is_empty().then_some(work)
    }

    #[test]
    fn work_in_a_window_is_within_6_percent_or_left_out_wherever_calls_add_it() {
        for length in [7, 130, 600, 2_700, 11_000].map(|it| it * MILLISECOND) {
            let starts = (SECOND / 3..60 * SECOND).step_by(length as usize * 3 / 2);
            let calls: Vec<_> = starts.map(|start| Span::new(start, start + length)).collect();
            for (part, number) in [0.0, 0.5, 1.0].into_iter().cycle().zip(0..60) {
                let start = number * 313 * MILLISECOND;
                let window = Span::new(start, start + (1 + number * 37 % 60) * 650 * MILLISECOND);
                let inside: Nanos = calls.iter().map(|call| call.within(window).length()).sum();
                let (truth, workers) =
                    (inside as f64 / length as f64, [1, 64][number as usize % 2]);
                match work_in(&calls, workers, part, window).map(|work| work / workers as f64) {
                    Some(work) => assert!(
                        (work - truth).abs() <= 0.06 * truth,
                        "{work} for {truth} in {window:?}, with calls of {length} ns"
                    ),
                    None => assert!(truth < 60.0, "{truth} calls in {window:?} gave no work"),
                }
            }
        }
    }

    #[test]
    fn a_window_whose_ends_lie_between_calls_of_different_stretches_has_exact_work() {
        let calls = [1, 4, 7].map(|it| Span::new(it * SECOND + 5, (it + 1) * SECOND + SECOND / 2));
        assert_eq!(work_in(&calls, 1, 1.0, calls[1]), Some(1.0));
    }

    #[test]
    fn work_that_may_belong_to_a_call_across_the_end_is_all_in_doubt() {
        let second = |it: u64| Span::new(it * SECOND, (it + 1) * SECOND);
        let open = |it| Track::from_iter([Segment::of_one(second(it), SECOND)]);
        let work = |amount: f64| vec![("site".to_owned(), amount)];
        // A large call is followed by a small one.
        let mut doubt = WorkDoubt::default();
        doubt.add(work(1000.0), (1, 1), Some(&open(0)), second(0), second(0));
        doubt.add(work(1.0), (1, 1), Some(&open(1)), second(1), second(0));
        assert_eq!(doubt.amounts(), work(1000.0));
        // Work is recorded a stretch ahead of its calls.
        let mut doubt = WorkDoubt::default();
        doubt.add(work(5.0), (1, 8), None, second(9), second(10));
        assert_eq!(doubt.amounts(), work(5.0));
    }
}
