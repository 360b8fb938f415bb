//! What a backend proposes, before anything has been read or named for good.

use std::path::Path;

use super::sysfs::Attribute;
use super::total::Claim;
use crate::clock::{Nanos, SECOND};
use crate::dynamics::Dynamics;
use crate::sensor::{Probe, Quantity, Raw, ReadError};

/// Ceilings in watts: above anything that the part can draw, yet low enough to tell a reset from a wrap.
pub mod ceiling {
    pub const NODE: u64 = 25_000;
    pub const MODULE: u64 = 5_000;
    pub const GPU: u64 = 3_000;
    pub const RAIL: u64 = 2_000;
    pub const SOCKET: u64 = 1_500;
}

/// Values of `micros_per_count`.
pub const MICRO: u64 = 1;
pub const MILLI: u64 = 1_000;
pub const WHOLE: u64 = 1_000_000;

/// What follows the domain's name in a channel's. They are the endings of Cray's files.
pub fn suffix(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::Energy => "energy",
        Quantity::Power => "power",
        Quantity::PowerCap => "power_cap",
        Quantity::Temperature => "temp",
        Quantity::Count => "count",
    }
}

/// A channel, if it turns out to be readable.
pub struct Source {
    pub quantity: Quantity,
    pub micros_per_count: u64,
    pub resolution_micros: u64,
    pub modulus: Option<u64>,
    pub origin: String,
    pub probe: Result<Box<dyn Probe>, ReadError>,
}

impl Source {
    pub fn new(
        quantity: Quantity,
        micros_per_count: u64,
        origin: impl ToString,
        probe: Result<impl Probe + 'static, ReadError>,
    ) -> Self {
        Self {
            quantity,
            micros_per_count,
            resolution_micros: micros_per_count,
            modulus: None,
            origin: origin.to_string(),
            probe: probe.map(|probe| Box::new(probe) as _),
        }
    }

    /// A file that holds a number, perhaps with the letter `unit` after it.
    pub fn file(quantity: Quantity, micros_per_count: u64, path: &Path, unit: Option<u8>) -> Self {
        Self::new(quantity, micros_per_count, path.display(), Attribute::open(path, unit))
    }

    pub fn in_steps_of(self, resolution_micros: u64) -> Self {
        Self { resolution_micros, ..self }
    }

    pub fn read(&self) -> Result<u64, ReadError> {
        Ok(self.probe.as_ref().map_err(|error| *error)?.read()?.count)
    }

    /// Passes each count through `check`.
    fn checked(
        self,
        check: impl Fn(u64) -> Result<u64, ReadError> + Send + Sync + 'static,
    ) -> Self {
        Self { probe: self.probe.map(|probe| Box::new(Checked { probe, check }) as _), ..self }
    }

    /// Refuses power above `watts`: firmware says "unknown" with numbers that look like readings.
    pub fn at_most(self, watts: u64) -> Self {
        let most = watts * WHOLE / self.micros_per_count;
        self.checked(
            move |count| if count > most { Err(ReadError::Implausible) } else { Ok(count) },
        )
    }

    /// Refuses 0 W if `is_unknown`: firmware says that too, of hardware that always draws power.
    pub fn refusing_zero_if(self, is_unknown: bool) -> Self {
        let no_value = ReadError::Os(libc::ENODATA);
        self.checked(move |count| if count == 0 && is_unknown { Err(no_value) } else { Ok(count) })
    }

    /// For a counter that the kernel widens only when it is read, and that silently goes wrong
    /// after `modulus` unread counts. Shown as one that wraps there, it gets read in time.
    pub fn read_within(self, modulus: u64) -> Self {
        Self { modulus: Some(modulus), ..self.checked(move |count| Ok(count % modulus)) }
    }
}

struct Checked<F> {
    probe: Box<dyn Probe>,
    check: F,
}

impl<F: Fn(u64) -> Result<u64, ReadError> + Send + Sync> Probe for Checked<F> {
    fn read(&self) -> Result<Raw, ReadError> {
        let raw = self.probe.read()?;
        Ok(Raw { count: (self.check)(raw.count)?, ..raw })
    }

    fn recover(&self) -> bool {
        self.probe.recover()
    }
}

/// A domain, if its energy or power turns out to be readable.
pub struct Candidate {
    pub name: String,
    pub claim: Claim,
    pub ceiling_watts: u64,
    pub never_idle: bool,
    /// At most one for each quantity.
    pub sources: Vec<Source>,
}

/// A sensor, if any of its candidates turns out to be readable.
pub struct Proposal {
    pub id: String,
    pub description: String,
    pub period: Nanos,
    pub averaging: Nanos,
    /// Of its energy counters, and the longest lag of its power readings, where more is known than
    /// [`Self::dynamics`] assumes.
    pub counter_dynamics: Option<Dynamics>,
    pub longest_lag: Option<Nanos>,
    pub counts_from_open: bool,
    pub candidates: Vec<Candidate>,
    /// Channels of no domain, by name. `freshness` and `startup` make a latch.
    pub counts: Vec<(&'static str, Source)>,
    /// What to ask an administrator for where permission is denied.
    pub access: Option<String>,
    /// Whether a channel is offered although its first read gave this error.
    pub may_pass: fn(ReadError) -> bool,
}

impl Proposal {
    pub fn new(id: String, description: String, period: Nanos) -> Self {
        Self {
            id,
            description,
            period,
            averaging: period,
            counter_dynamics: None,
            longest_lag: None,
            counts_from_open: false,
            candidates: Vec::new(),
            counts: Vec::new(),
            access: None,
            may_pass: |_| false,
        }
    }

    /// Where nothing is published, firmware is taken to show a value within two periods, and to
    /// smooth power for no longer than it says that it averages, or a second.
    pub fn dynamics(&self, has_counter: bool) -> Dynamics {
        let Self { period, averaging, .. } = *self;
        if has_counter {
            self.counter_dynamics.unwrap_or(Dynamics::of_firmware_counter(period, 2 * period))
        } else {
            let longest_lag = self.longest_lag.unwrap_or(averaging.min(SECOND));
            Dynamics::of_power_reading(period, averaging, longest_lag)
        }
    }
}

/// The cure for files that only root may read. `files` are shell patterns in the device's folder.
pub fn udev_rule(subsystem: &str, matching: &str, files: &[&str]) -> String {
    let files: Vec<_> = files.iter().map(|file| format!("/sys%p/{file}")).collect();
    format!(
        "Ask an administrator to put this line in /etc/udev/rules.d/70-pmlib.rules:\n  \
         ACTION==\"add\", SUBSYSTEM==\"{subsystem}\", {matching}, \
         RUN+=\"/bin/sh -c 'chmod -f a+rX {}'\"\n\
         and to apply it:\n  \
         udevadm control --reload && udevadm trigger --action=add --subsystem-match={subsystem}",
        files.join(" ")
    )
}
