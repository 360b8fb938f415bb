//! The one reader for users' tables, as people really save them.
//!
//! It learns the layout, the decimal mark and the units from the first rows, and streams the rest.
//! Its rules are general: what is particular to one program's output is in `tools`.

mod agreement;
mod column;
mod date;
mod file;
mod heading;
mod layout;
mod lines;
mod message;
mod numeral;
mod options;
mod rows;
mod search;
mod time_column;
mod tools;
mod unit;
mod wanted;

use std::collections::VecDeque;
use std::io::Read;

pub use agreement::Agreement;
use anyhow::{Result, bail};
pub use column::Column;
pub use date::{DateOrder, time_zone};
pub use file::{Limits, read_file, read_whole};
pub use heading::Heading;
use layout::Layout;
pub use lines::{Cut, TableRow};
use lines::{SplitRows, TextLines};
pub use message::{line_list, quoted};
pub use options::Options;
use rows::DataRows;
pub use rows::{CUT_SHORT, NO_DATA};
pub use time_column::{TimeColumn, UNIX_TIMES};
pub use tools::Tool;
pub use unit::Dimension;
use unit::Unit;
pub use wanted::Wanted;

/// The header lies within this many lines that aren't empty.
const HEAD_LINES: usize = 200;
/// The decimal mark and the order of dates are learnt from this many rows.
const SAMPLE_ROWS: usize = 1000;
/// Wide tables get fewer of both.
const SAMPLE_BYTES: usize = 256 << 10;

/// An open table: a command finds and describes its columns, and then takes its rows in turn.
pub struct Reader<'a> {
    rows: DataRows<'a>,
    tool: &'static Tool,
    options: Options,
    /// From `--unit`, by column.
    units: Vec<(usize, Unit)>,
    /// The first rows. Columns are described from them, so do that before taking any.
    sample: VecDeque<TableRow>,
    /// What was assumed, for the output to say.
    notes: Vec<String>,
}

impl<'a> Reader<'a> {
    /// The header is the row that names most of `wanted`.
    pub fn new(
        bytes: impl Read + 'a,
        limits: Limits,
        options: &Options,
        wanted: &[&Wanted],
    ) -> Result<Self> {
        let mut lines = TextLines::new(bytes, limits);
        let (mut head, mut size) = (Vec::new(), 0);
        while head.len() < HEAD_LINES && size < SAMPLE_BYTES {
            let Some(line) = lines.next().transpose()? else { break };
            size += line.text.len();
            let is_below = options.header_line.is_none_or(|header| line.number >= header);
            if !line.text.trim().is_empty() && is_below {
                head.push(line);
            }
        }
        let (tool, recognised_at) = tools::recognise(&head);
        if tool.has_preamble && options.header_line.is_none() {
            head.drain(..recognised_at);
        }
        // A column's number counts the file's own columns. The time is the first either way.
        let is_counted = wanted.iter().any(|it| it.number().is_some_and(|number| number > 1));
        let parser = (tool.parser)(&head).filter(|it| it.keeps_columns || !is_counted);
        let rows = match parser {
            Some(parser) => {
                let layout = Layout::of_parsed(&parser.headings);
                let rows = parser.rows(head.into_iter().map(Ok).chain(lines));
                DataRows::new(rows, layout, tool, limits, options)?
            }
            None => {
                let layout = layout::find(&head, options, wanted)?;
                let rows = SplitRows::new(head.into_iter().map(Ok).chain(lines), layout.separator);
                DataRows::new(rows, layout, tool, limits, options)?
            }
        };
        let (units, sample, notes) = Default::default();
        let mut reader = Self { rows, tool, options: options.clone(), units, sample, notes };
        reader.sample = first_rows(&mut reader.rows)?;
        if reader.sample.is_empty() {
            let (line, notes) = (reader.header_line(), reader.rows.notes().join(" "));
            let message =
                format!("the table is empty: no rows follow the header on line {line}. {notes}");
            bail!("{}", message.trim_end_matches(['.', ' ']));
        }
        for (name, unit) in &options.units {
            let column = Wanted::new(&["unit"], Dimension::Plain).picked_by("--unit", Some(name));
            let index = reader.require(&column)?;
            reader.units.push((index, *unit));
        }
        Ok(reader)
    }

    /// The program that wrote the table, or a description that says nothing.
    pub fn tool(&self) -> &'static Tool {
        self.tool
    }

    pub fn width(&self) -> usize {
        self.rows.layout.width
    }

    pub fn has_header(&self) -> bool {
        !self.rows.layout.headings.is_empty()
    }

    /// The header's last line or, without one, the first row's.
    pub fn header_line(&self) -> usize {
        self.rows.layout.header_line()
    }

    /// The next row of data.
    pub fn next_row(&mut self) -> Result<Option<TableRow>> {
        self.sample.pop_front().map(Ok).or_else(|| self.rows.next()).transpose()
    }

    /// Counts a row in the note that goes on with `reason`.
    pub fn leave_out(&mut self, row: &TableRow, reason: &'static str) {
        self.rows.leave_out(row, reason);
    }

    /// The lines that were left out as no data, in order.
    pub fn stray_lines(&self) -> Vec<usize> {
        self.rows.left_out(NO_DATA)
    }

    /// What was assumed or left out.
    pub fn notes(&self) -> Vec<String> {
        let read_as = Some(self.tool.name).filter(|name| !name.is_empty());
        let read_as = read_as.map(|name| format!("The table is read as the output of {name}."));
        read_as.into_iter().chain(self.notes.iter().cloned()).chain(self.rows.notes()).collect()
    }
}

fn first_rows(rows: &mut impl Iterator<Item = Result<TableRow>>) -> Result<VecDeque<TableRow>> {
    let (mut sample, mut size) = (VecDeque::new(), 0);
    while sample.len() < SAMPLE_ROWS && size < SAMPLE_BYTES {
        let Some(row) = rows.next().transpose()? else { break };
        size += row.cells.iter().map(|cell| cell.len() + 1).sum::<usize>();
        sample.push_back(row);
    }
    Ok(sample)
}
