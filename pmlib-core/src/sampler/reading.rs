//! One poll of a sensor, as it goes through the ring.

use crate::clock::Nanos;
use crate::timeline::DomainSet;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reading {
    /// When the poll before this one began, or 0. It saw the values of the previous reading.
    pub before: Nanos,
    /// The values were first seen between these.
    pub start: Nanos,
    pub end: Nanos,
    /// The sensor's own time for them, from an origin of its own.
    pub stamp_us: Option<u64>,
    /// Cray's `startup`, or 0.
    pub startup: u64,
    /// How long the node has been suspended since it booted.
    pub suspended: Nanos,
    /// For each domain, its energy count or, where it has none, its power count.
    pub counts: Vec<Option<u64>>,
    pub microwatts: Vec<Option<u64>>,
}

impl Reading {
    const FIXED_WORDS: usize = 8;

    pub fn words(domains: usize) -> usize {
        Self::FIXED_WORDS + 2 * domains
    }

    pub fn to_words(&self) -> impl Iterator<Item = u64> {
        let known = |values: &[Option<u64>]| DomainSet::of(values.iter().map(Option::is_some)).0;
        let stamp = self.stamp_us.unwrap_or(0);
        let fixed: [u64; Self::FIXED_WORDS] = [
            self.before,
            self.start,
            self.end,
            stamp,
            self.startup,
            self.suspended,
            known(&self.counts),
            known(&self.microwatts),
        ];
        fixed
            .into_iter()
            .chain(self.counts.iter().chain(&self.microwatts).map(|value| value.unwrap_or(0)))
    }

    pub fn from_words(words: &[u64]) -> Self {
        let (fixed, values) = words.split_at(Self::FIXED_WORDS);
        let (counts, microwatts) = values.split_at(values.len() / 2);
        let known = |values: &[u64], set: u64| {
            values
                .iter()
                .enumerate()
                .map(|(index, &value)| DomainSet(set).has(index).then_some(value))
                .collect()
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
        }
    }
}
