//! Dates and clock times: the forms that loggers and spreadsheets write, for jiff to parse.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

/// In these three lists a space stands for any punctuation.
const DATES: [&str; 9] = [
    "%Y %m %d",
    "%d %b %Y",
    "%b %d %Y",
    "%a %b %d %Y",
    "%a %d %b %Y",
    "%d %B %Y",
    "%B %d %Y",
    "%Y %b %d",
    "%d %b %y",
];
const DAY_FIRST: [&str; 2] = ["%d %m %Y", "%d %m %y"];
const MONTH_FIRST: [&str; 2] = ["%m %d %Y", "%m %d %y"];
const TIMES: [&str; 2] = ["%H:%M:%S%.f", "%H:%M"];
const TIMES_OF_12_HOURS: [&str; 2] = ["%I:%M:%S%.f %p", "%I:%M %p"];
/// Power Gadget's.
const TIME_WITH_THREE_COLONS: [&str; 1] = ["%H:%M:%S:%f"];
const OFFSETS: [&str; 2] = ["%:::z", "%z"];

/// Whether a date such as `01/02/2026` starts with the day or the month.
#[derive(clap::ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    Dmy,
    Mdy,
}

/// A cell with a clock time, and perhaps a date and an offset from UTC.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timestamp {
    pub day: Option<Day>,
    /// Since midnight or, with no date, since any start.
    pub seconds: f64,
    /// Only two parts, as in `12:30`, which a stopwatch and a clock read differently.
    pub two_parts: bool,
    pub offset: Option<Offset>,
}

/// A date's meaning if days come before months, and if they come after.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Day {
    day_first: Option<Date>,
    month_first: Option<Date>,
}

impl Day {
    fn certain(date: Date) -> Self {
        Self { day_first: Some(date), month_first: Some(date) }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let fields: Vec<_> =
            text.split([' ', '-', '/', '.', ',']).filter(|it| !it.is_empty()).collect();
        if !(3..=4).contains(&fields.len()) {
            return None;
        }
        let spaced = fields.join(" ");
        // jiff lets `%Y` have two digits, and a space match nothing. A field takes 3 bytes of a format.
        let first_of = |formats: &[&str]| {
            let fitting = formats.iter().filter(|format| format.len() == 3 * fields.len() - 1);
            fitting.filter_map(|it| Date::strptime(it, &spaced).ok()).find(|it| it.year() >= 1900)
        };
        first_of(&DATES).map(Self::certain).or_else(|| {
            let day_first = first_of(&DAY_FIRST);
            // Nobody puts the month first between dots.
            let month_first = if text.contains('.') { day_first } else { first_of(&MONTH_FIRST) };
            day_first.or(month_first).map(|_| Self { day_first, month_first })
        })
    }

    /// `20260314`, which is a date only where something else says so.
    pub fn compact(text: &str) -> Option<Self> {
        if text.len() == 8 { Date::strptime("%Y%m%d", text).ok().map(Self::certain) } else { None }
    }

    /// The order that this date proves to be in use.
    pub fn evidence(self) -> Option<DateOrder> {
        match (self.day_first, self.month_first) {
            (Some(_), None) => Some(DateOrder::Dmy),
            (None, Some(_)) => Some(DateOrder::Mdy),
            _ => None,
        }
    }

    /// `None` if it doesn't suit `order` or, with no order, could be read two ways.
    pub fn date(self, order: Option<DateOrder>) -> Option<Date> {
        match (order, self.day_first, self.month_first) {
            (Some(DateOrder::Dmy), date, _) | (Some(DateOrder::Mdy), _, date) => date,
            (None, Some(one), Some(other)) => (one == other).then_some(one),
            (None, one, other) => one.or(other),
        }
    }
}

impl Timestamp {
    fn at(day: Option<Day>, time: Time, offset: Option<Offset>) -> Self {
        let seconds = time.duration_since(Time::midnight()).as_secs_f64();
        Self { day, seconds, two_parts: false, offset }
    }

    pub fn parse(cell: &str) -> Option<Self> {
        let cell = cell.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(cell);
        if !(4..=64).contains(&cell.len()) || !cell.contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        if !cell.contains(|c: char| !c.is_ascii_digit()) {
            let all = DateTime::strptime("%Y%m%d%H%M%S", cell).ok()?;
            let is_whole = cell.len() == 14 && all.year() >= 1970;
            return is_whole.then(|| Self::at(Some(Day::certain(all.date())), all.time(), None));
        }
        if let Ok(iso) = Pieces::parse(cell) {
            let (day, time) = (Day::certain(iso.date()), iso.time().unwrap_or_default());
            return Some(Self::at(Some(day), time, iso.to_numeric_offset()));
        }
        match cell.find(':') {
            Some(colon) => Self::run_time(cell).or_else(|| Self::with_clock(cell, colon)),
            None => Some(Self::at(Some(Day::parse(cell)?), Time::midnight(), None)),
        }
    }

    /// `h:mm:ss` with any number of hours, `m:ss.f`, or Slurm's `d-hh:mm:ss`.
    fn run_time(cell: &str) -> Option<Self> {
        let (days, clock) = cell.split_once('-').unwrap_or(("0", cell));
        let whole = |part: &str| part.parse::<u32>().ok().map(f64::from);
        let sixty = |part: &str| {
            part.replace(',', ".").parse::<f64>().ok().filter(|it| (0.0..61.0).contains(it))
        };
        let (seconds, two_parts) = match clock.split(':').collect::<Vec<_>>()[..] {
            [h, m, s] => (whole(h)? * 3600.0 + sixty(m)? * 60.0 + sixty(s)?, false),
            [m, s] if s.contains(['.', ',']) => (whole(m)? * 60.0 + sixty(s)?, false),
            [h, m] => (whole(h)? * 3600.0 + sixty(m)? * 60.0, true),
            _ => return None,
        };
        let seconds = seconds + f64::from(days.parse::<u16>().ok()?) * 86_400.0;
        Some(Self { day: None, seconds, two_parts, offset: None })
    }

    fn with_clock(cell: &str, colon: usize) -> Option<Self> {
        let before = cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
        let clock = cell[before.len()..].replace(',', ".");
        let rare: &[&str] = match clock.matches(':').count() {
            _ if clock.contains(['M', 'm']) => &TIMES_OF_12_HOURS,
            3 => &TIME_WITH_THREE_COLONS,
            _ => &[],
        };
        let (time, length) = rare.iter().chain(&TIMES).find_map(|format| {
            let (fields, length) = strtime::BrokenDownTime::parse_prefix(format, &clock).ok()?;
            Some((fields.to_time().ok()?, length))
        })?;
        let mut date = before.trim_end_matches(['T', 't', ' ', '_', '-']).to_owned();
        let mut offset = None;
        for word in clock.get(length..)?.split_whitespace() {
            match word {
                "Z" | "z" | "UTC" | "GMT" => offset = Some(Offset::UTC),
                _ if word.starts_with(['+', '-']) => offset = Some(read_offset(word)?),
                // `date` prints the year last.
                _ if word.len() == 4 && word.parse::<u16>().is_ok() => date.extend([" ", word]),
                // An abbreviation such as CET doesn't name one zone; the column's zone holds.
                _ if word.ends_with('T') && word.chars().all(|c| c.is_ascii_uppercase()) => {}
                _ => return None,
            }
        }
        let day = || Day::parse(&date).or_else(|| Day::compact(&date));
        Some(Self::at(if date.is_empty() { None } else { Some(day()?) }, time, offset))
    }
}

fn read_offset(text: &str) -> Option<Offset> {
    OFFSETS.iter().find_map(|format| strtime::parse(format, text).ok()?.offset())
}

/// For clap: `UTC`, `+01:00` or `Europe/Berlin`.
pub fn time_zone(text: &str) -> Result<TimeZone, &'static str> {
    let hours = || if text.len() == 2 { Offset::from_hours(text.parse().ok()?).ok() } else { None };
    let fixed = read_offset(text).or_else(hours).map(TimeZone::fixed);
    fixed
        .or_else(|| TimeZone::get(text).ok())
        .ok_or("expected UTC, an offset such as +01:00, or a zone such as Europe/Berlin")
}
