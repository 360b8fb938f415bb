//! Peak power: the largest mean over a window that slides along the run.

use std::collections::VecDeque;

use super::steps::Step;
use crate::clock::{MILLISECOND, Nanos, seconds};
use crate::timeline::Span;
use crate::wire::wire_struct;

pub const PEAK_WINDOW: Nanos = 100 * MILLISECOND;

/// The window for sensors of which the fastest has this `spacing`. About 10 Hz counts as 10 Hz.
pub(super) fn window_for(spacing: Option<Nanos>) -> Nanos {
    spacing.filter(|&spacing| spacing > PEAK_WINDOW + PEAK_WINDOW / 20).unwrap_or(PEAK_WINDOW)
}

/// The highest mean power over a sliding window.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Peak {
    pub watts: f64,
    /// Longer than `PEAK_WINDOW` for a slow meter, or a long job on several nodes.
    pub window: Nanos,
}
wire_struct!(Peak { watts, window });

impl Peak {
    /// The window for people, unless it is the usual one: `1.6 s`.
    pub fn longer_window(&self) -> Option<String> {
        let rounded = (seconds(self.window) * 1e3).round() / 1e3;
        (self.window != PEAK_WINDOW).then(|| format!("{rounded} s"))
    }
}

/// One position of the window.
#[derive(Debug, Clone, Copy)]
pub struct PeakWindow {
    pub end: Nanos,
    /// The mean power if it is whole, and otherwise only a lower bound on that.
    pub watts: f64,
    pub is_whole: bool,
}

/// Finds the peak of steps that come in order, in memory that does not grow with their number.
#[derive(Clone)]
pub struct PeakFinder {
    /// The window's length, and where it is now.
    length: Nanos,
    span: Span,
    /// Of each step in the window: its end, its joules per nanosecond, and whether it is whole.
    steps: VecDeque<(Nanos, f64, bool)>,
    joules: f64,
    /// The window's time in steps that aren't whole.
    missing: Nanos,
    most_watts: f64,
    has_whole_window: bool,
}
wire_struct!(PeakFinder { length, span, steps, joules, missing, most_watts, has_whole_window });

impl PeakFinder {
    pub fn new(length: Nanos) -> Self {
        let (span, steps, joules, missing) = Default::default();
        Self { length, span, steps, joules, missing, most_watts: 0.0, has_whole_window: false }
    }

    /// Calls `visit` with each window that starts or ends with a step. The mean is linear between
    /// them.
    #[inline]
    pub fn add(&mut self, step: Step, mut visit: impl FnMut(PeakWindow)) {
        if step.span.start > self.span.end {
            self.slide(Step::gap(Span::new(self.span.end, step.span.start)), &mut visit);
        }
        self.slide(step, &mut visit);
    }

    /// Moves the window's end to that of `step`, stopping wherever its start passes an edge.
    #[inline]
    fn slide(&mut self, step: Step, visit: &mut impl FnMut(PeakWindow)) {
        let rate = step.joules.unwrap_or(0.0) / step.span.length().max(1) as f64;
        self.steps.push_back((step.span.end, rate, step.is_whole));
        while self.span.end < step.span.end {
            let (oldest_end, oldest_rate, oldest_is_whole) = self.steps[0];
            let is_full = self.span.length() == self.length;
            let room = if is_full {
                oldest_end - self.span.start
            } else {
                self.length - self.span.length()
            };
            let shift = room.min(step.span.end - self.span.end);
            self.span.end += shift;
            self.joules += rate * shift as f64;
            self.missing += if step.is_whole { 0 } else { shift };
            if is_full {
                self.span.start += shift;
                self.joules -= oldest_rate * shift as f64;
                self.missing -= if oldest_is_whole { 0 } else { shift };
                if self.span.start == oldest_end {
                    self.steps.pop_front();
                }
            }
            if self.span.length() == self.length {
                let (watts, is_whole) = (self.joules / seconds(self.length), self.missing == 0);
                self.most_watts = self.most_watts.max(watts);
                self.has_whole_window |= is_whole;
                visit(PeakWindow { end: self.span.end, watts, is_whole });
            }
        }
    }

    /// Unknown unless some window is whole. One with a gap counts only if its measured part alone
    /// tops them all: leaving it out would let one sensor's gap hide another's spike.
    pub fn peak(&self) -> Option<Peak> {
        let peak = Peak { watts: self.most_watts, window: self.length };
        (self.has_whole_window && peak.watts > 0.0).then_some(peak)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of steps of a tenth of a second, from their watts and whether they are whole.
    fn peak_of(start: Nanos, steps: &[(f64, bool)]) -> Option<f64> {
        let mut finder = PeakFinder::new(PEAK_WINDOW);
        for (index, &(watts, is_whole)) in (0..).zip(steps) {
            let span = Span::new(start + index * PEAK_WINDOW, start + (index + 1) * PEAK_WINDOW);
            finder.add(Step { is_whole, ..Step::measured(span, watts / 10.0) }, |_| {});
        }
        finder.peak().map(|peak| (peak.watts * 1e6).round() / 1e6)
    }

    #[test]
    fn a_peak_one_window_long_is_found_whole_wherever_it_starts() {
        for start in (0..100).map(|it| it * MILLISECOND) {
            assert_eq!(peak_of(start, &[(100.0, true), (300.0, true), (100.0, true)]), Some(300.0));
        }
    }

    #[test]
    fn a_gap_neither_lowers_the_peak_nor_hides_what_was_measured_beside_it() {
        assert_eq!(peak_of(50 * PEAK_WINDOW, &[(200.0, true)]), Some(200.0));
        assert_eq!(peak_of(0, &[(100.0, false), (200.0, true)]), Some(200.0));
        assert_eq!(peak_of(0, &[(500.0, false), (200.0, true)]), Some(500.0));
        assert_eq!(peak_of(0, &[(100.0, false), (100.0, false)]), None);
    }
}
