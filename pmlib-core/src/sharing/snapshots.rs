//! The two latest copies of the node's state, in the group's file. One is whole while the other
//! is being written.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::group::Group;
use crate::host::shared_file::{load_bytes, store_bytes};

// The words that describe each. Its position is the mailbox's, and 0 while it isn't whole.
const POSITION: usize = 0;
const OFFSET: usize = 1;
const CAPACITY: usize = 2;
const LENGTH: usize = 3;
const CHECKSUM: usize = 4;
const EACH: usize = 5;

/// A view of the words that describe the two snapshots. Their bytes lie elsewhere in the file.
pub struct Snapshots<'a> {
    pub words: &'a [AtomicU64],
    pub group: &'a Group,
}

impl Snapshots<'_> {
    pub const WORDS: usize = 2 * EACH;

    fn older_and_newer(&self) -> [&[AtomicU64]; 2] {
        let (one, other) = self.words.split_at(EACH);
        let is_older = one[POSITION].load(Acquire) <= other[POSITION].load(Acquire);
        if is_older { [one, other] } else { [other, one] }
    }

    /// Replaces the older snapshot. If the file has no room, only the newer one is left.
    pub fn store(&self, position: u64, bytes: &[u8]) {
        let ([copy, _], words) = (self.older_and_newer(), bytes.len().div_ceil(8));
        copy[POSITION].store(0, Release);
        if copy[CAPACITY].load(Acquire) < words as u64 {
            copy[OFFSET].store(self.group.reserve(2 * words), Release);
            copy[CAPACITY].store(2 * words as u64, Release);
        }
        if let Some(area) = self.group.map(copy[OFFSET].load(Acquire), words) {
            store_bytes(&*area, bytes);
            copy[LENGTH].store(bytes.len() as u64, Release);
            copy[CHECKSUM].store(checksum(position, bytes), Release);
            copy[POSITION].store(position, Release);
        }
    }

    /// The latest that is whole, with its position.
    pub fn load(&self) -> Option<(u64, Vec<u8>)> {
        self.older_and_newer().into_iter().rev().find_map(|copy| {
            let [position, offset, length, expected] =
                [POSITION, OFFSET, LENGTH, CHECKSUM].map(|word| copy[word].load(Acquire));
            if position == 0 {
                return None;
            }
            let words = length.div_ceil(8) as usize;
            let bytes = load_bytes(&*self.group.map(offset, words)?, length as usize);
            (checksum(position, &bytes) == expected).then_some((position, bytes))
        })
    }
}

fn checksum(position: u64, bytes: &[u8]) -> u64 {
    position ^ u64::from(crc32fast::hash(bytes))
}
