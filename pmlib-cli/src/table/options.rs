//! The options that settle what a table leaves open.

use jiff::tz::TimeZone;

use super::unit::Unit;

/// Add it to a command's `Args` with `#[command(flatten)]`, last.
#[derive(clap::Args, Debug, Clone, Default)]
#[group(id = "table-options")]
#[command(next_help_heading = "Where the table is ambiguous")]
pub struct Options {
    /// What stands between the cells
    #[arg(long)]
    pub separator: Option<Separator>,
    /// The decimal mark
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<Mark>,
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
    pub(super) const ALL: [Self; 5] =
        [Self::Tab, Self::Semicolon, Self::Bar, Self::Space, Self::Comma];

    pub(super) fn byte(self) -> u8 {
        match self {
            Self::Comma => b',',
            Self::Semicolon => b';',
            Self::Tab => b'\t',
            Self::Space => b' ',
            Self::Bar => b'|',
        }
    }
}

#[derive(clap::ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(clap::ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    Dmy,
    Mdy,
}

fn column_unit(text: &str) -> Result<(String, Unit), &'static str> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(column, unit)| Some((column.trim().to_owned(), Unit::named(unit.trim())?)));
    parsed.ok_or("expected a column's name or number and a unit, such as time=ms or 3=kWh")
}

/// For clap: `UTC`, `+01:00` or `Europe/Berlin`.
pub fn time_zone(text: &str) -> Result<TimeZone, &'static str> {
    let fixed = super::date::read_offset(text).map(TimeZone::fixed);
    fixed
        .or_else(|| TimeZone::get(text).ok())
        .ok_or("expected UTC, an offset such as +01:00, or a zone such as Europe/Berlin")
}
