//! A column's cells as numbers in the base unit.

use anyhow::{Result, anyhow};

use super::date::Timestamp;
use super::heading::Heading;
use super::lines::{TableRow, is_spreadsheet_error};
use super::message::quoted;
use super::numeral::{DecimalMark, Numeral, plainly};
use super::options::Given;
use super::unit::{Dimension, Unit};

/// Firmware and Slurm write the largest numbers of 32 or 64 bits where they have no value. A
/// spreadsheet or a suffix may have rounded the longer ones, as in `18446.74P`.
fn is_no_value(numeral: Numeral) -> bool {
    let size = numeral.size() * if numeral.suffix == "P" { 1e15 } else { 1.0 };
    [1.0, 2.0].iter().any(|less| size == 2_f64.powi(32) - less)
        || [63, 64].iter().any(|&bits| (size / 2_f64.powi(bits) - 1.0).abs() < 0.005)
}

/// How to read one column of numbers: its place, its unit and its decimal mark.
#[derive(Debug, Clone)]
pub struct Column {
    pub index: usize,
    /// Its heading, or its number where it has none.
    pub label: String,
    /// The unit that the heading or an option names.
    pub(super) unit: Option<Unit>,
    pub(super) dimension: Dimension,
    pub(super) mark: Option<DecimalMark>,
    /// Whether a cell's `MW` could be `mW` in capitals.
    pub(super) hides_case: bool,
    /// The column that has each row's unit.
    pub unit_column: Option<usize>,
    /// Whether an option names this column's unit.
    pub is_unit_given: bool,
    /// Whether the table leaves its unit open.
    pub is_unit_assumed: bool,
    /// Its cells carry their unit, so one that ends in a digit was cut short.
    pub(super) has_units_in_cells: bool,
    pub(super) given: Given,
}

impl Column {
    /// An error about this column's cell in `row`.
    pub fn cell_error(&self, row: &TableRow, problem: impl std::fmt::Display) -> anyhow::Error {
        let (label, cell) = (quoted(&self.label), quoted(row.cell(self.index)));
        let cell = if row.cell(self.index).is_empty() { "the cell" } else { &cell };
        anyhow!("line {}, column {label}: {cell} {problem}", row.line)
    }

    /// How to say that the column has one of these units.
    pub fn unit_cure(&self, units: &[&str]) -> String {
        let (start, option) =
            if self.given.unit { ("name this column's unit as", "") } else { ("give", "--unit ") };
        let choices = units.iter().map(|unit| format!("{option}{}={unit}", self.index + 1));
        format!("{start} {}", choices.collect::<Vec<_>>().join(" or "))
    }

    /// The name of a setting in the column `index`. If it is a number, it is taken to have this
    /// column's decimal mark, and is written with a point.
    pub fn setting(&self, row: &TableRow, index: usize) -> Option<String> {
        let cell = &row.name(index);
        let failed = ["", "nan", "n/a", "#n/a"].iter().any(|word| cell.eq_ignore_ascii_case(word))
            || is_spreadsheet_error(cell);
        let plain = |mark| plainly(cell, mark);
        (!failed).then(|| self.mark.map_or_else(|| cell.to_owned(), plain))
    }

    /// Whether the cell says that there is no figure.
    pub fn is_blank(&self, row: &TableRow) -> bool {
        let cell = row.cell(self.index).trim_matches(['[', ']', '#']);
        let words = ["", "-", "--", "na", "n/a", "nan", "null", "none", "unknown"];
        words.iter().any(|blank| cell.eq_ignore_ascii_case(blank))
            || (cell.len() > 5 && Numeral::parse(cell).is_some_and(is_no_value))
    }

    /// A log's cell in the base unit, or `None` if it has a word or a code for a failed reading.
    pub fn reading(&self, row: &TableRow) -> Result<Option<f64>> {
        let cell = row.cell(self.index);
        match self.signed(row) {
            Ok(_) if self.has_units_in_cells && cell.ends_with(|c: char| c.is_ascii_digit()) => {
                Ok(None)
            }
            // What a BMC's 16 bits hold when it has no reading.
            Ok(_) if cell == "65535" && self.dimension == Dimension::Power => Ok(None),
            Ok(value) => Ok((value >= 0.0 && !self.is_blank(row)).then_some(value.abs())),
            // In `2Terminated` a message has run into a cut line. In `2 V` the column is wrong.
            Err(_)
                if Numeral::parse(cell)
                    .is_none_or(|it| it.suffix.len() > 5 && Unit::named(it.suffix).is_none()) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Whether the row's own unit is of another quantity, such as volts.
    pub fn is_of_other_quantity(&self, row: &TableRow) -> bool {
        let named = self.unit_column.map(|index| row.cell(index)).filter(|it| !it.is_empty());
        named.is_some_and(|it| Unit::named(it).is_none_or(|unit| unit.dimension != self.dimension))
    }

    pub fn positive(&self, row: &TableRow) -> Result<f64> {
        match self.get(row)? {
            0.0 => Err(self.cell_error(row, "must be above 0: correct the row or remove it")),
            value => Ok(value),
        }
    }

    /// The cell in the base unit. A negative one is an error, since no measurement here can be.
    pub fn get(&self, row: &TableRow) -> Result<f64> {
        match self.signed(row)? {
            ..0.0 => Err(self.cell_error(row, "is negative: correct the row or remove it")),
            value => Ok(value.abs()),
        }
    }

    pub(super) fn signed(&self, row: &TableRow) -> Result<f64> {
        let cell = row.cell(self.index);
        let refuse = |problem: &str| self.cell_error(row, problem);
        let Some(numeral) = Numeral::parse(cell) else {
            let stamp =
                if self.dimension == Dimension::Time { Timestamp::parse(cell) } else { None };
            return match stamp {
                Some(Timestamp { day: None, two_parts: false, seconds, .. }) => Ok(seconds),
                Some(Timestamp { day: None, .. }) => {
                    Err(refuse("could start with hours or minutes: write it as h:mm:ss"))
                }
                _ if cell.is_empty() => Err(refuse("is empty: fill it in or remove the row")),
                _ => Err(refuse("is not a number: correct the row or remove it")),
            };
        };
        let value = numeral.value(self.mark).ok_or_else(|| {
            refuse(match self.mark {
                None => "could hold a decimal or a thousands mark: give --decimal point or comma",
                Some(_) if self.given.decimal => {
                    "has another decimal mark than expected: correct it"
                }
                Some(_) => "has another decimal mark than expected: correct it, or give --decimal",
            })
        })?;
        let value = value * self.factor(numeral.suffix, row).map_err(|problem| refuse(&problem))?;
        // Products and squares of two values must stay finite and above 0.
        if value != 0.0 && !(1e-30..1e30).contains(&value.abs()) {
            return Err(refuse("is too large or too small for a measurement: correct the row"));
        }
        Ok(value)
    }

    /// The heading's unit, in the base unit.
    pub fn size_of_unit(&self) -> f64 {
        self.unit.map_or(1.0, |unit| unit.factor)
    }

    /// The unit of the cell in `row`, in the base unit.
    pub fn unit_size(&self, row: &TableRow) -> f64 {
        let suffix = Numeral::parse(row.cell(self.index)).map_or("", |numeral| numeral.suffix);
        self.factor(suffix, row).unwrap_or(1.0)
    }

    fn factor(&self, suffix: &str, row: &TableRow) -> Result<f64, String> {
        let own = self.size_of_unit();
        let suffix = match self.unit_column {
            Some(index) if suffix.is_empty() => row.cell(index),
            _ => suffix,
        };
        let takes_multiples = matches!(self.dimension, Dimension::Energy | Dimension::Power);
        match suffix {
            "" => return Ok(own),
            "k" | "K" if takes_multiples => return Ok(own * 1e3),
            "M" if takes_multiples => return Ok(own * 1e6),
            "G" if takes_multiples => return Ok(own * 1e9),
            "T" if takes_multiples => return Ok(own * 1e12),
            "P" if takes_multiples => return Ok(own * 1e15),
            _ => {}
        }
        let is_its_name = || Heading::parse(suffix).name() == Heading::parse(&self.label).name();
        match Unit::named(suffix).filter(|unit| unit.dimension == self.dimension) {
            Some(unit) if unit.mega && self.hides_case => self
                .unit
                .map(|unit| unit.factor)
                .ok_or_else(|| format!("could be milli or mega: {}", self.unit_cure(&["UNIT"]))),
            Some(unit) => Ok(unit.factor),
            None if self.dimension == Dimension::Plain && is_its_name() => Ok(1.0),
            None => Err(format!("has the wrong unit: use {}", self.dimension.examples())),
        }
    }
}
