//! What a column's heading says: its words and its unit.

use super::unit::{Dimension, Unit};

/// Words that say what kind of figure a column has, and not what it is a figure of.
const QUANTITY_WORDS: [&str; 16] = [
    "energy",
    "power",
    "pwr",
    "avg",
    "average",
    "mean",
    "total",
    "consumed",
    "consumption",
    "draw",
    "used",
    "usage",
    "cumulative",
    "active",
    "raw",
    "reading",
];

/// A column with one of these words has a setting or a statistic, and not the figure itself.
const NO_READINGS: [&str; 16] = [
    "cap", "limit", "factor", "delay", "min", "max", "peak", "zone", "minimum", "maximum", "tdp",
    "budget", "std", "stddev", "apparent", "reactive",
];

/// A column's heading, split into its words and its unit.
#[derive(Debug, Clone, Default)]
pub struct Heading {
    /// As written, without a leading `#`.
    pub text: String,
    /// In lower case, without the unit.
    pub words: Vec<String>,
    pub unit: Option<Unit>,
    /// What stands in brackets and is no unit that is known.
    pub strange_unit: Option<String>,
}

impl Heading {
    /// Reads `Time[s]`, `power (W)`, `energy_kwh`, `time/ms`, `AvgPower` or `watts`.
    pub fn parse(text: &str) -> Self {
        const REMARKS: [&str; 10] =
            ["", "-", "avg", "average", "mean", "total", "utc", "local", "unix", "epoch"];
        let text = text.trim_start_matches('#').trim();
        let mut parts = text.split(['(', '[', '（', ')', ']', '）']);
        let mut words = split_words(parts.next().unwrap_or_default());
        let (mut unit, mut strange_unit) = (None, None);
        for (index, part) in parts.enumerate() {
            if index % 2 == 1 {
                words.extend(split_words(part));
            } else if let Some(found) = Unit::in_brackets(part) {
                unit = Some(found);
            } else if !REMARKS.contains(&part.trim().to_lowercase().as_str()) {
                strange_unit = Some(part.trim().to_owned());
            }
        }
        // Saved in another encoding than UTF-8, `µJ` loses its first letter, and must not pass for `J`.
        let lost = text.rsplit_once(['\u{fffd}', '?']).map(|(_, rest)| rest);
        if let Some(rest) = lost.filter(|rest| unit.is_none() && Unit::named(rest).is_some()) {
            strange_unit = Some(format!("?{rest}"));
        } else if unit.is_none() {
            unit = take_unit(&mut words);
        }
        words.retain(|word| word != "in");
        let words = words.iter().map(|word| word.to_lowercase()).collect();
        Self { text: text.to_owned(), words, unit, strange_unit }
    }

    /// The words run together, so that `run_time`, `Run Time` and `runtime` are one name.
    pub fn name(&self) -> String {
        self.words.concat()
    }

    /// The hardware that it names: `gpu` for `avg_gpu_power`, and nothing for `Energy (J)`.
    pub fn subject(&self) -> Vec<&str> {
        self.words.iter().map(String::as_str).filter(|it| !QUANTITY_WORDS.contains(it)).collect()
    }

    pub fn is_no_reading(&self) -> bool {
        self.words.iter().any(|word| NO_READINGS.contains(&word.as_str()))
    }

    /// Whether `MW` here could be `mW` after a change of letter case.
    pub fn hides_case(&self) -> bool {
        !self.text.contains(char::is_lowercase)
            || ["Mw", "Mj"].iter().any(|unit| self.text.contains(unit))
    }
}

/// Removes the word that is a unit, if exactly one is.
fn take_unit(words: &mut Vec<String>) -> Option<Unit> {
    // `milli_watts` and `Watt Hours` are one unit each.
    words.dedup_by(|next, first| {
        let is_one = first.len() > 1 && Unit::named(&format!("{first}{next}")).is_some();
        if is_one {
            first.push_str(next);
        }
        is_one
    });
    // In `power_min`, `gpu_d` and `time_of_day` the last word is no unit of time.
    let is_about_time = |word: &String| {
        ["time", "duration", "elapsed"].iter().any(|it| word.to_lowercase().contains(it))
    };
    let of_time = words.len() == 1 || words.iter().any(is_about_time);
    let unit_at = |index: usize| {
        let is_long = |unit: &Unit| unit.dimension == Dimension::Time && unit.factor > 1.0;
        let follows_of = index > 0 && words[index - 1].eq_ignore_ascii_case("of");
        Unit::named(&words[index]).filter(|unit| (of_time && !follows_of) || !is_long(unit))
    };
    let mut found = (0..words.len()).filter_map(|index| Some((index, unit_at(index)?)));
    // Two units, as in `EDP J s`, are a product or a ratio.
    let (Some((index, unit)), None) = (found.next(), found.next()) else { return None };
    words.remove(index);
    Some(unit)
}

/// Splits at punctuation and inside `camelCase`, but not inside a unit such as `kWh`.
fn split_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for mut word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        while word.len() <= 64 && Unit::named(word).is_none() {
            let mut pairs = word.char_indices().skip(1).zip(word.chars());
            let hump = pairs.find(|((_, c), before)| c.is_uppercase() && !before.is_uppercase());
            let hump = hump.map(|((at, _), _)| at);
            let Some(at) = hump.into_iter().chain(start_of_unit(word)).min() else { break };
            words.push(word[..at].to_owned());
            word = &word[at..];
        }
        words.push(word.to_owned());
    }
    words
}

/// Where a unit starts inside a word. A prefix counts only where it is set apart, so the last
/// letter of `Pkg` or `Gpu` is none. A whole word before it sets it apart as well as a capital
/// does: `powermW`.
fn start_of_unit(word: &str) -> Option<usize> {
    const HARDWARE: [&str; 6] = ["gpu", "cpu", "pkg", "dram", "node", "board"];
    const SPELLED_OUT: [&str; 5] = ["watt", "joule", "second", "milli", "micro"];
    let starts_unit = |&at: &usize| {
        let (Some(before), Some(rest)) = (word.get(..at), word.get(at..)) else { return false };
        let Some(unit) = Unit::named(rest) else { return false };
        let (before, rest) = (before.to_lowercase(), rest.to_lowercase());
        let stem = before.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_a_word = match unit.dimension {
            Dimension::Time => before.ends_with("time") && rest.len() > 1,
            _ => QUANTITY_WORDS.iter().chain(&HARDWARE).any(|it| stem.ends_with(it)),
        };
        is_a_word || SPELLED_OUT.iter().chain(&["kilo", "mega"]).any(|it| rest.starts_with(it))
    };
    (1..word.len()).find(starts_unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_gives_its_name_and_its_unit_however_it_is_spelled() {
        for (text, name, factor) in [
            ("#time(s)", "time", Some(1.0)),
            ("TIME [MS]", "time", Some(1e-3)),
            ("time/ms", "time", Some(1e-3)),
            ("Energy in kWh", "energy", Some(3.6e6)),
            ("energy (µJ/site)", "energy", Some(1e-6)),
            ("AvgPower[W]", "avgpower", Some(1.0)),
            ("power.draw [mW]", "powerdraw", Some(1e-3)),
            ("PowerMilliWatts", "power", Some(1e-3)),
            ("powermW", "power", Some(1e-3)),
            ("PkgWatt", "pkg", Some(1.0)),
            ("PKGWATT", "pkg", Some(1.0)),
            ("RAMWatt", "ram", Some(1.0)),
            ("GpuWatts", "gpu", Some(1.0)),
            ("GpuW", "gpu", Some(1.0)),
            ("RackW", "rack", Some(1.0)),
            ("DramJ", "dram", Some(1.0)),
            ("SystemJoules", "system", Some(1.0)),
            ("RunSeconds", "run", Some(1.0)),
            ("RunSecs", "run", Some(1.0)),
            ("GpuMilliWatts", "gpu", Some(1e-3)),
            ("gpu0mW", "gpu0", Some(1e-3)),
            ("Gpu0W", "gpu0", Some(1.0)),
            ("power_milli_watts", "power", Some(1e-3)),
            ("energy_watt_hours", "energy", Some(3600.0)),
            ("TotalkWh", "total", Some(3.6e6)),
            ("DurationMin", "duration", Some(60.0)),
            ("Time_Of_Day_Seconds", "timeofday", Some(1.0)),
            ("gpus", "gpus", None),
            ("power_min", "powermin", None),
            ("EDP J s", "edpjs", None),
            ("watts", "", Some(1.0)),
        ] {
            let heading = Heading::parse(text);
            assert_eq!(
                (&*heading.name(), heading.unit.map(|u| u.factor)),
                (name, factor),
                "{text}"
            );
        }
    }
}
