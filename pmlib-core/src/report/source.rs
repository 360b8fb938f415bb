//! The report's words for a sensor.

use super::words::significant;
use crate::clock::{Nanos, seconds};
use crate::dynamics::{Dynamics, Limits};
use crate::timeline::Stream;

pub fn duration(time: Nanos) -> String {
    match seconds(time) {
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{} s", significant(seconds, 2)),
    }
}

/// What the figures take the sensor's delay and smoothing to be. Empty for an ideal sensor.
pub fn describe_dynamics(stream: &Stream, found: Option<Dynamics>, has_own_clock: bool) -> String {
    let stated = stream.dynamics;
    if stated.greatest_age == 0 {
        return String::new();
    }
    let is_open = |limits: Limits| limits.least < limits.most;
    let response = |it: Dynamics| {
        let parts = [
            (true, "delay", it.delay),
            (is_open(stated.window), "window", it.window),
            (is_open(stated.lag), "lag", it.lag),
        ];
        let shown = parts.into_iter().filter(|&(is_shown, ..)| is_shown);
        let parts = shown.map(|(_, name, limits)| format!("{name} {}", duration(limits.usual)));
        parts.collect::<Vec<_>>().join(", ")
    };
    let age = format!("assumed at most {} old", duration(stated.greatest_age));
    match found {
        _ if has_own_clock => format!("{age}; found to keep a clock of its own"),
        _ if stated.is_probed => format!("{age}; probed: {}", response(stated)),
        Some(found) => format!("{age}; found: {}", response(found)),
        None if is_open(stated.window) && !stream.is_integrated() => {
            format!("{age}, and perhaps smoothed or sampled part-time")
        }
        None => age,
    }
}
