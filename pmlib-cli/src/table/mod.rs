//! The one reader for users' tables, as people really save them.
//!
//! It learns the layout, the decimal mark and the units from the first rows, and streams the rest.

mod clock;
mod column;
mod date;
mod layout;
mod numeral;
mod options;
mod records;
mod unit;

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub use clock::Clock;
pub use column::{Column, Wanted};
use layout::Layout;
pub use options::{DateOrder, Mark, Options, Separator, time_zone};
pub use records::Row;
use records::{Lines, Records};
pub use unit::Dimension;
use unit::{Heading, Unit};

const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_COLUMNS: usize = 1000;
/// The header lies within this many lines that aren't empty.
const HEAD_LINES: usize = 200;
/// The decimal mark and the order of dates are learnt from this many rows.
const SAMPLE_ROWS: usize = 1000;
/// Wide tables get fewer of both.
const SAMPLE_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    mebibytes: u64,
    lines: usize,
}

impl Limits {
    /// For tables of runs or kernels.
    pub const RESULTS: Self = Self { mebibytes: 8, lines: 100_000 };
    /// For a meter's log.
    pub const LOG: Self = Self { mebibytes: 1024, lines: 10_000_000 };

    fn check(self, bytes: u64, lines: usize) -> Result<()> {
        let Self { mebibytes, lines: most } = self;
        ensure!(
            bytes <= mebibytes << 20 && lines <= most,
            "the table is over the limit of {mebibytes} MiB or {most} lines: split it or thin it out"
        );
        Ok(())
    }
}

/// Runs `read` on a file's bytes, or standard input's for `-`, and names the file in any failure.
pub fn read_file<T>(
    path: &Path,
    limits: Limits,
    read: impl FnOnce(&mut dyn Read) -> Result<T>,
) -> Result<T> {
    if path.as_os_str() == "-" {
        return read(&mut std::io::stdin().lock()).context("standard input");
    }
    let attempt = || {
        let mut file = File::open(path)?;
        limits.check(file.metadata()?.len(), 0)?;
        read(&mut file)
    };
    attempt().with_context(|| path.display().to_string())
}

/// All of a small file that is no table, such as a model, for `parse`.
pub fn read_whole<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    const MEBIBYTES: u64 = 8;
    read_file(path, Limits { mebibytes: u64::MAX >> 20, lines: 0 }, |file| {
        let mut bytes = Vec::new();
        let length = file.take((MEBIBYTES << 20) + 1).read_to_end(&mut bytes)? as u64;
        ensure!(
            length <= MEBIBYTES << 20,
            "it is over the limit of {MEBIBYTES} MiB: is it the right file?"
        );
        parse(&bytes)
    })
}

pub struct Reader<'a> {
    records: Records<'a>,
    layout: Layout,
    options: Options,
    /// From `--unit`, by column.
    units: Vec<(usize, Unit)>,
    /// The first rows. Columns are described from them, so do that before taking any.
    sample: VecDeque<Row>,
    left_out: Vec<usize>,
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
        let mut lines = Lines::new(bytes, limits);
        let (mut head, mut size) = (Vec::new(), 0);
        while head.len() < HEAD_LINES && size < SAMPLE_BYTES {
            let Some((number, text)) = lines.next().transpose()? else { break };
            size += text.len();
            if !text.trim().is_empty() && options.header_line.is_none_or(|line| number >= line) {
                head.push((number, text));
            }
        }
        let layout = layout::find(&head, options, wanted)?;
        let mut reader = Self {
            records: Records::new(head.into_iter().map(Ok).chain(lines), layout.separator),
            layout,
            options: options.clone(),
            units: Vec::new(),
            sample: VecDeque::new(),
            left_out: Vec::new(),
            notes: Vec::new(),
        };
        reader.take_sample()?;
        for (name, unit) in &options.units {
            let column = Wanted::new(&["unit"], Dimension::Plain).picked_by("--unit", Some(name));
            let index = reader.require(&column)?;
            reader.units.push((index, *unit));
        }
        Ok(reader)
    }

    fn take_sample(&mut self) -> Result<()> {
        let mut size = 0;
        while self.sample.len() < SAMPLE_ROWS && size < SAMPLE_BYTES {
            let Some(row) = self.read_row()? else { break };
            size += row.cells.iter().map(|cell| cell.len() + 1).sum::<usize>();
            self.sample.push_back(row);
        }
        let line = self.header_line();
        ensure!(
            !self.sample.is_empty(),
            "the table is empty: no rows follow the header on line {line}"
        );
        Ok(())
    }

    pub fn width(&self) -> usize {
        self.layout.width
    }

    pub fn has_header(&self) -> bool {
        !self.layout.headings.is_empty()
    }

    /// The header's last line or, without one, the first row's.
    pub fn header_line(&self) -> usize {
        self.layout.first_line - usize::from(self.has_header())
    }

    /// The next row of data.
    pub fn next_row(&mut self) -> Result<Option<Row>> {
        match self.sample.pop_front() {
            Some(row) => Ok(Some(row)),
            None => self.read_row(),
        }
    }

    fn read_row(&mut self) -> Result<Option<Row>> {
        let (width, spaced) = (self.width(), self.layout.separator == Separator::Space);
        while let Some(mut row) = self.records.next_row()? {
            if row.line < self.layout.first_line || row.is_decoration() || self.is_header(&row) {
                continue;
            }
            if row.is_comment() || is_total(&row) {
                let like_data = row.cells.len() == width && layout::is_value(row.cell(width - 1));
                if like_data || !row.is_comment() {
                    self.left_out.push(row.line);
                }
                continue;
            }
            if spaced && row.cells.len() > width {
                layout::rejoin_date(&mut row.cells);
            }
            // Between spaces an empty cell leaves no trace, and the rest would move up a column.
            if row.cells.len() > width || (spaced && row.cells.len() < width) {
                bail!(
                    "line {} has {} cells, but line {} has {width}: put quotation marks around a \
                     cell that holds the separator, or give --separator or --header-line",
                    row.line,
                    row.cells.len(),
                    self.header_line()
                );
            }
            return Ok(Some(row));
        }
        Ok(None)
    }

    /// Logs that were joined repeat their header.
    fn is_header(&self, row: &Row) -> bool {
        let same = |(cell, heading): (&String, &Heading)| *cell == heading.text;
        row.cells.len() == self.layout.headings.len()
            && row.cells.iter().zip(&self.layout.headings).all(same)
    }

    /// What was assumed or left out.
    pub fn into_notes(mut self) -> Vec<String> {
        if !self.left_out.is_empty() {
            let lines = line_list(&self.left_out);
            self.notes.push(format!("Left out as a total or a comment: {lines}."));
        }
        self.notes
    }
}

fn is_total(row: &Row) -> bool {
    let first = row.cells.iter().find(|cell| !cell.is_empty());
    let first = first.map_or("", |cell| cell.trim_end_matches(':'));
    ["total", "totals", "grand total"].iter().any(|word| first.eq_ignore_ascii_case(word))
}

/// `line 4`, or `lines 4, 9, 12, 13, 20 and 7 more`.
pub fn line_list(lines: &[usize]) -> String {
    let more = (lines.len() > 5).then(|| format!("{} more", lines.len() - 5));
    let items = crate::output::listed(lines.iter().take(5).map(usize::to_string).chain(more));
    format!("line{} {items}", if lines.len() == 1 { "" } else { "s" })
}

/// A cell for a message, cut to a length that can be read.
pub fn quoted(cell: &str) -> String {
    let shown: String = cell.chars().take(40).collect();
    let rest = if shown.len() < cell.len() { "..." } else { "" };
    format!("`{}{rest}`", crate::output::escaped(&shown))
}
