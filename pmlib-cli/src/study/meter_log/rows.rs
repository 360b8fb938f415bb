//! A log's rows in memory, by column.

use anyhow::{Result, ensure};

use super::ReadingKind;
use super::choice::Choice;
use super::labels::Labels;
use crate::table::{CUT_SHORT, Cut, NO_DATA, Reader, TableRow};

/// The limit on rows times columns of readings.
const MOST_READINGS: usize = 40_000_000;
/// This many rows are enough to compare the energy with the power.
const COMPARED_ROWS: usize = 100_000;

/// The chosen columns of all of a log's rows. A row is known by its index.
#[derive(Default)]
pub struct Rows {
    /// Each row's time or, in a log that has no times, its index.
    pub seconds: Vec<f64>,
    pub lines: Vec<u32>,
    /// For each column of readings, each row's. NaN where there is none.
    pub values: Vec<Vec<f64>>,
    /// The same for the counterpart of the first column, in the first rows.
    pub counterpart: Vec<f64>,
    pub labels: Vec<Labels>,
    /// What a 1 in the first column is worth, if that is a running total.
    pub unit: f64,
}

impl Rows {
    pub fn read(reader: &mut Reader, choice: &mut Choice) -> Result<Self> {
        let values = vec![Vec::new(); choice.values.len()];
        let labels = std::mem::take(&mut choice.labels);
        let mut rows = Self { values, labels, unit: 1.0, ..Self::default() };
        let (mut untimed, mut first_untimed, mut first_blank) = (0, None, None);
        while let Some(row) = reader.next_row()? {
            let time_column = choice.time.as_ref().map(|time| &time.column);
            let is_cut = |index| row.is_cut_in(index, Cut::FewerDecimals);
            if choice.values.iter().chain(time_column).any(|column| is_cut(column.index)) {
                reader.leave_out(&row, CUT_SHORT);
                continue;
            }
            if choice.values.iter().all(|column| column.is_of_other_quantity(&row)) {
                reader.leave_out(&row, "in the unit of another quantity");
                continue;
            }
            let seconds = match &mut choice.time {
                Some(time) => time.read(&row)?,
                None => Some(rows.lines.len() as f64),
            };
            let Some(seconds) = seconds else {
                // A footer or a marker has a word here. Other readings have lost their time.
                let cell = choice.time.as_ref().map_or("", |time| row.cell(time.column.index));
                let has_reading = matches!(choice.values[0].reading(&row), Ok(Some(_)));
                reader.leave_out(&row, NO_DATA);
                if has_reading && (cell.is_empty() || cell.contains(|c: char| c.is_ascii_digit())) {
                    untimed += 1;
                    first_untimed.get_or_insert(row);
                }
                continue;
            };
            if !rows.push(seconds, &row, choice)? {
                first_blank.get_or_insert(row);
            }
        }
        if let (Some(row), Some(time)) = (first_untimed, &choice.time)
            && (untimed > 2 + rows.lines.len() / 50 || rows.lines.len() < 2)
        {
            let problem =
                "is not a date or a time like the others: write it as 2026-03-14 09:26:53";
            return Err(time.column.cell_error(&row, problem));
        }
        if let Some(row) = first_blank
            && rows.values.iter().flatten().all(|it| it.is_nan())
        {
            let problem = "is no reading, and nor is any below it: is this the right column?";
            return Err(choice.values[0].cell_error(&row, problem));
        }
        Ok(rows)
    }

    /// Returns whether the row has a reading.
    fn push(&mut self, seconds: f64, row: &TableRow, choice: &Choice) -> Result<bool> {
        ensure!(
            self.lines.len() * self.values.len() < MOST_READINGS,
            "the log is over the limit of {MOST_READINGS} readings: split it or thin it out"
        );
        let mut has_reading = false;
        for (values, column) in self.values.iter_mut().zip(&choice.values) {
            let reading = column.reading(row)?;
            has_reading |= reading.is_some();
            if reading.is_some()
                && choice.kind == ReadingKind::EnergyTotal
                && column.index == choice.values[0].index
            {
                self.unit = column.unit_size(row);
            }
            values.push(reading.unwrap_or(f64::NAN));
        }
        if let Some(column) = &choice.counterpart
            && self.lines.len() < COMPARED_ROWS
        {
            self.counterpart.push(column.reading(row).ok().flatten().unwrap_or(f64::NAN));
        }
        self.labels.iter_mut().for_each(|labels| labels.push(row.cell(labels.index)));
        self.seconds.push(seconds);
        self.lines.push(row.line as u32);
        Ok(has_reading)
    }

    pub fn time(&self, row: u32) -> f64 {
        self.seconds[row as usize]
    }

    pub fn has_reading(&self, row: u32) -> bool {
        self.values.iter().any(|values| !values[row as usize].is_nan())
    }
}
