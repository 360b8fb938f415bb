//! Reads counters once each, with no promise that they belong together.

use super::Reading;
use super::counter::{Counter, Term};
use super::energy_state::EnergySoFar;
use super::open_sensors::{OpenSensors, ReadFailure};
use super::reading::flag;
use crate::sensor::ReadError;

/// The open domains that a pass remembers. Those that several counters share come first.
const REMEMBERED: usize = 48;

type Settled = (EnergySoFar, Option<ReadFailure>);

/// Reads a domain only once, however many counters need it, so that a sum agrees with its parts.
pub(super) struct Pass<'a> {
    open_sensors: &'a OpenSensors,
    /// Made on first use, because plain channels need none.
    settled: Option<[Option<Settled>; REMEMBERED]>,
    remembers: bool,
}

impl<'a> Pass<'a> {
    #[inline]
    pub fn new(open_sensors: &'a OpenSensors) -> Self {
        Self { open_sensors, settled: None, remembers: true }
    }

    /// One counter needs each domain once anyway.
    #[inline]
    pub fn read_alone(
        open_sensors: &OpenSensors,
        counter: &Counter,
    ) -> Result<Reading, ReadFailure> {
        Pass { open_sensors, settled: None, remembers: false }.read(counter)
    }

    /// A sum with a member that can't be read is a fault, never a smaller number.
    #[inline]
    pub fn read(&mut self, counter: &Counter) -> Result<Reading, ReadFailure> {
        let mut reading =
            Reading { exact: 0, quantity: counter.quantity, flags: counter.flags, breaks: 0 };
        for &term in &counter.terms {
            reading.exact = match term {
                Term::Channel { index, factor } => {
                    (self.open_sensors.read_open_channel(index)?.checked_mul(factor))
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
            Term::Energy(open_domain) => {
                let so_far = self.current(open_domain)?;
                reading.breaks = reading.breaks.saturating_add(so_far.breaks);
                reading.flags |= if so_far.is_stalled { flag::STALLED } else { 0 };
                Ok(so_far.microjoules)
            }
            Term::Power(open_domain) => self.current(open_domain)?.microwatts.ok_or(
                ReadFailure::PowerUnknown(self.open_sensors.open_domains[open_domain].open_channel),
            ),
            // These two stay true while a sensor fails.
            Term::Updates(open_domain) => Ok(self.settle(open_domain).0.updates),
            Term::Breaks(open_domain) => Ok(self.settle(open_domain).0.breaks.into()),
            Term::Constant(value) => Ok(value),
            Term::Channel { .. } => unreachable!("a channel is read, not derived"),
        }
    }

    fn current(&mut self, open_domain: usize) -> Result<EnergySoFar, ReadFailure> {
        let (so_far, fault) = self.settle(open_domain);
        fault.map_or(Ok(so_far), Err)
    }

    fn settle(&mut self, open_domain: usize) -> Settled {
        let settle = || self.open_sensors.settle(&self.open_sensors.open_domains[open_domain]);
        if !self.remembers {
            return settle();
        }
        let forgotten = || [None; REMEMBERED];
        let remembered = self.settled.get_or_insert_with(forgotten).get_mut(open_domain);
        remembered.map_or_else(settle, |slot| *slot.get_or_insert_with(settle))
    }
}
