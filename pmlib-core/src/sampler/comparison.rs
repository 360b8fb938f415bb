//! A domain's energy by its counter and by its power reading, and what their difference means.

use crate::clock::{MILLISECOND, Nanos, SECOND, seconds};
use crate::fault::FaultKind;
use crate::sensor::Sensor;

pub const SHORTEST: Nanos = SECOND;
/// Ratios of a counter to its power reading. Sound ones agree within 1 %.
const LOSSY_BELOW: f64 = 0.97;
const DISPUTED_BEYOND: f64 = 1.1;
const WRONG_BEYOND: f64 = 3.0;
/// No lag explains this ratio, so it needs only a short comparison.
const ABSURD_BEYOND: f64 = 20.0;
const SHORTEST_FOR_ABSURD: Nanos = 200 * MILLISECOND;
/// After this, a counter that may be wrong but is surely off is called disputed for the time being.
const LONGEST_FOR_WRONG: Nanos = 4 * SECOND;
/// An update that took this many polls was polled closely.
const MANY_POLLS: u32 = 4;

/// How sure it is that a counter and its power reading differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The power reading's lag or noise could explain it.
    Possible,
    /// They could not, but the comparison is still short.
    Likely,
    Sure,
}

/// The two energies, from one update of the counter to the latest.
#[derive(Default)]
pub struct Comparison {
    pub start: Nanos,
    pub length: Nanos,
    /// Joules by the counter, and by the power reading.
    counted: f64,
    integrated: f64,
    /// The parts of those two in updates that took few polls, and many.
    by_polling: [(f64, f64); 2],
    /// The power reading failed for some of the time.
    pub lacks_power: bool,
    /// The least and the most power that was read, and how often it was.
    range: Option<(f64, f64)>,
    readings: u32,
    /// How long before their reads the first and the latest update may have come.
    ages: [Nanos; 2],
}

impl Comparison {
    pub fn new(start: Nanos, age: Nanos) -> Self {
        Self { start, ages: [age; 2], ..Self::default() }
    }

    /// Takes a power reading, and the `joules` since the one before.
    pub fn add_power(&mut self, watts: Option<f64>, joules: Option<f64>) {
        self.lacks_power |= joules.is_none();
        self.integrated += joules.unwrap_or(0.0);
        if let Some(watts) = watts {
            let (least, most) = self.range.unwrap_or((watts, watts));
            self.range = Some((least.min(watts), most.max(watts)));
            self.readings += 1;
        }
    }

    pub fn add_update(&mut self, now: Nanos, age: Nanos, joules: f64, polls: u32) {
        let [few, many] = self.by_polling;
        let sums = &mut self.by_polling[usize::from(polls >= MANY_POLLS)];
        *sums = (sums.0 + joules, sums.1 + self.integrated - few.1 - many.1);
        (self.length, self.counted, self.ages[1]) = (now - self.start, self.counted + joules, age);
    }

    fn has_both(&self) -> bool {
        !self.lacks_power && self.integrated > 0.0
    }

    /// The counter in percent of the power reading, or 0.
    pub fn percent(&self) -> u64 {
        if self.has_both() { (100.0 * self.counted / self.integrated).round() as u64 } else { 0 }
    }

    pub fn agrees(&self) -> bool {
        let ratio = self.counted / self.integrated;
        self.length >= SHORTEST / 2 && (LOSSY_BELOW..1.0 / LOSSY_BELOW).contains(&ratio)
    }

    /// Whether the counter had less when it was polled closely, or that hasn't been tried both ways.
    fn may_depend_on_polling(&self) -> bool {
        let [few, many] = self.by_polling;
        few.1 <= 0.0
            || !self.was_polled_closely()
            || DISPUTED_BEYOND * many.0 / many.1 < few.0 / few.1
    }

    fn was_polled_closely(&self) -> bool {
        self.by_polling[1].1 > 0.0
    }

    /// The joules by which the power reading may be off: its lag moves energy across the ends, and
    /// it may sample part-time.
    fn slack(&self, sensor: &Sensor) -> f64 {
        let (least, most) = self.range.unwrap_or_default();
        // A few readings far apart may all have missed a low phase.
        let is_sparse = !self.was_polled_closely()
            && self.length > u64::from(self.readings) * sensor.averaging * 3 / 2;
        let range = if is_sparse { most } else { most - least };
        let noise = 1.5 * seconds(self.length) / f64::from(self.readings).sqrt();
        range * (seconds(sensor.power_dynamics.greatest_age) + noise)
    }

    /// What seems wrong. `is_possible` takes the least and the most that a mean power may have been.
    pub fn assess(
        &self,
        sensor: &Sensor,
        may_be_lossy: bool,
        mut is_possible: impl FnMut(f64, f64) -> bool,
    ) -> Option<(FaultKind, Certainty)> {
        let Self { counted, integrated, length, .. } = *self;
        let (time, age) = (seconds(length), seconds(self.ages[0].max(self.ages[1])));
        let mut is_possible =
            |joules: f64| is_possible(joules / (time + age), joules / (time - age).max(0.0));
        let is_power_sound = self.has_both() && is_possible(integrated);
        if !is_possible(counted) {
            let kind = if is_power_sound { FaultKind::Wrong } else { FaultKind::Impossible };
            return Some((
                kind,
                if length >= SHORTEST { Certainty::Sure } else { Certainty::Likely },
            ));
        } else if !self.has_both() {
            return None;
        }

        let (less, more) = (counted.min(integrated), counted.max(integrated));
        let exceeds = |ratio, age: f64, slack| more * (1.0 - age / time) - slack > ratio * less;
        let is_long = length >= SHORTEST.max(sensor.power_dynamics.greatest_age);
        let beyond = |ratio: f64, greatest_age| {
            exceeds(ratio, age, 0.0).then(|| {
                match exceeds(ratio, greatest_age, self.slack(sensor)) {
                    false => Certainty::Possible,
                    true if is_long => Certainty::Sure,
                    true => Certainty::Likely,
                }
            })
        };
        let greatest_age = age + seconds(sensor.dynamics.greatest_age);
        let is_disputed = beyond(DISPUTED_BEYOND, greatest_age) == Some(Certainty::Sure);
        let wrong = if is_power_sound { beyond(WRONG_BEYOND, greatest_age) } else { None };
        match wrong {
            Some(_) if length >= SHORTEST_FOR_ABSURD && exceeds(ABSURD_BEYOND, age, 0.0) => {
                return Some((FaultKind::Wrong, Certainty::Sure));
            }
            Some(Certainty::Possible) if is_disputed && length >= LONGEST_FOR_WRONG => {}
            Some(certainty) => return Some((FaultKind::Wrong, certainty)),
            None => {}
        }
        let is_short =
            counted < integrated && is_power_sound && may_be_lossy && self.may_depend_on_polling();
        match beyond(1.0 / LOSSY_BELOW, age) {
            Some(certainty) if is_short => Some((FaultKind::Lossy, certainty)),
            _ => is_disputed.then_some((FaultKind::Disputed, Certainty::Sure)),
        }
    }
}
