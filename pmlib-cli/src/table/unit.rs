//! Units and their names.

/// What a column measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dimension {
    Time,
    Power,
    Energy,
    Frequency,
    /// A plain number, or one whose unit its column's name fixes.
    Plain,
}

impl Dimension {
    /// The unit in which values are handed out, and taken where none is named.
    pub fn base(self) -> &'static str {
        match self {
            Self::Time => "seconds",
            Self::Power => "watts",
            Self::Energy => "joules",
            Self::Frequency => "GHz",
            Self::Plain => "plain numbers",
        }
    }

    pub fn examples(self) -> &'static str {
        match self {
            Self::Time => "ns, us, ms, s, min, h or d",
            Self::Power => "uW, mW, W, kW or MW",
            Self::Energy => "uJ, mJ, J, kJ, MJ, Wh or kWh",
            Self::Frequency => "Hz, kHz, MHz or GHz",
            Self::Plain => "no unit",
        }
    }
}

/// A unit, as a multiple of its dimension's base unit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Unit {
    pub dimension: Dimension,
    /// How many of the base unit it is.
    pub factor: f64,
    /// It starts with an M for mega, which may be an m for milli that was put in capitals.
    pub mega: bool,
}

impl Unit {
    pub fn base(dimension: Dimension) -> Self {
        Self { dimension, factor: 1.0, mega: false }
    }

    /// Letter case matters only between milli and mega.
    pub fn named(name: &str) -> Option<Self> {
        use Dimension::*;
        const STEMS: [(&[&str], Dimension, f64); 5] = [
            (&["wh", "watthours", "watt-hours"], Energy, 3600.0),
            (&["j", "joule", "joules", "ws"], Energy, 1.0),
            (&["w", "watt", "watts"], Power, 1.0),
            (&["hz"], Frequency, 1e-9),
            (&["s", "sec", "secs", "second", "seconds"], Time, 1.0),
        ];
        // The search for the header asks this of every number in the first rows.
        if !name.starts_with(char::is_alphabetic) {
            return None;
        }
        let lower = name.to_lowercase();
        let time = |factor| Some(Self { dimension: Time, factor, mega: false });
        match lower.as_str() {
            "min" | "mins" | "minute" | "minutes" => return time(60.0),
            "h" | "hr" | "hour" | "hours" => return time(3600.0),
            "d" | "day" | "days" => return time(86_400.0),
            _ => {}
        }
        STEMS.iter().find_map(|&(stems, dimension, size)| {
            stems.iter().find_map(|stem| {
                let prefix = lower.strip_suffix(stem)?;
                let capital = prefix == "m" && name.starts_with('M');
                let factor = match (prefix, dimension) {
                    ("", _) => 1.0,
                    ("m", Frequency) => 1e6,
                    ("m", Power | Energy) if capital => 1e6,
                    ("m" | "milli", _) => 1e-3,
                    ("u" | "µ" | "μ" | "micro", _) => 1e-6,
                    ("n" | "nano", _) => 1e-9,
                    (_, Time) => return None,
                    ("k" | "kilo", _) => 1e3,
                    ("mega", _) => 1e6,
                    ("g" | "giga", _) => 1e9,
                    _ => return None,
                };
                let mega = capital && matches!(dimension, Power | Energy);
                Some(Self { dimension, factor: factor * size, mega })
            })
        })
    }

    /// Also takes a figure per piece of work, such as `uJ/site`.
    pub fn in_brackets(text: &str) -> Option<Self> {
        let text = text.trim();
        let text = text.strip_prefix("in ").unwrap_or(text);
        match text.split_once('/').or_else(|| text.split_once(" per ")) {
            Some((_, per)) if Self::named(per.trim()).is_some() => None,
            Some((unit, _)) => Self::named(unit.trim()),
            None => Self::named(text),
        }
    }
}
