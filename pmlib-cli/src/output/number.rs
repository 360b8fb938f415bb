//! Numbers for people. JSON keeps every digit.

pub use pmlib_core::internal::report::{Scale, UNKNOWN, significant};

pub fn joules(value: f64) -> String {
    Scale::of(value).show(value, "J")
}

pub fn watts(value: f64) -> String {
    Scale::of(value).show(value, "W")
}

pub fn seconds(value: f64) -> String {
    Scale::of_seconds(value).show(value, "s")
}

pub fn years(value: f64) -> String {
    format!("{} years", significant(value, 2))
}

/// 0.05 as `5.0%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// A ratio of 1.05 as `+5.0%`.
pub fn change(ratio: f64) -> String {
    format!("{:+.1}%", (ratio - 1.0) * 100.0)
}

pub fn or_unknown<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), show)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_significant_digits_at_any_size() {
        for (value, shown) in [
            (6.6667, "6.67"),
            (9.999, "10.0"),
            (4229.2, "4229"),
            (-0.012345, "-0.0123"),
            (7.741e-13, "7.74e-13"),
            (7.4e8, "7.40e8"),
            (f64::NAN, "-"),
        ] {
            assert_eq!(significant(value, 3), shown);
        }
        assert_eq!(joules(1_208_000.0), "1.208 MJ");
        assert_eq!(seconds(93.38e-9), "93.38 ns");
        assert_eq!(seconds(86_400.0), "86400 s");
    }
}
