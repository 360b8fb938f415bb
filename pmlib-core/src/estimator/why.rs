//! Why a figure is unresolved, and what would cure that.

use std::fmt;

use crate::wire::{Decoder, Malformed, Wire};

/// The main cause of a figure's being unresolved. Its text gives the cure.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Why {
    /// The noise would average out in a run of `needed` seconds.
    ShortRun {
        needed: f64,
    },
    TooFewCalls,
    TinyCalls,
    Locked,
    TooRegular,
    UnevenPower,
    TooManyRegions,
    Interval,
    UnevenSensor,
    SlowReading,
    /// Of the time in no region, where that is next to nothing.
    Leftover,
}

impl Why {
    /// The causes with no fields. Their order is their encoding.
    const PLAIN: [Self; 10] = [
        Self::TooFewCalls,
        Self::TinyCalls,
        Self::Locked,
        Self::TooRegular,
        Self::UnevenPower,
        Self::TooManyRegions,
        Self::Interval,
        Self::UnevenSensor,
        Self::SlowReading,
        Self::Leftover,
    ];

    /// One whose advice serves for both, if they have the same cause.
    pub fn together_with(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::ShortRun { needed: a }, Self::ShortRun { needed: b }) => {
                Some(Self::ShortRun { needed: a.max(b) })
            }
            _ => (self == other).then_some(self),
        }
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::ShortRun { needed } => {
                let (count, unit) = match needed {
                    ..90.0 => ((needed / 5.0).ceil() * 5.0, "s"),
                    ..5400.0 => ((needed / 60.0).ceil(), "min"),
                    _ => ((needed / 3600.0).ceil(), "h"),
                };
                return write!(
                    f,
                    "too short a run for calls this short. About {count} {unit} would do, with \
                     PMLIB_PROBE if the report has not found the sensor's delay."
                );
            }
            Self::TooFewCalls => {
                "too few calls, each too short for the sensor. Time the enclosing loop, or make \
                 more calls or longer ones."
            }
            Self::TinyCalls => {
                "the calls are so short that every update of the sensor holds the same mix of \
                 them. Time the enclosing loop."
            }
            Self::Locked => {
                "the loop is locked to the sensor's updates, so each holds the same mix of \
                 regions. Vary the calls' lengths, or time the enclosing loop."
            }
            Self::TooRegular => {
                "the calls are too regular, or too alike in power, to show how late the sensor \
                 is. Give `pmlib probe`'s result in PMLIB_PROBE, or vary their lengths."
            }
            Self::UnevenPower => {
                "uneven power within the calls can't be told from the sensor's delay. Mark a \
                 call's parts as regions, or give `pmlib probe`'s result in PMLIB_PROBE."
            }
            Self::TooManyRegions => {
                "too many regions: only those with most time are fitted. Mark fewer, or time the \
                 enclosing loop."
            }
            Self::Interval => {
                "the sensor is polled too seldom for calls this short. Set a finer \
                 PMLIB_INTERVAL, such as 2ms."
            }
            Self::UnevenSensor => {
                "the sensor shows its samples too unevenly to place calls this short. Time the \
                 enclosing loop, in calls of half a second or more."
            }
            Self::Leftover => "under 1% of the time was in no region, too little to measure.",
            Self::SlowReading => {
                "the sensor has only a power reading, which changes too seldom for calls this \
                 short. Time the enclosing loop."
            }
        })
    }
}

impl Wire for Why {
    fn put(&self, out: &mut Vec<u8>) {
        Self::PLAIN.iter().position(|plain| plain == self).put(out);
        if let Self::ShortRun { needed } = self {
            needed.put(out);
        }
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        match input.get::<Option<usize>>()? {
            Some(index) => Self::PLAIN.get(index).copied().ok_or(Malformed),
            None => Ok(Self::ShortRun { needed: input.get()? }),
        }
    }
}
