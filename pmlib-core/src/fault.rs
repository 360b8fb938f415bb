//! What polling finds to be wrong with a sensor. It travels with the samples, so that recordings
//! and live reports say the same.

use crate::wire::{wire_enum, wire_record, wire_struct};

/// The ways in which a sensor that can be read may still mislead.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    /// The counter stands still, fails or leaps, while the power reading works.
    Frozen,
    /// The counter is several times more or less than the power reading.
    Wrong,
    /// The counter falls short of the power reading, on a sensor whose reads may discard energy.
    Lossy,
    /// The counter and the power reading differ, and either may be right.
    Disputed,
    /// No reading of the domain is a power that the hardware could draw.
    Impossible,
    /// The sensor is read less often than it updates, because its driver is slow.
    Slowed,
}
wire_enum!(FaultKind { Frozen = 0, Wrong = 1, Lossy = 2, Disputed = 3, Impossible = 4, Slowed = 5 });

impl FaultKind {
    pub const ALL: [Self; 6] =
        [Self::Frozen, Self::Wrong, Self::Lossy, Self::Disputed, Self::Impossible, Self::Slowed];

    /// Whether the domain's energy is summed from its power reading from then on.
    pub fn uses_power(self) -> bool {
        matches!(self, Self::Frozen | Self::Wrong | Self::Lossy)
    }
}

/// One fault of one domain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// An index into the sensor's domains.
    pub domain: usize,
    pub kind: FaultKind,
    /// The counter in percent of the power reading or, if slowed, the milliseconds between reads.
    pub size: u64,
}
wire_record!(Fault { domain, kind, size });

/// A sensor's faults, with each kind once for a domain. Their order of arrival doesn't matter.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Faults(Vec<Fault>);
wire_struct!(Faults { 0 });

impl Faults {
    pub fn add(&mut self, fault: Fault) {
        match self.0.binary_search_by_key(&(fault.domain, fault.kind), |it| (it.domain, it.kind)) {
            Ok(place) => self.0[place] = self.0[place].max(fault),
            Err(place) => self.0.insert(place, fault),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Fault> {
        self.0.iter().copied()
    }
}

impl FromIterator<Fault> for Faults {
    fn from_iter<I: IntoIterator<Item = Fault>>(faults: I) -> Self {
        let mut all = Self::default();
        faults.into_iter().for_each(|fault| all.add(fault));
        all
    }
}
