//! Finds counters that measure nothing, though they can be read.

use super::amount::Amount;
use crate::clock::{Nanos, SECOND};
use crate::sensor::Part;
use crate::timeline::StreamDomain;

const LONG_ENOUGH_TO_MOVE: Nanos = SECOND / 2;

/// Memory always draws power, so a counter of it that stood still for all of `time` while others
/// moved is dead. To take it for a stall would cost all of that board's totals their upper bound.
pub fn dead_counters<'a>(
    whole: impl Iterator<Item = (&'a StreamDomain, &'a Amount)> + Clone,
    time: Nanos,
) -> impl Iterator<Item = &'a str> {
    let members = whole.filter(|(domain, _)| domain.in_total);
    let is_telling = time >= LONG_ENOUGH_TO_MOVE && members.clone().any(|(_, it)| it.joules > 0.0);
    let still = members.filter(move |(domain, amount)| {
        let is_memory = domain.part == Some(Part::Memory) && !domain.integrated;
        is_telling && is_memory && amount.is_measured() && amount.joules == 0.0
    });
    still.map(|(domain, _)| domain.name.as_str())
}
