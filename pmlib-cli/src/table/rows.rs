//! Tells the rows of data from the other lines below a header, and counts those others.

use std::collections::{BTreeMap, VecDeque};
use std::iter::Peekable;

use anyhow::{Result, bail};

use super::file::Limits;
use super::first_rows;
use super::layout::{Layout, is_value, rejoin_date};
use super::lines::{Cut, Separator, TableRow};
use super::message::line_list;
use super::numeral::Numeral;
use super::options::Options;
use super::tools::{Filter, Tool};

/// Reasons for leaving a row out. Each goes on from "Left out 3 rows".
pub const NO_DATA: &str = "with no data";
pub const CUT_SHORT: &str = "cut short";
const ABOVE_HEADER: &str = "above the header";
const TOTAL: &str = "with a total or a comment";
/// A last line is compared with this many rows above it.
const RECENT_ROWS: usize = 16;

/// The rows of data below the header. It keeps the lines of all others, by the reason for leaving
/// them out.
pub struct DataRows<'a> {
    pub layout: Layout,
    /// For each column, whether most of its cells are numbers or times.
    pub holds_values: Vec<bool>,
    source: Peekable<Box<dyn Iterator<Item = Result<TableRow>> + 'a>>,
    filter: Filter,
    is_log: bool,
    /// In a log, `total` on many rows is the name of a device.
    has_rows_of_totals: bool,
    layout_cure: &'static str,
    /// The number of cells in each of the latest rows, and the last of them.
    recent: VecDeque<(usize, String)>,
    taken: usize,
    /// Rows that have all of the numbers, but not in their columns.
    shifted: usize,
    left_out: BTreeMap<&'static str, Vec<usize>>,
}

impl<'a> DataRows<'a> {
    pub fn new(
        rows: impl Iterator<Item = Result<TableRow>> + 'a,
        layout: Layout,
        tool: &Tool,
        limits: Limits,
        options: &Options,
    ) -> Result<Self> {
        let (first_line, width) = (layout.first_line, layout.width);
        let is_spaced = layout.separator == Separator::Space;
        let is_void = move |row: &TableRow| row.line < first_line || row.is_decoration();
        let rejoined = move |mut row: TableRow| {
            if is_spaced && row.cells.len() > width {
                rejoin_date(&mut row.cells);
            }
            row
        };
        let mut rows = rows
            .filter(move |row| !row.as_ref().is_ok_and(is_void))
            .map(move |it| it.map(rejoined));
        let first = Vec::from(first_rows(&mut rows)?);
        let has_values =
            |row: &&TableRow| !row.is_comment() && row.cells.iter().any(|it| is_value(it));
        let data: Vec<_> = first.iter().filter(|row| layout.fits(row)).filter(has_values).collect();
        let holds_values = |index: usize| {
            let filled = data.iter().map(|row| row.cell(index)).filter(|cell| !cell.is_empty());
            let values = filled.clone().filter(|cell| is_value(cell)).count();
            values > 0 && 2 * values >= filled.count()
        };
        let holds_values = (0..width).map(holds_values).collect();
        let filter = (tool.filter)(&layout.headings, &first);
        let has_rows_of_totals =
            limits.is_log && first.iter().filter(|it| is_total(it)).count() > 1;
        let mut left_out = BTreeMap::new();
        if !layout.rows_above.is_empty() {
            left_out.insert(ABOVE_HEADER, layout.rows_above.clone());
        }
        let source: Box<dyn Iterator<Item = _>> = Box::new(first.into_iter().map(Ok).chain(rows));
        Ok(Self {
            holds_values,
            filter,
            is_log: limits.is_log,
            has_rows_of_totals,
            layout_cure: options.layout_cure(),
            left_out,
            layout,
            source: source.peekable(),
            recent: VecDeque::new(),
            taken: 0,
            shifted: 0,
        })
    }

    pub fn leave_out(&mut self, row: &TableRow, reason: &'static str) {
        self.left_out.entry(reason).or_default().push(row.line);
    }

    pub fn left_out(&self, reason: &str) -> Vec<usize> {
        let mut lines = self.left_out.get(reason).cloned().unwrap_or_default();
        lines.sort_unstable();
        lines
    }

    pub fn notes(&self) -> Vec<String> {
        let note = |reason: &&str| {
            let lines = self.left_out(reason);
            let (count, plural) = (lines.len(), if lines.len() == 1 { "" } else { "s" });
            format!("Left out {count} row{plural} {reason}: {}.", line_list(&lines))
        };
        self.left_out.keys().map(note).collect()
    }

    /// The row, if it is data.
    fn keep_if_data(&mut self, mut row: TableRow) -> Result<Option<TableRow>> {
        let next = self.source.peek().and_then(|next| next.as_ref().ok());

        let unwanted = (self.filter)(&row, next);
        let width = self.layout.width;
        let is_like_data = || row.cells.len() == width && is_value(row.cell(width - 1));
        if self.layout.is_header(&row) || (row.is_comment() && !is_like_data()) {
            return Ok(None);
        }
        let cells =
            || (0..width).filter(|&index| self.holds_values[index]).map(|index| row.cell(index));
        // A number is quicker to recognise than a date.
        let has_values =
            cells().any(|cell| Numeral::parse(cell).is_some()) || cells().any(is_value);
        let is_prose = !has_values && cells().next().is_some();
        let reason = match unwanted {
            _ if row.is_comment() || (is_total(&row) && !self.has_rows_of_totals) => Some(TOTAL),
            _ if is_prose => Some(NO_DATA),
            Some(reason) => Some(reason),
            None if row.cut.is_some() && self.lacks_cells(&row) => Some(CUT_SHORT),
            None if self.layout.fits(&row) || self.ends_in_a_remark(&row) => None,
            None => Some(self.classify_misfit(&row)?),
        };
        if let Some(reason) = reason {
            self.leave_out(&row, reason);
            return Ok(None);
        }
        let last = row.cells.last().map_or("", String::as_str);
        row.cut = row.cut.map(|cut| cut.max(self.signs_of_a_cut(last)));
        if self.recent.len() == RECENT_ROWS {
            self.recent.pop_front();
        }
        self.recent.push_back((row.cells.len(), last.to_owned()));
        self.taken += 1;
        Ok(Some(row))
    }

    fn lacks_cells(&self, row: &TableRow) -> bool {
        let usual = self.recent.iter().map(|(cells, _)| *cells).min().unwrap_or(0);
        (row.cells.len()..usual).any(|index| self.holds_values.get(index) == Some(&true))
    }

    fn ends_in_a_remark(&self, row: &TableRow) -> bool {
        let width = self.layout.width;
        let is_as_usual = |index: usize| is_value(row.cell(index)) == self.holds_values[index];
        row.cells.len() > width && !is_value(row.cell(width)) && (0..width).all(is_as_usual)
    }

    /// Why a row of another width than the header's is left out, or an error if it has a row's
    /// numbers. A log may lose a few even of those, since it shows a gap in their place.
    fn classify_misfit(&mut self, row: &TableRow) -> Result<&'static str> {
        let values = row.cells.iter().filter(|cell| is_value(cell)).count();
        let columns = self.holds_values.iter().filter(|&&holds| holds).count();
        let is_all_values = values == row.cells.len();
        let starts_with_a_word = self.holds_values[0] && !is_value(row.cell(0));
        let is_message = if self.is_log {
            values < columns || starts_with_a_word
        } else {
            2 * values <= columns
        };
        self.shifted += usize::from(!is_message);
        let is_rare = self.is_log && !is_all_values && self.shifted <= 2 + self.taken / 50;
        if columns == 0 || !(is_message || is_rare) {
            bail!(
                "line {} has {} cells, but line {} has {}: put quotation marks around a cell that \
                 holds the separator, or {}",
                row.line,
                row.cells.len(),
                self.layout.header_line(),
                self.layout.width,
                self.layout_cure
            );
        }
        Ok(NO_DATA)
    }

    fn lacks_the_unit(&self, cell: &str) -> bool {
        let Some(own) = Numeral::parse(cell).map(|it| it.suffix) else { return false };
        let mut above = self.recent.iter().filter_map(|(_, cell)| Numeral::parse(cell)).peekable();
        above.peek().is_some()
            && above.all(|it| it.suffix.len() > own.len() && it.suffix.starts_with(own))
    }

    /// How likely the file's last cell is to be cut short. Editors also save files without a last
    /// line end, so that alone proves nothing.
    fn signs_of_a_cut(&self, cell: &str) -> Cut {
        let above = || self.recent.iter().map(|(_, cell)| cell.as_str()).filter(|it| is_value(it));
        let all_above = |test: &dyn Fn(&str) -> bool| above().count() > 0 && above().all(test);
        let Some(numeral) = Numeral::parse(cell) else {
            let is_longer = |above: &str| above.len() > cell.len() && above.contains(':');
            return if all_above(&is_longer) { Cut::Likely } else { Cut::Possible };
        };
        let decimals = |cell: &str| cell.rfind(['.', ',']).map_or(0, |mark| cell.len() - mark);
        // A whole number that lost a digit is a tenth of what it was.
        let is_far_larger =
            |above: &str| Numeral::parse(above).is_some_and(|it| it.size() > 4.0 * numeral.size());
        let usual = above().next().map_or(0, decimals);
        let is_bare = numeral.suffix.is_empty();
        if self.lacks_the_unit(cell)
            || (is_bare && decimals(cell) == 0 && all_above(&is_far_larger))
        {
            Cut::Likely
        } else if is_bare
            && decimals(cell) < usual
            && above().count() >= 4
            && all_above(&|it| decimals(it) == usual)
        {
            Cut::FewerDecimals
        } else {
            Cut::Possible
        }
    }
}

impl Iterator for DataRows<'_> {
    type Item = Result<TableRow>;

    fn next(&mut self) -> Option<Result<TableRow>> {
        loop {
            if let Some(row) =
                self.source.next()?.and_then(|row| self.keep_if_data(row)).transpose()
            {
                return Some(row);
            }
        }
    }
}

fn is_total(row: &TableRow) -> bool {
    let first = row.cells.iter().find(|cell| !cell.is_empty());
    let first = first.map_or("", |cell| cell.trim_end_matches(':'));
    ["total", "totals", "grand total"].iter().any(|word| first.eq_ignore_ascii_case(word))
}
