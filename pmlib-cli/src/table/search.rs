//! Finds a wanted column among a table's, and works out its unit and its decimal mark.

use anyhow::{Result, anyhow, bail};

use super::Reader;
use super::column::Column;
use super::heading::Heading;
use super::layout::is_value;
use super::lines::{Cut, Separator, TableRow};
use super::message::quoted;
use super::numeral::{DecimalMark, Numeral};
use super::unit::{Dimension, Unit};
use super::wanted::Wanted;
use crate::output::listed;

static NO_HEADING: Heading =
    Heading { text: String::new(), words: Vec::new(), unit: None, strange_unit: None };

impl Reader<'_> {
    pub fn heading(&self, index: usize) -> &Heading {
        self.rows.layout.headings.get(index).unwrap_or(&NO_HEADING)
    }

    /// The columns that mostly hold numbers or times.
    pub fn columns_of_values(&self) -> impl Iterator<Item = usize> {
        (0..self.width()).filter(|&index| self.rows.holds_values[index])
    }

    /// The column's first number or time. It is empty if there is none.
    pub(super) fn first_value(&self, index: usize) -> &str {
        self.sample.iter().map(|row| row.cell(index)).find(|cell| is_value(cell)).unwrap_or("")
    }

    /// Whether the column could hold names, or the numbers of things, and not measurements.
    pub fn could_name(&self, index: usize) -> bool {
        let is_measured =
            |it: Numeral| it.size().fract() != 0.0 || Unit::named(it.suffix).is_some();
        !self.rows.holds_values[index] || !self.numerals(index).any(is_measured)
    }

    pub fn label(&self, index: usize) -> String {
        let text = &self.heading(index).text;
        if text.is_empty() { (index + 1).to_string() } else { text.clone() }
    }

    pub fn labels(&self, indices: impl IntoIterator<Item = usize>) -> String {
        listed(indices.into_iter().take(20).map(|index| quoted(&self.label(index))))
    }

    /// The column's index, or `None` if no option asked for it and nothing looks like it.
    pub fn find(&self, wanted: &Wanted) -> Result<Option<usize>> {
        let found = self.candidates(wanted);
        match (&found[..], wanted.number()) {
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
        let usual = self.tool.names_of(wanted.dimension).iter().find_map(|name| {
            self.columns_of_values().find(|&index| self.heading(index).name() == *name)
        });
        if let (Some(index), None) = (usual, &wanted.given) {
            return vec![index];
        }
        let ranks: Vec<u8> = (0..self.width()).map(|index| self.rank(index, wanted)).collect();
        let best = ranks.iter().copied().max().unwrap_or(0).max(1);
        let mut found: Vec<_> = (0..self.width()).filter(|&index| ranks[index] == best).collect();
        // `power_management` has words, and `socket_power` the power.
        if wanted.dimension != Dimension::Plain
            && found.iter().any(|&it| self.rows.holds_values[it])
        {
            found.retain(|&index| self.rows.holds_values[index]);
        }
        found
    }

    fn rank(&self, index: usize, wanted: &Wanted) -> u8 {
        let heading = self.heading(index);
        let has_its_unit = || {
            let in_cells = self.unit_in_cells(index).map(|unit| unit.dimension);
            in_cells == Some(wanted.dimension)
                || self.unit_column(index, wanted.dimension).is_some()
        };
        let is_hidden = wanted.given.is_none() && !heading.is_no_reading() && has_its_unit();
        wanted.rank(heading).max(is_hidden.into())
    }

    /// Whether the column looks at all like the one wanted.
    pub fn resembles(&self, index: usize, wanted: &Wanted) -> bool {
        wanted.rank(self.heading(index)) > 0
    }

    /// All columns that look at all like the one wanted, whichever was asked for.
    pub fn all_like(&self, wanted: &Wanted) -> Vec<usize> {
        let any = Wanted::new(wanted.names, wanted.dimension);
        (0..self.width()).filter(|&index| self.rank(index, &any) > 0).collect()
    }

    /// Those of them that hold numbers.
    pub fn numbers_like(&self, wanted: &Wanted) -> Vec<usize> {
        self.all_like(wanted).into_iter().filter(|&index| self.rows.holds_values[index]).collect()
    }

    pub fn require(&self, wanted: &Wanted) -> Result<usize> {
        self.find(wanted)?.ok_or_else(|| self.missing(wanted))
    }

    pub fn missing(&self, wanted: &Wanted) -> anyhow::Error {
        let name = quoted(wanted.given.as_deref().unwrap_or(wanted.names[0]));
        let (line, all) = (self.header_line(), self.labels(0..self.width()));
        anyhow!("line {line}: there is no column {name} among {all}: {}", wanted.cure())
    }

    /// Of `Energy[Wh]` and `Energy[J]` that agree, the one in the finer unit.
    fn same_in_other_units(&self, found: &[usize], wanted: &Wanted) -> Option<usize> {
        // Describing a column may read every other one, which mustn't be done for hundreds.
        if found.len() > 4 {
            return None;
        }
        let mut totals = Vec::new();
        for &index in found {
            let heading = self.heading(index);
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

    /// The column after `index`, if it has the units of its numbers, as in `230,W`.
    fn unit_column(&self, index: usize, dimension: Dimension) -> Option<usize> {
        let next = index + 1;
        let may_be = !self.has_header()
            || self.heading(next).name().ends_with("unit")
            || self.heading(next).name() == "units";
        let is_its_unit = |row: &TableRow| {
            let is_number = Numeral::parse(row.cell(index)).is_some();
            is_number && Unit::named(row.cell(next)).is_some_and(|it| it.dimension == dimension)
        };
        // In `Volts,230,Watts,220` each word belongs to the number after it.
        let holds =
            |index: Option<usize>| index.and_then(|it| self.rows.holds_values.get(it)).copied();
        let is_a_label = !self.has_header()
            && holds(index.checked_sub(1)) == Some(false)
            && holds(Some(next + 1)) == Some(true);
        (may_be && !is_a_label && self.sample.iter().any(is_its_unit)).then_some(next)
    }

    fn numerals(&self, index: usize) -> impl Iterator<Item = Numeral<'_>> {
        self.sample.iter().filter_map(move |row| Numeral::parse(row.cells.get(index)?))
    }

    /// Prepares to read a column, and notes it if its unit has to be assumed.
    pub fn column(&mut self, index: usize, dimension: Dimension) -> Result<Column> {
        let column = self.describe(index, dimension)?;
        if column.is_unit_assumed && dimension != Dimension::Plain {
            let (label, base) = (quoted(&column.label), dimension.base());
            self.notes.push(format!("Column {label} names no unit, and is taken as {base}."));
        }
        Ok(column)
    }

    /// Works out how to read a column, without adding a note.
    pub fn describe(&self, index: usize, dimension: Dimension) -> Result<Column> {
        let heading = self.heading(index);
        let given_unit = self.units.iter().rfind(|(at, _)| *at == index).map(|&(_, unit)| unit);
        let unit = given_unit.or(heading.unit).or_else(|| self.tool.unit_of(heading, dimension));
        let unit = if dimension == Dimension::Plain { None } else { unit };
        let unit_column =
            if given_unit.is_some() { None } else { self.unit_column(index, dimension) };
        let is_bare = |row: &TableRow| {
            Numeral::parse(row.cell(index)).is_some_and(|it| {
                Unit::named(it.suffix).is_none() && !row.is_cut_in(index, Cut::Likely)
            })
        };
        let bare = self.numerals(index).filter(|it| it.suffix.is_empty()).count();
        let column = Column {
            has_units_in_cells: bare <= 1 && self.numerals(index).count() > 5,
            index,
            label: self.label(index),
            unit,
            dimension,
            mark: self.mark(index),
            hides_case: !heading.words.is_empty() && heading.hides_case(),
            unit_column,
            is_unit_given: given_unit.is_some(),
            is_unit_assumed: unit.is_none()
                && unit_column.is_none()
                && self.sample.iter().any(is_bare),
            given: self.options.given(),
        };
        let problem = match (unit, &heading.strange_unit) {
            (Some(unit), _) if unit.dimension != dimension => {
                Some(format!("can't be turned into {}", dimension.base()))
            }
            (Some(unit), _) if unit.mega && heading.hides_case() && given_unit.is_none() => {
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
                "line {}: column {} {problem}: {}, with {}",
                self.header_line(),
                quoted(&column.label),
                column.unit_cure(&["UNIT"]),
                dimension.examples()
            );
        }
        Ok(column)
    }

    /// The decimal mark: from the option, else the column's own cells, else the other columns',
    /// else the separator.
    fn mark(&self, index: usize) -> Option<DecimalMark> {
        let shown = |columns: std::ops::Range<usize>| {
            let mut marks = columns.flat_map(|at| self.numerals(at)).filter_map(Numeral::evidence);
            let first = marks.next()?;
            Some(marks.all(|mark| mark == first).then_some(first))
        };
        let usual = self.rows.layout.separator != Separator::Semicolon
            && !self.sample.iter().any(|row| row.cell(index).contains(','));
        let found = || shown(index..index + 1).or_else(|| shown(0..self.width()));
        self.options.decimal.or_else(|| found().unwrap_or(usual.then_some(DecimalMark::Point)))
    }
}
