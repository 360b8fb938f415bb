//! Finds the separator and the header from a table's first lines.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::date::Timestamp;
use super::heading::Heading;
use super::lines::{Separator, SplitRows, TableRow, TextLine};
use super::numeral::Numeral;
use super::options::Options;
use super::unit::Unit;
use super::wanted::Wanted;

/// A table's separator, its header, and where its data starts.
pub struct Layout {
    pub separator: Separator,
    /// Empty where the table has no header.
    pub headings: Vec<Heading>,
    pub width: usize,
    /// The data starts on this line or after it.
    pub first_line: usize,
    /// Lines above the header that are like the rows below it, as where a log's start is lost.
    pub rows_above: Vec<usize>,
}

impl Layout {
    /// For the rows that a tool's own parser makes.
    pub fn of_parsed(headings: &[String]) -> Self {
        let headings: Vec<_> = headings.iter().map(|text| Heading::parse(text)).collect();
        Self {
            separator: Separator::Tab,
            width: headings.len(),
            headings,
            first_line: 1,
            rows_above: Vec::new(),
        }
    }

    pub fn header_line(&self) -> usize {
        (self.first_line - usize::from(!self.headings.is_empty())).max(1)
    }

    /// Whether the row has the table's width. It may be shorter unless spaces separate the cells:
    /// there an empty cell leaves no trace, and the rest would move up a column.
    pub fn fits(&self, row: &TableRow) -> bool {
        let cells = row.cells.len();
        cells == self.width || (cells < self.width && self.separator != Separator::Space)
    }

    /// Whether the row repeats the header, as in logs that were joined.
    pub fn is_header(&self, row: &TableRow) -> bool {
        let same = |(cell, heading): (&String, &Heading)| *cell == heading.text;
        row.cells.len() == self.headings.len() && row.cells.iter().zip(&self.headings).all(same)
    }
}

/// Whether the cell is a number, a date or a time.
pub fn is_value(cell: &str) -> bool {
    Numeral::parse(cell).is_some() || Timestamp::parse(cell).is_some()
}

fn is_data(row: &TableRow) -> bool {
    !row.is_comment() && row.cells.len() > 1 && row.cells.iter().any(|cell| is_value(cell))
}

/// Where spaces separate cells, a date and its time arrive as several: up to three words before
/// the time, as in `Sat Mar 14`, and two after it, as in `CET 2026`.
pub fn rejoin_date(cells: &mut Vec<String>) {
    let is_clock =
        |cell: &String| cell.starts_with(|c: char| c.is_ascii_digit()) && cell.contains(':');
    let Some(clock) = cells.iter().position(is_clock) else { return };
    let ends = (clock + 1..=cells.len().min(clock + 3)).rev();
    let spans =
        (clock.saturating_sub(4)..clock).flat_map(|from| ends.clone().map(move |to| from..to));
    for span in spans {
        // A signed number after the time is a reading, not an offset.
        let has_reading = cells[clock + 1..span.end].iter().any(|it| it.starts_with('-'));
        let joined = cells[span.clone()].join(" ");
        if !has_reading && Timestamp::parse(&joined).is_some_and(|stamp| stamp.day.is_some()) {
            cells.splice(span, [joined]);
            return;
        }
    }
}

/// How well a row serves as the header. The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// The wanted columns that it names.
    named: usize,
    /// Of the next five rows of data, those that have its width, and those of any width.
    fitting: usize,
    below: usize,
}

/// Tries each separator on the first lines, and takes the one that gives the best header or,
/// failing that, the most rows of numbers.
pub fn find(head: &[TextLine], options: &Options, wanted: &[&Wanted]) -> Result<Layout> {
    let declared = head.first().and_then(|line| {
        let named = line.text.trim_matches('"').strip_prefix("sep=")?.bytes().next()?;
        Separator::ALL.into_iter().find(|separator| separator.byte() == named)
    });
    if let Some(layout) = one_column(head) {
        return Ok(layout);
    }
    let separators = match options.separator.or(declared) {
        Some(one) => vec![one],
        // Each try sets up a csv reader, which costs more than a small table does.
        None => Separator::ALL.into_iter().filter(|it| occurs(head, *it)).collect(),
    };
    let mut failure = None;
    let splits: Vec<_> = separators.iter().map(|&it| (it, split(head, it, &mut failure))).collect();
    // Of equals, `max_by_key` takes the last, and the first separator is the likelier.
    let bodies = splits.iter().rev().filter_map(|(separator, rows)| Body::of(rows, *separator));
    let body = bodies.max_by_key(|body| (body.is_split_cleanly, body.values));
    let alike = body.as_ref().map_or(&[][..], |body| &body.lines);
    let headed = splits.iter().rev().filter_map(|(separator, rows)| {
        with_header(rows, *separator, options.header_line, wanted, alike)
    });
    let best = headed.max_by_key(|(merit, _)| *merit);
    // A line is no header if no rows follow it, while another separator gives many.
    let is_clean = body.as_ref().is_some_and(|body| body.is_split_cleanly);
    let best =
        best.filter(|(merit, _)| merit.below > 0 || !is_clean || options.header_line.is_some());
    match (best, body.map(|body| body.layout), failure) {
        // A row of words that names nothing wanted, and fits no data, is only a title.
        (Some((Merit { named: 0, fitting: 0, .. }, _)), Some(layout), _)
            if options.header_line.is_none() =>
        {
            Ok(layout)
        }
        (Some((_, layout)), ..) | (None, Some(layout), _) => Ok(layout),
        (None, None, Some(failure)) => Err(failure),
        _ if head.is_empty() => bail!("the table is empty: it needs a header and rows of numbers"),
        _ if head.iter().any(|line| line.text.contains('\0')) => {
            bail!("this is no table of text: save it as CSV")
        }
        _ => bail!(
            "lines 1 to {} hold no rows of numbers in columns: {}",
            head.last().map_or(1, |line| line.number),
            options.layout_cure()
        ),
    }
}

/// The layout of a table with one number on most lines, perhaps under a heading.
fn one_column(head: &[TextLine]) -> Option<Layout> {
    let is_one_number = |line: &TextLine| {
        let text = line.text.trim();
        let digits = |it: Numeral| text[..text.len() - it.suffix.len()].trim_end();
        Numeral::parse(text).map(digits).is_some_and(|it| !it.contains([',', ' ']))
    };
    let numbers = head.iter().filter(|line| is_one_number(line)).count();
    let first =
        head.iter().position(is_one_number).filter(|&at| 3 * numbers > 2 * (head.len() - at))?;
    let heading = first.checked_sub(1).map(|at| &head[at]);
    (numbers > 1 && 2 * numbers > head.len()).then(|| Layout {
        separator: Separator::Tab,
        headings: heading.iter().map(|line| Heading::parse(line.text.trim())).collect(),
        width: 1,
        first_line: heading.map_or(head[first].number, |line| line.number + 1),
        rows_above: Vec::new(),
    })
}

fn occurs(head: &[TextLine], separator: Separator) -> bool {
    let has = |byte: u8| head.iter().any(|line| line.text.as_bytes().contains(&byte));
    has(separator.byte()) || (separator == Separator::Space && has(b'\t'))
}

fn split(
    head: &[TextLine],
    separator: Separator,
    failure: &mut Option<anyhow::Error>,
) -> Vec<TableRow> {
    let rows = SplitRows::new(head.iter().cloned().map(Ok), separator);
    let rows = rows.map_while(|row| row.map_err(|error| failure.get_or_insert(error)).ok());
    rows.filter(|row| !row.is_decoration()).collect()
}

/// The largest set of rows that have their numbers and their words in the same columns.
struct Body {
    lines: Vec<usize>,
    values: usize,
    /// Each row has two values or more, and no cell ends in what may be the real separator.
    is_split_cleanly: bool,
    /// For a table that has no header.
    layout: Layout,
}

impl Body {
    fn of(rows: &[TableRow], separator: Separator) -> Option<Self> {
        let mut by_pattern = BTreeMap::<Vec<bool>, Vec<usize>>::new();
        for row in rows.iter().filter(|row| is_data(row)) {
            let mut cells = row.cells.clone();
            if separator == Separator::Space {
                rejoin_date(&mut cells);
            }
            by_pattern
                .entry(cells.iter().map(|it| is_value(it)).collect())
                .or_default()
                .push(row.line);
        }
        let values = |pattern: &[bool]| pattern.iter().filter(|&&is_value| is_value).count();
        let patterns = || by_pattern.iter().filter(|(pattern, _)| pattern.len() > 1);
        let (pattern, lines) = patterns().max_by_key(|(it, lines)| values(it) * lines.len())?;
        // The first rows may have a word in place of a reading.
        let starts_alike = |other: &[bool]| other.len() == pattern.len() && other[0] && pattern[0];
        let firsts = patterns().filter(|(it, _)| starts_alike(it)).map(|(_, lines)| lines[0]);
        let first_line = firsts.fold(lines[0], usize::min);
        let mut cells = rows.iter().filter(|row| row.line == lines[0]).flat_map(|row| &row.cells);
        Some(Self {
            is_split_cleanly: values(pattern) > 1
                && lines.len() > 1
                && !cells.any(|it| it.ends_with([',', ';'])),
            values: values(pattern) * lines.len(),
            lines: if lines.len() > 1 { lines.clone() } else { Vec::new() },
            layout: Layout {
                separator,
                headings: Vec::new(),
                width: pattern.len(),
                first_line,
                rows_above: Vec::new(),
            },
        })
    }
}

/// The layout with the best header among `rows`. `alike` are the lines that are too like each other
/// for one of them to be the header.
fn with_header(
    rows: &[TableRow],
    separator: Separator,
    header_line: Option<usize>,
    wanted: &[&Wanted],
    alike: &[usize],
) -> Option<(Merit, Layout)> {
    let data: Vec<bool> = rows.iter().map(is_data).collect();
    let mut best: Option<(Merit, Layout)> = None;
    let (mut data_above, mut above_best) = (0, 0);
    for (index, row) in rows.iter().enumerate() {
        data_above += usize::from(data[index]);
        if data[index] && best.as_ref().is_some_and(|(merit, _)| merit.named >= 2) {
            break;
        }
        let is_units_of_best = best.as_ref().is_some_and(|(_, best)| row.line < best.first_line);
        if header_line.is_some_and(|line| line != row.line) || is_units_of_best {
            continue;
        }
        let units = rows
            .get(index + 1)
            .filter(|next| is_units_row(next, row.is_comment()) && !is_units_row(row, false));
        let headings = headings(row, units);
        let names = |wanted: &&&Wanted| headings.iter().any(|heading| wanted.rank(heading) > 0);
        let named = wanted.iter().filter(names).count();
        // A footer may name the time and the energy too.
        let is_below_body =
            alike.last().is_some_and(|&last| last < row.line) && !data[index + 1..].contains(&true);
        let could_be = headings.len() > 1
            && (named > usize::from(data[index]) || data_above == 0)
            && !alike.contains(&row.line)
            && !is_below_body;
        if !could_be && header_line.is_none() {
            continue;
        }
        let below = rows.iter().zip(&data).skip(index + 1).filter(|(_, is_data)| **is_data);
        let fits = |(data, _): &(&TableRow, &bool)| match separator {
            Separator::Space => fits_between_spaces(row, data),
            _ => data.cells.len() == row.cells.len(),
        };
        let fitting = below.clone().take(5).filter(fits).count();
        let merit = Merit { named, fitting, below: below.take(5).count() };
        // Of equals, the later is nearer to the data, unless some of the data lies between them.
        let is_better = |(best, layout): &(Merit, Layout)| {
            !layout.is_header(row)
                && (merit > *best || (merit == *best && data_above == above_best))
        };
        if best.as_ref().is_none_or(is_better) {
            above_best = data_above;
            let first_line = units.unwrap_or(row).line + 1;
            let mut rows_above = alike.to_vec();
            rows_above.retain(|&line| line < row.line && alike.last() > Some(&row.line));
            let width = headings.len();
            best = Some((merit, Layout { separator, width, headings, first_line, rows_above }));
        }
    }
    best
}

fn fits_between_spaces(header: &TableRow, row: &TableRow) -> bool {
    let mut cells = row.cells.clone();
    if cells.len() > header.cells.len() {
        rejoin_date(&mut cells);
    }
    // In `1, 2` and `2026-03-14 09:26:50,1100.5` the space is not what separates the cells.
    let is_several = |cell: &String| cell.contains([',', ';']) && !is_value(cell);
    cells.len() == header.cells.len() && !cells.iter().chain(&header.cells).any(is_several)
}

fn bare_unit(cell: &str) -> &str {
    cell.trim_matches(['#', ' ', '(', ')', '[', ']'])
}

/// Whether the row gives the units of the header above it. A comment right under a commented header
/// may also have formats, such as `HH:MM:SS`.
fn is_units_row(row: &TableRow, is_under_comment: bool) -> bool {
    let filled = || row.cells.iter().map(|cell| bare_unit(cell)).filter(|cell| !cell.is_empty());
    // Spelled out, as in `seconds,watts`, units are the header itself.
    let is_symbol = |cell: &str| cell.chars().count() <= 4 && Unit::named(cell).is_some();
    let is_format =
        |cell: &str| is_under_comment && row.is_comment() && !cell.contains(char::is_lowercase);
    let is_short = |cell: &str| Heading::parse(cell).name().len() <= 4;
    filled().any(is_symbol)
        && filled().all(|cell| !is_value(cell) && (is_short(cell) || is_format(cell)))
        && !filled().any(|cell| cell.eq_ignore_ascii_case("time") || cell.contains(['(', '[']))
}

fn headings(names: &TableRow, units: Option<&TableRow>) -> Vec<Heading> {
    let heading = |(index, name): (usize, &String)| {
        let unit = units.map_or("", |units| bare_unit(units.cell(index)));
        Heading::parse(&if unit.is_empty() { name.clone() } else { format!("{name} ({unit})") })
    };
    names.cells.iter().enumerate().map(heading).collect()
}
