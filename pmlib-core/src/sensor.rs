//! What a backend hands over: sensors, the domains that they measure, and the channels to read.

use std::fmt;

use crate::clock::Nanos;
use crate::dynamics::Dynamics;

/// A family of sensors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Cray and HPE `pm_counters`.
    Cray,
    /// Intel's and AMD's processor counters.
    Rapl,
    /// NVIDIA GPUs.
    Nvml,
    /// The power rails of Jetson boards.
    Ina3221,
    /// Other drivers under `/sys/class/hwmon`.
    Hwmon,
    /// A simulated node, used only when asked for.
    Sim,
}

/// Those that are read unless `PMLIB_BACKENDS` says otherwise.
pub const REAL_BACKENDS: &[Backend] =
    &[Backend::Cray, Backend::Rapl, Backend::Nvml, Backend::Ina3221, Backend::Hwmon];

impl Backend {
    /// Its name in `PMLIB_BACKENDS`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cray => "cray",
            Self::Rapl => "rapl",
            Self::Nvml => "nvml",
            Self::Ina3221 => "ina3221",
            Self::Hwmon => "hwmon",
            Self::Sim => "sim",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What a counter counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Quantity {
    /// Joules.
    Energy,
    /// Watts.
    Power,
    /// A limit on power, in watts.
    PowerCap,
    /// Degrees Celsius.
    Temperature,
    /// A plain number, such as Cray's `freshness`.
    Count,
}

/// One reading, in the channel's own counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Raw {
    pub count: u64,
    /// When the sensor says that it took the value, in microseconds from an origin of its own.
    pub stamp_us: Option<u64>,
}

/// Why a read gave no value. It is `Copy`, so that a failed read allocates nothing either.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("{}", std::io::Error::from_raw_os_error(*.0))]
    Os(i32),
    #[error("it is empty")]
    Empty,
    #[error("it does not hold a number in the expected unit")]
    Garbled,
    #[error("its value is more than the part could draw")]
    Implausible,
    #[error("{0}")]
    Driver(&'static str),
}

/// Reads one value, from any thread, without allocating or taking a lock that a fork could leave
/// held.
pub trait ChannelReader: Send + Sync {
    fn read(&self) -> Result<Raw, ReadError>;

    /// Tries to find the device again after a failed read. It may be slow and may allocate, so
    /// only background threads call it, about once a second. Returns whether it reopened anything.
    fn recover(&self) -> bool {
        false
    }
}

/// One value that a sensor offers.
pub struct Channel {
    /// Unique on the node: `<domain>_energy`, `<domain>_power`, `freshness`.
    pub name: String,
    pub domain: Option<String>,
    pub quantity: Quantity,
    /// Millionths of the unit in one count: 1 for microjoules, 1,000,000 for joules.
    pub micros_per_count: u64,
    /// The smallest step that the hardware makes, in millionths of the unit.
    pub resolution_micros: u64,
    /// The count at which an energy counter starts again from 0, where that is known.
    pub modulus: Option<u64>,
    /// The file or call behind it, for messages.
    pub origin: String,
    pub reader: Box<dyn ChannelReader>,
}

/// The three sums that users ask for by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Cpu,
    Memory,
    Accelerator,
}

/// A piece of hardware whose energy a sensor measures. It has an energy or a power channel, or both.
#[derive(Debug, Clone, PartialEq)]
pub struct Domain {
    /// Unique on the node.
    pub name: String,
    /// The domain that contains it, perhaps another sensor's.
    pub inside: Option<String>,
    /// The domains in the total never overlap.
    pub in_total: bool,
    /// The domains of one part never overlap.
    pub part: Option<Part>,
    /// More than the hardware could ever draw. A step that implies more is a gap.
    pub ceiling_watts: u64,
    /// It always draws power, so a counter that stands still has stalled.
    pub never_idle: bool,
    /// Indices into the sensor's channels. With no energy channel, power is integrated.
    pub energy: Option<usize>,
    pub power: Option<usize>,
}

/// The channels by which Cray's counters show an update or a restart, as indices into the sensor's
/// channels.
#[derive(Debug, Clone, Copy)]
pub struct FreshnessChannels {
    /// Values read between two equal readings of this belong to one update.
    pub freshness: usize,
    /// Energies can be subtracted only while this stays the same.
    pub startup: Option<usize>,
}

impl FreshnessChannels {
    /// How often a read is repeated because the freshness changed during it. It is pm_lib's limit.
    pub const RETRIES: usize = 10;
}

/// The side effects of reading a sensor. The default is that it has none.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reads {
    /// If a read holds up a driver that the job needs too, how many sensors share that driver.
    /// Otherwise 0.
    pub driver_users: u64,
    /// On some hardware of its kind, each read of the counter discards energy.
    pub may_lose_energy: bool,
    /// Another process found it. The first read here starts the driver, which is slow.
    pub starts_driver: bool,
}

/// A running node, processor or GPU draws more than this.
pub const LEAST_MICROWATTS: u64 = 250_000;

/// A sensor has at most this many domains, so that a set of them fits one word.
pub const MAX_DOMAINS: usize = 64;

/// Channels that update on one schedule: a node's Cray counters, its RAPL zones, one GPU, one chip.
pub struct Sensor {
    /// The same in every process of the node that sees this hardware: `rapl`, `nvml:GPU-<uuid>`.
    pub id: String,
    pub backend: Backend,
    /// For a report's "Source" line: `Cray pm_counters`, `NVIDIA A100-SXM4-80GB`.
    pub description: String,
    /// How often its values are said to change.
    pub period: Nanos,
    /// The time over which a power reading is a mean.
    pub averaging: Nanos,
    /// How late and smoothed its counters are or, if it has none, its power readings.
    pub dynamics: Dynamics,
    /// The same for its power readings, which stand in for a counter that fails.
    pub power_dynamics: Dynamics,
    /// The most that the device says it may draw.
    pub rated_watts: Option<u64>,
    pub reads: Reads,
    pub freshness_channels: Option<FreshnessChannels>,
    /// Its counters start when a process opens them, so one process can't go on from another's
    /// counts.
    pub counts_from_open: bool,
    pub domains: Vec<Domain>,
    pub channels: Vec<Channel>,
}
