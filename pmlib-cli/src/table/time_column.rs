//! A log's time column: seconds, Unix times, clock times or dates.

use std::collections::HashSet;

use anyhow::{Result, bail};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::Reader;
use super::column::Column;
use super::date::{DateOrder, Day, Timestamp};
use super::lines::TableRow;
use super::message::quoted;
use super::numeral::Numeral;
use super::unit::{Dimension, Unit};
use super::wanted::Wanted;

const DAY: f64 = 86_400.0;
/// Times from the year 2000 to 2100 are taken to count from 1970.
pub const UNIX_TIMES: std::ops::Range<f64> = 946_684_800.0..4_102_444_800.0;

/// Reads a log's times. It keeps the last one, to get past midnight and the end of summer time.
pub struct TimeColumn {
    pub column: Column,
    /// A column with the date, beside one with the time of day.
    pub date_column: Option<usize>,
    numeric: bool,
    order: Option<DateOrder>,
    zone: TimeZone,
    /// Added to every time.
    origin: f64,
    last: Option<f64>,
}

/// Whether the cell is a number, and no compact date such as `20260314092600`.
fn is_numeric(cell: &str) -> bool {
    Numeral::parse(cell).is_some() && (cell.len() != 14 || Timestamp::parse(cell).is_none())
}

impl Reader<'_> {
    /// Finds the time column, if there is one, and learns from its first cells how to read it.
    pub fn time_column(&mut self, wanted: &Wanted) -> Result<Option<TimeColumn>> {
        let date = (0..self.width()).find(|&index| self.holds_dates(index));
        let found = self.find_time(wanted, date.is_some())?;
        let is_filled = |&index: &usize| self.sample.iter().any(|row| !row.cell(index).is_empty());
        let Some(index) = found.filter(is_filled) else { return Ok(None) };
        let numeric = is_numeric(self.first_value(index));
        let date_column = if self.holds_times_of_day(index) { date } else { None };
        let mut days = self.sample.iter().map(|row| row.cell(date_column.unwrap_or(index)));
        let shown = days.find_map(|cell| Timestamp::parse(cell)?.day?.evidence());
        let mut time = TimeColumn {
            column: self.describe(index, Dimension::Time)?,
            date_column,
            numeric,
            order: self.options.date_order.or(shown).or(self.tool.date_order),
            zone: self.options.time_zone.clone().unwrap_or_else(TimeZone::system),
            origin: 0.0,
            last: None,
        };
        if numeric {
            self.infer_scale(&mut time)?;
        }
        Ok(Some(time))
    }

    /// Whether the column has dates without times.
    fn holds_dates(&self, index: usize) -> bool {
        let cell = self.first_value(index);
        let is_named = self.heading(index).name() == "date";
        Day::parse(cell).is_some() || (is_named && Day::compact(cell).is_some())
    }

    fn holds_times_of_day(&self, index: usize) -> bool {
        Timestamp::parse(self.first_value(index)).is_some_and(|stamp| stamp.day.is_none())
    }

    /// By the option, else as the time of day beside a date, else by heading, else by its cells.
    fn find_time(&self, wanted: &Wanted, has_date: bool) -> Result<Option<usize>> {
        if wanted.given.is_some() {
            return self.find(wanted);
        }
        let time_of_day = (0..self.width()).find(|&index| self.holds_times_of_day(index));
        if has_date && time_of_day.is_some() {
            return Ok(time_of_day);
        }
        let named = self.candidates(wanted);
        if !named.is_empty() {
            return self.wall_clock(&named).map_or_else(|| self.find(wanted), |it| Ok(Some(it)));
        }
        let dated =
            (0..self.width()).find(|&index| Timestamp::parse(self.first_value(index)).is_some());
        if dated.is_some() || self.has_header() {
            return Ok(dated);
        }
        // With no header, the first column of numbers is the time, if it leads or has no unit.
        let is_bare = |index: usize| !self.first_value(index).ends_with(char::is_alphabetic);
        let first = self.columns_of_values().next();
        Ok(first.filter(|&index| self.width() > 1 && (index == 0 || is_bare(index))))
    }

    /// Of several time columns, the only one with dates or Unix times, unless another is finer.
    fn wall_clock(&self, columns: &[usize]) -> Option<usize> {
        let is_absolute = |index: &&usize| {
            let cell = self.first_value(**index);
            let number = Numeral::parse(cell).and_then(|it| it.value(None));
            number.is_some_and(|it| it >= UNIX_TIMES.start)
                || Timestamp::parse(cell).is_some_and(|it| it.day.is_some())
        };
        let distinct_times = |index: usize| {
            self.sample.iter().map(|row| row.cell(index)).collect::<HashSet<_>>().len()
        };
        let [&only] = columns.iter().filter(is_absolute).collect::<Vec<_>>()[..] else {
            return None;
        };
        let own = distinct_times(only);
        columns.iter().all(|&other| distinct_times(other) <= own).then_some(only)
    }

    /// Infers a numeric time column's unit and origin. Unix times show their unit by their size,
    /// and a spreadsheet counts days from 1899.
    fn infer_scale(&mut self, time: &mut TimeColumn) -> Result<()> {
        let column = &mut time.column;
        let timed = |row| Some((row, column.signed(row).ok()?));
        let times: Vec<_> = self.sample.iter().filter_map(timed).collect();
        let (Some(&(row, first)), Some(&(_, last))) = (times.first(), times.last()) else {
            return Ok(());
        };
        let this_century = 36_526.0..73_051.0;
        if column.unit.is_some_and(|unit| unit.factor == DAY)
            && this_century.contains(&(first / DAY))
        {
            time.origin = -25_569.0 * DAY;
        }
        if column.unit.is_some() || row.cell(column.index).ends_with(char::is_alphabetic) {
            return Ok(());
        }
        if this_century.contains(&first) && (last - first).abs() < 0.05 * times.len() as f64 {
            let cure = column.unit_cure(&["s", "d"]);
            bail!(
                column.cell_error(row, format!("could be seconds or a spreadsheet's date: {cure}"))
            );
        }
        let (factor, name) = match first {
            1e17.. => (1e-9, "Unix time in nanoseconds"),
            1e14.. => (1e-6, "Unix time in microseconds"),
            1e11.. => (1e-3, "Unix time in milliseconds"),
            _ => (1.0, "seconds"),
        };
        column.unit = Some(Unit { factor, ..Unit::base(Dimension::Time) });
        let label = quoted(&column.label);
        self.notes.push(format!("Column {label} names no unit, and is taken as {name}."));
        Ok(())
    }
}

impl TimeColumn {
    /// The row's time in seconds, since 1970 if it is a date, or `None` if its cell is no time
    /// like the others. Give it the rows in their order.
    pub fn read(&mut self, row: &TableRow) -> Result<Option<f64>> {
        let cell = row.cell(self.column.index);
        let time = if self.numeric {
            let is_time = |it: &Numeral| it.suffix.is_empty() || Unit::named(it.suffix).is_some();
            Numeral::parse(cell).filter(is_time).map(|_| self.column.signed(row))
        } else {
            let stamp = match self.date_column {
                Some(index) => Timestamp::parse(&format!("{} {cell}", row.cell(index))),
                None => Timestamp::parse(cell),
            };
            stamp.map(|stamp| self.seconds_of(stamp, row))
        };
        let time = time.transpose()?.map(|time| self.origin + time);
        self.last = time.or(self.last);
        Ok(time)
    }

    fn seconds_of(&self, stamp: Timestamp, row: &TableRow) -> Result<f64> {
        let refuse = |problem: &str| self.column.cell_error(row, problem);
        let Some(day) = stamp.day else {
            // A clock without a date starts again at midnight.
            let days = self.last.map_or(0.0, |last| ((last - stamp.seconds) / DAY).round());
            return self.column.get(row).map(|seconds| seconds + days * DAY);
        };
        let date = day.date(self.order).ok_or_else(|| {
            refuse(match self.order {
                Some(DateOrder::Dmy) => "is no date with the day first: correct it",
                Some(DateOrder::Mdy) => "is no date with the month first: correct it",
                None => {
                    "leaves open whether the day or the month is first: give --date-order dmy or mdy"
                }
            })
        })?;
        let hour = (stamp.seconds / 3600.0).min(23.0) as i8;
        let local = date.at(hour, (stamp.seconds / 60.0 % 60.0) as i8, 0, 0);
        let midnight = date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs_f64();
        let at = |offset: Offset| midnight + stamp.seconds - f64::from(offset.seconds());
        if let Some(offset) = stamp.offset {
            return Ok(at(offset));
        }
        match self.zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => Ok(at(offset)),
            // The hour that comes twice: the second time round, the first would go backwards, and
            // by more than the clocks of two devices differ.
            AmbiguousOffset::Fold { before, after } => {
                let goes_back = self.last.is_some_and(|last| at(before) < last - 60.0);
                Ok(at(if goes_back { after } else { before }))
            }
            AmbiguousOffset::Gap { .. } if self.column.given.time_zone => {
                Err(refuse("is skipped by summer time in that zone: is it the meter's?"))
            }
            AmbiguousOffset::Gap { .. } => {
                Err(refuse("is skipped by summer time here: give the meter's --time-zone"))
            }
        }
    }
}
