//! One poll of a sensor, as it goes through the ring.

use crate::clock::Nanos;
use crate::fault::{Fault, FaultKind};
use crate::timeline::DomainSet;

/// The values that a poll found, when it found them, and the cross-check's view of them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RawReading {
    /// When the poll before this one began, or 0. It saw the values of the previous reading.
    pub before: Nanos,
    /// The values were first seen between these.
    pub start: Nanos,
    pub end: Nanos,
    /// When they were forecast to show, and how uncertain that is, if no poll saw it more closely.
    pub forecast: Option<(Nanos, Nanos)>,
    /// The sensor's own time for them, from an origin of its own.
    pub stamp_us: Option<u64>,
    /// Cray's `startup`, or 0.
    pub startup: u64,
    /// How long the node has been suspended since it booted.
    pub suspended: Nanos,
    /// The longest time between reads that a slow driver has forced, or 0.
    pub slowed_to: Nanos,
    /// A verdict may yet change this reading's energy, so its sample should wait.
    pub is_quarantined: bool,
    /// For each domain, its energy count or, where its energy is summed from power, its power count.
    pub counts: Vec<Option<u64>>,
    pub microwatts: Vec<Option<u64>>,
    pub verdicts: Vec<Option<Fault>>,
    pub suspicions: Vec<Option<Fault>>,
}

impl RawReading {
    const FIXED_WORDS: usize = 12;

    /// With nothing known of any of its `domains`.
    pub fn blank(domains: usize) -> Self {
        Self {
            counts: vec![None; domains],
            microwatts: vec![None; domains],
            verdicts: vec![None; domains],
            suspicions: vec![None; domains],
            ..Self::default()
        }
    }

    pub fn words(domains: usize) -> usize {
        Self::FIXED_WORDS + 3 * domains
    }

    /// The middle of the read.
    pub fn time(&self) -> Nanos {
        self.start.midpoint(self.end)
    }

    /// Whether a domain's counter has been given up for its power reading.
    pub fn uses_power(&self, domain: usize) -> bool {
        self.verdicts[domain].is_some_and(|fault| fault.kind.uses_power())
    }

    /// How long before the end of the read a sensor with this `period` may have updated.
    pub fn greatest_update_age(&self, period: Nanos) -> Nanos {
        let measured = (self.end - self.before).min(self.end - self.start + 2 * period);
        let forecast = self.forecast.map(|(at, spread)| self.end.saturating_sub(at) + spread / 2);
        forecast.map_or(measured, |age| age.min(measured))
    }

    pub fn to_words(&self) -> impl Iterator<Item = u64> {
        let known = |values: &[Option<u64>]| DomainSet::of(values.iter().map(Option::is_some)).0;
        let (forecast, spread) = self.forecast.unwrap_or_default();
        let fixed: [u64; Self::FIXED_WORDS] = [
            self.before,
            self.start,
            self.end,
            self.stamp_us.unwrap_or(0),
            self.startup,
            self.suspended,
            known(&self.counts),
            known(&self.microwatts),
            forecast,
            spread,
            self.slowed_to,
            self.is_quarantined.into(),
        ];
        let values = self.counts.iter().chain(&self.microwatts).map(|value| value.unwrap_or(0));
        let faults = self.verdicts.iter().zip(&self.suspicions);
        let faults = faults.map(|(&verdict, &suspicion)| pack(verdict) << 32 | pack(suspicion));
        fixed.into_iter().chain(values).chain(faults)
    }

    pub fn from_words(words: &[u64]) -> Self {
        let (fixed, values) = words.split_at(Self::FIXED_WORDS);
        let (counts, rest) = values.split_at(values.len() / 3);
        let (microwatts, faults) = rest.split_at(counts.len());
        let known = |values: &[u64], set: u64| {
            values
                .iter()
                .enumerate()
                .map(|(index, &value)| DomainSet(set).has(index).then_some(value))
                .collect()
        };
        let unpacked = |shift: u32| {
            (0..).zip(faults).map(|(domain, word)| unpack(domain, (word >> shift) as u32)).collect()
        };
        Self {
            before: fixed[0],
            start: fixed[1],
            end: fixed[2],
            stamp_us: Some(fixed[3]).filter(|&stamp| stamp != 0),
            startup: fixed[4],
            suspended: fixed[5],
            counts: known(counts, fixed[6]),
            microwatts: known(microwatts, fixed[7]),
            forecast: Some((fixed[8], fixed[9])).filter(|&(at, _)| at != 0),
            slowed_to: fixed[10],
            is_quarantined: fixed[11] != 0,
            verdicts: unpacked(32),
            suspicions: unpacked(0),
        }
    }
}

/// Half a word: the kind in the low byte, and above it as much of the size as fits.
fn pack(fault: Option<Fault>) -> u64 {
    fault.map_or(0, |it| it.size.min(0xff_ffff) << 8 | (it.kind as u64 + 1))
}

fn unpack(domain: usize, bits: u32) -> Option<Fault> {
    let kind = *FaultKind::ALL.get((bits as usize & 0xff).checked_sub(1)?)?;
    Some(Fault { domain, kind, size: (bits >> 8).into() })
}
