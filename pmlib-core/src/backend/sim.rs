//! A simulated node whose power follows this machine's real CPU load.
//!
//! Energy is a function of the clock and of the busy time in `/proc/stat`, so it needs no thread.
//! The first read after each update's instant works that update out, and later reads reuse it.

use std::mem::MaybeUninit;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::candidate::{ChannelCandidate, DomainCandidate, MILLI, SensorCandidate, WHOLE};
use super::survey::Survey;
use super::sysfs::Attribute;
use super::text::number;
use super::total::{Claim, Component, Place, TotalRole};
use crate::clock::{MILLISECOND, own_now as now};
use crate::dynamics::Dynamics;
use crate::sensor::{ChannelReader, Part, Quantity, Raw, ReadError};
use crate::settings::Config;

const PERIOD_MS: u64 = 100;
const CEILING_WATTS: u64 = 1_000;

/// Each domain's name, its part, its watts when idle, and its further watts with every core busy.
const DOMAINS: [(&str, Option<Part>, u64, u64); 3] = [
    ("node", None, 100, 200),
    ("cpu", Some(Part::Cpu), 40, 160),
    ("memory", Some(Part::Memory), 20, 30),
];

pub fn discover(_config: &Config, survey: &mut Survey) {
    let load = CpuLoad::open().map(Arc::new);
    let channel = |quantity, micros_per_count, value| {
        let reader = load.clone().map(|load| SimulatedReader { load, value });
        ChannelCandidate::new(quantity, micros_per_count, "/proc/stat", reader)
    };
    let mut sensor =
        SensorCandidate::new("sim".into(), "simulated node".into(), PERIOD_MS * MILLISECOND);
    sensor.counter_dynamics = Some(Dynamics::of_counter(sensor.period, 0));
    for (name, part, idle, swing) in DOMAINS {
        let place = part.map_or(Place::NODE, |part| Place::of(Component::All(part)));
        sensor.domains.push(DomainCandidate {
            name: name.to_owned(),
            claim: Claim::new(place, part).with_role(TotalRole::Controller),
            ceiling_watts: CEILING_WATTS,
            never_idle: true,
            channels: vec![
                channel(Quantity::Energy, MILLI, Value::Energy { idle, swing }),
                channel(Quantity::Power, MILLI, Value::Power { idle, swing }),
            ],
        });
    }
    sensor.other_channels.push(("freshness", channel(Quantity::Count, WHOLE, Value::Freshness)));
    sensor.other_channels.push(("startup", channel(Quantity::Count, WHOLE, Value::Startup)));
    survey.add(sensor);
    survey.caveat("the figures are simulated from this machine's CPU load, not measured".into());
}

/// What a simulated channel shows. `idle` and `swing` are the watts of `DOMAINS`.
#[derive(Clone, Copy)]
enum Value {
    Energy { idle: u64, swing: u64 },
    Power { idle: u64, swing: u64 },
    Freshness,
    Startup,
}

/// Reads one channel of the simulated node.
struct SimulatedReader {
    load: Arc<CpuLoad>,
    value: Value,
}

impl ChannelReader for SimulatedReader {
    fn read(&self) -> Result<Raw, ReadError> {
        let update = self.load.latest()?;
        let time_ms = update.sequence * PERIOD_MS;
        let count = match self.value {
            Value::Energy { idle, swing } => {
                idle * time_ms + swing * (self.load.origin_ms + update.busy_ms)
            }
            Value::Power { idle, swing } => idle * 1_000 + swing * update.percent * 10,
            Value::Freshness => update.sequence,
            Value::Startup => 1,
        };
        let is_stamped = matches!(self.value, Value::Energy { .. } | Value::Power { .. });
        Ok(Raw { count, stamp_us: is_stamped.then_some(time_ms * 1_000) })
    }
}

/// The state of the simulated node at one update.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Update {
    /// Periods since the clock's origin.
    sequence: u64,
    /// The load since the update before.
    percent: u64,
    /// The mean core's busy time since the node was opened.
    busy_ms: u64,
}

/// An update is packed into one atomic word, so that threads share it without a lock that a fork
/// could leave held.
const SEQUENCE_BITS: u32 = 21;
const PERCENT_BITS: u32 = 7;

impl Update {
    fn pack(self) -> u64 {
        let high_bits = (self.busy_ms << PERCENT_BITS) | self.percent;
        (high_bits << SEQUENCE_BITS) | (self.sequence % (1 << SEQUENCE_BITS))
    }

    /// Only the low bits of the sequence number were kept: it is the latest such number up to
    /// `sequence_now`.
    fn unpack(word: u64, sequence_now: u64) -> Self {
        Self {
            sequence: sequence_now
                .saturating_sub(sequence_now.wrapping_sub(word) % (1 << SEQUENCE_BITS)),
            percent: (word >> SEQUENCE_BITS) % (1 << PERCENT_BITS),
            busy_ms: word >> (SEQUENCE_BITS + PERCENT_BITS),
        }
    }

    /// The latest update at `now_ms`, when the busy time was `busy_ms`.
    fn next(self, now_ms: u64, busy_ms: u64) -> Self {
        let sequence = now_ms / PERIOD_MS;
        let elapsed = (sequence - self.sequence) * PERIOD_MS;
        // Part of the busy time came after the update's instant, and is left for the next.
        let seen = u128::from(busy_ms.saturating_sub(self.busy_ms));
        let share = seen * u128::from(elapsed) / u128::from(now_ms - self.sequence * PERIOD_MS);
        let step = elapsed.min(share as u64);
        Self { sequence, percent: step * 100 / elapsed, busy_ms: self.busy_ms + step }
    }
}

/// This machine's CPU load, which all of the simulated channels share.
struct CpuLoad {
    stat: Attribute,
    /// What `/proc/stat` counts in a second when every core is busy.
    full_scale: u64,
    /// The mean core's busy time when the node was opened.
    origin_ms: u64,
    /// The latest `Update`, packed.
    latest: AtomicU64,
}

impl CpuLoad {
    fn open() -> Result<Self, ReadError> {
        // SAFETY: `sysconf` takes no pointers.
        let ask = |name| unsafe { libc::sysconf(name) }.max(1) as u64;
        let first = Update { sequence: now() / MILLISECOND / PERIOD_MS, percent: 0, busy_ms: 0 };
        let mut load = Self {
            stat: Attribute::open(Path::new("/proc/stat"), None)?,
            full_scale: ask(libc::_SC_CLK_TCK) * ask(libc::_SC_NPROCESSORS_ONLN),
            origin_ms: 0,
            latest: AtomicU64::new(first.pack()),
        };
        load.origin_ms = load.busy_ms()?;
        Ok(load)
    }

    fn busy_ms(&self) -> Result<u64, ReadError> {
        let mut buffer = [MaybeUninit::uninit(); 192];
        let busy = busy_ticks(self.stat.text(&mut buffer)?).ok_or(ReadError::Garbled)?;
        Ok((busy.saturating_mul(1_000) / self.full_scale).saturating_sub(self.origin_ms))
    }

    fn latest(&self) -> Result<Update, ReadError> {
        loop {
            // The word is loaded first, so that it is never ahead of the clock.
            let word = self.latest.load(Relaxed);
            let now_ms = now() / MILLISECOND;
            let last = Update::unpack(word, now_ms / PERIOD_MS);
            if last.sequence == now_ms / PERIOD_MS {
                return Ok(last);
            }
            let next = last.next(now_ms, self.busy_ms()?);
            if self.latest.compare_exchange(word, next.pack(), Relaxed, Relaxed).is_ok() {
                return Ok(next);
            }
        }
    }
}

/// From `cpu  user nice system idle iowait irq softirq ...`.
fn busy_ticks(stat: &[u8]) -> Option<u64> {
    let (mut rest, mut busy) = (stat.strip_prefix(b"cpu")?, 0_u64);
    for is_busy in [true, true, true, false, false, true, true] {
        let (ticks, after) = number(rest)?;
        busy = busy.checked_add(if is_busy { ticks } else { 0 })?;
        rest = after;
    }
    Some(busy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_and_waiting_time_are_not_busy() {
        assert_eq!(busy_ticks(b"cpu  1 2 4 1000 2000 8 16 3000 0 0\ncpu0 1"), Some(31));
    }

    #[test]
    fn a_late_read_gives_the_value_at_the_updates_instant() {
        let last = Update { sequence: 5_000_000, percent: 0, busy_ms: 70 };
        let next = last.next(500_000_260, 70 + 130);
        assert_eq!(next, Update { sequence: 5_000_002, percent: 50, busy_ms: 170 });
        assert_eq!(Update::unpack(next.pack(), next.sequence + 9), next);
    }

    #[test]
    fn busy_time_neither_falls_nor_outruns_the_clock() {
        let last = Update { sequence: 10, percent: 0, busy_ms: 500 };
        assert_eq!(last.next(1_100, 400).busy_ms, 500);
        assert_eq!(last.next(1_100, 9_000), Update { sequence: 11, percent: 100, busy_ms: 600 });
    }
}
