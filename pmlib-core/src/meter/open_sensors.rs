//! The open sensors, with each domain's energy so far. Readers and wrap pollers share them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::energy_state::{DomainEnergy, EnergySoFar, TimedReading};
use crate::clock::{MILLISECOND, Nanos, SECOND, own_now as now, time_suspended};
use crate::host::fork_safe::ForkSafe;
use crate::sensor::{Channel, Domain, Part, ReadError, Sensor};
use crate::{Backend, Error};

/// Why there is no value. Unlike [`Error`] it is `Copy`. It names a channel by its index.
#[derive(Debug, Clone, Copy)]
pub(super) enum ReadFailure {
    Unreadable(usize, ReadError),
    PowerUnknown(usize),
    Inconsistent,
}

/// A channel of one of the sensors.
pub(super) struct OpenChannel {
    pub sensor: usize,
    pub about: Channel,
    origin: Arc<str>,
    /// Asks the wrap poller to look for the device again.
    has_failed: AtomicBool,
}

/// A domain, with its channels as indices into [`OpenSensors::channels`].
pub(super) struct OpenDomain {
    pub sensor: usize,
    pub about: Domain,
    /// The channel that its energy comes from.
    pub channel: usize,
    startup: Option<usize>,
    /// How often a wrap poller must read it, if one does.
    pub interval: Option<Nanos>,
    energy: ForkSafe<DomainEnergy>,
}

impl OpenDomain {
    /// Whether it is in the total or is an accelerator.
    pub fn is_summed(&self) -> bool {
        self.about.in_total || self.about.part == Some(Part::Accelerator)
    }
}

/// All of a meter's sensors, with their channels and domains in one list each.
pub(super) struct OpenSensors {
    /// Their channels have moved to `channels` and their domains to `domains`.
    pub sensors: Vec<Sensor>,
    pub channels: Vec<OpenChannel>,
    /// Those that are summed come first.
    pub domains: Vec<OpenDomain>,
}

impl OpenSensors {
    pub fn new(mut sensors: Vec<Sensor>) -> Self {
        let (mut channels, mut domains) = (Vec::new(), Vec::new());
        for (index, sensor) in sensors.iter_mut().enumerate() {
            let first = channels.len();
            for mut domain in std::mem::take(&mut sensor.domains) {
                let interval = wrap_poller_interval(sensor, &domain);
                let Some(mut energy) = DomainEnergy::new(sensor, &domain, interval.unwrap_or(0))
                else {
                    continue;
                };
                // It is read twice, because a preemption makes a reading too small.
                energy.odometer.note_suspended(time_suspended().max(time_suspended()));
                domain.energy = domain.energy.map(|channel| first + channel);
                domain.power = domain.power.map(|channel| first + channel);
                domains.push(OpenDomain {
                    sensor: index,
                    about: domain,
                    channel: first + energy.odometer.channel(),
                    startup: sensor
                        .freshness_channels
                        .and_then(|latch| Some(first + latch.startup?)),
                    interval,
                    energy: ForkSafe::new(energy),
                });
            }
            channels.extend(sensor.channels.drain(..).map(|channel| OpenChannel {
                sensor: index,
                origin: channel.origin.as_str().into(),
                about: channel,
                has_failed: AtomicBool::new(false),
            }));
        }
        domains.sort_by_key(|domain| !domain.is_summed());
        Self { sensors, channels, domains }
    }

    pub fn channel_named(&self, name: &str) -> Option<usize> {
        self.channels.iter().position(|channel| channel.about.name == name)
    }

    #[inline]
    pub fn read_channel(&self, index: usize) -> Result<u64, ReadFailure> {
        let channel = &self.channels[index];
        channel.about.reader.read().map(|raw| raw.count).map_err(|error| {
            channel.has_failed.store(true, Relaxed);
            ReadFailure::Unreadable(index, error)
        })
    }

    /// Reads a domain, and returns its energy so far: after a failure, the last good value.
    pub fn refresh(&self, domain: &OpenDomain) -> (EnergySoFar, Option<ReadFailure>) {
        // The read is under the lock too: two readings entered out of order would look like a wrap.
        domain.energy.update(|energy| {
            let failure = self.read_into(domain, energy).err();
            (energy.so_far, failure)
        })
    }

    fn read_into(&self, domain: &OpenDomain, energy: &mut DomainEnergy) -> Result<(), ReadFailure> {
        let reading = self.timed_read(domain.channel)?;
        if !energy.can_hold(reading.count) {
            return Err(ReadFailure::Unreadable(domain.channel, ReadError::Implausible));
        }
        // A suspend and a resume take longer than this, so a tight loop saves the clock reads.
        if energy.last.is_some_and(|last| reading.ended - last.began > MILLISECOND) {
            energy.odometer.note_suspended(time_suspended());
        }
        if let Some(startup) = domain.startup
            && energy.last.is_none_or(|last| last.count != reading.count)
        {
            energy.odometer.note_startup(self.read_channel(startup)?);
        }
        energy.add(reading);
        Ok(())
    }

    /// Retries a read that was preempted: a value far older than its timestamp would make the next
    /// step look impossibly large.
    fn timed_read(&self, channel: usize) -> Result<TimedReading, ReadFailure> {
        let (mut began, mut retries) = (now(), 2);
        loop {
            let count = self.read_channel(channel)?;
            let ended = now();
            if ended - began < 20 * MILLISECOND || retries == 0 {
                return Ok(TimedReading { count, began, ended });
            }
            (began, retries) = (ended, retries - 1);
        }
    }

    /// Looks again for each of this sensor's channels that has failed. It may be slow.
    pub fn recover(&self, sensor: usize) {
        for (index, channel) in self.channels.iter().enumerate() {
            if channel.sensor == sensor
                && channel.has_failed.swap(false, Relaxed)
                && channel.about.reader.recover()
            {
                // A device that has been away may count from anywhere.
                for domain in self.domains.iter().filter(|domain| domain.channel == index) {
                    domain.energy.update(|energy| energy.odometer.restart());
                }
            }
        }
    }

    /// Names the channel that failed, without allocating.
    #[cold]
    pub fn explain(&self, failure: ReadFailure) -> Error {
        let origin = |channel: usize| Arc::clone(&self.channels[channel].origin);
        match failure {
            ReadFailure::Unreadable(channel, cause) => {
                Error::Unreadable { origin: origin(channel), cause }
            }
            ReadFailure::PowerUnknown(channel) => Error::PowerUnknown { origin: origin(channel) },
            ReadFailure::Inconsistent => Error::Inconsistent,
        }
    }
}

/// Often enough to lose no wrap, to integrate well, and to keep derived power recent.
fn wrap_poller_interval(sensor: &Sensor, domain: &Domain) -> Option<Nanos> {
    // A node's controller keeps 64-bit energy and power by itself.
    if sensor.backend == Backend::Cray || sensor.freshness_channels.is_some() {
        return None;
    }
    let wanted = match (domain.energy, domain.power) {
        (None, _) => (sensor.period / 2).clamp(20 * MILLISECOND, 100 * MILLISECOND),
        (_, None) => 250 * MILLISECOND,
        _ => SECOND,
    };
    let wrap = DomainEnergy::new(sensor, domain, wanted)?.odometer.shortest_wrap();
    Some(wrap.map_or(wanted, |wrap| (wrap / 4).clamp(MILLISECOND, wanted)))
}
