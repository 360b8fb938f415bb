//! From a node's samples to its total power, peak and profile.

use std::collections::BTreeMap;

use super::bins::Profile;
use super::peak::{Peak, PeakFinder, window_for};
use super::steps::{Step, Stepper};
use super::sum::StepSum;
use crate::clock::Nanos;
use crate::timeline::{DomainSet, Sample, Span, Stream};

/// Takes a node's samples, live or recorded, and finds its peak and its profile in fixed memory.
/// Times in what it gives count from the node's start.
pub struct NodePower<F = fn(Step)> {
    /// For each stream in the total: its term of the sum, and its domains that count.
    terms: Vec<Option<(usize, DomainSet)>>,
    origin: Nanos,
    /// By chain.
    steppers: BTreeMap<usize, Stepper>,
    sum: StepSum,
    /// Kept only by a live session, since ranks may see different streams of their node.
    stream_profiles: Vec<Profile>,
    total: Total<F>,
}

/// Takes the steps of the node's total.
struct Total<F> {
    /// The job's time on the node.
    alive: Vec<Span>,
    /// The time between the fastest sensor's samples.
    spacing: Option<Nanos>,
    is_measured: bool,
    finder: PeakFinder,
    profile: Option<Profile>,
    visit: F,
}

impl NodePower {
    /// For a process that began to measure at `start`.
    pub fn live(streams: &[Stream], start: Nanos) -> Self {
        let power = Self::recorded(streams, &[Span::new(start, Nanos::MAX)], None, |_| {});
        // A sensor that hangs must cost the job little memory.
        let sum = power.sum.queuing(1 << 13);
        Self { sum, stream_profiles: vec![Profile::default(); streams.len()], ..power }
    }

    /// The peak, and for each stream the profile of its part of the total.
    pub fn finish_live(&mut self, end: Nanos) -> (Option<Peak>, Vec<Profile>) {
        let end = end.saturating_sub(self.origin);
        self.sum.finish(end, |step| self.total.add(step));
        let mut profiles = std::mem::take(&mut self.stream_profiles);
        for (profile, term) in profiles.iter_mut().zip(&self.terms) {
            if term.is_some() && self.total.is_measured {
                profile.add(Step::gap(Span::new(profile.end(), end)));
                profile.note_spacing(self.total.spacing);
            } else {
                *profile = Profile::default();
            }
        }
        (self.total.finder.peak(), profiles)
    }
}

impl<F: FnMut(Step)> NodePower<F> {
    /// For a node on which the job ran during `alive`, which is sorted and not empty. Its total is
    /// added to `profile`, and shown to `visit` in order.
    pub fn recorded(
        streams: &[Stream],
        alive: &[Span],
        profile: Option<Profile>,
        visit: F,
    ) -> Self {
        let (mut terms, mut count, origin) = (Vec::new(), 0, alive[0].start);
        for domains in streams.iter().map(Stream::in_total) {
            terms.push((!domains.is_empty()).then_some((count, domains)));
            count += usize::from(!domains.is_empty());
        }
        let in_total = streams.iter().filter(|stream| !stream.in_total().is_empty());
        let spacing = in_total.map(|stream| stream.spacing).min();
        let alive = alive.iter().map(|it| Span::new(it.start - origin, it.end - origin)).collect();
        let finder = PeakFinder::new(window_for(spacing));
        Self {
            terms,
            origin,
            steppers: BTreeMap::new(),
            sum: StepSum::new(count, 0),
            stream_profiles: Vec::new(),
            total: Total { alive, spacing, is_measured: false, finder, profile, visit },
        }
    }

    /// `chain` numbers an unbroken run of samples of `stream`, of which the time `counted` counts.
    /// No two chains of a stream count for the same time.
    #[inline]
    pub fn add(&mut self, stream: usize, chain: usize, sample: &Sample, counted: Span) {
        let Some((term, domains)) = self.terms[stream] else { return };
        let stepper = self.steppers.entry(chain).or_insert_with(|| Stepper::new(domains));
        stepper.add(sample, &[counted.within(Span::new(self.origin, Nanos::MAX))], |step| {
            let step = step.or_gap().since(self.origin);
            if let Some(profile) = self.stream_profiles.get_mut(stream) {
                profile.add(step);
            }
            self.sum.add(term, step, |step| self.total.add(step));
        });
    }

    /// Frees what a chain took. Any step that it left open is badly timed, and so a gap.
    pub fn end_chain(&mut self, chain: usize) {
        self.steppers.remove(&chain);
    }

    /// The peak, and the profile with this node in it. `is_cut_short` says that the job may have
    /// gone on here after the recording's end.
    pub fn finish(mut self, is_cut_short: bool) -> (Option<Peak>, Profile) {
        let end = self.total.alive.last().map_or(0, |span| span.end);
        self.sum.finish(end, |step| self.total.add(step));
        let mut profile = self.total.profile.unwrap_or_default();
        if self.total.is_measured {
            profile.note_spacing(self.total.spacing);
            if is_cut_short {
                profile.break_off(end);
            }
        }
        (self.total.finder.peak(), profile)
    }
}

impl<F: FnMut(Step)> Total<F> {
    /// A node that is never measured is not in a sum of nodes, so its gaps wait for a first reading.
    #[inline]
    fn add(&mut self, step: Step) {
        if !self.is_measured && step.joules.is_some() {
            self.is_measured = true;
            self.add_while_alive(Step::gap(Span::new(0, step.span.start)));
        }
        if self.is_measured {
            self.add_while_alive(step);
        }
    }

    #[inline]
    fn add_while_alive(&mut self, step: Step) {
        for part in step.parts_in(&self.alive) {
            self.finder.add(part, |_| {});
            self.profile.iter_mut().for_each(|profile| profile.add(part));
            (self.visit)(part);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::power::PEAK_WINDOW;
    use crate::timeline::{StreamDomain, Timing};

    #[test]
    fn a_short_peak_survives_a_long_run_a_stream_that_lags_and_a_gap() {
        let domain = StreamDomain {
            name: "cpu".into(),
            inside: None,
            in_total: true,
            part: None,
            ceiling_watts: 1000,
            quantum_microjoules: 1,
            integrated: false,
        };
        let (id, description) = Default::default();
        let stream = Stream { id, description, spacing: 0, averaging: 0, domains: vec![domain] };
        let mut power = NodePower::live(&[stream.clone(), stream], 0);
        let mut add = |stream, index: u64, watts: u64| {
            let sample = Sample {
                timing: Timing::exactly(index * PEAK_WINDOW),
                gaps: DomainSet(u64::from(watts == 0)),
                microjoules: vec![watts * 100_000],
                ..Sample::default()
            };
            power.add(stream, stream, &sample, Span::new(0, Nanos::MAX));
        };
        for index in 0..100_000 {
            add(0, index + 20, if index == 480 { 300 } else { 100 });
            add(
                1,
                index,
                [(500, 80), (900, 0)].iter().find(|it| it.0 == index).map_or(50, |it| it.1),
            );
        }
        let (peak, profiles) = power.finish_live(100_020 * PEAK_WINDOW);
        assert!((peak.unwrap().watts - 380.0).abs() < 1e-6);
        // The gap, and the end that the lagging stream never reached.
        assert_eq!(profiles[1].steps().filter(|step| step.watts().is_none()).count(), 1 + 6);
    }
}
