//! The regions that are drawn: each one's number, name and colour.

use std::collections::HashMap;

use serde::Serialize;

use crate::output::escaped;
use crate::page::labels::{LEGEND_LETTERS, shortened};

/// The page has about twice this, with the labels.
const MOST_NAME_BYTES: usize = 150_000;
const BYTES_PER_NAME: usize = 20;
pub const REGION_COLOURS: [&str; 12] = [
    "#9ecae9", "#ffc184", "#9fd89a", "#c9d3dd", "#f4a9b8", "#c9b3e6", "#f1e08a", "#8fd6cf",
    "#d9b99b", "#b7c4ff", "#d4e59b", "#eab0e0",
];

/// A region's entry in the page's legend.
#[derive(Serialize)]
pub struct PathData {
    name: String,
    label: String,
    colour: &'static str,
}

/// Numbers the regions' paths. Once their names fill the budget, new ones are drawn as `(others)`.
#[derive(Default)]
pub struct Paths {
    numbers: HashMap<String, usize>,
    pub names: Vec<String>,
    bytes: usize,
}

impl Paths {
    pub fn number(&mut self, path: &str) -> usize {
        let has_room = self.bytes + path.len() <= MOST_NAME_BYTES;
        let path = if has_room || self.numbers.contains_key(path) { path } else { "(others)" };
        self.numbers.get(path).copied().unwrap_or_else(|| {
            self.bytes += path.len() + BYTES_PER_NAME;
            self.numbers.insert(path.to_owned(), self.names.len());
            self.names.push(escaped(path).into());
            self.names.len() - 1
        })
    }

    pub fn labels(&self) -> Vec<String> {
        shortened(self.names.iter().map(String::as_str), LEGEND_LETTERS)
    }

    pub fn finish(self) -> Vec<PathData> {
        let labels = self.labels();
        let data = |((name, label), colour)| PathData { name, label, colour };
        self.names
            .into_iter()
            .zip(labels)
            .zip(REGION_COLOURS.into_iter().cycle())
            .map(data)
            .collect()
    }
}
