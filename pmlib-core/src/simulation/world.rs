//! Made-up programs and counters, whose true energy is known.

use super::rig::Mark;
use crate::Backend;
use crate::clock::{MILLISECOND, Nanos, SECOND, seconds};
use crate::sensor::{Channel, Domain, Probe, Quantity, Raw, ReadError, Sensor};
use crate::timeline::Span;

/// When programs start, well after the clock's origin.
pub const START: Nanos = 1000 * SECOND;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn fork(&mut self) -> Self {
        Self(self.unit().to_bits())
    }

    pub fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.unit()
    }

    pub fn around(&mut self, middle: f64, fraction: f64) -> f64 {
        middle * self.between(1.0 - fraction, 1.0 + fraction)
    }

    /// Evenly over the orders of magnitude.
    pub fn spread_evenly(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }

    pub fn nanos(&mut self, low: Nanos, high: Nanos) -> Nanos {
        low + ((high - low) as f64 * self.unit()) as Nanos
    }
}

pub struct Phase {
    pub name: &'static str,
    pub milliseconds: f64,
    pub watts: f64,
}

/// A loop over phases, inside a region `step`. The node draws 100 W before and after.
pub struct Program {
    pub marks: Vec<Mark>,
    pub life: Span,
    /// From each time on: the joules so far, and the watts.
    curve: Vec<(Nanos, f64, f64)>,
}

impl Program {
    /// Each call's length varies by up to `jitter`, and its power by up to `variation`.
    pub fn new(
        phases: &[Phase],
        length: Nanos,
        jitter: f64,
        variation: f64,
        random: &mut Random,
    ) -> Self {
        let mut program =
            Self { marks: Vec::new(), life: Span::default(), curve: vec![(0, 0.0, 100.0)] };
        let mut time = START;
        while time < START + length {
            program.mark(&mut time, "step", true);
            for phase in phases {
                program.draw(time, random.around(phase.watts, variation));
                program.mark(&mut time, phase.name, true);
                time += (random.around(phase.milliseconds, jitter) * 1e6) as Nanos;
                program.mark(&mut time, phase.name, false);
            }
            program.mark(&mut time, "step", false);
        }
        program.draw(time, 100.0);
        Self { life: Span::new(START, time), ..program }
    }

    fn mark(&mut self, time: &mut Nanos, name: &'static str, begins: bool) {
        self.marks.push(Mark { time: *time, thread: 0, name, begins });
        *time += 50;
    }

    fn draw(&mut self, from: Nanos, watts: f64) {
        self.curve.push((from, self.joules_at(from), watts));
    }

    pub fn joules_at(&self, time: Nanos) -> f64 {
        let (from, joules, watts) =
            self.curve[self.curve.partition_point(|&(from, ..)| from <= time) - 1];
        joules + watts * seconds(time - from)
    }

    pub fn joules_in(&self, span: Span) -> f64 {
        self.joules_at(span.end) - self.joules_at(span.start)
    }
}

/// When any thread had a region of this name open.
pub fn calls_of(marks: &[Mark], name: &str) -> Vec<Span> {
    let mut begun = [0; 8];
    Span::union(marks.iter().filter(|mark| mark.name == name).map(|mark| {
        let since = std::mem::replace(&mut begun[mark.thread], mark.time);
        Span::new(if mark.begins { mark.time } else { since }, mark.time)
    }))
}

/// An energy counter, which must be read at times that never fall.
pub struct Counter {
    pub period: Nanos,
    pub microjoules_per_count: u64,
    pub modulus: Option<u64>,
    pub has_stamps: bool,
    /// The true period over the nominal one, how far that wanders, and how far each update strays.
    pub slowness: f64,
    pub drift: f64,
    pub jitter: f64,
    /// For each update: the chance of standing still for up to `longest_stall`, and of a restart.
    pub stall_chance: f64,
    pub longest_stall: Nanos,
    pub restart_chance: f64,
    pub restarts: u64,
    /// Passes over the updates that no read sees, and over their chances, to save time.
    pub skips_unread: bool,
    zero_joules: f64,
    updated: Nanos,
    next_update: Nanos,
    random: Random,
}

impl Counter {
    /// 10 Hz and 1 J, and steady.
    pub fn cray(mut random: Random) -> Self {
        let first_update = random.nanos(START - 2 * SECOND, START - SECOND);
        Self {
            period: 100 * MILLISECOND,
            microjoules_per_count: 1_000_000,
            modulus: None,
            has_stamps: false,
            slowness: 1.0,
            drift: 0.0,
            jitter: 0.0,
            stall_chance: 0.0,
            longest_stall: 0,
            restart_chance: 0.0,
            restarts: 0,
            skips_unread: false,
            zero_joules: -random.unit(),
            updated: first_update,
            next_update: first_update,
            random,
        }
    }

    /// 1 kHz and 61 uJ, wrapping at 65 kJ.
    pub fn rapl(random: Random) -> Self {
        Self {
            period: MILLISECOND,
            microjoules_per_count: 61,
            modulus: Some(1 << 30),
            jitter: 0.05,
            ..Self::cray(random)
        }
    }

    /// The count, its stamp and `startup`.
    pub fn read(
        &mut self,
        time: Nanos,
        joules_at: impl Fn(Nanos) -> f64,
    ) -> (u64, Option<u64>, u64) {
        if self.skips_unread && self.next_update + self.period < time {
            self.next_update = time - self.random.nanos(0, self.period);
        }
        while self.next_update <= time {
            self.updated = self.next_update;
            self.slowness =
                (self.slowness + self.random.between(-self.drift, self.drift)).clamp(0.95, 1.25);
            self.next_update +=
                self.random.around(self.period as f64 * self.slowness, self.jitter) as Nanos;
            if self.random.chance(self.stall_chance) {
                self.next_update += self.random.nanos(0, self.longest_stall);
            }
            if self.random.chance(self.restart_chance) {
                (self.restarts, self.zero_joules) = (self.restarts + 1, joules_at(self.updated));
            }
        }
        let count = ((joules_at(self.updated) - self.zero_joules) * 1e6
            / self.microjoules_per_count as f64) as u64;
        let stamp = self.has_stamps.then_some(self.updated / 1000 + 7_810_213_855_886);
        // Only Cray's counters say that they have restarted.
        self.modulus
            .map_or((count, stamp, 1 + self.restarts), |modulus| (count % modulus, stamp, 0))
    }

    pub fn sensor(&self) -> Sensor {
        let channel = Channel {
            name: "node_energy".into(),
            domain: Some("node".into()),
            quantity: Quantity::Energy,
            micros_per_count: self.microjoules_per_count,
            resolution_micros: self.microjoules_per_count,
            modulus: self.modulus,
            origin: String::new(),
            probe: Box::new(Unread),
        };
        let domain = Domain {
            name: "node".into(),
            inside: None,
            in_total: true,
            part: None,
            ceiling_watts: if self.modulus.is_some() { 1500 } else { 25_000 },
            never_idle: true,
            energy: Some(0),
            power: None,
        };
        Sensor {
            id: "counter".into(),
            backend: Backend::Sim,
            description: String::new(),
            period: self.period,
            averaging: self.period,
            latch: None,
            counts_from_open: false,
            domains: vec![domain],
            channels: vec![channel],
        }
    }
}

/// The rig reads the counter itself, on its own clock.
struct Unread;

impl Probe for Unread {
    fn read(&self) -> Result<Raw, ReadError> {
        Err(ReadError::Empty)
    }
}
