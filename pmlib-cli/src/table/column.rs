//! Which column holds what, and its cells as numbers in the base unit.

use anyhow::{Result, anyhow, bail};

use super::date::Stamp;
use super::numeral::Numeral;
use super::unit::{Dimension, Heading, Unit};
use super::{Mark, Reader, Row, Separator, quoted};
use crate::output::listed;

/// A column that a command looks for.
#[derive(Debug, Clone)]
pub struct Wanted {
    /// The first is what messages call it. In lower case, with the words run together.
    pub names: &'static [&'static str],
    pub dimension: Dimension,
    /// The option that picks it, if there is one.
    pub option: Option<&'static str>,
    /// That option's value: a heading, or a number from 1.
    pub given: Option<String>,
}

impl Wanted {
    pub const fn new(names: &'static [&'static str], dimension: Dimension) -> Self {
        Self { names, dimension, option: None, given: None }
    }

    pub fn picked_by(self, option: &'static str, given: Option<&str>) -> Self {
        Self { option: Some(option), given: given.map(str::to_owned), ..self }
    }

    /// 0 if the heading isn't this column's, and higher the more surely it is.
    pub(super) fn rank(&self, heading: &Heading) -> u8 {
        let name = heading.name();
        if let Some(given) = &self.given {
            let asked = Heading::parse(given);
            return match () {
                // A number is a position, or a first row of data would pass for the header.
                () if given.parse::<usize>().is_ok() => 0,
                () if heading.text == asked.text => 4,
                () if asked.name() != name => 0,
                () if asked.unit == heading.unit && !heading.text.is_empty() => 3,
                () => u8::from(asked.unit.is_none() && !name.is_empty()),
            };
        }
        let has_unit = heading.unit.map(|unit| unit.dimension == self.dimension);
        let in_words = heading.words.iter().any(|word| self.names.contains(&word.as_str()));
        let is_a_setting = ["cap", "limit", "factor", "delay", "min", "max", "peak", "zone"]
            .iter()
            .any(|word| heading.words.iter().any(|found| found == word));
        match has_unit {
            Some(false) if self.dimension != Dimension::Plain => 0,
            _ if self.names.contains(&name.as_str()) => 3,
            _ if is_a_setting => 0,
            Some(true) if name.is_empty() || in_words => 2,
            _ => u8::from(in_words || has_unit == Some(true)),
        }
    }

    fn cure(&self) -> String {
        match self.option {
            Some(option) => format!("give {option} with a column's name or number"),
            None => format!("head one column `{}`", self.names[0]),
        }
    }
}

/// A column of numbers.
#[derive(Debug, Clone)]
pub struct Column {
    pub index: usize,
    /// Its heading, or its number where it has none.
    pub label: String,
    /// The unit that the heading or an option names.
    pub(super) unit: Option<Unit>,
    dimension: Dimension,
    mark: Option<Mark>,
    /// Whether a cell's `MW` could be `mW` in capitals.
    hides_case: bool,
}

impl Reader<'_> {
    pub fn label(&self, index: usize) -> String {
        let heading = self.layout.headings.get(index).filter(|heading| !heading.text.is_empty());
        heading.map_or_else(|| (index + 1).to_string(), |heading| heading.text.clone())
    }

    pub fn labels(&self, indices: impl IntoIterator<Item = usize>) -> String {
        listed(indices.into_iter().take(20).map(|index| quoted(&self.label(index))))
    }

    /// The column's index, or `None` if no option asked for it and nothing looks like it.
    pub fn find(&mut self, wanted: &Wanted) -> Result<Option<usize>> {
        let found = self.candidates(wanted);
        let number = wanted.given.as_ref().and_then(|given| given.parse::<usize>().ok());
        match (&found[..], number) {
            ([], Some(number)) if (1..=self.width()).contains(&number) => Ok(Some(number - 1)),
            ([], _) if wanted.given.is_some() => Err(self.missing(wanted)),
            ([], _) => Ok(None),
            (&[only], _) => Ok(Some(only)),
            _ => self.same_in_other_units(&found, wanted).map(Some).ok_or_else(|| {
                anyhow!(
                    "line {}: the {} could be in the columns {}: {}",
                    self.header_line(),
                    wanted.names[0],
                    self.labels(found.iter().copied()),
                    wanted.cure()
                )
            }),
        }
    }

    /// The columns that look most like the one wanted.
    pub fn candidates(&self, wanted: &Wanted) -> Vec<usize> {
        let rank = |index: usize| {
            let heading = self.layout.headings.get(index).cloned().unwrap_or_default();
            let in_cells = self.unit_in_cells(index).map(|unit| unit.dimension);
            match in_cells.filter(|_| wanted.given.is_none()) {
                Some(found) if found == wanted.dimension => wanted.rank(&heading).max(1),
                _ => wanted.rank(&heading),
            }
        };
        let ranks: Vec<u8> = (0..self.width()).map(rank).collect();
        let best = ranks.iter().copied().max().unwrap_or(0).max(1);
        (0..self.width()).filter(|&index| ranks[index] == best).collect()
    }

    /// Whether the column looks at all like the one wanted.
    pub fn resembles(&self, index: usize, wanted: &Wanted) -> bool {
        self.layout.headings.get(index).is_some_and(|heading| wanted.rank(heading) > 0)
    }

    pub fn require(&mut self, wanted: &Wanted) -> Result<usize> {
        self.find(wanted)?.ok_or_else(|| self.missing(wanted))
    }

    pub fn missing(&self, wanted: &Wanted) -> anyhow::Error {
        let name = quoted(wanted.given.as_deref().unwrap_or(wanted.names[0]));
        let (line, all) = (self.header_line(), self.labels(0..self.width()));
        anyhow!("line {line}: there is no column {name} among {all}: {}", wanted.cure())
    }

    /// Of `Energy[Wh]` and `Energy[J]` that agree, the one in the finer unit.
    fn same_in_other_units(&mut self, found: &[usize], wanted: &Wanted) -> Option<usize> {
        // Describing a column may read every other one, which mustn't be done for hundreds.
        if found.len() > 4 {
            return None;
        }
        let mut totals = Vec::new();
        for &index in found {
            let heading = self.layout.headings.get(index)?;
            let column = self.describe(index, wanted.dimension).ok()?;
            let total: f64 = self.sample.iter().filter_map(|row| column.get(row).ok()).sum();
            totals.push((heading.unit?.factor, total, heading.name(), index));
        }
        totals.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (_, total, name, index) = totals.first()?;
        let agree =
            totals.iter().all(|other| other.2 == *name && (other.1 / total - 1.0).abs() < 0.05);
        (agree && totals.windows(2).all(|pair| pair[0].0 < pair[1].0)).then_some(*index)
    }

    fn unit_in_cells(&self, index: usize) -> Option<Unit> {
        Unit::named(self.numerals(index).next()?.suffix)
    }

    fn numerals(&self, index: usize) -> impl Iterator<Item = Numeral<'_>> {
        self.sample.iter().filter_map(move |row| Numeral::parse(row.cell(index)))
    }

    /// Prepares to read a column, and notes it if its unit has to be assumed.
    pub fn column(&mut self, index: usize, dimension: Dimension) -> Result<Column> {
        let column = self.describe(index, dimension)?;
        let bare = self.numerals(index).any(|numeral| numeral.suffix.is_empty());
        if column.unit.is_none() && bare && dimension != Dimension::Plain {
            let (label, base) = (quoted(&column.label), dimension.base());
            self.notes.push(format!("Column {label} names no unit, and is taken as {base}."));
        }
        Ok(column)
    }

    pub(super) fn describe(&self, index: usize, dimension: Dimension) -> Result<Column> {
        let heading = self.layout.headings.get(index).cloned().unwrap_or_default();
        let label = self.label(index);
        let settled = self.units.iter().rfind(|(at, _)| *at == index).map(|&(_, unit)| unit);
        let unit = settled.or(heading.unit).filter(|_| dimension != Dimension::Plain);
        let problem = match (unit, &heading.strange_unit) {
            (Some(unit), _) if unit.dimension != dimension => {
                Some(format!("can't be turned into {}", dimension.base()))
            }
            (Some(unit), _) if unit.mega && heading.hides_case() && settled.is_none() => {
                Some("has an M that could be milli or mega".to_owned())
            }
            (None, Some(strange))
                if dimension != Dimension::Plain && self.numerals(index).next().is_some() =>
            {
                Some(format!("has the unknown unit {}", quoted(strange)))
            }
            _ => None,
        };
        if let Some(problem) = problem {
            bail!(
                "line {}: column {} {problem}: give --unit {}=UNIT, with {}",
                self.header_line(),
                quoted(&label),
                index + 1,
                dimension.examples()
            );
        }
        let hides_case = !heading.words.is_empty() && heading.hides_case();
        Ok(Column { index, label, unit, dimension, mark: self.mark(index), hides_case })
    }

    /// From the option, else the column's own cells, else the other columns', else the separator.
    fn mark(&self, index: usize) -> Option<Mark> {
        let shown = |columns: std::ops::Range<usize>| {
            let mut marks = columns.flat_map(|at| self.numerals(at)).filter_map(Numeral::evidence);
            let first = marks.next()?;
            Some(marks.all(|mark| mark == first).then_some(first))
        };
        let usual = self.layout.separator != Separator::Semicolon
            && !self.sample.iter().any(|row| row.cell(index).contains(','));
        let found = || shown(index..index + 1).or_else(|| shown(0..self.width()));
        self.options.decimal.or_else(|| found().unwrap_or(usual.then_some(Mark::Point)))
    }
}

impl Column {
    /// An error about this column's cell in `row`.
    pub fn complaint(&self, row: &Row, problem: impl std::fmt::Display) -> anyhow::Error {
        let (label, cell) = (quoted(&self.label), quoted(row.cell(self.index)));
        let cell = if row.cell(self.index).is_empty() { "the cell" } else { &cell };
        anyhow!("line {}, column {label}: {cell} {problem}", row.line)
    }

    /// The name of a setting in the column `index`. If it is a number, it is taken to have this
    /// column's decimal mark, and is written with a point.
    pub fn setting(&self, row: &Row, index: usize) -> Option<String> {
        let cell = row.cell(index);
        let failed = ["", "nan", "n/a", "#n/a"].iter().any(|word| cell.eq_ignore_ascii_case(word))
            || super::records::is_spreadsheet_error(cell);
        let plain = |mark| super::numeral::plainly(cell, mark);
        (!failed).then(|| self.mark.map_or_else(|| cell.to_owned(), plain))
    }

    /// Whether the cell says that there was no reading.
    pub fn is_blank(&self, row: &Row) -> bool {
        let cell = row.cell(self.index).trim_matches(['[', ']', '#']);
        ["", "-", "--", "na", "n/a", "nan", "null", "none", "no reading"]
            .iter()
            .any(|blank| cell.eq_ignore_ascii_case(blank))
    }

    pub fn positive(&self, row: &Row) -> Result<f64> {
        match self.get(row)? {
            0.0 => Err(self.complaint(row, "must be above 0: correct the row or remove it")),
            value => Ok(value),
        }
    }

    /// The cell in the base unit. Nothing that pmlib reads can be negative.
    pub fn get(&self, row: &Row) -> Result<f64> {
        let cell = row.cell(self.index);
        let refuse = |problem: &str| self.complaint(row, problem);
        let Some(numeral) = Numeral::parse(cell) else {
            return match Stamp::parse(cell).filter(|_| self.dimension == Dimension::Time) {
                Some(Stamp { day: None, two_parts: false, seconds, .. }) => Ok(seconds),
                Some(Stamp { day: None, .. }) => {
                    Err(refuse("could start with hours or minutes: write it as h:mm:ss"))
                }
                _ if cell.is_empty() => Err(refuse("is empty: fill it in or remove the row")),
                _ => Err(refuse("is not a number: correct the row or remove it")),
            };
        };
        let value = numeral.value(self.mark).ok_or_else(|| {
            refuse(match self.mark {
                None => "could hold a decimal or a thousands mark: give --decimal point or comma",
                Some(_) => "has another decimal mark than expected: correct it, or give --decimal",
            })
        })?;
        let value = value * self.factor(numeral.suffix).map_err(|problem| refuse(&problem))?;
        if value < 0.0 {
            return Err(refuse("is negative: correct the row or remove it"));
        }
        // Products and squares of two values must stay finite and above 0.
        if value != 0.0 && !(1e-30..1e30).contains(&value) {
            return Err(refuse("is too large or too small for a measurement: correct the row"));
        }
        Ok(value.abs())
    }

    /// The unit of the cell in `row`, in the base unit.
    pub fn unit_size(&self, row: &Row) -> f64 {
        let suffix = Numeral::parse(row.cell(self.index)).map_or("", |numeral| numeral.suffix);
        self.factor(suffix).unwrap_or(1.0)
    }

    fn factor(&self, suffix: &str) -> Result<f64, String> {
        if suffix.is_empty() {
            return Ok(self.unit.map_or(1.0, |unit| unit.factor));
        }
        let is_its_name = || Heading::parse(suffix).name() == Heading::parse(&self.label).name();
        match Unit::named(suffix).filter(|unit| unit.dimension == self.dimension) {
            Some(unit) if unit.mega && self.hides_case => {
                self.unit.map(|unit| unit.factor).ok_or_else(|| {
                    format!("could be milli or mega: give --unit {}=UNIT", self.index + 1)
                })
            }
            Some(unit) => Ok(unit.factor),
            None if self.dimension == Dimension::Plain && is_its_name() => Ok(1.0),
            None => Err(format!("has the wrong unit: use {}", self.dimension.examples())),
        }
    }
}
