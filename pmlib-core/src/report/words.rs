//! Names and numbers as people read them.

use std::borrow::Cow;

use crate::clock::{Nanos, SECOND};
use crate::node::Coverage;

/// The coverage as all JSON spells it.
pub fn coverage_name(coverage: Coverage) -> &'static str {
    if coverage == Coverage::Node { "node" } else { "parts" }
}

/// With control characters escaped, so that a name can't drive the terminal.
pub fn printable(name: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !name.contains(steers) {
        return name.into();
    }
    name.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// The name of the row for the time in no region.
pub const NO_REGION: &str = "(no region)";

/// What stands in a table for a number that isn't known.
pub const UNKNOWN: &str = "-";

/// At least `digits` significant digits: `6.67`, `4229`, `7.74e-13`.
pub fn significant(value: f64, digits: usize) -> String {
    if !value.is_finite() {
        return UNKNOWN.to_owned();
    }
    if value == 0.0 {
        return "0".to_owned();
    }
    // Rounding may carry into the next power of ten, so the exponent is read after it.
    let scientific = format!("{value:.*e}", digits.saturating_sub(1));
    match scientific.rsplit('e').next().and_then(|exponent| exponent.parse::<i32>().ok()) {
        Some(exponent @ -3..=6) => {
            format!("{value:.*}", (digits as i32 - 1 - exponent).max(0) as usize)
        }
        _ => scientific,
    }
}

/// A time since 1970, in UTC and to the second.
pub fn iso_8601(unix: Nanos) -> String {
    let (mut day, second) = (unix / SECOND / 86_400, unix / SECOND % 86_400);
    let (mut year, mut month) = (1970_u64, 1);
    loop {
        let is_leap =
            year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let days = match month {
            2 => 28 + u64::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if day < days {
            let (day, hour, minute, second) =
                (day + 1, second / 3600, second / 60 % 60, second % 60);
            return format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z");
        }
        (day, year, month) = (day - days, year + month / 12, month % 12 + 1);
    }
}
