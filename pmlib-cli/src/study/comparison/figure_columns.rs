//! The time and the energy in a table of runs: which rows have them, and whether to believe them.

use anyhow::{Result, bail};

use crate::study::statistics::{Summary, median};
use crate::table::{Agreement, CUT_SHORT, Column, Cut, Reader, TableRow};

/// The columns that give a run's time and energy.
pub struct FigureColumns<'a> {
    pub seconds: &'a Column,
    /// The energy or, with `from_power`, the mean power.
    pub used: &'a Column,
    pub from_power: bool,
}

fn has_failed(status: &str) -> bool {
    let status = status.to_lowercase();
    ["fail", "error", "timeout", "cancel", "killed", "crash", "abort"]
        .iter()
        .any(|it| status.starts_with(it))
}

impl FigureColumns<'_> {
    /// A run's seconds and joules, both above 0.
    pub fn of(&self, row: &TableRow) -> Result<(f64, f64)> {
        let (seconds, used) = (self.seconds.positive(row)?, self.used.positive(row)?);
        Ok((seconds, if self.from_power { used * seconds } else { used }))
    }

    /// Leaves out the rows that are no runs. If none remains, a row that lacks its energy or time
    /// is an error.
    pub fn runs_among(&self, rows: Vec<TableRow>, reader: &mut Reader) -> Result<Vec<TableRow>> {
        let mut runs: Vec<TableRow> = Vec::new();
        let mut first_error = None;
        let is_status =
            |&index: &usize| ["status", "state"].contains(&&*reader.heading(index).name());
        let status = (0..reader.width()).find(is_status);
        for row in rows {
            let has_none =
                self.used.is_blank(&row) || self.used.get(&row).is_ok_and(|it| it == 0.0);
            if status.is_some_and(|index| has_failed(row.cell(index))) {
                reader.leave_out(&row, "of runs that failed");
            } else if has_none {
                reader.leave_out(&row, "with no energy");
                let figure = if self.from_power { "power" } else { "energy" };
                first_error.get_or_insert_with(|| {
                    self.used.cell_error(&row, format!("is no {figure}, and no other row has one"))
                });
            } else if self.seconds.get(&row).is_ok_and(|it| it == 0.0) {
                reader.leave_out(&row, "with no run time");
                first_error = first_error.or(self.seconds.positive(&row).err());
            } else if self.is_cut(&row, &runs) {
                reader.leave_out(&row, CUT_SHORT);
            } else if self.sums_up(&row, &runs) {
                reader.leave_out(&row, "with the sum or the mean of the others");
            } else {
                runs.push(row);
            }
        }
        match first_error {
            Some(error) if runs.is_empty() => Err(error),
            _ => Ok(runs),
        }
    }

    /// Whether the file's last row was cut short. Its power shows it, since runs may differ tenfold
    /// in time or energy, but hardly in power.
    fn is_cut(&self, row: &TableRow, above: &[TableRow]) -> bool {
        let ends_the_file = |column: &Column| row.is_cut_in(column.index, Cut::Likely);
        if !ends_the_file(self.used) && !ends_the_file(self.seconds) {
            return false;
        }
        let watts = |row: &TableRow| self.of(row).ok().map(|(seconds, joules)| joules / seconds);
        let Some(own) = watts(row) else { return true };
        above.iter().filter_map(watts).all(|other| !(0.2..5.0).contains(&(own / other)))
    }

    /// Whether the row is the sum or the mean of those above. `sum` and `mean` are also the names
    /// of kernels, so the figures must bear the name out.
    fn sums_up(&self, row: &TableRow, above: &[TableRow]) -> bool {
        let is_named = |cell: &String| {
            let names = ["sum", "mean", "average", "avg"];
            names.iter().any(|name| cell.trim_end_matches(':').eq_ignore_ascii_case(name))
        };
        if !row.cells.iter().any(is_named) || !(2..10_000).contains(&above.len()) {
            return false;
        }
        [self.seconds, self.used].iter().all(|column| {
            let mean = Summary::of(above.iter().filter_map(|row| column.get(row).ok())).mean;
            let is_near =
                |figure: f64| column.get(row).is_ok_and(|it| (it / figure - 1.0).abs() < 0.01);
            is_near(mean) || is_near(mean * above.len() as f64)
        })
    }

    /// Refuses energy that contradicts the power beside it. It only returns a note if an option
    /// gave the energy's unit, or if only the power's unit is in doubt.
    pub fn check_against<'a>(
        &self,
        powers: impl Iterator<Item = &'a Column>,
        rows: &[TableRow],
    ) -> Result<Option<String>> {
        let mut agreements: Vec<_> =
            powers.map(|power| Agreement { energy: self.used, power }).collect();
        if agreements.iter().any(Agreement::is_of_same_hardware) {
            agreements.retain(Agreement::is_of_same_hardware);
        }
        let mut closest: Option<(f64, usize, &Agreement)> = None;
        for agreement in &agreements {
            let ratio = |row: &TableRow| {
                let ((seconds, joules), watts) =
                    (self.of(row).ok()?, agreement.power.positive(row).ok()?);
                Some((joules / (watts * seconds), row.line))
            };
            let ratios: Vec<_> = rows.iter().filter_map(ratio).collect();
            let Some(usual) = median(ratios.iter().map(|it| it.0)) else { continue };
            let stray = ratios.iter().find(|it| !Agreement::allows_once(it.0 / usual));
            let (ratio, line) = match stray {
                _ if !agreement.allows(usual) => (usual, ratios[0].1),
                Some(&stray) if agreement.is_of_same_hardware() => stray,
                _ => return Ok(None),
            };
            if closest.is_none_or(|(other, ..)| ratio.ln().abs() < other.ln().abs()) {
                closest = Some((ratio, line, agreement));
            }
        }
        let Some((ratio, line, agreement)) = closest else { return Ok(None) };
        let contradiction = agreement.contradiction(ratio);
        let doubts_power = agreement.power.is_unit_assumed && !self.used.is_unit_assumed;
        if self.used.is_unit_given || (doubts_power && !self.seconds.is_unit_assumed) {
            return Ok(Some(format!("Check the units: {contradiction}.")));
        }
        bail!("line {line}: {contradiction}: {}", agreement.cure(ratio, false))
    }
}
