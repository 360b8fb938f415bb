//! The text of a sensor's file. It is parsed on every read, so nothing here allocates.

use crate::sensor::{Raw, ReadError};

/// Parses `NUMBER`, `NUMBER UNIT` or `NUMBER UNIT STAMP us`.
///
/// Where a unit is due, text that stops after a digit was cut short and is refused.
#[inline]
pub fn parse_reading(text: &[u8], unit: Option<u8>) -> Result<Raw, ReadError> {
    let Some((count, rest)) = number(text) else {
        return Err(if is_blank(text) { ReadError::Empty } else { ReadError::Garbled });
    };
    let stamp_us = match rest {
        [b'\n'] => None,
        [b' ', found, rest @ ..] if Some(*found) == unit => match rest {
            [b'\n'] => None,
            [b' ', b'0'..=b'9', ..] => match number(rest) {
                Some((stamp, [b' ', b'u', b's', rest @ ..])) if is_blank(rest) => Some(stamp),
                _ => return Err(ReadError::Garbled),
            },
            _ if is_blank(rest) => None,
            _ => return Err(ReadError::Garbled),
        },
        _ if is_blank(rest) && (unit.is_none() || rest.contains(&b'\n')) => None,
        _ => return Err(ReadError::Garbled),
    };
    Ok(Raw { count, stamp_us })
}

/// Parses a bare number that may be negative, as a current is.
pub fn parse_signed(text: &[u8]) -> Result<i64, ReadError> {
    let (sign, digits) = match text {
        [b'-', b'0'..=b'9', ..] => (-1, &text[1..]),
        _ => (1, text),
    };
    let size = i64::try_from(parse_reading(digits, None)?.count);
    size.map(|size| sign * size).map_err(|_| ReadError::Garbled)
}

/// The decimal number after any spaces, and what follows it.
#[inline]
pub fn number(mut text: &[u8]) -> Option<(u64, &[u8])> {
    while let [b' ', rest @ ..] = text {
        text = rest;
    }
    let (mut value, length) = (0_u64, text.len());
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        value = value.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
        text = rest;
    }
    (text.len() < length).then_some((value, text))
}

fn is_blank(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_whitespace)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn joules(text: &str) -> Result<(u64, Option<u64>), ReadError> {
        parse_reading(text.as_bytes(), Some(b'J')).map(|raw| (raw.count, raw.stamp_us))
    }

    #[test]
    fn every_published_form_is_read() {
        assert_eq!(joules("7918588 J\n"), Ok((7_918_588, None)));
        assert_eq!(joules("12044825101 J 781 us\n"), Ok((12_044_825_101, Some(781))));
        assert_eq!(joules("42\n"), Ok((42, None)));
        assert_eq!(joules("18446744073709551615 J"), Ok((u64::MAX, None)));
        assert_eq!(parse_signed(b"-20\n"), Ok(-20));
        assert_eq!(parse_signed(b"20"), Ok(20));
    }

    #[test]
    fn bad_text_is_an_error_and_never_zero() {
        assert_eq!(joules(""), Err(ReadError::Empty));
        assert_eq!(joules(" \n"), Err(ReadError::Empty));
        let too_big = "18446744073709551616 J\n";
        let bad = ["-5 J\n", "5 W\n", "5 kJ\n", "5 Js\n", "5.5 J\n", "0x10\n", "J\n", "5\n6\n"];
        for text in bad.into_iter().chain([too_big, "79", "79 ", "5 J 78", "5 J 78 ms\n", "\0"]) {
            assert_eq!(joules(text), Err(ReadError::Garbled), "{text:?}");
        }
        for text in ["-\n", "--1\n", "- 1\n", "1 J\n", "9223372036854775808\n"] {
            assert_eq!(parse_signed(text.as_bytes()), Err(ReadError::Garbled), "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_cut_of_a_reading_gives_another_number(count: u64, stamp: u64) {
            for text in [format!("{count} J {stamp} us\n"), format!("{count}\n")] {
                prop_assert_eq!(joules(&text).map(|read| read.0), Ok(count));
                for (read, read_stamp) in (0..text.len()).flat_map(|cut| joules(&text[..cut])) {
                    prop_assert_eq!(read, count);
                    prop_assert!(read_stamp.is_none_or(|read| read == stamp));
                }
            }
        }
    }
}
