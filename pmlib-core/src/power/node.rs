//! From a node's samples to its total power, peak and profile.

use std::collections::BTreeMap;

use super::bins::Profile;
use super::peak::{Peak, PeakFinder, window_for};
use super::steps::{Step, Stepper};
use super::sum::StepSum;
use crate::clock::Nanos;
use crate::timeline::{DomainSet, Sample, Span, Stream};
use crate::wire::wire_struct;

/// Takes a node's samples, live or recorded, and finds its peak and its profile in fixed memory.
/// Times in what it gives count from the node's start.
#[derive(Clone)]
pub struct NodePower {
    /// For each stream in the total: its term of the sum, and its domains that count.
    terms: Vec<Option<(usize, DomainSet)>>,
    origin: Nanos,
    /// By chain, which is an unbroken sequence of one stream's samples.
    steppers: BTreeMap<usize, Stepper>,
    sum: StepSum,
    total: Total,
}
wire_struct!(NodePower { terms, origin, steppers, sum, total });

/// Feeds the steps of the node's total, while the job ran, to its peak and its profile.
#[derive(Clone)]
struct Total {
    /// The job's time on the node.
    alive: Vec<Span>,
    /// The time between the fastest sensor's samples.
    spacing: Option<Nanos>,
    is_measured: bool,
    finder: PeakFinder,
    profile: Option<Profile>,
}
wire_struct!(Total { alive, spacing, is_measured, finder, profile });

impl NodePower {
    /// For a job that has been running since `start`.
    pub fn live(start: Nanos) -> Self {
        let power = Self::recorded(&[], &[Span::new(start, Nanos::MAX)], Some(Profile::default()));
        // A sensor that hangs must cost the job little memory.
        Self { sum: power.sum.queuing(1 << 13), ..power }
    }

    /// For a node on which the job ran during `alive`, which is sorted and not empty. Its total is
    /// added to `profile`.
    pub fn recorded(streams: &[Stream], alive: &[Span], profile: Option<Profile>) -> Self {
        let origin = alive[0].start;
        let alive = alive.iter().map(|it| Span::new(it.start - origin, it.end - origin)).collect();
        let finder = PeakFinder::new(window_for(None));
        let mut power = Self {
            terms: Vec::new(),
            origin,
            steppers: BTreeMap::new(),
            sum: StepSum::new(0, 0),
            total: Total { alive, spacing: None, is_measured: false, finder, profile },
        };
        streams.iter().for_each(|stream| power.add_stream(stream));
        power
    }

    pub fn add_stream(&mut self, stream: &Stream) {
        let (domains, total) = (stream.in_total(), &mut self.total);
        if domains.is_empty() {
            self.terms.push(None);
            return;
        }
        self.terms.push(Some((self.sum.add_term(), domains)));
        if !total.is_measured {
            total.spacing = total.spacing.into_iter().chain([stream.spacing]).min();
            total.finder = PeakFinder::new(window_for(total.spacing));
        }
    }

    /// Says when a live job ended, before any sample from after that is added.
    pub fn end_at(&mut self, end: Nanos) {
        self.total.alive = vec![Span::new(0, end.saturating_sub(self.origin))];
    }

    /// Adds a sample of `stream`, from a `chain` of which the time `counted` counts. No two chains
    /// of a stream count for the same time. `visit` gets the total's steps in order.
    #[inline]
    pub fn add(
        &mut self,
        (stream, chain): (usize, usize),
        sample: &Sample,
        counted: Span,
        mut visit: impl FnMut(Step),
    ) {
        let Some((term, domains)) = self.terms[stream] else { return };
        let stepper = self.steppers.entry(chain).or_insert_with(|| Stepper::new(domains));
        stepper.add(sample, &[counted.within(Span::new(self.origin, Nanos::MAX))], |step| {
            let step = step.or_gap().since(self.origin);
            self.sum.add(term, step, |step| self.total.add(step, &mut visit));
        });
    }

    /// Frees what a chain took. Any step that it left open is badly timed, and so a gap.
    pub fn end_chain(&mut self, chain: usize) {
        self.steppers.remove(&chain);
    }

    /// The peak, and the profile with this node in it. `is_cut_short` says that the job may have
    /// gone on here after the recording's end.
    pub fn finish(
        mut self,
        is_cut_short: bool,
        mut visit: impl FnMut(Step),
    ) -> (Option<Peak>, Profile) {
        let end = self.total.alive.last().map_or(0, |span| span.end);
        self.sum.finish(end, |step| self.total.add(step, &mut visit));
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

impl Total {
    /// A node that is never measured is not in a sum of nodes, so its gaps wait for a first reading.
    #[inline]
    fn add(&mut self, step: Step, visit: &mut impl FnMut(Step)) {
        if !self.is_measured && step.joules.is_some() {
            self.is_measured = true;
            self.add_while_alive(Step::gap(Span::new(0, step.span.start)), visit);
        }
        if self.is_measured {
            self.add_while_alive(step, visit);
        }
    }

    #[inline]
    fn add_while_alive(&mut self, step: Step, visit: &mut impl FnMut(Step)) {
        for part in step.parts_in(&self.alive) {
            self.finder.add(part, |_| {});
            if let Some(profile) = &mut self.profile {
                profile.add(part);
            }
            visit(part);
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
        let stream = Stream { domains: vec![domain], ..Stream::default() };
        let mut power = NodePower::live(0);
        (0..2).for_each(|_| power.add_stream(&stream));
        let mut add = |stream, index: u64, watts: u64| {
            let sample = Sample {
                timing: Timing::exactly(index * PEAK_WINDOW),
                gaps: DomainSet(u64::from(watts == 0)),
                microjoules: vec![watts * 100_000],
                ..Sample::default()
            };
            power.add((stream, stream), &sample, Span::new(0, Nanos::MAX), |_| {});
        };
        for index in 0..100_000 {
            add(0, index + 20, if index == 480 { 300 } else { 100 });
            add(
                1,
                index,
                [(500, 80), (900, 0)].iter().find(|it| it.0 == index).map_or(50, |it| it.1),
            );
        }
        power.end_at(100_020 * PEAK_WINDOW);
        let (peak, profile) = power.finish(false, |_| {});
        assert!((peak.unwrap().watts - 380.0).abs() < 1e-6);
        // The start that the leading stream lacks, the gap, and the end that the other never reached.
        assert_eq!(profile.steps().filter(|step| step.watts().is_none()).count(), 5 + 1 + 6);
    }
}
