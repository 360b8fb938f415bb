//! A column that might tell devices apart: what its heading suggests, and each row's label.

use std::collections::{BTreeMap, HashMap};

use crate::table::{Heading, Tool};

const DEVICES: [&str; 23] = [
    "host",
    "node",
    "server",
    "machine",
    "rack",
    "device",
    "dev",
    "card",
    "accel",
    "socket",
    "outlet",
    "plug",
    "pdu",
    "psu",
    "meter",
    "sensor",
    "channel",
    "rail",
    "domain",
    "zone",
    "entity",
    "component",
    "instance",
];
/// Words that only sometimes name a device: `gpu` may also head a load, and `event` a marker.
const PERHAPS_DEVICES: [&str; 11] =
    ["", "gpu", "cpu", "package", "pkg", "core", "port", "event", "metric", "field", "source"];
const IDENTIFIERS: [&str; 9] =
    ["uuid", "index", "idx", "id", "name", "number", "num", "no", "serial"];
/// Words for what one device is doing. `phase` may be a job's, or one of the three of a supply.
const STATES: [&str; 10] =
    ["phase", "state", "status", "mode", "label", "mark", "marker", "region", "stage", "kernel"];
/// Words that never name a device. Processes on one node all read the same meter, and steps on one
/// node overlap.
const NO_DEVICES: [&str; 22] = [
    "rank",
    "pid",
    "process",
    "thread",
    "job",
    "jobid",
    "step",
    "run",
    "trial",
    "repeat",
    "sample",
    "seq",
    "iteration",
    "iter",
    "millis",
    "temp",
    "temperature",
    "util",
    "utilization",
    "load",
    "note",
    "comment",
];

/// How surely a column tells devices apart, the surest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    Given,
    Device,
    PerhapsDevice,
    Unknown,
    State,
}

pub fn names_a_device(word: &str) -> bool {
    DEVICES.contains(&word) || ["gpu", "cpu", "package", "pkg", "phase", "l"].contains(&word)
}

/// `None` for a column that never tells devices apart.
pub fn hint(heading: &Heading, tool: &Tool) -> Option<Hint> {
    let name = heading.name();
    let has_any = |words: &[&str]| heading.words.iter().any(|it| words.contains(&it.as_str()));
    let is_identifier = |word: &str| IDENTIFIERS.contains(&word.to_lowercase().as_str());
    let has_unit = heading.unit.is_some()
        || heading.text.contains('%')
        || heading.strange_unit.as_deref().is_some_and(|it| !is_identifier(it));
    if tool.devices.contains(&name.as_str()) {
        return Some(Hint::Device);
    }
    if has_unit || has_any(&NO_DEVICES) {
        return None;
    }
    let stem = IDENTIFIERS.iter().find_map(|it| name.strip_suffix(it));
    let noun = heading.words.iter().rev().find(|word| !is_identifier(word));
    let is_among = |words: &[&str]| {
        words.contains(&stem.unwrap_or(&name))
            || noun.is_some_and(|it| words.contains(&it.as_str()))
    };
    if is_among(&DEVICES) {
        Some(Hint::Device)
    } else if !tool.devices.is_empty() && !name.is_empty() {
        // Such a tool's other columns, such as the model's name, may be the same for two devices.
        None
    } else if is_among(&PERHAPS_DEVICES) && !name.is_empty() {
        Some(Hint::PerhapsDevice)
    } else if is_among(&STATES) {
        Some(Hint::State)
    } else {
        Some(Hint::Unknown)
    }
}

/// The cells of one column that might tell devices apart, interned.
pub struct Labels {
    pub index: usize,
    pub heading: String,
    pub hint: Hint,
    /// Each label as it was first spelled.
    pub names: Vec<String>,
    /// For each row, an index into `names`. It stops growing when they are too many.
    pub of_rows: Vec<u16>,
    places: HashMap<String, u16>,
}

impl Labels {
    pub fn new(index: usize, heading: String, hint: Hint) -> Self {
        let (names, of_rows, places) = Default::default();
        Self { index, heading, hint, names, of_rows, places }
    }

    pub fn push(&mut self, cell: &str) {
        let Ok(next) = u16::try_from(self.names.len()) else { return };
        let cell = cell.strip_suffix(".0").filter(|it| it.parse::<u32>().is_ok()).unwrap_or(cell);
        let same = self.of_rows.last().copied().filter(|&it| self.names[usize::from(it)] == cell);
        let place = same.unwrap_or_else(|| {
            let plain = cell.to_lowercase().replace(char::is_whitespace, " ");
            *self.places.entry(plain).or_insert(next)
        });
        if place == next {
            self.names.push(cell.to_owned());
        }
        self.of_rows.push(place);
    }

    pub fn of(&self, row: u32) -> &str {
        &self.names[usize::from(self.of_rows[row as usize])]
    }

    /// The rows of each label, in the order given.
    pub fn group(&self, rows: &[u32]) -> BTreeMap<u16, Vec<u32>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &row in rows {
            groups.entry(self.of_rows[row as usize]).or_default().push(row);
        }
        groups
    }

    pub fn are_words(&self) -> bool {
        self.names.iter().filter(|it| it.parse::<f64>().is_err()).count() * 2 > self.names.len()
    }

    /// Whether they count from 0 or 1 with no hole, as the indices of devices do.
    pub fn are_indices(&self) -> bool {
        let numbers = || self.names.iter().filter_map(|name| name.parse::<usize>().ok());
        let count = numbers().count();
        count > 1 && numbers().all(|number| number <= count)
    }
}
