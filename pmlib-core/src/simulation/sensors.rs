//! Made-up sensors, each described to pmlib as the backend for its kind would describe it.

use super::program::START;
use super::random::Random;
use crate::Backend;
use crate::clock::{MILLISECOND, Nanos, SECOND, seconds};
use crate::dynamics::Dynamics;
use crate::sensor::{
    Channel, ChannelReader, Domain, FreshnessChannels, Quantity, Raw, ReadError, Reads, Sensor,
};

const TENTH: Nanos = 100 * MILLISECOND;
/// When each update of a Frontier node showed, and how old it was by then.
const FRONTIER_UPDATES: &str = include_str!("../../../tests/trials/sensors/frontier-updates.csv");

/// The real kind of sensor that pmlib is told it has, which sets what it assumes.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Family {
    #[default]
    Cray,
    Rapl,
    NvmlCounter,
    /// NVML's power alone, with the time that it is said to be a mean over.
    NvmlPower(Nanos),
    AmdPower,
}

/// How a sensor really behaves. Times are in seconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Kind {
    pub family: Family,
    pub period: f64,
    /// Each update is up to this much late.
    pub jitter: f64,
    /// How far the period wanders with each update, as a fraction.
    pub drift: f64,
    pub delay: f64,
    /// Each update is a mean over this time. Without it, a counter is a true integral.
    pub window: Option<f64>,
    pub lag: f64,
    /// The standard deviation of each update, as a fraction of it.
    pub noise: f64,
    /// Its updates come and show as those of a Cray EX node did.
    pub has_own_clock: bool,
    pub has_stamps: bool,
    /// How many domains it has beside the first.
    pub parts: usize,
    /// For each update: the chance of standing still for up to `longest_stall`, and of a restart.
    pub stall_chance: f64,
    pub longest_stall: f64,
    pub restart_chance: f64,
}

impl Kind {
    /// A 10 Hz, 1 J counter that shows the true energy at once.
    pub fn ideal() -> Self {
        Self::late(0.1, 0.0)
    }

    pub fn late(period: f64, delay: f64) -> Self {
        Self { period, delay, ..Self::default() }
    }

    /// A counter that sums a mean over a quarter of each period, as an A100's may.
    pub fn part_time() -> Self {
        let (family, window) = (Family::NvmlCounter, Some(0.025));
        Self { family, window, jitter: 0.002, noise: 0.01, ..Self::late(0.1, 0.001) }
    }

    pub fn rapl() -> Self {
        Self { family: Family::Rapl, jitter: 5e-5, noise: 0.02, ..Self::late(976e-6, 0.001) }
    }

    pub fn cray_ex() -> Self {
        Self { has_own_clock: true, window: Some(0.01), ..Self::ideal() }
    }

    /// NVML's power, as a mean over `window`.
    pub fn power_only(window: f64) -> Self {
        let family = Family::NvmlPower(nanos(window));
        Self { family, window: Some(window), noise: 0.01, ..Self::late(0.1, 0.001) }
    }

    /// An MI250X's averaged power.
    pub fn lagging_power() -> Self {
        Self { family: Family::AmdPower, lag: 1.6, window: Some(1e-4), ..Self::late(0.001, 0.0) }
    }

    fn has_counter(&self) -> bool {
        !matches!(self.family, Family::NvmlPower(_) | Family::AmdPower)
    }

    /// Millionths of a joule or watt in one count, and the count at which it wraps.
    fn counting(&self) -> (u64, Option<u64>) {
        match self.family {
            Family::Cray => (1_000_000, None),
            Family::Rapl => (61, Some(1 << 30)),
            _ => (1000, None),
        }
    }

    pub fn sensor(&self) -> Sensor {
        let (period, averaging) = match self.family {
            Family::Rapl => (MILLISECOND, MILLISECOND),
            Family::NvmlPower(averaging) => (TENTH, averaging),
            _ => (TENTH, TENTH),
        };
        let (dynamics, ceiling_watts) = match self.family {
            Family::Cray => {
                let dynamics = Dynamics::of_firmware_counter(period, 4 * period);
                (Dynamics { may_have_own_clock: true, ..dynamics }, 25_000)
            }
            Family::Rapl => (Dynamics::of_register(), 1500),
            Family::NvmlCounter => (Dynamics::of_firmware_counter(period, 2 * period), 3000),
            Family::NvmlPower(_) => (Dynamics::of_power_reading(period, averaging, period), 3000),
            Family::AmdPower => (Dynamics::of_power_reading(period, period, 25 * TENTH), 3000),
        };
        let (micros_per_count, modulus) = self.counting();
        let name = |index| if index == 0 { "node".into() } else { format!("part{index}") };
        let channel = |index| Channel {
            name: name(index),
            domain: Some(name(index)),
            quantity: if self.has_counter() { Quantity::Energy } else { Quantity::Power },
            micros_per_count,
            resolution_micros: micros_per_count,
            modulus,
            origin: String::new(),
            reader: Box::new(Unread),
        };
        let domain = |index| Domain {
            name: name(index),
            inside: (index > 0).then(|| name(0)),
            in_total: index == 0,
            part: None,
            ceiling_watts,
            never_idle: true,
            energy: self.has_counter().then_some(index),
            power: (!self.has_counter()).then_some(index),
        };
        Sensor {
            id: "made-up".into(),
            backend: Backend::Sim,
            description: String::new(),
            period,
            averaging,
            dynamics,
            power_dynamics: Dynamics::of_power_reading(TENTH, TENTH, TENTH),
            rated_watts: None,
            reads: Reads {
                driver_users: (self.family == Family::NvmlCounter).into(),
                ..Reads::default()
            },
            freshness_channels: (self.family == Family::Cray)
                .then_some(FreshnessChannels { freshness: 0, startup: None }),
            counts_from_open: false,
            domains: (0..=self.parts).map(domain).collect(),
            channels: (0..=self.parts).map(channel).collect(),
        }
    }
}

pub fn nanos(seconds: f64) -> Nanos {
    (seconds * 1e9) as Nanos
}

/// The rows of a table of numbers, after its heading.
pub fn parse_csv(text: &str) -> Vec<Vec<f64>> {
    let row = |line: &str| line.split(',').map(|cell| cell.trim().parse().unwrap()).collect();
    text.lines().skip(1).map(row).collect()
}

/// What one poll sees.
#[derive(Default)]
pub struct Values {
    pub counts: Vec<Option<u64>>,
    pub microwatts: Option<u64>,
    pub stamp_us: Option<u64>,
    pub startup: u64,
}

/// A running sensor of one `Kind`. It must be read at times that never decrease.
pub struct Device {
    pub kind: Kind,
    pub restarts: u64,
    /// The seconds to each of Frontier's updates and its age, and the place of the next one.
    table: Vec<(f64, f64)>,
    place: usize,
    slowness: f64,
    /// When the next update is due but for jitter, when it shows, and when it is taken.
    due: Nanos,
    next: (Nanos, Nanos),
    taken: Nanos,
    joules: f64,
    watts: f64,
    random: Random,
}

impl Device {
    pub fn new(kind: Kind, mut random: Random) -> Self {
        let rows = if kind.has_own_clock { parse_csv(FRONTIER_UPDATES) } else { Vec::new() };
        let table: Vec<_> = rows.windows(2).map(|it| (it[1][0] - it[0][0], it[1][1])).collect();
        let (due, joules) = (random.nanos(START - 2 * SECOND, START - SECOND), random.unit());
        let place = (random.unit() * table.len() as f64) as usize;
        let (taken, next) = (due - SECOND, (due, due - SECOND / 2));
        let (restarts, slowness, watts) = (0, 1.0, 0.0);
        Self { kind, restarts, table, place, slowness, due, next, taken, joules, watts, random }
    }

    /// What the sensor shows at `time`. `joules_at` must include the sensor's lag.
    pub fn read(&mut self, time: Nanos, joules_at: &impl Fn(Nanos) -> f64) -> Values {
        // To save time, skips the updates that no read sees, with their chances of a fault.
        let period = nanos(self.kind.period);
        if period < 2 * MILLISECOND && self.due + 3 * period < time {
            self.due += ((time - self.due) / period - 2) * period;
            self.next = (self.due, self.due - nanos(self.kind.delay));
        }
        while self.next.0 <= time {
            self.update(joules_at);
            self.plan_update();
        }
        let (kind, (micros, modulus)) = (&self.kind, self.kind.counting());
        let value = if kind.has_counter() { self.joules } else { self.watts };
        let count = |index: usize| {
            let count = (value / (1.0 + index as f64 / 3.0) * 1e6 / micros as f64) as u64;
            Some(modulus.map_or(count, |modulus| count % modulus))
        };
        // Only Cray's counters have a power file to go by, and say that they have restarted.
        let is_cray = kind.family == Family::Cray;
        Values {
            counts: (0..=kind.parts).map(count).collect(),
            microwatts: is_cray.then(|| self.watts.round() as u64 * 1_000_000),
            stamp_us: kind.has_stamps.then_some(self.taken / 1000 + 7_810_213_855_886),
            startup: if is_cray { 1 + self.restarts } else { 0 },
        }
    }

    fn update(&mut self, joules_at: &impl Fn(Nanos) -> f64) {
        let (kind, taken) = (&self.kind, self.next.1);
        let step = taken - std::mem::replace(&mut self.taken, taken);
        let mean_over = |time| (joules_at(taken) - joules_at(taken - time)) / seconds(time);
        let updates = (seconds(step) / kind.period).max(1.0);
        let noise = kind.noise / if kind.has_counter() { updates.sqrt() } else { 1.0 };
        let factor = if noise > 0.0 { 1.0 + noise * self.random.normal() } else { 1.0 };
        self.joules += factor * mean_over(kind.window.map_or(step, nanos)) * seconds(step);
        self.watts = factor * mean_over(kind.window.map_or(MILLISECOND / 100, nanos));
        if self.random.chance(kind.restart_chance) {
            (self.restarts, self.joules) = (self.restarts + 1, 0.0);
        }
    }

    fn plan_update(&mut self) {
        let (kind, random) = (&self.kind, &mut self.random);
        self.slowness = (self.slowness + random.between(-kind.drift, kind.drift)).clamp(0.95, 1.25);
        self.place = (self.place + 1) % self.table.len().max(1);
        let regular = (kind.period * self.slowness, 0.0);
        let (step, age) = self.table.get(self.place).copied().unwrap_or(regular);
        self.due += nanos(step);
        if random.chance(kind.stall_chance) {
            self.due += nanos(random.between(0.0, kind.longest_stall));
        }
        let shown = self.due + nanos(random.between(0.0, kind.jitter));
        self.next = (shown, (shown - nanos(kind.delay + age)).max(self.taken + 1000));
    }
}

/// A reader that is never used: the simulated poller reads the `Device` itself.
struct Unread;

impl ChannelReader for Unread {
    fn read(&self) -> Result<Raw, ReadError> {
        Err(ReadError::Empty)
    }
}
