//! Parsers for option values, for clap's `value_parser`.

use std::time::Duration;

/// A finite number above 0.
pub fn positive(text: &str) -> Result<f64, String> {
    number(text, "a number above 0", |value| value > 0.0)
}

/// A finite number, 0 or more.
pub fn not_negative(text: &str) -> Result<f64, String> {
    number(text, "a number that is 0 or more", |value| value >= 0.0)
}

/// A share above 0 and up to 100, with or without its sign.
pub fn percent(text: &str) -> Result<f64, String> {
    let expected = "a percentage above 0 and at most 100";
    number(text.trim().trim_end_matches('%'), expected, |value| value > 0.0 && value <= 100.0)
}

/// A time above 0, such as `200ms` or `2min`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    use pmlib_core::internal::settings::parse_duration;
    parse_duration(text)
        .or_else(|| parse_duration(&format!("{text}s")))
        .filter(|&nanos| nanos > 0)
        .map(Duration::from_nanos)
        .ok_or_else(|| "expected a time above 0, such as 200ms, 10s or 2min".to_owned())
}

fn number(text: &str, expected: &str, allowed: impl Fn(f64) -> bool) -> Result<f64, String> {
    let value = text.trim().parse::<f64>().ok();
    value
        .filter(|&value| value.is_finite() && allowed(value))
        .ok_or_else(|| format!("expected {expected}"))
}
