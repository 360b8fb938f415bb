//! What was met in a log's readings, gathered over its domains and put into notes.

use anyhow::{Result, ensure};

use super::readings::Reading;
use super::{LogDomain, LogOptions, PER_ROW_CURE, ReadingKind};
use crate::output::number;
use crate::table::line_list;

/// The gaps, failed reads and other oddities in a log's readings.
#[derive(Default)]
pub struct Remarks {
    /// The lines without a reading.
    pub blanks: Vec<usize>,
    /// The first line with the time of the one before.
    pub merged: Option<u32>,
    steps: usize,
    gaps: Vec<usize>,
    missing_seconds: f64,
    /// The lines that follow missing rows in a running total.
    counted_on: Vec<usize>,
    /// The steps of power that repeat a value, and those far from the usual length.
    repeats: usize,
    uneven: usize,
    held_joules: f64,
}

impl Remarks {
    pub fn add_step(&mut self, line: u32, seconds: f64, is_known: bool, is_unlogged: bool) {
        self.steps += 1;
        if !is_known {
            self.gaps.push(line as usize);
            self.missing_seconds += seconds;
        } else if is_unlogged {
            self.counted_on.push(line as usize);
        }
    }

    /// Gathers the signs of a log that is written only when the power changes.
    pub fn add_changes(&mut self, readings: &[Reading], spacing: f64) {
        for pair in readings.windows(2) {
            let seconds = pair[1].seconds - pair[0].seconds;
            self.repeats += usize::from(pair[0].value == pair[1].value);
            self.uneven += usize::from((seconds / spacing - 1.0).abs() > 0.25);
            self.held_joules += pair[0].value * seconds;
        }
    }

    pub fn into_notes(
        mut self,
        kind: ReadingKind,
        options: &LogOptions,
        domains: &[LogDomain],
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let all_are_gaps = self.gaps.len() == self.steps;
        for lines in [&mut self.blanks, &mut self.gaps, &mut self.counted_on] {
            lines.sort_unstable();
            lines.dedup();
        }
        let (gaps, missing) = (line_list(&self.gaps), number::seconds(self.missing_seconds));
        let joules: f64 = domains.iter().map(|it| it.trace.total_joules()).sum();
        ensure!(
            kind != ReadingKind::EnergyTotal || joules > 0.0,
            "the energy never rises: {PER_ROW_CURE}"
        );
        let (cure, bridge) = match options.max_gap {
            Some(_) => ("allow a longer gap", ""),
            None => ("give --max-gap to bridge them", " --max-gap bridges gaps."),
        };
        ensure!(!all_are_gaps, "there is a gap before every reading ({gaps}): {cure}");
        if !self.blanks.is_empty() {
            notes.push(format!("There is no reading on {}.", line_list(&self.blanks)));
        }
        if let Some(line) = self.merged
            && matches!(kind, ReadingKind::Power | ReadingKind::MeanPower)
        {
            let cure = if options.device.is_empty() {
                " If they are of several devices, give --device."
            } else {
                ""
            };
            notes.push(format!("Rows with the same time, as on line {line}, are averaged.{cure}"));
        }
        let over = if domains.len() > 1 { ", added over the domains," } else { "" };
        match kind {
            _ if self.gaps.is_empty() => {}
            ReadingKind::EnergyTotal => notes.push(format!(
                "The meter was reset before {gaps}: a gap of {missing}{over} is left out."
            )),
            _ => notes.push(format!(
                "There is a gap before {gaps}: {missing}{over} is left out.{bridge}"
            )),
        }
        if !self.counted_on.is_empty() {
            notes.push(format!(
                "There is a gap in the rows before {}. The meter counted on, so the energy is whole, \
                 but the power there is a mean.",
                line_list(&self.counted_on)
            ));
        }
        let looks_held = 4 * self.repeats <= self.steps && 5 * self.uneven >= self.steps;
        if kind == ReadingKind::Power
            && looks_held
            && (self.held_joules / joules - 1.0).abs() > 0.02
        {
            let held = if domains.len() == 1 {
                format!(", which gives {}", number::joules(self.held_joules))
            } else {
                String::new()
            };
            notes.push(format!(
                "The rows come at uneven times, and are joined by ramps. If they were logged only \
                 when the power changed, give --hold{held}."
            ));
        }
        Ok(())
    }
}
