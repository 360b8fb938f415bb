//! Which headings name the column that a command looks for.

use super::heading::Heading;
use super::unit::Dimension;

/// A column that a command looks for: by its usual names and its dimension, or as an option gives
/// it.
#[derive(Debug, Clone)]
pub struct Wanted {
    /// The first is what messages call it. In lower case, with the words run together.
    pub names: &'static [&'static str],
    pub dimension: Dimension,
    /// The option that picks it, if there is one.
    pub option: Option<&'static str>,
    /// That option's value: a heading, or a number from 1.
    pub given: Option<String>,
}

impl Wanted {
    pub const fn new(names: &'static [&'static str], dimension: Dimension) -> Self {
        Self { names, dimension, option: None, given: None }
    }

    pub fn picked_by(self, option: &'static str, given: Option<&str>) -> Self {
        Self { option: Some(option), given: given.map(str::to_owned), ..self }
    }

    /// The column's number, if that is how it was given.
    pub(super) fn number(&self) -> Option<usize> {
        self.given.as_ref()?.parse().ok()
    }

    /// 0 if the heading isn't this column's, and higher the more surely it is.
    pub fn rank(&self, heading: &Heading) -> u8 {
        let name = heading.name();
        if let Some(given) = &self.given {
            let asked = Heading::parse(given);
            // A number is only a position, or a first row of data would pass for the header.
            return if self.number().is_some() {
                0
            } else if heading.text == asked.text {
                4
            } else if asked.name() != name {
                0
            } else if asked.unit == heading.unit && !heading.text.is_empty() {
                3
            } else {
                u8::from(asked.unit.is_none() && !name.is_empty())
            };
        }
        let has_unit = heading.unit.map(|unit| unit.dimension == self.dimension);
        let in_words = heading.words.iter().any(|word| self.names.contains(&word.as_str()));
        match has_unit {
            Some(false) if self.dimension != Dimension::Plain => 0,
            _ if self.names.contains(&name.as_str()) => 3,
            _ if heading.is_no_reading() => 0,
            Some(true) if name.is_empty() || in_words => 2,
            _ => u8::from(in_words || has_unit == Some(true)),
        }
    }

    pub(super) fn cure(&self) -> String {
        match self.option {
            Some(_) if self.given.is_some() => {
                "choose one of them by its name or number".to_owned()
            }
            Some(option) => format!("give {option} with a column's name or number"),
            None => format!("head one column `{}`", self.names[0]),
        }
    }
}
