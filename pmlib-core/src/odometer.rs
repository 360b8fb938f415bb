//! Turns one domain's successive readings into energy used, telling wraps from resets and stalls.
//!
//! Both ways of following a counter, `meter` and `sampler`, take their rules from here.
//! It uses whole numbers only, because it also runs on threads that may trap on floating point.

use crate::clock::{MILLISECOND, Nanos, SECOND};
use crate::sensor::{Domain, Sensor};

/// A channel that fails is looked for again this often.
pub const RECOVERY_INTERVAL: Nanos = SECOND;
/// The node's time in suspend seems to grow by less than this when a clock read is preempted.
const SHORTEST_SUSPEND: Nanos = 100 * MILLISECOND;

/// How long a sensor that updates every `period` may stand still before it counts as stalled.
pub fn least_stall_timeout(period: Nanos) -> Nanos {
    SECOND.max(5 * period)
}

/// The energy used since the previous reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EnergyStep {
    pub microjoules: u64,
    /// Energy may be missing: the counter was reset, had stalled, or went unread for too long.
    pub broken: bool,
}

/// Whether energy is the difference of a counter, or the integral of a power reading.
#[derive(Debug, Clone, Copy)]
enum Method {
    Count {
        modulus: Option<u64>,
    },
    /// `carried` is what rounding left over, or very frequent reads would lose energy.
    Integrate {
        carried: u64,
    },
}

/// Follows one domain's energy channel or, where it has none, its power channel.
#[derive(Debug, Clone, Copy)]
pub struct Odometer {
    channel: usize,
    method: Method,
    micros_per_count: u64,
    resolution_micros: u64,
    ceiling_watts: u64,
    never_idle: bool,
    period: Nanos,
    stall_timeout: Nanos,
    last: Option<LastReading>,
    /// The sensor's `startup` value and the node's time in suspend, as last noted.
    startup: Option<u64>,
    suspended: Nanos,
}

#[derive(Debug, Clone, Copy)]
struct LastReading {
    count: u64,
    read_at: Nanos,
    changed_at: Nanos,
}

impl Odometer {
    /// For a `domain` of `sensor` that will be read about every `interval`.
    pub fn new(sensor: &Sensor, domain: &Domain, interval: Nanos) -> Option<Self> {
        let index = domain.energy.or(domain.power)?;
        let channel = sensor.channels.get(index)?;
        let counts = domain.energy.is_some();
        // A coarse counter stands still for a while: this is the time of one step at 1 W.
        let one_step = if counts { channel.resolution_micros.saturating_mul(1_000) } else { 0 };
        Some(Self {
            channel: index,
            method: if counts {
                Method::Count { modulus: channel.modulus }
            } else {
                Method::Integrate { carried: 0 }
            },
            micros_per_count: channel.micros_per_count,
            resolution_micros: channel.resolution_micros,
            ceiling_watts: domain.ceiling_watts,
            never_idle: domain.never_idle,
            period: sensor.period,
            stall_timeout: least_stall_timeout(sensor.period).max(3 * interval).max(one_step),
            last: None,
            startup: None,
            suspended: 0,
        })
    }

    /// The index of the channel whose counts [`Self::advance`] takes.
    pub fn channel(&self) -> usize {
        self.channel
    }

    pub fn integrates(&self) -> bool {
        matches!(self.method, Method::Integrate { .. })
    }

    /// How long a counter may stand still, or power go unread, before energy is missing.
    pub fn stall_timeout(&self) -> Nanos {
        self.stall_timeout
    }

    /// The least time in which the counter could go all the way round.
    pub fn shortest_wrap(&self) -> Option<Nanos> {
        let Method::Count { modulus: Some(modulus) } = self.method else { return None };
        let microjoules = u128::from(modulus) * u128::from(self.micros_per_count);
        Some(saturate(microjoules * 1_000 / u128::from(self.ceiling_watts.max(1))))
    }

    /// Whether a counter that can't be idle has stood still for too long.
    pub fn is_stalled(&self) -> bool {
        let stood = self.last.map_or(0, |last| last.read_at - last.changed_at);
        self.never_idle && !self.integrates() && stood > self.stall_timeout
    }

    /// Forgets the last reading, after a restart or a suspend: the next step is broken.
    pub fn restart(&mut self) {
        self.last = None;
    }

    /// Takes the node's total time in suspend. Counters restart or leap during a suspend. Call it
    /// before the first reading too.
    pub fn note_suspended(&mut self, suspended: Nanos) {
        if suspended > self.suspended + SHORTEST_SUSPEND {
            self.restart();
        }
        self.suspended = self.suspended.max(suspended);
    }

    /// Takes a Cray node's `startup` value, which changes when its counters restart.
    pub fn note_startup(&mut self, startup: u64) {
        if self.startup != Some(startup) {
            self.restart();
        }
        self.startup = Some(startup);
    }

    /// Takes the next reading. The first one only sets the origin, and its step is broken.
    pub fn advance(&mut self, count: u64, now: Nanos) -> EnergyStep {
        const UNKNOWN: EnergyStep = EnergyStep { microjoules: 0, broken: true };
        let Some(last) = self.last else {
            self.last = Some(LastReading { count, read_at: now, changed_at: now });
            return UNKNOWN;
        };
        let now = now.max(last.read_at);
        let was_stalled = self.is_stalled();
        let changed_at = if count == last.count { last.changed_at } else { now };
        self.last = Some(LastReading { count, read_at: now, changed_at });

        let unread = now - last.read_at;
        match self.method {
            Method::Integrate { .. } if unread > self.stall_timeout => UNKNOWN,
            Method::Integrate { carried } => {
                let twice_microwatts = (u128::from(count) + u128::from(last.count))
                    .saturating_mul(self.micros_per_count.into());
                let area =
                    twice_microwatts.saturating_mul(unread.into()).saturating_add(carried.into());
                let microjoules = saturate(area / u128::from(2 * SECOND));
                self.method =
                    Method::Integrate { carried: saturate(area % u128::from(2 * SECOND)) };
                let plausible = microjoules <= self.most_microjoules(unread);
                if plausible { EnergyStep { microjoules, broken: false } } else { UNKNOWN }
            }
            Method::Count { .. } if count == last.count => {
                EnergyStep { microjoules: 0, broken: self.is_stalled() }
            }
            Method::Count { modulus } => {
                let wrapped = || modulus?.checked_sub(last.count)?.checked_add(count);
                let counts = count.checked_sub(last.count).or_else(wrapped);
                // A stalled counter may catch up, but an idle one has nothing to catch up on.
                let since = if self.never_idle { last.changed_at } else { last.read_at };
                let microjoules = counts
                    .and_then(|counts| counts.checked_mul(self.micros_per_count))
                    .filter(|&microjoules| microjoules <= self.most_microjoules(now - since));
                let may_have_lapped = self.shortest_wrap().is_some_and(|wrap| unread >= wrap);
                microjoules.map_or(UNKNOWN, |microjoules| EnergyStep {
                    microjoules,
                    broken: was_stalled || may_have_lapped,
                })
            }
        }
    }

    /// The most that readings `time` apart can differ by, given that either may be out of date.
    fn most_microjoules(&self, time: Nanos) -> u64 {
        let time = time.saturating_add(2 * self.period + 100 * MILLISECOND);
        (time / 1_000).saturating_mul(self.ceiling_watts).saturating_add(self.resolution_micros)
    }
}

fn saturate(wide: u128) -> u64 {
    wide.try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests;
