//! The options that decide what a table leaves open.

use jiff::tz::TimeZone;

use super::date::DateOrder;
use super::lines::Separator;
use super::numeral::DecimalMark;
use super::unit::Unit;

/// The options that every command that reads a table has. Flatten it into `Args` last, since it
/// starts a heading in the help.
#[derive(clap::Args, Debug, Clone, Default)]
#[group(id = "table-options")]
#[command(next_help_heading = "Where the table is ambiguous")]
pub struct Options {
    /// What stands between the cells
    #[arg(long)]
    pub separator: Option<Separator>,
    /// The decimal mark
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<DecimalMark>,
    /// The line with the columns' names; 0 if there is none
    #[arg(long, value_name = "N")]
    pub header_line: Option<usize>,
    /// A column's unit, such as time=ms or 3=kWh
    #[arg(long = "unit", value_name = "COL=UNIT", value_parser = column_unit)]
    pub units: Vec<(String, Unit)>,
    /// Only logs have dates, so the command that reads logs has these two options.
    #[arg(skip)]
    pub date_order: Option<DateOrder>,
    #[arg(skip)]
    pub time_zone: Option<TimeZone>,
}

/// The options that were given, which no message may advise again.
#[derive(Debug, Clone, Copy)]
pub(super) struct Given {
    pub decimal: bool,
    pub unit: bool,
    pub time_zone: bool,
}

impl Options {
    pub(super) fn given(&self) -> Given {
        let (decimal, time_zone) = (self.decimal.is_some(), self.time_zone.is_some());
        Given { decimal, unit: !self.units.is_empty(), time_zone }
    }

    pub(super) fn layout_cure(&self) -> &'static str {
        match (self.separator, self.header_line) {
            (None, None) => "give --separator or --header-line",
            (None, Some(_)) => "give --separator",
            (Some(_), None) => "give --header-line",
            (Some(_), Some(_)) => "check that this is the right separator and line",
        }
    }
}

fn column_unit(text: &str) -> Result<(String, Unit), &'static str> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(column, unit)| Some((column.trim().to_owned(), Unit::named(unit.trim())?)));
    parsed.ok_or("expected a column's name or number and a unit, such as time=ms or 3=kWh")
}
