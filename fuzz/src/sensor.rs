//! A sensor's text gives the numbers that the standard library finds in it, or an error.

use pmlib_core::internal::sensors::{parse_reading, parse_signed};

pub fn check(input: &[u8]) {
    let words = || str::from_utf8(input).unwrap().split_ascii_whitespace().collect::<Vec<_>>();
    for unit in [None, Some(b'J'), Some(b'W')] {
        let Ok(raw) = parse_reading(input, unit) else { continue };
        let words = words();
        assert_eq!(words[0].parse(), Ok(raw.count));
        assert_eq!(words.get(2).map(|stamp| stamp.parse().unwrap()), raw.stamp_us);
        assert!(words.get(1).is_none_or(|found| found.as_bytes() == unit.as_slice()));
        assert!(matches!(words[..], [_] | [_, _] | [_, _, _, "us"]));
        let is_whole = unit.is_none() || words.len() > 1 || input.contains(&b'\n');
        assert!(is_whole, "it may have been cut short");
    }
    if let Ok(number) = parse_signed(input) {
        assert_eq!(words().join(" ").parse(), Ok(number));
    }
}
