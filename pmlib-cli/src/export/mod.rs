//! A run in other tools' formats. `tracks` turns it into a stream of items, and each format writes them.

mod call_energy;
pub(crate) mod csv;
mod draft;
pub(crate) mod otf2;
pub mod paraver;
pub(crate) mod perfetto;
pub(crate) mod plan;
pub(crate) mod regions;
mod sorter;
mod tracks;

use std::collections::HashMap;

/// How our own files can be told from those of other tools.
const CREATOR: &str = "Written by pmlib";

/// Numbers names from 0, in the order in which they are first seen.
#[derive(Default)]
struct Names {
    numbers: HashMap<String, u64>,
    list: Vec<String>,
}

impl Names {
    fn number(&mut self, name: &str) -> u64 {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.numbers.insert(name.to_owned(), self.list.len() as u64);
            self.list.push(name.to_owned());
            self.list.len() as u64 - 1
        })
    }
}
