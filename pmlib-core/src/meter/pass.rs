//! Reads counters once each, with no promise that they belong together.

use super::Reading;
use super::counter::{Counter, Term};
use super::energy_state::EnergySoFar;
use super::open_sensors::{OpenSensors, ReadFailure};
use super::reading::flag;
use crate::sensor::ReadError;

/// How many domains a pass remembers. Those that several counters share come first.
const REMEMBERED: usize = 48;

type Refreshed = (EnergySoFar, Option<ReadFailure>);

/// Reads a domain only once, however many counters need it, so that a sum agrees with its parts.
pub(super) struct ReadPass<'a> {
    open: &'a OpenSensors,
    /// Made on first use, because plain channels need none.
    refreshed: Option<[Option<Refreshed>; REMEMBERED]>,
    remembers: bool,
}

impl<'a> ReadPass<'a> {
    #[inline]
    pub fn new(open: &'a OpenSensors) -> Self {
        Self { open, refreshed: None, remembers: true }
    }

    /// Reads one counter. It has each domain only once, so nothing need be remembered.
    #[inline]
    pub fn read_alone(open: &OpenSensors, counter: &Counter) -> Result<Reading, ReadFailure> {
        ReadPass { open, refreshed: None, remembers: false }.read(counter)
    }

    /// A sum with a member that can't be read is a failure, never a smaller number.
    #[inline]
    pub fn read(&mut self, counter: &Counter) -> Result<Reading, ReadFailure> {
        let mut reading =
            Reading { exact: 0, quantity: counter.quantity, flags: counter.flags, breaks: 0 };
        for &term in &counter.terms {
            reading.exact = match term {
                Term::Channel { index, factor } => {
                    (self.open.read_channel(index)?.checked_mul(factor))
                        .and_then(|value| value.checked_add(reading.exact))
                        .ok_or(ReadFailure::Unreadable(index, ReadError::Implausible))?
                }
                derived => self.derive(derived, &mut reading)?.saturating_add(reading.exact),
            };
        }
        Ok(reading)
    }

    #[inline(never)]
    fn derive(&mut self, term: Term, reading: &mut Reading) -> Result<u64, ReadFailure> {
        match term {
            Term::Energy(domain) => {
                let so_far = self.current(domain)?;
                reading.breaks = reading.breaks.saturating_add(so_far.breaks);
                reading.flags |= if so_far.is_stalled { flag::STALLED } else { 0 };
                Ok(so_far.microjoules)
            }
            Term::Power(domain) => self
                .current(domain)?
                .microwatts
                .ok_or(ReadFailure::PowerUnknown(self.open.domains[domain].channel)),
            // These two stay true while a sensor fails.
            Term::Updates(domain) => Ok(self.refresh(domain).0.updates),
            Term::Breaks(domain) => Ok(self.refresh(domain).0.breaks.into()),
            Term::Constant(value) => Ok(value),
            Term::Channel { .. } => unreachable!("a channel is read, not derived"),
        }
    }

    fn current(&mut self, domain: usize) -> Result<EnergySoFar, ReadFailure> {
        let (so_far, failure) = self.refresh(domain);
        failure.map_or(Ok(so_far), Err)
    }

    fn refresh(&mut self, domain: usize) -> Refreshed {
        let refresh = || self.open.refresh(&self.open.domains[domain]);
        if !self.remembers {
            return refresh();
        }
        let forgotten = || [None; REMEMBERED];
        let remembered = self.refreshed.get_or_insert_with(forgotten).get_mut(domain);
        remembered.map_or_else(refresh, |slot| *slot.get_or_insert_with(refresh))
    }
}
