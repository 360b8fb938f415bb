//! Gives each region one number, whatever numbers its processes gave it.

use std::collections::HashMap;

use super::stretch::Names;
use crate::marks::{MAX_PATH_BYTES, OVERLAPPING_PART};
use crate::occupancy::{LIFE, OUTSIDE, RegionId};
use crate::wire::{Decoder, Malformed, Wire};

const MAX_REGIONS: usize = 65_536;

/// The tree of regions, in which each path has one number.
#[derive(Debug, Clone)]
pub struct PathTree {
    pub names: Names,
    /// As the estimator takes them: that of a region's overlapping part is `OUTSIDE`.
    pub parents: Vec<RegionId>,
    /// The length of each region's path.
    path_bytes: Vec<usize>,
    numbers: HashMap<(RegionId, String), RegionId>,
}

impl Default for PathTree {
    fn default() -> Self {
        Self {
            names: Names::new(),
            parents: vec![LIFE; OUTSIDE + 1],
            path_bytes: vec![0; OUTSIDE + 1],
            numbers: HashMap::new(),
        }
    }
}

impl PathTree {
    /// The number of `parent`'s child `name`, which is added if it is new. `None` past a limit.
    pub fn number_of(&mut self, parent: RegionId, name: &str) -> Option<RegionId> {
        let (key, next) = ((parent, name.to_owned()), self.parents.len());
        if let Some(&known) = self.numbers.get(&key) {
            return Some(known);
        }
        let bytes = self.path_bytes.get(parent)? + usize::from(parent != LIFE) + name.len();
        if next >= MAX_REGIONS || bytes > MAX_PATH_BYTES || name.is_empty() {
            return None;
        }
        self.parents.push(if name == OVERLAPPING_PART { OUTSIDE } else { parent });
        self.path_bytes.push(bytes);
        self.names.insert(next, key.clone());
        self.numbers.insert(key, next);
        Some(next)
    }

    /// Each region's path, by number.
    pub fn texts(&self) -> Vec<String> {
        let mut texts = vec![String::new(); OUTSIDE + 1];
        for (parent, name) in self.names.values() {
            texts.push([&*texts[*parent], if *parent == LIFE { "" } else { "/" }, name].concat());
        }
        texts
    }
}

impl Wire for PathTree {
    fn put(&self, out: &mut Vec<u8>) {
        self.names.put(out);
    }

    fn get(input: &mut Decoder) -> Result<Self, Malformed> {
        let mut tree = Self::default();
        for (parent, name) in input.get::<Names>()?.values() {
            tree.number_of(*parent, name).ok_or(Malformed)?;
        }
        Ok(tree)
    }
}
