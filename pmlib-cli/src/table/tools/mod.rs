//! What is particular to one program's output. Each has a short description of its own.

mod codecarbon;
mod ipmitool;
mod nvidia_smi;
mod perf;
mod power_gadget;
mod ptdaemon;
mod sacct;
mod tegrastats;
mod turbostat;

use anyhow::Result;

use super::date::DateOrder;
use super::heading::Heading;
use super::lines::{TableRow, TextLine};
use super::unit::{Dimension, Unit};

const TOOLS: [&Tool; 10] = [
    &sacct::TOOL,
    &nvidia_smi::QUERY,
    &nvidia_smi::DMON,
    &turbostat::TOOL,
    &perf::TOOL,
    &tegrastats::TOOL,
    &ipmitool::TOOL,
    &ptdaemon::TOOL,
    &power_gadget::TOOL,
    &codecarbon::TOOL,
];

/// What is known of one program's output. Columns are named as `Heading::name` gives them: in lower
/// case, run together, with no unit.
pub struct Tool {
    pub name: &'static str,
    /// Whether a line, in lower case, is this tool's header or has the shape of its rows.
    pub(super) recognises: fn(&str) -> bool,
    /// What stands above that line only describes the machine.
    pub(super) has_preamble: bool,
    /// From the first lines, for output that is no plain table.
    pub(super) parser: fn(&[TextLine]) -> Option<Parser>,
    /// From the headings and the first rows.
    pub(super) filter: fn(&[Heading], &[TableRow]) -> Filter,
    pub(super) date_order: Option<DateOrder>,
    /// Of several columns, the first that has numbers is taken.
    pub(super) time: &'static [&'static str],
    pub(super) power: &'static [&'static str],
    pub energy: &'static [&'static str],
    /// The unit of energy, where the headings name none.
    pub(super) energy_unit: &'static str,
    /// The column that names a run, and those that are never the setting.
    pub setting: &'static str,
    pub bookkeeping: &'static [&'static str],
    /// Whether the tool cut a cell to its column's width.
    pub is_shortened: fn(&str) -> bool,
    /// Each column of power, or else of energy, is a domain.
    pub columns_are_domains: bool,
    /// The columns that tell devices apart.
    pub devices: &'static [&'static str],
    /// Each poll has a row for every device, in the same order.
    pub polls_devices_in_turn: bool,
    /// A row's figure is for the time since the row before.
    pub is_per_interval: bool,
    /// The times count from the start of the first interval.
    pub starts_at_zero: bool,
    /// What the tool measures of a node, in the words for hardware; empty if that may be all of it.
    pub hardware: &'static str,
    /// By the names of two domains, in lower case: whether the first contains the second.
    pub contains: fn(&str, &str) -> bool,
    /// Whether a domain's scope is unknown, so that it is only shown beside the total.
    pub is_beside: fn(&str) -> bool,
}

/// The description of a table from no known tool, and the defaults for the others.
const ANY: Tool = Tool {
    name: "",
    recognises: |_| false,
    has_preamble: false,
    parser: |_| None,
    filter: |_, _| Box::new(|_, _| None),
    date_order: None,
    time: &[],
    power: &[],
    energy: &[],
    energy_unit: "",
    setting: "",
    bookkeeping: &[],
    is_shortened: |_| false,
    columns_are_domains: false,
    devices: &[],
    polls_devices_in_turn: false,
    is_per_interval: false,
    starts_at_zero: false,
    hardware: "",
    contains: |_, _| false,
    is_beside: |_| false,
};

/// Says why a row is to be left out, if it is. It is shown the next row too.
pub type Filter = Box<dyn FnMut(&TableRow, Option<&TableRow>) -> Option<&'static str>>;

/// A line's cells, or `None` for a line of the tool's that has no reading.
type LineParser = Box<dyn FnMut(&str) -> Option<Vec<String>>>;

/// Turns a tool's lines into rows, where its output is no plain table.
pub struct Parser {
    pub headings: Vec<String>,
    /// Its columns have the numbers that a user would count in the file.
    pub keeps_columns: bool,
    cells: LineParser,
}

impl Parser {
    fn new(
        headings: impl IntoIterator<Item = impl Into<String>>,
        cells: impl FnMut(&str) -> Option<Vec<String>> + 'static,
    ) -> Self {
        let headings = headings.into_iter().map(Into::into).collect();
        Self { headings, keeps_columns: false, cells: Box::new(cells) }
    }

    pub fn rows(
        mut self,
        lines: impl Iterator<Item = Result<TextLine>>,
    ) -> impl Iterator<Item = Result<TableRow>> {
        let mut row = move |line: TextLine| {
            if line.text.trim().is_empty() {
                return None;
            }
            let cells = (self.cells)(&line.text)?;
            let cut = (!line.has_end).then_some(super::Cut::Possible);
            Some(TableRow { line: line.number, cells, cut })
        };
        lines.filter_map(move |line| line.map(&mut row).transpose())
    }
}

/// The cells for a line that isn't the tool's, which is then left out with a note.
fn stray() -> Option<Vec<String>> {
    Some(vec!["?".to_owned()])
}

fn position(headings: &[Heading], names: &[&str]) -> Option<usize> {
    headings.iter().position(|heading| names.contains(&heading.name().as_str()))
}

/// How many of `names` are whole words of a header.
fn words_among(line: &str, names: &[&str]) -> usize {
    line.split([' ', '\t', ',', ';', '|', '"', '#']).filter(|word| names.contains(word)).count()
}

/// For finding `jobname` where a spreadsheet's user has written `job name`.
fn run_together(line: &str) -> String {
    line.replace([' ', '_', '-'], "")
}

/// The tool that wrote these lines, and the index of the line that shows it.
pub fn recognise(head: &[TextLine]) -> (&'static Tool, usize) {
    let found = head.iter().enumerate().find_map(|(index, line)| {
        let line = line.text.to_lowercase();
        // A command line above the output names its columns too.
        let is_a_command = line.contains(" --") && !line.contains("---");
        Some((*TOOLS.iter().find(|tool| !is_a_command && (tool.recognises)(&line))?, index))
    });
    found.unwrap_or((&ANY, 0))
}

impl Tool {
    pub(super) fn names_of(&self, dimension: Dimension) -> &'static [&'static str] {
        match dimension {
            Dimension::Time => self.time,
            Dimension::Power => self.power,
            Dimension::Energy => self.energy,
            Dimension::Frequency | Dimension::Plain => &[],
        }
    }

    pub(super) fn unit_of(&self, heading: &Heading, dimension: Dimension) -> Option<Unit> {
        let name = heading.name();
        match dimension {
            Dimension::Energy if name.contains("energy") => Unit::named(self.energy_unit),
            _ => self.names_of(dimension).contains(&name.as_str()).then(|| Unit::base(dimension)),
        }
    }
}
