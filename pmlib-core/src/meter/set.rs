//! Reads counters so that they belong together, as far as their sensors allow.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Reading;
use super::counter::{Counter, Latching};
use super::open_sensors::{OpenSensors, ReadFailure};
use super::pass::ReadPass;
use super::reading::flag;
use crate::Quantity;
use crate::clock::{MILLISECOND, Nanos, own_now as now};
use crate::odometer::least_stall_timeout;
use crate::sensor::FreshnessChannels;

/// How many of a set's new readings are kept for reuse.
const KEPT: usize = 8;

/// What the values of one snapshot have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Consistency {
    /// They come from one update of the sensor.
    Latched,
    /// Each was the sensor's value at some instant between the snapshot's start and end.
    Bracketed,
}

/// Counters, each with the place that its reading goes to.
pub(super) trait Wanted<'a>: Iterator<Item = (usize, &'a Counter)> + Clone {}
impl<'a, T: Iterator<Item = (usize, &'a Counter)> + Clone> Wanted<'a> for T {}

/// Takes a place's reading. A retry calls it again for the same place.
pub(super) trait Sink: FnMut(usize, Result<Reading, ReadFailure>) {}
impl<T: FnMut(usize, Result<Reading, ReadFailure>)> Sink for T {}

/// Cray's protocol: values read between two equal readings of the freshness belong to one update.
pub(super) struct LatchedRead {
    pub channel: usize,
    stall_timeout: Nanos,
    /// The last freshness that was read, and since when it has had that value.
    seen: AtomicU64,
    seen_since: AtomicU64,
}

impl LatchedRead {
    pub fn of(open: &OpenSensors) -> Option<Self> {
        let sensor = open.sensors.iter().position(|sensor| sensor.freshness_channels.is_some())?;
        let first = open.channels.iter().position(|channel| channel.sensor == sensor)?;
        let channel = first + open.sensors[sensor].freshness_channels?.freshness;
        Some(Self {
            channel,
            stall_timeout: least_stall_timeout(open.sensors[sensor].period),
            seen: AtomicU64::new(open.read_channel(channel).unwrap_or(u64::MAX)),
            seen_since: AtomicU64::new(now()),
        })
    }

    #[inline]
    fn is_frozen(&self, freshness: u64, start: Nanos) -> bool {
        if self.seen.load(Acquire) == freshness {
            return start > self.seen_since.load(Relaxed) + self.stall_timeout;
        }
        self.seen_since.fetch_max(now(), Relaxed);
        self.seen.store(freshness, Release);
        false
    }

    #[inline]
    fn read<'a>(
        &self,
        open: &OpenSensors,
        wanted: impl Wanted<'a>,
        start: Nanos,
        put: &mut impl Sink,
    ) -> Result<(), ReadFailure> {
        let mut freshness = open.read_channel(self.channel)?;
        for _ in 0..=FreshnessChannels::RETRIES {
            let stalled = if self.is_frozen(freshness, start) { flag::STALLED } else { 0 };
            let (mut pass, mut new, mut files_read) = (ReadPass::new(open), [None; KEPT], 0);
            for (place, counter) in wanted.clone() {
                let (known, reusable) = match &counter.latching {
                    Latching::Freshness => {
                        let (quantity, flags) = (Quantity::Count, counter.flags);
                        (Some(Reading { exact: freshness, quantity, flags, breaks: 0 }), None)
                    }
                    Latching::Follows(last) => {
                        (last.get(freshness, start, counter.quantity), Some(last))
                    }
                    _ => (None, None),
                };
                let outcome = known.map(Ok).unwrap_or_else(|| {
                    let outcome = pass.read(counter);
                    if let Some(slot) = new.get_mut(files_read) {
                        *slot = reusable.zip(outcome.ok());
                    }
                    files_read += 1;
                    outcome
                });
                put(place, outcome.map(|it| Reading { flags: it.flags | stalled, ..it }));
            }
            if files_read == 0 {
                return Ok(());
            }
            let before = freshness;
            freshness = open.read_channel(self.channel)?;
            if before == freshness {
                for (reusable, reading) in new.iter().take(files_read).flatten() {
                    reusable.set(freshness, start, *reading);
                }
                return Ok(());
            }
        }
        Err(ReadFailure::Inconsistent)
    }
}

/// Returns the guarantee, and when the first read that counts began.
#[inline]
pub(super) fn read<'a>(
    open: &OpenSensors,
    latch: Option<&LatchedRead>,
    wanted: impl Wanted<'a>,
    mut put: impl Sink,
) -> Result<(Consistency, Nanos), ReadFailure> {
    let start = now();
    let is_latched = |(_, counter): &(usize, &Counter)| !matches!(counter.latching, Latching::None);
    let latch = match latch {
        Some(latch) if wanted.clone().any(|it| is_latched(&it)) => latch,
        _ => return Ok((Consistency::Bracketed, read_closely(open, wanted, start, &mut put))),
    };
    latch.read(open, wanted.clone().filter(is_latched), start, &mut put)?;
    let others = wanted.filter(|it| !is_latched(it));
    if others.clone().next().is_none() {
        return Ok((Consistency::Latched, start));
    }
    read_closely(open, others, now(), &mut put);
    Ok((Consistency::Bracketed, start))
}

/// Reads again where a preemption has pulled the values apart. Returns the last attempt's start.
#[inline(never)]
fn read_closely<'a>(
    open: &OpenSensors,
    wanted: impl Wanted<'a>,
    mut start: Nanos,
    put: &mut impl Sink,
) -> Nanos {
    let usual: Nanos = wanted.clone().map(|(_, counter)| counter.cost).sum();
    let mut retries = 2;
    loop {
        read_loosely(open, wanted.clone(), &mut *put);
        let end = now();
        if end - start <= MILLISECOND + 4 * usual || retries == 0 {
            return start;
        }
        (start, retries) = (end, retries - 1);
    }
}

#[inline]
pub(super) fn read_loosely<'a>(open: &OpenSensors, wanted: impl Wanted<'a>, mut put: impl Sink) {
    let mut pass = ReadPass::new(open);
    wanted.for_each(|(place, counter)| put(place, pass.read(counter)));
}
