//! Holds samples back while a counter is in doubt, and corrects them by the verdict.

use super::cross_check::LONGEST_QUARANTINE;
use super::reading::RawReading;
use crate::clock::MILLISECOND;
use crate::fault::{Fault, FaultKind, Faults};
use crate::timeline::{DomainSet, Sample};

/// The samples that wait for the cross-check, and its verdicts so far.
#[derive(Default)]
pub struct Quarantine {
    /// Each with its domains' microjoules by their power readings, where they have a counter too.
    held: Vec<(Sample, Vec<Option<u64>>)>,
    faults: Faults,
    suspicions: Vec<Option<Fault>>,
    /// The domains whose counters were in doubt in samples that have been let go.
    doubted: DomainSet,
}

impl Quarantine {
    pub fn hold(&mut self, sample: Sample, by_power: Vec<Option<u64>>) {
        self.held.push((sample, by_power));
    }

    /// Gives the held samples a domain's energy by its power reading. Samples that were let go in
    /// doubt can't be corrected, so a gap then flags the figures.
    pub fn use_power(&mut self, domain: usize) {
        for (index, (sample, by_power)) in self.held.iter_mut().enumerate() {
            sample.microjoules[domain] = by_power[domain].unwrap_or(0);
            sample.gaps = DomainSet(sample.gaps.0 & !(1 << domain));
            if by_power[domain].is_none() || (index == 0 && self.doubted.has(domain)) {
                sample.gaps.insert(domain);
            }
        }
    }

    /// Whether the next sample must be that gap, since none is held.
    pub fn needs_a_gap(&self, domain: usize) -> bool {
        self.held.is_empty() && self.doubted.has(domain)
    }

    /// Takes the reading's verdicts, and lets the samples go unless it says to hold them.
    pub fn take_verdicts(&mut self, reading: &RawReading, emit: impl FnMut(Sample)) {
        reading.verdicts.iter().flatten().for_each(|&fault| self.faults.add(fault));
        if reading.slowed_to > 0 {
            let size = reading.slowed_to / MILLISECOND;
            self.faults.add(Fault { domain: 0, kind: FaultKind::Slowed, size });
        }
        self.suspicions.clone_from(&reading.suspicions);
        let is_overdue =
            |(it, _): &(Sample, _)| it.timing.latest + LONGEST_QUARANTINE < reading.start;
        if !reading.is_quarantined || self.held.first().is_some_and(is_overdue) {
            self.suspicions.clear();
            self.release(emit);
        }
    }

    /// Lets the samples go. What is still only suspected is a gap if it would be impossible, and is
    /// otherwise said to be disputed.
    pub fn release(&mut self, mut emit: impl FnMut(Sample)) {
        for (mut sample, _) in self.held.drain(..) {
            sample.faults = self.faults.clone();
            for fault in self.faults.iter().chain(self.suspicions.iter().flatten().copied()) {
                if fault.kind == FaultKind::Impossible {
                    sample.gaps.insert(fault.domain);
                }
            }
            for &fault in self.suspicions.iter().flatten().filter(|it| it.kind.uses_power()) {
                sample.faults.add(Fault { kind: FaultKind::Disputed, ..fault });
            }
            let disputes = sample.faults.iter().filter(|it| it.kind == FaultKind::Disputed);
            disputes.for_each(|fault| self.doubted.insert(fault.domain));
            emit(sample);
        }
    }
}
