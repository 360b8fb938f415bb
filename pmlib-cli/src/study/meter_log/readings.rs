//! Tidies one domain's readings: their order, the failed ones, and those with one time.

use anyhow::{Result, bail};

use super::devices::Device;
use super::{LogOptions, ReadingKind};
use crate::output::number;
use crate::table::UNIX_TIMES;

/// One domain's value on one row, in the base unit. It is NaN where the read failed.
#[derive(Clone, Copy)]
pub struct Reading {
    pub seconds: f64,
    pub value: f64,
    pub line: u32,
    /// The seconds to a row without a value, if one comes before the next reading, or else
    /// infinity.
    pub until_blank: f32,
}

impl Reading {
    pub fn is_before_blank(&self) -> bool {
        self.until_blank.is_finite()
    }
}

pub fn steps(readings: &[Reading]) -> impl Iterator<Item = f64> {
    readings.windows(2).map(|pair| pair[1].seconds - pair[0].seconds)
}

/// A log may have its newest row first. Beyond that, only the rows of one device among several are
/// sorted, and only if they can't be two runs or two hosts' logs that were joined.
pub fn put_in_order(readings: &mut [Reading], device: &Device, options: &LogOptions) -> Result<()> {
    let falls = steps(readings).filter(|&step| step < 0.0).count();
    let rises = steps(readings).filter(|&step| step > 0.0).count();
    if falls > rises {
        readings.reverse();
    }
    if falls.min(rises) == 0 {
        return Ok(());
    }
    let is_shuffled = !device.labels.is_empty() && falls.min(rises) > 1.max(readings.len() / 5);
    let valued = || readings.iter().filter(|it| !it.value.is_nan());
    let back =
        valued().zip(valued().skip(1)).find(|(before, after)| after.seconds < before.seconds);
    if let Some((before, after)) = back
        && !(is_shuffled || (device.is_a_host() && UNIX_TIMES.contains(&before.seconds)))
    {
        let device = if options.device.is_empty() {
            ", or give --device if they are of several devices"
        } else {
            ""
        };
        bail!(
            "line {}: the time is {} before that of line {}: sort the rows by time, or import each \
             stretch on its own{device}",
            after.line,
            number::seconds(before.seconds - after.seconds),
            before.line
        );
    }
    readings.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(())
}

/// Sets failed reads to NaN: a running total that reads 0 and then goes on from where it was has
/// not been reset.
pub fn blank_dropouts(readings: &mut [Reading]) {
    let is_zero = |reading: &Reading| reading.value == 0.0;
    let (mut before, mut at) = (f64::NAN, 0);
    while at < readings.len() {
        let zeros = readings[at..].iter().take_while(|it| is_zero(it)).count();
        let after = readings.get(at + zeros).map_or(before, |it| it.value);
        if before > 0.0 && after >= before {
            readings[at..at + zeros].iter_mut().for_each(|it| it.value = f64::NAN);
        }
        before = if after.is_nan() { before } else { after };
        at += zeros + 1;
    }
}

/// Removes the rows without a value, and returns their lines.
pub fn take_blanks(readings: &mut Vec<Reading>) -> Vec<usize> {
    let blanks =
        readings.iter().filter(|it| it.value.is_nan()).map(|it| it.line as usize).collect();
    readings.dedup_by(|next, kept| {
        if next.value.is_nan() {
            kept.until_blank = kept.until_blank.min((next.seconds - kept.seconds) as f32);
        }
        next.value.is_nan()
    });
    readings.retain(|it| !it.value.is_nan());
    blanks
}

/// Merges rows with the same time, which a logger writes if it polls faster than its clock ticks.
/// Returns the line of the first such row.
pub fn merge_simultaneous(readings: &mut Vec<Reading>, kind: ReadingKind) -> Option<u32> {
    let (mut count, mut first) = (1.0, None);
    readings.dedup_by(|next, kept| {
        let same = next.seconds == kept.seconds;
        count = if same { count + 1.0 } else { 1.0 };
        if same {
            first.get_or_insert(next.line);
            kept.until_blank = next.until_blank;
            match kind {
                ReadingKind::Power | ReadingKind::MeanPower => {
                    kept.value += (next.value - kept.value) / count
                }
                ReadingKind::EnergyTotal | ReadingKind::HeldPower => kept.value = next.value,
                ReadingKind::EnergyPerRow => kept.value += next.value,
            }
        }
        same
    });
    first
}
