//! Saves reading a latched counter again while its sensor has made no update.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::Reading;
use crate::Quantity;
use crate::clock::{MILLISECOND, Nanos};

/// No vendor promises that values never change without the freshness, so reuse is brief.
const LIFETIME: Nanos = 10 * MILLISECOND;

/// A counter's last latched reading, in a seqlock on which nobody waits. If a fork catches a
/// writer half-way, the child only loses the reuse.
#[derive(Debug, Default)]
pub(super) struct Reusable {
    /// Odd during a write.
    sequence: AtomicU64,
    words: [AtomicU64; 4],
}

impl Reusable {
    #[inline]
    pub fn get(&self, freshness: u64, now: Nanos, quantity: Quantity) -> Option<Reading> {
        let sequence = self.sequence.load(Acquire);
        let [of_update, expires, exact, rest] =
            self.words.each_ref().map(|word| word.load(Relaxed));
        fence(Acquire);
        let is_whole = sequence & 1 == 0 && self.sequence.load(Relaxed) == sequence;
        (is_whole && of_update == freshness && now < expires).then_some(Reading {
            exact,
            quantity,
            flags: rest as u32,
            breaks: (rest >> 32) as u32,
        })
    }

    #[inline]
    pub fn set(&self, freshness: u64, now: Nanos, reading: Reading) {
        let even = self.sequence.load(Relaxed) & !1;
        if self.sequence.compare_exchange(even, even + 1, Acquire, Relaxed).is_err() {
            return;
        }
        fence(Release);
        let rest = u64::from(reading.breaks) << 32 | u64::from(reading.flags);
        for (word, value) in self.words.iter().zip([freshness, now + LIFETIME, reading.exact, rest])
        {
            word.store(value, Relaxed);
        }
        self.sequence.store(even + 2, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_is_reused_only_for_its_own_update_and_only_for_10_ms() {
        let (kept, quantity) = (Reusable::default(), Quantity::Energy);
        assert_eq!(kept.get(0, 0, quantity), None);
        let reading = Reading { exact: u64::MAX, quantity, flags: 5, breaks: 3 };
        kept.set(7, 100, reading);
        assert_eq!(kept.get(7, 99 + 10 * MILLISECOND, quantity), Some(reading));
        assert_eq!(kept.get(7, 100 + 10 * MILLISECOND, quantity), None);
        assert_eq!(kept.get(8, 100, quantity), None);
    }
}
