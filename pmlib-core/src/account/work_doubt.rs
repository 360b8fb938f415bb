//! How far a region's work in a window may be off.
//!
//! A program may add a call's work at any moment of the call, and only the stretch is recorded. So
//! where calls lie on both sides of a window's end, one call's work may be on the wrong side.

use crate::clock::{MICROSECOND, Nanos};
use crate::occupancy::Track;
use crate::process::add_work;
use crate::timeline::Span;
use crate::wire::wire_struct;

/// Recorded times are rounded, so this little of a region may only seem to be in the window.
pub const ROUNDING: Nanos = 10 * MICROSECOND;

/// Follows one region through its stretches.
#[derive(Debug, Clone, Default)]
pub struct WorkDoubt {
    /// Where the region has been open since it last got work.
    was_inside: bool,
    was_outside: bool,
    /// By unit: the work of one call, in the last stretch that had any, and the doubt so far.
    per_call: Vec<(String, f64)>,
    doubt: Vec<(String, f64)>,
}
wire_struct!(WorkDoubt { was_inside, was_outside, per_call, doubt });

impl WorkDoubt {
    /// Takes the `stretch` in which the region had this `track`, and got so much work and calls.
    pub fn add(
        &mut self,
        work: Vec<(String, f64)>,
        calls: u64,
        track: Option<&Track>,
        stretch: Span,
        window: Span,
    ) {
        let Some(track) = track else { return };
        let inside = track.within(window).time();
        self.was_inside |= inside > ROUNDING;
        self.was_outside |= track.time().saturating_sub(inside) > ROUNDING;
        if work.is_empty() {
            return;
        }
        let calls = calls.max(1) as f64;
        self.per_call = work.into_iter().map(|(unit, amount)| (unit, amount / calls)).collect();
        self.doubt = self.amounts();
        // A call that is still open may be the one that got the work.
        let last_open = track.segments().last().map_or(0, |segment| segment.span.end);
        let is_open = last_open.saturating_add(ROUNDING) >= stretch.end;
        let ends_inside = window.start < stretch.end && stretch.end <= window.end;
        (self.was_inside, self.was_outside) = (is_open && ends_inside, is_open && !ends_inside);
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
    use crate::clock::{MILLISECOND, SECOND};
    use crate::marks::Counts;
    use crate::occupancy::Segment;

    /// The work in `window`, unless that is left out. Each call adds 1 when `part` of it has passed.
    fn work_in(calls: &[Span], part: f64, window: Span) -> Option<f64> {
        let (mut window, mut work) = (Window::new(window), 0.0);
        for second in 0..=calls.last().unwrap().end / SECOND {
            let span = Span::new(second * SECOND, (second + 1) * SECOND);
            let mut stretch = TeamStretch { life: Span::new(0, span.end), ..Default::default() };
            let parts = calls.iter().map(|call| call.within(span));
            let track = parts.map(|it| Segment::of_one(it, it.length())).collect();
            stretch.occupancy.tracks.insert(2, track);
            let count = |part: f64| {
                let time = |call: &Span| call.start + (part * call.length() as f64) as Nanos;
                calls.iter().filter(|call| time(call) < span.end).count()
            };
            let done = vec![("site".to_owned(), count(part) as f64)];
            let counts = Counts { calls: count(0.0) as u64, work: done, ..Counts::default() };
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
                let truth = inside as f64 / length as f64;
                match work_in(&calls, part, window) {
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
        assert_eq!(work_in(&calls, 1.0, calls[1]), Some(1.0));
    }
}
