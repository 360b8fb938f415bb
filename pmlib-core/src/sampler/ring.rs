//! The latest readings of one sensor: one writer, any number of readers, and nobody ever waits.
//!
//! Each entry is a seqlock. A reader that falls a lap behind skips what it missed.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::fence;

use crate::clock::Nanos;
use crate::host::shared_file::Words;

const PUBLISHED: usize = 0;
const POLLED_AT: usize = 1;
const ENTRIES: usize = 2;

/// A ring buffer of fixed-size entries, in shared or private memory.
pub struct Ring {
    words: Words,
    /// Words in an entry, apart from its sequence number.
    width: usize,
}

impl Ring {
    pub fn words(width: usize, capacity: usize) -> usize {
        ENTRIES + capacity * (1 + width)
    }

    pub fn new(words: Words, width: usize) -> Self {
        Self { words, width }
    }

    pub fn private(width: usize, capacity: usize) -> Self {
        Self::new(Words::private(Self::words(width, capacity)), width)
    }

    /// An empty ring of the same size.
    pub fn private_twin(&self) -> Self {
        Self::private(self.width, self.capacity() as usize)
    }

    fn capacity(&self) -> u64 {
        ((self.words.len() - ENTRIES) / (1 + self.width)) as u64
    }

    /// Where entry `number`'s sequence word is. Its other words follow.
    fn place(&self, number: u64) -> usize {
        ENTRIES + (number % self.capacity()) as usize * (1 + self.width)
    }

    pub fn published(&self) -> u64 {
        self.words[PUBLISHED].load(Acquire)
    }

    /// When the last poll began. Whatever it found has been published.
    pub fn polled_at(&self) -> Nanos {
        self.words[POLLED_AT].load(Acquire)
    }

    pub fn set_polled_at(&self, time: Nanos) {
        self.words[POLLED_AT].store(time, Release);
    }

    pub fn publish(&self, entry: impl Iterator<Item = u64>) {
        let number = self.published();
        let place = self.place(number);
        self.words[place].store(2 * number + 1, Relaxed);
        fence(Release);
        self.words[place + 1..][..self.width]
            .iter()
            .zip(entry)
            .for_each(|(word, value)| word.store(value, Relaxed));
        self.words[place].store(2 * number + 2, Release);
        self.words[PUBLISHED].store(number + 1, Release);
    }

    pub fn read_last(&self, visit: impl FnMut(&[u64])) {
        self.read_from(&mut self.published().saturating_sub(1), visit);
    }

    /// Visits the entries from `next` on, and moves `next` past them.
    pub fn read_from(&self, next: &mut u64, mut visit: impl FnMut(&[u64])) {
        let end = self.published();
        let mut entry = Vec::new();
        let first = end.saturating_sub(self.capacity()).max(*next);
        *next = end;
        for number in first..end {
            let place = self.place(number);
            let sequence = self.words[place].load(Acquire);
            entry.clear();
            entry.extend(
                self.words[place + 1..][..self.width].iter().map(|word| word.load(Relaxed)),
            );
            fence(Acquire);
            if sequence == 2 * number + 2 && self.words[place].load(Relaxed) == sequence {
                visit(&entry);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_is_lapped_sees_only_whole_entries_in_order() {
        const LAST: u64 = 200_000;
        let ring = Ring::private(6, 4);
        std::thread::scope(|scope| {
            scope.spawn(|| (1..=LAST).for_each(|value| ring.publish(std::iter::repeat(value))));
            let (mut next, mut seen) = (0, 0);
            while seen < LAST {
                ring.read_from(&mut next, |entry| {
                    assert!(entry[0] > seen && entry == [entry[0]; 6], "{entry:?} after {seen}");
                    seen = entry[0];
                });
                std::thread::yield_now();
            }
        });
    }
}
