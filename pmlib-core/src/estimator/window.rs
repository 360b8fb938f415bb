//! Keeps only the samples that a window of time needs.

use super::Estimator;
use crate::clock::Nanos;
use crate::timeline::{Sample, Span};

/// So many samples on each side show the power just outside a window.
const MARGIN: usize = 3;

impl Estimator {
    /// A new estimator, with this one's knowledge of the sensor and its samples from about `start`
    /// on.
    pub fn continued_from(&self, start: Nanos) -> Self {
        let first = self.first_needed(start);
        Self {
            faults: self.faults.clone(),
            samples: self.samples[first..].to_vec(),
            are_retimed: self.are_retimed[first..].to_vec(),
            tracker: self.tracker.clone(),
            ..Self::new(self.stream.clone())
        }
    }

    /// The samples of the open epoch.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// [`Self::add`] for an account that may be of a `window` only.
    pub fn add_near(&mut self, window: Option<Span>, sample: Sample, is_retimed: bool) {
        let Some(window) = window else { return self.add(sample, is_retimed) };
        self.tracker.has_busy_ends = true;
        self.overlap_tracker.has_busy_ends = true;
        let shown_by = window.end.saturating_add(self.stream.wait_for_age());
        if self.samples.iter().nth_back(MARGIN - 1).is_none_or(|it| it.timing.earliest < shown_by) {
            self.add(sample, is_retimed);
            let first = self.first_needed(window.start);
            self.samples.drain(..first);
            self.are_retimed.drain(..first);
        }
    }

    fn first_needed(&self, start: Nanos) -> usize {
        self.samples.partition_point(|it| it.timing.latest <= start).saturating_sub(MARGIN)
    }
}
