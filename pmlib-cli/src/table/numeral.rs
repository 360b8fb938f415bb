//! Numbers as people write them: `12,5`, `1 234.5`, `2.20GHz`.

/// What stands before the decimals.
#[derive(clap::ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

/// A number whose decimal mark may be in doubt, and the text after it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Numeral<'a> {
    with_point: Option<f64>,
    with_comma: Option<f64>,
    pub suffix: &'a str,
}

impl<'a> Numeral<'a> {
    pub fn parse(cell: &'a str) -> Option<Self> {
        if let Ok(whole) = cell.parse::<u64>() {
            let value = Some(whole as f64);
            return Some(Self { with_point: value, with_comma: value, suffix: "" });
        }
        let (digits, suffix) = cell.split_at(end_of_number(cell));
        let (digits, suffix) = (digits.trim_end(), suffix.trim());
        let is_a_word = || suffix.chars().all(|c| c.is_alphabetic() || "%/\u{fffd}".contains(c));
        if digits.is_empty() || !is_a_word() {
            return None;
        }
        let (with_point, with_comma) = (read(digits, '.', ','), read(digits, ',', '.'));
        with_point.or(with_comma).map(|_| Self { with_point, with_comma, suffix })
    }

    /// The decimal mark that this number proves to be in use.
    pub fn evidence(self) -> Option<DecimalMark> {
        match (self.with_point, self.with_comma) {
            (Some(_), None) => Some(DecimalMark::Point),
            (None, Some(_)) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// Its value with either mark, where a rough size will do.
    pub fn size(self) -> f64 {
        self.with_point.or(self.with_comma).unwrap_or(0.0)
    }

    /// `None` if it doesn't suit `mark` or, with no mark, could be read two ways.
    pub fn value(self, mark: Option<DecimalMark>) -> Option<f64> {
        match (mark, self.with_point, self.with_comma) {
            (Some(DecimalMark::Point), value, _) | (Some(DecimalMark::Comma), _, value) => value,
            (None, Some(one), Some(other)) => (one == other).then_some(one),
            (None, one, other) => one.or(other),
        }
    }
}

/// `1 234,50 MHz` as `1234.50 MHz`. Whatever is no number with this mark stays as it is.
pub fn plainly(cell: &str, mark: DecimalMark) -> String {
    if Numeral::parse(cell).and_then(|numeral| numeral.value(Some(mark))).is_none() {
        return cell.to_owned();
    }
    let digits = cell[..end_of_number(cell)].trim_end();
    let thousands = if mark == DecimalMark::Point { ',' } else { '.' };
    let plain = digits.replace(|c| c == thousands || is_space_or_tick(c), "").replace(',', ".");
    plain + &cell[digits.len()..]
}

fn is_space_or_tick(c: char) -> bool {
    matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' | '\'' | '’')
}

fn end_of_number(cell: &str) -> usize {
    let continues = |&(at, c): &(usize, char)| match c {
        'e' | 'E' => cell[at + 1..].starts_with(|c: char| c.is_ascii_digit() || "+-".contains(c)),
        _ => c.is_ascii_digit() || ".,+-−".contains(c) || is_space_or_tick(c),
    };
    cell.char_indices().find(|next| !continues(next)).map_or(cell.len(), |(at, _)| at)
}

fn read(text: &str, decimal: char, thousands: char) -> Option<f64> {
    // Most cells are this plain, and need no copy.
    if text.bytes().all(|byte| byte.is_ascii_digit() || (byte == b'.' && decimal == '.')) {
        return text.parse().ok();
    }
    let (sign, text) = match text.strip_prefix(['-', '−']) {
        Some(rest) => (-1.0, rest),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, rest) = text.split_at(text.find([decimal, 'e', 'E']).unwrap_or(text.len()));
    let divides = |c: char| c == thousands || is_space_or_tick(c);
    let mut groups = whole.split(divides);
    let first = groups.next()?;
    let well_grouped = !whole.contains(divides)
        || ((1..=3).contains(&first.len())
            && !first.starts_with('0')
            && !rest.starts_with(['e', 'E'])
            && groups.all(|group| group.len() == 3));
    if !well_grouped || rest.contains(thousands) || rest == "," || first.starts_with(['+', '-']) {
        return None;
    }
    let digits = whole.chars().filter(|&c| !divides(c));
    let plain: String =
        digits.chain(rest.chars().map(|c| if c == ',' { '.' } else { c })).collect();
    plain.parse::<f64>().ok().map(|value| sign * value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_can_be_read_one_way_needs_no_mark() {
        for (cell, value) in [
            ("12,5", 12.5),
            ("0,125", 0.125),
            ("1,234.5", 1234.5),
            ("1.234,5", 1234.5),
            ("1\u{a0}234,5 W", 1234.5),
            ("1,234,567", 1_234_567.0),
            ("1.250e3", 1250.0),
            ("−4", -4.0),
            ("2.20GHz", 2.2),
        ] {
            assert_eq!(Numeral::parse(cell).unwrap().value(None), Some(value), "{cell}");
        }
    }

    #[test]
    fn three_digits_after_one_mark_can_be_read_two_ways() {
        let numeral = Numeral::parse("1,234").unwrap();
        assert_eq!(numeral.value(None), None);
        assert_eq!(numeral.value(Some(DecimalMark::Point)), Some(1234.0));
        assert_eq!(numeral.value(Some(DecimalMark::Comma)), Some(1.234));
    }

    #[test]
    fn what_only_starts_like_a_number_is_none() {
        for cell in ["", "NaN", "inf", "1.2.3", "12 34", "5-", "--5", "2024-01-02", "12:30", "4x4"]
        {
            assert_eq!(Numeral::parse(cell), None, "{cell}");
        }
    }
}
