//! What a backend proposes, before anything has been read or named for good.

use std::path::Path;

use super::sysfs::Attribute;
use super::total::Claim;
use crate::clock::{Nanos, SECOND};
use crate::dynamics::Dynamics;
use crate::sensor::{ChannelReader, LEAST_MICROWATTS, Quantity, Raw, ReadError, Reads};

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

pub const TOO_LITTLE: ReadError =
    ReadError::Driver("its value is less than the part draws while it runs");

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
pub struct ChannelCandidate {
    pub quantity: Quantity,
    pub micros_per_count: u64,
    pub resolution_micros: u64,
    pub modulus: Option<u64>,
    pub origin: String,
    pub reader: Result<Box<dyn ChannelReader>, ReadError>,
}

impl ChannelCandidate {
    pub fn new(
        quantity: Quantity,
        micros_per_count: u64,
        origin: impl ToString,
        reader: Result<impl ChannelReader + 'static, ReadError>,
    ) -> Self {
        Self {
            quantity,
            micros_per_count,
            resolution_micros: micros_per_count,
            modulus: None,
            origin: origin.to_string(),
            reader: reader.map(|reader| Box::new(reader) as _),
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
        Ok(self.reader.as_ref().map_err(|error| *error)?.read()?.count)
    }

    /// A second try keeps one bad moment from costing a whole run its sensor.
    pub fn read_twice(&self) -> Result<u64, ReadError> {
        self.read().or_else(|_| self.read())
    }

    /// Reads `spare`, which must have the same unit, whenever this fails.
    pub fn or(self, spare: Self) -> Self {
        match (self.reader, spare.reader) {
            (Ok(first), Ok(second)) => {
                Self { reader: Ok(Box::new(FallbackReader([first, second]))), ..self }
            }
            (Err(_), reader @ Ok(_)) => Self { reader, ..spare },
            (reader, Err(_)) => Self { reader, ..self },
        }
    }

    /// Passes each count through `check`.
    fn checked(
        self,
        check: impl Fn(u64) -> Result<u64, ReadError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            reader: self.reader.map(|reader| Box::new(CheckedReader { reader, check }) as _),
            ..self
        }
    }

    /// Refuses power above `watts`: firmware says "unknown" with numbers that look like readings.
    pub fn at_most(self, watts: u64) -> Self {
        let most = watts * WHOLE / self.micros_per_count;
        self.checked(
            move |count| if count > most { Err(ReadError::Implausible) } else { Ok(count) },
        )
    }

    /// Refuses 0 W and milliwatts if `is_so`: firmware says that too, of hardware that is running.
    pub fn never_idle_if(self, is_so: bool) -> Self {
        let least = if is_so { LEAST_MICROWATTS.div_ceil(self.micros_per_count) } else { 0 };
        self.checked(move |count| if count < least { Err(TOO_LITTLE) } else { Ok(count) })
    }

    /// For a counter whose driver says "unknown" with all ones.
    pub fn refusing_all_ones(self) -> Self {
        self.checked(
            |count| if count == u64::MAX { Err(ReadError::Implausible) } else { Ok(count) },
        )
    }

    /// For a counter that the kernel widens only when it is read, and that silently goes wrong
    /// after `modulus` unread counts. Shown as one that wraps there, it gets read in time.
    pub fn read_within(self, modulus: u64) -> Self {
        Self { modulus: Some(modulus), ..self.checked(move |count| Ok(count % modulus)) }
    }
}

struct CheckedReader<F> {
    reader: Box<dyn ChannelReader>,
    check: F,
}

impl<F: Fn(u64) -> Result<u64, ReadError> + Send + Sync> ChannelReader for CheckedReader<F> {
    fn read(&self) -> Result<Raw, ReadError> {
        let raw = self.reader.read()?;
        Ok(Raw { count: (self.check)(raw.count)?, ..raw })
    }

    fn recover(&self) -> bool {
        self.reader.recover()
    }
}

struct FallbackReader([Box<dyn ChannelReader>; 2]);

impl ChannelReader for FallbackReader {
    fn read(&self) -> Result<Raw, ReadError> {
        let [first, second] = &self.0;
        first.read().or_else(|error| second.read().or(Err(error)))
    }

    fn recover(&self) -> bool {
        self.0[0].recover() | self.0[1].recover()
    }
}

/// A domain, if its energy or power turns out to be readable.
pub struct DomainCandidate {
    pub name: String,
    pub claim: Claim,
    pub ceiling_watts: u64,
    pub never_idle: bool,
    /// At most one for each quantity.
    pub sources: Vec<ChannelCandidate>,
}

/// A sensor, if any of its candidates turns out to be readable.
pub struct SensorCandidate {
    pub id: String,
    pub description: String,
    pub period: Nanos,
    pub averaging: Nanos,
    /// Of its energy counters, and the longest lag of its power readings, where more is known than
    /// [`Self::dynamics`] assumes.
    pub counter_dynamics: Option<Dynamics>,
    pub longest_lag: Option<Nanos>,
    /// How often its power readings change, if less often than its counters.
    pub power_period: Option<Nanos>,
    pub rated_watts: Option<u64>,
    pub reads: Reads,
    /// Its sources are known to work, and must not be read to find out.
    pub is_tried: bool,
    pub counts_from_open: bool,
    pub candidates: Vec<DomainCandidate>,
    /// Channels of no domain, by name. `freshness` and `startup` make a latch.
    pub counts: Vec<(&'static str, ChannelCandidate)>,
    /// What to ask an administrator for where permission is denied.
    pub access: Option<String>,
    /// Whether a channel is offered although its first read gave this error.
    pub may_pass: fn(ReadError) -> bool,
}

impl SensorCandidate {
    pub fn new(id: String, description: String, period: Nanos) -> Self {
        Self {
            id,
            description,
            period,
            averaging: period,
            counter_dynamics: None,
            longest_lag: None,
            power_period: None,
            rated_watts: None,
            reads: Reads::default(),
            is_tried: false,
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
            Dynamics::of_power_reading(self.power_period.unwrap_or(period), averaging, longest_lag)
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
