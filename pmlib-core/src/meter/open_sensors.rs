//! The open sensors and their accounts: what readers and wrap pollers share.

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
    pub channel: Channel,
    origin: Arc<str>,
    /// Asks the wrap poller to look for the device again.
    has_failed: AtomicBool,
}

/// A domain, with its channels as indices into the open sensors's open channels.
pub(super) struct OpenDomain {
    pub sensor: usize,
    pub domain: Domain,
    /// The channel that its energy comes from.
    pub open_channel: usize,
    startup: Option<usize>,
    /// How often a wrap poller must read it, if one does.
    pub interval: Option<Nanos>,
    energy_state: ForkSafe<DomainEnergy>,
}

impl OpenDomain {
    /// Whether it is in the total or is an accelerator.
    pub fn is_summed(&self) -> bool {
        self.domain.in_total || self.domain.part == Some(Part::Accelerator)
    }
}

pub(super) struct OpenSensors {
    /// Their channels have moved to `open_channels` and their domains to `open_domains`.
    pub sensors: Vec<Sensor>,
    pub open_channels: Vec<OpenChannel>,
    /// Those that are summed come first.
    pub open_domains: Vec<OpenDomain>,
}

impl OpenSensors {
    pub fn new(mut sensors: Vec<Sensor>) -> Self {
        let (mut open_channels, mut open_domains) = (Vec::new(), Vec::new());
        for (index, sensor) in sensors.iter_mut().enumerate() {
            let first = open_channels.len();
            for mut domain in std::mem::take(&mut sensor.domains) {
                let interval = wrap_poller_interval(sensor, &domain);
                let Some(mut energy_state) =
                    DomainEnergy::new(sensor, &domain, interval.unwrap_or(0))
                else {
                    continue;
                };
                // Twice, because a preemption makes it too small.
                energy_state.suspended = time_suspended().max(time_suspended());
                domain.energy = domain.energy.map(|channel| first + channel);
                domain.power = domain.power.map(|channel| first + channel);
                open_domains.push(OpenDomain {
                    sensor: index,
                    domain,
                    open_channel: first + energy_state.odometer.channel(),
                    startup: sensor.latch.and_then(|latch| Some(first + latch.startup?)),
                    interval,
                    energy_state: ForkSafe::new(energy_state),
                });
            }
            open_channels.extend(sensor.channels.drain(..).map(|channel| OpenChannel {
                sensor: index,
                origin: channel.origin.as_str().into(),
                channel,
                has_failed: AtomicBool::new(false),
            }));
        }
        open_domains.sort_by_key(|open_domain| !open_domain.is_summed());
        Self { sensors, open_channels, open_domains }
    }

    pub fn open_channel_named(&self, name: &str) -> Option<usize> {
        self.open_channels.iter().position(|open_channel| open_channel.channel.name == name)
    }

    #[inline]
    pub fn read_open_channel(&self, index: usize) -> Result<u64, ReadFailure> {
        let open_channel = &self.open_channels[index];
        open_channel.channel.reader.read().map(|raw| raw.count).map_err(|error| {
            open_channel.has_failed.store(true, Relaxed);
            ReadFailure::Unreadable(index, error)
        })
    }

    /// Brings a open domain up to date. After a fault its balance is the last good one.
    pub fn settle(&self, open_domain: &OpenDomain) -> (EnergySoFar, Option<ReadFailure>) {
        // The read is under the lock too: two readings entered out of order would look like a wrap.
        open_domain.energy_state.update(|energy_state| {
            let fault = self.read_into(open_domain, energy_state).err();
            (energy_state.so_far, fault)
        })
    }

    fn read_into(
        &self,
        open_domain: &OpenDomain,
        energy_state: &mut DomainEnergy,
    ) -> Result<(), ReadFailure> {
        let entry = self.timed_read(open_domain.open_channel)?;
        if !energy_state.can_hold(entry.count) {
            return Err(ReadFailure::Unreadable(open_domain.open_channel, ReadError::Implausible));
        }
        // Going to sleep and waking takes longer than this.
        if energy_state.last.is_some_and(|last| entry.ended - last.began > MILLISECOND) {
            energy_state.note_suspended(time_suspended());
        }
        if let Some(startup) = open_domain.startup
            && energy_state.last.is_none_or(|last| last.count != entry.count)
        {
            energy_state.note_startup(self.read_open_channel(startup)?);
        }
        energy_state.enter(entry);
        Ok(())
    }

    /// A value that is far older than its time would make the next step look impossibly large.
    fn timed_read(&self, open_channel: usize) -> Result<TimedReading, ReadFailure> {
        let (mut began, mut retries) = (now(), 2);
        loop {
            let count = self.read_open_channel(open_channel)?;
            let ended = now();
            if ended - began < 20 * MILLISECOND || retries == 0 {
                return Ok(TimedReading { count, began, ended });
            }
            (began, retries) = (ended, retries - 1);
        }
    }

    /// Looks again for each of this sensor's channels that has failed. It may be slow.
    pub fn recover(&self, sensor: usize) {
        for (index, open_channel) in self.open_channels.iter().enumerate() {
            if open_channel.sensor == sensor
                && open_channel.has_failed.swap(false, Relaxed)
                && open_channel.channel.reader.recover()
            {
                // A device that has been away may count from anywhere.
                for open_domain in
                    self.open_domains.iter().filter(|open_domain| open_domain.open_channel == index)
                {
                    open_domain.energy_state.update(|energy_state| energy_state.odometer.restart());
                }
            }
        }
    }

    /// It allocates nothing.
    #[cold]
    pub fn explain(&self, fault: ReadFailure) -> Error {
        let origin = |open_channel: usize| Arc::clone(&self.open_channels[open_channel].origin);
        match fault {
            ReadFailure::Unreadable(open_channel, cause) => {
                Error::Unreadable { origin: origin(open_channel), cause }
            }
            ReadFailure::PowerUnknown(open_channel) => {
                Error::PowerUnknown { origin: origin(open_channel) }
            }
            ReadFailure::Inconsistent => Error::Inconsistent,
        }
    }
}

/// Often enough to lose no wrap, to integrate well, and to keep derived power recent.
fn wrap_poller_interval(sensor: &Sensor, domain: &Domain) -> Option<Nanos> {
    // A node's controller keeps 64-bit energy and power by itself.
    if sensor.backend == Backend::Cray || sensor.latch.is_some() {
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
