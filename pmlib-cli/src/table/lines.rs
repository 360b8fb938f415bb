//! From bytes to rows of cells, within limits and with true line numbers.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Result, anyhow, bail};

use super::file::Limits;
use super::unit::Unit;

const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_COLUMNS: usize = 1000;

/// What stands between a row's cells.
#[derive(clap::ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    #[value(alias = ",")]
    Comma,
    #[value(alias = ";")]
    Semicolon,
    Tab,
    Space,
    #[value(alias = "|")]
    Bar,
}

impl Separator {
    /// The comma is last because it may also be a decimal mark.
    pub const ALL: [Self; 5] = [Self::Tab, Self::Semicolon, Self::Bar, Self::Space, Self::Comma];

    pub fn byte(self) -> u8 {
        match self {
            Self::Comma => b',',
            Self::Semicolon => b';',
            Self::Tab => b'\t',
            Self::Space => b' ',
            Self::Bar => b'|',
        }
    }
}

/// One line of the file, without its line ending.
#[derive(Debug, Clone)]
pub struct TextLine {
    /// Counted from 1.
    pub number: usize,
    pub text: String,
    /// Only the file's last line can lack its end.
    pub has_end: bool,
}

/// How much suggests that the last cell of a line without an end was cut short.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cut {
    /// It looks like the cells above.
    Possible,
    /// Those all have the same number of decimals, and it has fewer.
    FewerDecimals,
    /// It lacks their unit or a closing quotation mark, or is far smaller than all of them.
    Likely,
}

/// One row's cells, and the line on which it starts.
#[derive(Debug, Clone)]
pub struct TableRow {
    pub line: usize,
    /// Trimmed, and without the empty cells at the end.
    pub cells: Vec<String>,
    /// `None` where the line has its end.
    pub cut: Option<Cut>,
}

impl TableRow {
    pub fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
    }

    /// The cell with plain, single spaces, since a no-break space looks like any other.
    pub fn name(&self, index: usize) -> String {
        self.cell(index).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Whether this column's cell is the file's last, with at least these signs of a cut.
    pub fn is_cut_in(&self, index: usize, least: Cut) -> bool {
        self.cut >= Some(least) && index + 1 == self.cells.len()
    }

    pub fn is_comment(&self) -> bool {
        // A spreadsheet's errors, such as #N/A and #REF!, stand where a value should.
        let first = self.cell(0);
        first.starts_with('#') && first != "#N/A" && !is_spreadsheet_error(first)
    }

    /// Empty, or only a rule or a code fence.
    pub fn is_decoration(&self) -> bool {
        self.cell(0).starts_with("```")
            || self.cells.iter().all(|cell| cell.chars().all(|c| "-=+|_: ".contains(c)))
    }
}

pub fn is_spreadsheet_error(cell: &str) -> bool {
    cell.starts_with('#')
        && cell.ends_with(['!', '?'])
        && !cell.contains(|c: char| c == ' ' || c.is_lowercase())
}

/// The lines of a text, whether they end in LF, CRLF or CR.
pub struct TextLines<'a> {
    text: Box<dyn BufRead + 'a>,
    limits: Limits,
    number: usize,
    bytes: u64,
    after_carriage_return: bool,
}

impl<'a> TextLines<'a> {
    pub fn new(bytes: impl Read + 'a, limits: Limits) -> Self {
        let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(bytes);
        let text = Box::new(BufReader::new(text));
        Self { text, limits, number: 0, bytes: 0, after_carriage_return: false }
    }

    fn read_line(&mut self) -> Result<Option<TextLine>> {
        let mut line = Vec::new();
        self.number += 1;
        loop {
            let buffer = self.text.fill_buf()?;
            if buffer.is_empty() && line.is_empty() {
                return Ok(None);
            }
            if self.after_carriage_return && buffer.first() == Some(&b'\n') {
                self.after_carriage_return = false;
                self.text.consume(1);
                continue;
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let complete = end.is_some() || buffer.is_empty();
            line.extend_from_slice(&buffer[..end.unwrap_or(buffer.len())]);
            self.after_carriage_return = end.is_some_and(|end| buffer[end] == b'\r');
            let taken = end.map_or(buffer.len(), |end| end + 1);
            self.text.consume(taken);
            self.bytes += taken as u64;
            if line.len() > MAX_LINE_BYTES {
                bail!(
                    "line {} is longer than {} KiB: is this a table of text?",
                    self.number,
                    MAX_LINE_BYTES >> 10
                );
            }
            if complete {
                self.limits.check(self.bytes, self.number)?;
                let (number, text) = (self.number, narrowed(String::from_utf8(line)?));
                return Ok(Some(TextLine { number, text, has_end: end.is_some() }));
            }
        }
    }
}

/// East Asian keyboards type full-width digits and letters.
fn narrowed(text: String) -> String {
    let narrow = |c: char| match c {
        '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ' | '．' | '－' => {
            char::from((c as u32 - 0xfee0) as u8)
        }
        _ => c,
    };
    if text.is_ascii() { text } else { text.chars().map(narrow).collect() }
}

impl Iterator for TextLines<'_> {
    type Item = Result<TextLine>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_line().transpose()
    }
}

/// Hands the csv crate one line at a time, so that the line it has reached is known.
struct LineFeeder<'a> {
    lines: Box<dyn Iterator<Item = Result<TextLine>> + 'a>,
    separator: Separator,
    pending: VecDeque<u8>,
    /// Where the record being read began, and its size so far.
    record: Option<(usize, usize)>,
    /// The line that has no end, once it is reached.
    unended: Option<usize>,
    exhausted: bool,
}

impl Read for LineFeeder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.pending.is_empty() {
            let Some(line) = self.lines.next() else {
                self.exhausted = true;
                return Ok(0);
            };
            let TextLine { number, mut text, has_end } = line.map_err(io::Error::other)?;
            self.unended = (!has_end).then_some(number);
            if self.record.is_none() && text.trim().is_empty() {
                continue;
            }
            if self.record.is_none() && text.trim_start().starts_with('#') {
                text.retain(|c| c != '"');
            }
            if self.separator == Separator::Space {
                text = text.replace('\t', " ");
            }
            let (start, size) = self.record.get_or_insert((number, 0));
            *size += text.len() + 1;
            if *size > MAX_LINE_BYTES + 1 {
                return Err(io::Error::other(unclosed_quote(*start)));
            }
            self.pending.extend(text.as_bytes());
            self.pending.push_back(b'\n');
        }
        self.pending.read(buffer)
    }
}

fn unclosed_quote(line: usize) -> anyhow::Error {
    anyhow!("line {line} opens a quotation mark that is never closed: close it or remove it")
}

/// Splits lines into rows at a separator, with quoting as in CSV.
pub struct SplitRows<'a> {
    csv: csv::Reader<LineFeeder<'a>>,
    record: csv::StringRecord,
}

impl<'a> SplitRows<'a> {
    pub fn new(lines: impl Iterator<Item = Result<TextLine>> + 'a, separator: Separator) -> Self {
        let feeder = LineFeeder {
            lines: Box::new(lines),
            separator,
            pending: VecDeque::new(),
            record: None,
            unended: None,
            exhausted: false,
        };
        let csv = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator.byte())
            .from_reader(feeder);
        Self { csv, record: csv::StringRecord::new() }
    }

    fn next_row(&mut self) -> Result<Option<TableRow>> {
        if !self.csv.read_record(&mut self.record).map_err(|error| anyhow!("{error}"))? {
            return Ok(None);
        }
        let feeder = self.csv.get_mut();
        let line = feeder.record.take().map_or(0, |(start, _)| start);
        // Every line is fed with its end, so only an open quote reads on to the end of the text.
        let cut = match (feeder.unended == Some(line), feeder.exhausted) {
            (true, true) => Some(Cut::Likely),
            (true, false) => Some(Cut::Possible),
            (false, true) => return Err(unclosed_quote(line)),
            (false, false) => None,
        };
        let cells = self.record.iter().map(tidy);
        let mut cells = match feeder.separator {
            Separator::Space => rejoin_units(cells),
            _ => cells.map(str::to_owned).collect(),
        };
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        if cells.len() > MAX_COLUMNS {
            bail!("line {line} has more than {MAX_COLUMNS} columns: keep only those needed");
        }
        cells.shrink_to_fit();
        Ok(Some(TableRow { line, cells, cut }))
    }
}

impl Iterator for SplitRows<'_> {
    type Item = Result<TableRow>;

    fn next(&mut self) -> Option<Result<TableRow>> {
        self.next_row().transpose()
    }
}

/// After `, ` the csv crate takes quotes for part of the cell.
fn tidy(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}'));
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell)
}

/// Where spaces separate cells, `power (W)`, `230 W` and `# time` are still one cell each.
fn rejoin_units<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for word in words.filter(|word| !word.is_empty()) {
        let belongs_to = |last: &str| {
            let after_number = last.ends_with(|c: char| c.is_ascii_digit())
                && last.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
            let after_name = !after_number && !last.ends_with([')', ']']);
            last == "#"
                || (after_name && word.starts_with(['(', '[']))
                || (after_number && Unit::named(word).is_some())
                || (after_number && ["AM", "PM", "UTC"].contains(&word))
        };
        match cells.last_mut() {
            Some(last) if belongs_to(last) => last.extend([" ", word]),
            _ => cells.push(word.to_owned()),
        }
    }
    cells
}
