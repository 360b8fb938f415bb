//! One domain's readings, checked and summed to a trace.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::choice::Choice;
use super::devices::Device;
use super::readings::{
    Reading, blank_dropouts, merge_simultaneous, put_in_order, steps, take_blanks,
};
use super::remarks::Remarks;
use super::rows::Rows;
use super::{LogDomain, LogOptions, PER_ROW_CURE, ReadingKind};
use crate::study::statistics::median;
use crate::study::trace::EnergyTrace;
use crate::table::quoted;

/// A step this many times the usual one is a gap. Loggers stray by less.
const GAP_INTERVALS: f64 = 3.5;
/// A step this many times the usual one has room for a reading that failed.
const LOST_INTERVALS: f64 = 1.5;

/// One device's readings in one column, in order and without the failed ones.
pub struct Series {
    /// In rising order of time.
    pub readings: Vec<Reading>,
    /// The number of rows, counting those without a value.
    pub rows: usize,
    /// The usual time between rows, with or without a value.
    pub spacing: f64,
    /// Its index in `Choice::values`.
    column: usize,
    /// See [`LogDomain::origin`].
    origin: String,
}

/// What decides whether a step between two readings is a gap.
pub struct Rules<'a> {
    pub kind: ReadingKind,
    pub max_gap: Option<Duration>,
    /// Lines that are no data, in order. Each may stand where a reading failed.
    pub strays: &'a [usize],
}

impl Series {
    pub fn new(
        rows: &Rows,
        device: &Device,
        column: usize,
        choice: &Choice,
        options: &LogOptions,
        remarks: &mut Remarks,
    ) -> Result<Self> {
        let reading = |(at, &row): (usize, &u32)| Reading {
            seconds: options
                .interval
                .map_or(rows.time(row), |it| it.as_secs_f64() * (at + 1) as f64),
            value: rows.values[column][row as usize],
            line: rows.lines[row as usize],
            until_blank: f32::INFINITY,
        };
        let mut readings: Vec<_> = device.rows.iter().enumerate().map(reading).collect();
        put_in_order(&mut readings, device, options)?;
        if choice.kind == ReadingKind::EnergyTotal {
            blank_dropouts(&mut readings);
        }
        let spacing = median(steps(&readings).filter(|&step| step > 0.0));
        let blanks = take_blanks(&mut readings);
        if !readings.is_empty() {
            remarks.blanks.extend(blanks);
        }
        remarks.merged = remarks.merged.or(merge_simultaneous(&mut readings, choice.kind));
        let is_per_interval =
            matches!(choice.kind, ReadingKind::MeanPower | ReadingKind::EnergyPerRow);
        if let Some(&first) = readings.first()
            && is_per_interval
            && (choice.starts_at_zero || options.interval.is_some())
            && first.seconds > 0.0
            && spacing.is_none_or(|spacing| first.seconds < LOST_INTERVALS * spacing)
        {
            readings.insert(0, Reading { seconds: 0.0, until_blank: f32::INFINITY, ..first });
        }
        // The longest log must fit in a gigabyte, beside its trace.
        readings.shrink_to_fit();
        let (rows, spacing) = (device.rows.len(), spacing.unwrap_or(0.0));
        let origin = format!("{} {}", choice.values[column].index + 1, device.name());
        Ok(Self { readings, rows, spacing, column, origin })
    }

    pub fn is_a_log(&self) -> bool {
        self.readings.len() > 1
    }

    pub fn first(&self) -> Reading {
        self.readings[0]
    }

    pub fn last(&self) -> Reading {
        self.readings[self.readings.len() - 1]
    }

    /// Refuses readings that are not of the kind that they were taken for.
    pub fn check(&self, choice: &Choice) -> Result<()> {
        let (readings, column) = (&self.readings, &choice.values[self.column]);
        let (label, number) = (quoted(&column.label), column.index + 1);
        let rises = readings.windows(2).any(|pair| pair[1].value > pair[0].value);
        let falls = || readings.windows(2).filter(|pair| pair[1].value < pair[0].value);
        ensure!(
            !choice.is_unnamed || !rises || falls().next().is_some(),
            "from line {} on, column {label} only rises, and could be power or energy: give \
             --power {number} or --energy {number}",
            self.first().line
        );
        if choice.kind != ReadingKind::EnergyTotal {
            return Ok(());
        }
        // A running total falls only where the meter was reset, to well below where it was.
        let often = falls().count() > 1 + readings.len() / 20;
        if let Some(pair) = falls().find(|pair| often || pair[1].value > pair[0].value / 2.0) {
            let line = pair[1].line;
            bail!(
                "line {line}: the energy in column {label} falls, so it is no running total: \
                 {PER_ROW_CURE}"
            );
        }
        Ok(())
    }

    /// Sums the readings to a trace that reaches over all of `span`, with gaps where they don't.
    /// `nesting::arrange` later gives the domain its name and its place in the total.
    pub fn integrate(
        self,
        rules: &Rules,
        span: (f64, f64),
        unit: f64,
        remarks: &mut Remarks,
    ) -> LogDomain {
        let (readings, kind) = (&self.readings, rules.kind);
        let usual = if kind == ReadingKind::HeldPower { None } else { median(steps(readings)) };
        let longest = rules.max_gap.map(|gap| gap.as_secs_f64());
        let longest = longest.or(usual.map(|it| it * GAP_INTERVALS)).unwrap_or(f64::INFINITY);
        let mut trace = EnergyTrace::with_capacity(readings.len());
        let mut watts = Vec::new();
        let mut push = |seconds: f64, joules: Option<f64>, power: f64| {
            trace.push(seconds, joules);
            if kind.is_power() {
                watts.resize(trace.points().len(), power as f32);
            }
        };
        if span.0 < self.first().seconds {
            push(span.0, None, f64::NAN);
        }
        push(self.first().seconds, None, self.first().value);
        for (at, pair) in readings.windows(2).enumerate() {
            let (before, after) = (pair[0], pair[1]);
            let seconds = after.seconds - before.seconds;
            let is_lost = rules.has_lost_reading(before, after, self.spacing);
            let unlogged = seconds > longest || (is_lost && rules.max_gap.is_none());
            let joules = step_joules(kind, before, after, unlogged);
            let mut missing = seconds;
            let held = f64::from(before.until_blank);
            if kind == ReadingKind::HeldPower
                && unlogged
                && 0.0 < held
                && held < seconds.min(longest)
            {
                push(before.seconds + held, Some(before.value * held), before.value);
                missing -= held;
            }
            remarks.add_step(after.line, missing, joules.is_some(), unlogged);
            // Devices that were read in one poll end together.
            let is_end = at + 2 == readings.len() && span.1 - after.seconds <= self.spacing / 2.0;
            push(if is_end { span.1 } else { after.seconds }, joules, after.value);
        }
        if span.1 - self.last().seconds > self.spacing / 2.0 {
            push(span.1, None, f64::NAN);
        }
        if kind == ReadingKind::Power {
            remarks.add_changes(readings, self.spacing);
        }
        let joules_resolution = if kind == ReadingKind::EnergyTotal {
            resolution(readings.iter().map(|it| it.value), unit)
        } else {
            0.0
        };
        let (name, inside, part) = Default::default();
        LogDomain {
            name,
            origin: self.origin,
            inside,
            in_total: true,
            part,
            trace,
            watts,
            joules_resolution,
        }
    }
}

/// The energy between two readings, or `None` for a gap. `unlogged` says that rows are missing
/// between them, which only a running total bridges.
fn step_joules(kind: ReadingKind, before: Reading, after: Reading, unlogged: bool) -> Option<f64> {
    let seconds = after.seconds - before.seconds;
    match kind {
        ReadingKind::EnergyTotal => {
            Some(after.value - before.value).filter(|&joules| joules >= 0.0)
        }
        _ if unlogged => None,
        ReadingKind::EnergyPerRow => Some(after.value),
        ReadingKind::Power => Some((before.value + after.value) / 2.0 * seconds),
        ReadingKind::HeldPower => Some(before.value * seconds),
        ReadingKind::MeanPower => Some(after.value * seconds),
    }
}

impl Rules<'_> {
    /// Whether a reading failed between these two. `spacing` is the usual time between rows.
    fn has_lost_reading(&self, before: Reading, after: Reading, spacing: f64) -> bool {
        if self.kind == ReadingKind::HeldPower {
            return before.is_before_blank();
        }
        let has_room = after.seconds - before.seconds > LOST_INTERVALS * spacing;
        has_room && (before.is_before_blank() || self.has_stray_between(before.line, after.line))
    }

    fn has_stray_between(&self, one: u32, other: u32) -> bool {
        let next = self.strays.partition_point(|&line| line < one.min(other) as usize);
        self.strays.get(next).is_some_and(|&line| line < one.max(other) as usize)
    }
}

/// The largest decimal fraction of `unit` of which every reading is a multiple.
pub fn resolution(values: impl Iterator<Item = f64> + Clone, unit: f64) -> f64 {
    let divides = |step: &f64| {
        values.clone().all(|value| (value / step - (value / step).round()).abs() < 1e-4)
    };
    (0..9).map(|digits| unit / 10_f64.powi(digits)).find(divides).unwrap_or(0.0)
}
