//! A node's totals, interpolated between its samples as format 1's regions were.

use std::collections::BTreeMap;

use crate::clock::{Nanos, SECOND, seconds};
use crate::estimator::{Amount, Bounds, Exposure, Flags};
use crate::process::Role;
use crate::recording::NodeRecording;
use crate::report::Amounts;
use crate::timeline::{Sample, Span, StreamDomain, Timing};

/// One domain's energy in some of the job's time, by one chain's samples.
#[derive(Clone, Copy, Default)]
struct ChainEnergy {
    interpolated: f64,
    bounds: Bounds,
    covered: Nanos,
    met_a_gap: bool,
}

impl ChainEnergy {
    fn amount(&self, domain: &StreamDomain) -> Amount {
        let low = self.bounds.low.max(0.0);
        let (low, high) = (low, self.bounds.high.max(low));
        let amount = if domain.integrated {
            let (joules, flags) = (self.interpolated, Flags::INTEGRATED);
            Amount { joules, likely_low: joules, likely_high: joules, flags, ..Amount::default() }
        } else {
            let joules = self.interpolated.max(low).min(high);
            Amount { joules, low, high, likely_low: low, likely_high: high, ..Amount::default() }
        };
        amount.flagged(Flags::INCOMPLETE.when(self.met_a_gap))
    }
}

/// The running sums of a chain that has not ended.
struct ChainTotals {
    previous: Timing,
    /// For each of the two times: the part that the chain stands for, and each domain's energy.
    parts: [(Vec<Span>, Vec<ChainEnergy>); 2],
}

/// Adds up the samples twice: over all of the job, and while no instrumented process was alive.
pub struct Totals<'a> {
    node: &'a NodeRecording,
    times: [Vec<Span>; 2],
    /// For each of those, by stream and domain: the energy, and the seconds that it covers.
    sums: [Vec<Vec<(Amount, f64)>>; 2],
    chains: BTreeMap<usize, ChainTotals>,
}

impl<'a> Totals<'a> {
    pub fn new(node: &'a NodeRecording) -> Self {
        let unmeasured: Vec<_> =
            node.streams.iter().map(|it| vec![Default::default(); it.domains.len()]).collect();
        // What a killed process did after its last record is unknown, and so not "in no region".
        let instrumented = node.processes.iter().filter(|it| it.header.role == Role::Instrumented);
        let instrumented_time = Span::union(instrumented.map(|it| {
            Span::new(it.life.start, it.life.end + if it.finished { 0 } else { 2 * SECOND })
        }));
        let uninstrumented =
            node.alive.iter().flat_map(|span| span.without(&instrumented_time)).collect();
        let (times, sums) =
            ([node.alive.clone(), uninstrumented], [unmeasured.clone(), unmeasured]);
        Self { node, times, sums, chains: BTreeMap::new() }
    }

    pub fn add(&mut self, number: usize, sample: &Sample) {
        let Some(chain) = &self.node.chains[number] else { return };
        let domains = &self.node.streams[chain.stream].domains;
        let open = self.chains.entry(number).or_insert_with(|| {
            let part = |time: &Vec<Span>| {
                (chain.window.parts_of(time).collect(), vec![ChainEnergy::default(); domains.len()])
            };
            ChainTotals { previous: Timing::default(), parts: self.times.each_ref().map(part) }
        });
        let previous = std::mem::replace(&mut open.previous, sample.timing);
        let likely = Span::new(previous.at, sample.timing.at);
        let possible = Span::new(previous.earliest, sample.timing.latest);
        for (time, energies) in &mut open.parts {
            let [inside, most] =
                [likely, possible].map(|it| it.parts_of(time).map(Span::length).sum());
            let reach =
                Exposure { inside: seconds(most), elsewhere: seconds(possible.length() - most) };
            for (index, (energy, domain)) in energies.iter_mut().zip(domains).enumerate() {
                if most > 0
                    && let Some(joules) = sample.joules(index)
                {
                    energy.interpolated += joules * (inside as f64 / likely.length().max(1) as f64);
                    energy.bounds.add(joules, reach, domain);
                    energy.covered += inside;
                } else {
                    energy.bounds.interrupt();
                    energy.met_a_gap |= most > 0;
                }
            }
        }
    }

    pub fn close(&mut self, number: usize) {
        let (Some(chain), Some(open)) = (&self.node.chains[number], self.chains.remove(&number))
        else {
            return;
        };
        let domains = &self.node.streams[chain.stream].domains;
        for (sums, (_, energies)) in self.sums.iter_mut().zip(open.parts) {
            for ((sum, energy), domain) in sums[chain.stream].iter_mut().zip(energies).zip(domains)
            {
                sum.0 += energy.amount(domain);
                sum.1 += seconds(energy.covered);
            }
        }
    }

    /// Each of the two times, with its energy.
    pub fn finish(self) -> [(Nanos, Amounts); 2] {
        [0, 1].map(|which| {
            let wanted = &self.times[which];
            let of_stream = |(stream, sums): (usize, &Vec<(Amount, f64)>)| {
                let (expected, flags) = self.expected_of(stream, wanted);
                let with_coverage = |&(mut amount, covered): &(Amount, f64)| {
                    amount.cover(covered, expected.max(covered));
                    amount.flagged(flags)
                };
                sums.iter().map(with_coverage).collect()
            };
            let time = wanted.iter().map(|span| span.length()).sum();
            (time, self.sums[which].iter().enumerate().map(of_stream).collect())
        })
    }

    /// For how many seconds of `wanted` some process saw the stream, and whether any are missing.
    fn expected_of(&self, stream: usize, wanted: &[Span]) -> (f64, Flags) {
        let seen = Span::union(self.node.watchers(stream).map(|process| process.life));
        let expected: Vec<_> = seen.iter().flat_map(|span| span.parts_of(wanted)).collect();
        let chains = self.node.chains.iter().flatten().filter(|chain| chain.stream == stream);
        let sampled = Span::union(chains.map(|chain| chain.window));
        let has_holes = expected.iter().any(|span| !span.without(&sampled).is_empty());
        let is_cut_short = !expected.is_empty() && self.node.breaks_off(stream);
        let seconds = expected.iter().map(|span| seconds(span.length())).sum();
        (seconds, Flags::INCOMPLETE.when(has_holes || is_cut_short))
    }
}
