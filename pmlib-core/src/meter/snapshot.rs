//! Several counters, read together.

use std::time::Duration;

use super::{Consistency, Counter, Meter, Reading};
use crate::Error;

/// Several counters, read together by [`Meter::snapshot`].
#[derive(Debug, Clone)]
pub struct Snapshot<'a> {
    meter: &'a Meter,
    counters: Vec<&'a Counter>,
    readings: Vec<Result<Reading, Error>>,
    consistency: Consistency,
    start: Duration,
    end: Duration,
}

impl<'a> Snapshot<'a> {
    pub(super) fn take(meter: &'a Meter, counters: Vec<&'a Counter>) -> Result<Self, Error> {
        let readings = vec![Err(Error::Inconsistent); counters.len()];
        let (consistency, start, end) = (Consistency::Bracketed, Duration::ZERO, Duration::ZERO);
        let mut snapshot = Self { meter, counters, readings, consistency, start, end };
        snapshot.refresh().map(|()| snapshot)
    }

    /// Reads the same counters again, without allocating. If it fails, so does every reading.
    pub fn refresh(&mut self) -> Result<(), Error> {
        let (counters, readings) = (self.counters.iter().copied(), &mut self.readings);
        let taken = self.meter.read_into(counters, |place, reading| readings[place] = reading);
        let (consistency, start, end) =
            taken.inspect_err(|error| readings.fill(Err(error.clone())))?;
        self.consistency = consistency;
        (self.start, self.end) = (Duration::from_nanos(start), Duration::from_nanos(end));
        Ok(())
    }

    /// The reading of the counter called `name`, which must be one of the snapshot's.
    pub fn get(&self, name: &str) -> Result<Reading, Error> {
        self.readings[super::position(self.counters.iter().copied(), name)?].clone()
    }

    /// Each counter with its reading, in the order asked for. One that fails spoils no other.
    pub fn iter(&self) -> impl Iterator<Item = (&'a Counter, Result<Reading, Error>)> {
        self.counters.iter().copied().zip(self.readings.iter().cloned())
    }

    /// What the values have in common.
    pub fn consistency(&self) -> Consistency {
        self.consistency
    }

    /// An instant before all the reads, on `CLOCK_MONOTONIC`.
    pub fn start(&self) -> Duration {
        self.start
    }

    /// An instant after all the reads, on `CLOCK_MONOTONIC`.
    pub fn end(&self) -> Duration {
        self.end
    }
}
