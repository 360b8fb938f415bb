//! Candidates: the sensors, domains and channels that a backend has found, before the survey has
//! checked that they can be read and has made their names unique.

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

/// Values of `micros_per_count`, for files in microjoules, millijoules and joules (or watts).
pub const MICRO: u64 = 1;
pub const MILLI: u64 = 1_000;
pub const WHOLE: u64 = 1_000_000;

pub const TOO_LITTLE: ReadError =
    ReadError::Driver("its value is less than the part draws while it runs");

/// What follows the domain's name in a channel's name. These are the endings of Cray's files.
pub fn suffix(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::Energy => "energy",
        Quantity::Power => "power",
        Quantity::PowerCap => "power_cap",
        Quantity::Temperature => "temp",
        Quantity::Count => "count",
    }
}

/// A file or driver call that becomes a `Channel` if it can be read. `Channel` describes the
/// fields.
pub struct ChannelCandidate {
    pub quantity: Quantity,
    pub micros_per_count: u64,
    pub resolution_micros: u64,
    pub modulus: Option<u64>,
    pub origin: String,
    /// An error if it could not be opened.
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

    /// Retries once, so that one failed read doesn't leave a whole run without the sensor.
    pub fn read_twice(&self) -> Result<u64, ReadError> {
        self.read().or_else(|_| self.read())
    }

    /// Reads `fallback`, which must have the same unit, whenever this fails.
    pub fn or(self, fallback: Self) -> Self {
        match (self.reader, fallback.reader) {
            (Ok(first), Ok(second)) => {
                Self { reader: Ok(Box::new(FallbackReader([first, second]))), ..self }
            }
            (Err(_), reader @ Ok(_)) => Self { reader, ..fallback },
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

    /// If `never_idle`, refuses 0 W and milliwatts, which firmware also gives for "unknown".
    pub fn never_idle_if(self, never_idle: bool) -> Self {
        let least = if never_idle { LEAST_MICROWATTS.div_ceil(self.micros_per_count) } else { 0 };
        self.checked(move |count| if count < least { Err(TOO_LITTLE) } else { Ok(count) })
    }

    /// For a counter whose driver says "unknown" with all ones.
    pub fn refusing_all_ones(self) -> Self {
        self.checked(
            |count| if count == u64::MAX { Err(ReadError::Implausible) } else { Ok(count) },
        )
    }

    /// For a counter that the kernel extends to 64 bits only when it is read, and that silently
    /// goes wrong after `modulus` unread counts. It is presented as wrapping there, so that the
    /// pollers read it in time.
    pub fn read_within(self, modulus: u64) -> Self {
        Self { modulus: Some(modulus), ..self.checked(move |count| Ok(count % modulus)) }
    }
}

/// Passes each count of another reader through a check, which may change or refuse it.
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

/// Reads the second whenever the first fails. If both fail, the error is the first's.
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

/// Becomes a `Domain` if one of its energy or power channels can be read.
pub struct DomainCandidate {
    pub name: String,
    pub claim: Claim,
    pub ceiling_watts: u64,
    pub never_idle: bool,
    /// At most one for each quantity.
    pub channels: Vec<ChannelCandidate>,
}

/// Becomes a `Sensor` if any of its domains can be read. `Sensor` describes the fields that both
/// have.
pub struct SensorCandidate {
    pub id: String,
    pub description: String,
    pub period: Nanos,
    pub averaging: Nanos,
    /// How late and smoothed its energy counters are. `None` leaves that to [`Self::dynamics`].
    pub counter_dynamics: Option<Dynamics>,
    /// The longest lag of its power readings. `None` leaves that to [`Self::dynamics`] too.
    pub longest_lag: Option<Nanos>,
    /// How often its power readings change, if less often than its counters.
    pub power_period: Option<Nanos>,
    pub rated_watts: Option<u64>,
    pub reads: Reads,
    /// The backend has tried its channels already, so the survey must not read them again.
    pub is_known_to_work: bool,
    pub counts_from_open: bool,
    pub domains: Vec<DomainCandidate>,
    /// Named channels of no domain. Those called `freshness` and `startup` become the sensor's
    /// `FreshnessChannels`.
    pub other_channels: Vec<(&'static str, ChannelCandidate)>,
    /// What to ask an administrator for where permission is denied.
    pub access: Option<String>,
    /// Whether an error is one that a healthy device gives for a while. A channel whose first read
    /// gives such an error is kept.
    pub is_transient: fn(ReadError) -> bool,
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
            is_known_to_work: false,
            counts_from_open: false,
            domains: Vec::new(),
            other_channels: Vec::new(),
            access: None,
            is_transient: |_| false,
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
