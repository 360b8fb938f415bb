//! A coarse record of the closed epochs, for a long range that gets its name only after them. The
//! further back it goes the coarser it is, so a range's start is placed to a fixed fraction of its
//! length, in memory that grows with the logarithm of the run's.
//!
//! A range with a share `s` of a step of energy `E` gets `s E`, with a bias of `min(s, 1 - s) E`.

use super::rows::Rows;
use super::tally::{Bias, Tally};
use crate::clock::{Nanos, seconds};
use crate::occupancy::{Segment, Track};
use crate::timeline::{Span, Stream};
use crate::wire::wire_struct;

/// A step is at most one part in this many of its age.
const FINENESS: Nanos = 64;
const ROWS_PER_STEP: usize = 4;

/// Some neighbouring rows, merged.
#[derive(Debug, Clone, Default)]
struct HistoryStep {
    span: Span,
    worker_time: Nanos,
    /// By domain: their joules, and the seconds for which those are known.
    domains: Vec<(f64, f64)>,
}
wire_struct!(HistoryStep { span, worker_time, domains });

/// The energy and the workers' time of all closed epochs, in steps that grow with their age.
#[derive(Debug, Clone, Default)]
pub struct History {
    steps: Vec<HistoryStep>,
}
wire_struct!(History { steps });

impl History {
    /// Adds an epoch's rows, and merges the steps that have grown old enough.
    pub fn add(&mut self, rows: &Rows, workers: Option<&Track>) {
        let width = rows.stream.domains.len();
        for first in (0..rows.count()).step_by(ROWS_PER_STEP) {
            let last = rows.count().min(first + ROWS_PER_STEP);
            let span = Span::new(rows.samples[first].timing.at, rows.samples[last].timing.at);
            let mut domains = vec![(0.0, 0.0); width];
            for (sample, length) in
                rows.samples[first + 1..=last].iter().zip(&rows.lengths[first..])
            {
                for (index, (sum, energy)) in
                    domains.iter_mut().zip(&sample.microjoules).enumerate()
                {
                    if sample.microjoules.len() == width && !sample.gaps.has(index) {
                        *sum = (sum.0 + *energy as f64 / 1e6, sum.1 + length);
                    }
                }
            }
            let worker_time =
                time_in(workers.map_or(&[], |it| it.near(span)), span).max(span.length());
            self.steps.push(HistoryStep { span, worker_time, domains });
        }
        let now = rows.samples[rows.count()].timing.at;
        self.steps.dedup_by(|next, kept| {
            let joined = Span::new(kept.span.start, next.span.end);
            let joins = joined.length() <= now.saturating_sub(joined.end) / FINENESS;
            if joins {
                (kept.span, kept.worker_time) =
                    (joined, kept.worker_time.saturating_add(next.worker_time));
                let sums = kept.domains.iter_mut().zip(&next.domains);
                sums.for_each(|(sum, part)| *sum = (sum.0 + part.0, sum.1 + part.1));
            }
            joins
        });
    }

    /// By domain, for the part of `track` in closed epochs. Each worker gets an equal share.
    pub fn tallies(&self, track: &Track, stream: &Stream) -> Vec<Tally> {
        let mut tallies = vec![Tally::default(); stream.domains.len()];
        let age = stream.dynamics.greatest_age.saturating_add(stream.spacing);
        for HistoryStep { span, worker_time, domains } in &self.steps {
            let support =
                Span::new(span.start.saturating_sub(age), span.end.saturating_add(stream.spacing));
            let (segments, length) = (track.near(support), seconds(span.length()));
            if segments.is_empty() {
                continue;
            }
            let workers = *worker_time as f64 / span.length().max(1) as f64;
            let share_of = |span: Span| {
                time_in(segments, span) as f64 / (workers * span.length().max(1) as f64)
            };
            let share = share_of(*span).min(1.0);
            let has_everyone = share_of(support).min(share) > 1.0 - 1e-6;
            let present = seconds(segments.iter().map(|it| it.span.within(*span).length()).sum());
            for (tally, &(joules, known)) in tallies.iter_mut().zip(domains) {
                tally.joules += share * joules;
                tally.by_time += share * joules;
                tally.low += if has_everyone { joules } else { 0.0 };
                tally.high += joules;
                tally.covered += share * known;
                tally.missing += share * (length - known - 1e-9).max(0.0);
                tally.alone += share * known * (share * length / present.max(1e-9)).min(1.0);
                tally.met_a_gap |= known < length - 1e-6;
                // At an edge, or beside other workers, its real part may be far from its share.
                tally.add_bias(Bias::FewRows, joules * share.min(1.0 - share));
            }
        }
        for (tally, domain) in tallies.iter_mut().zip(&stream.domains) {
            let rounding = track.segments().len() as f64 * domain.quantum_joules();
            (tally.low, tally.high) = ((tally.low - rounding).max(0.0), tally.high + rounding);
        }
        tallies
    }
}

fn time_in(segments: &[Segment], span: Span) -> Nanos {
    segments.iter().fold(0, |sum: Nanos, segment| sum.saturating_add(segment.within(span).time))
}
