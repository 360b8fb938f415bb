//! Compares a log's energy with its power, where it has both.

use anyhow::{Result, bail};

use super::choice::Choice;
use super::devices::Device;
use super::rows::Rows;
use super::series::resolution;
use super::{LogOptions, PER_ROW_CURE, ReadingKind};
use crate::study::statistics::median;
use crate::table::Agreement;

/// The log's joules by each way of reading it, over the steps at which both columns have readings.
#[derive(Default)]
struct Sums {
    from_power: f64,
    /// With the energy as a running total, and as each row's own.
    rises: f64,
    per_row: f64,
    /// What rounding may hide of the rises.
    slack: f64,
}

/// Refuses a log whose energy contradicts its power, or adds a note where the column that is read
/// is not in doubt.
pub fn check(
    rows: &Rows,
    devices: &[Device],
    choice: &Choice,
    options: &LogOptions,
    notes: &mut Vec<String>,
) -> Result<()> {
    let (Some(other), own) = (&choice.counterpart, &choice.values[0]) else { return Ok(()) };
    let reads_power = choice.kind.is_power();
    let (agreement, [watts, joules]) = if reads_power {
        (Agreement { energy: other, power: own }, [&rows.values[0], &rows.counterpart])
    } else {
        (Agreement { energy: own, power: other }, [&rows.counterpart, &rows.values[0]])
    };
    let mut sums = Sums::default();
    for device in devices {
        let has_both =
            |&row: &usize| row < rows.counterpart.len() && !(watts[row] + joules[row]).is_nan();
        let mut own: Vec<_> =
            device.rows.iter().map(|&row| row as usize).filter(has_both).collect();
        own.sort_by(|&a, &b| rows.seconds[a].total_cmp(&rows.seconds[b]));
        let step = |pair: &[usize]| {
            options
                .interval
                .map_or(rows.seconds[pair[1]] - rows.seconds[pair[0]], |it| it.as_secs_f64())
        };
        let usual = median(own.windows(2).map(step).filter(|&it| it > 0.0)).unwrap_or(0.0);
        for pair in own.windows(2).filter(|pair| step(pair) <= 2.0 * usual) {
            sums.from_power += (watts[pair[0]] + watts[pair[1]]) / 2.0 * step(pair);
            sums.rises += (joules[pair[1]] - joules[pair[0]]).max(0.0);
            sums.per_row += joules[pair[1]];
        }
        sums.slack +=
            resolution(own.iter().map(|&row| joules[row]), agreement.energy.size_of_unit());
    }
    let Sums { from_power, rises, per_row, slack } = sums;
    let as_total = from_power.clamp(rises - slack, rises + slack) / from_power;
    let (is_total, is_per_row) =
        (agreement.allows(as_total), agreement.allows(per_row / from_power));
    let (agrees, ratio) = match choice.kind {
        ReadingKind::EnergyTotal => (is_total, rises / from_power),
        ReadingKind::EnergyPerRow => (is_per_row, per_row / from_power),
        _ => (is_total || is_per_row, rises / from_power),
    };
    if agrees || !ratio.is_normal() {
        return Ok(());
    }
    let contradiction = agreement.contradiction(ratio);
    // A column that isn't read, and names no unit, says nothing against the one that is.
    let is_weak = other.is_unit_assumed && (reads_power || !own.is_unit_assumed);
    let is_chosen = reads_power && !options.power.is_empty() && !own.is_unit_assumed;
    match choice.kind {
        _ if own.is_unit_given || is_weak || is_chosen => {
            notes.push(format!("Check the units: {contradiction}."));
            Ok(())
        }
        ReadingKind::EnergyTotal if is_per_row => bail!("{contradiction}: {PER_ROW_CURE}"),
        _ => bail!("{contradiction}: {}", agreement.cure(ratio, reads_power)),
    }
}
