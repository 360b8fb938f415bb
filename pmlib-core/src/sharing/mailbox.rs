//! A ring buffer of messages that any process of a group adds to, and that all read in one order.
//! Nobody holds a lock, so a process that is stopped or killed holds up no other for long.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::clock::{Nanos, SECOND};
use crate::host::shared_file::{load_bytes, store_bytes};

// Positions count words since the start, and never wrap.
const END: usize = 0;
/// Messages before this position may be overwritten.
const FLOOR: usize = 1;
const RING: usize = 2;
/// A message begins with its position plus 1, which is stored last, then its length and checksum,
/// and then when it was posted.
const HEAD_WORDS: u64 = 3;
/// A message that stays half written for this long is passed over.
const TIMEOUT: Nanos = 2 * SECOND;

/// A view of the mailbox's shared words. A writer reserves room with a compare-and-swap on `END`,
/// fills it, and then marks its message as whole.
#[derive(Clone, Copy)]
pub struct Mailbox<'a>(pub &'a [AtomicU64]);

impl<'a> Mailbox<'a> {
    pub fn capacity(self) -> u64 {
        (self.0.len() - RING) as u64
    }

    pub fn end(self) -> u64 {
        self.0[END].load(Acquire)
    }

    pub fn floor(self) -> u64 {
        self.0[FLOOR].load(Acquire)
    }

    pub fn free_until(self, position: u64) {
        self.0[FLOOR].fetch_max(position, AcqRel);
    }

    fn word(self, position: u64) -> &'a AtomicU64 {
        &self.0[RING + (position % self.capacity()) as usize]
    }

    fn body(self, position: u64) -> impl Iterator<Item = &'a AtomicU64> {
        let (before, after) =
            self.0[RING..].split_at(((position + HEAD_WORDS) % self.capacity()) as usize);
        after.iter().chain(before)
    }

    fn words_for(bytes: usize) -> u64 {
        HEAD_WORDS + bytes.div_ceil(8) as u64
    }

    /// Returns false if there is no room yet. A message larger than half the ring is dropped.
    pub fn post(self, message: &[u8], now: Nanos) -> bool {
        let words = Self::words_for(message.len());
        if words > self.capacity() / 2 {
            return true;
        }
        let room = |end: u64| Some(end + words).filter(|&it| it <= self.floor() + self.capacity());
        let Ok(position) = self.0[END].fetch_update(AcqRel, Acquire, room) else { return false };
        store_bytes(self.body(position), message);
        let check = (message.len() as u64) << 32 | u64::from(crc32fast::hash(message));
        self.word(position + 1).store(check, Relaxed);
        self.word(position + 2).store(now, Relaxed);
        self.word(position).store(position + 1, Release);
        true
    }

    /// The message that begins at `position`, if there is a whole one.
    fn message_at(self, position: u64) -> Option<Vec<u8>> {
        if self.word(position).load(Acquire) != position + 1 {
            return None;
        }
        let check = self.word(position + 1).load(Relaxed);
        let length = ((check >> 32) as usize).min(8 * self.0.len());
        let message = load_bytes(self.body(position), length);
        (crc32fast::hash(&message) == check as u32).then_some(message)
    }

    /// The next message from `position` on, which is moved past it.
    pub fn read(self, position: &mut u64, now: Nanos) -> Option<Vec<u8>> {
        let mut whole = (*position..self.end()).filter_map(|at| Some((at, self.message_at(at)?)));
        let (at, message) = whole.next()?;
        let is_overdue = self.word(at + 2).load(Relaxed).saturating_add(TIMEOUT) < now;
        // A half-written message before this one is skipped only once this one is overdue, and
        // after a second look, since it may have been completed during the search.
        let is_next = at == *position || (is_overdue && self.message_at(*position).is_none());
        if !is_next || *position < self.floor() {
            return None;
        }
        *position = at + Self::words_for(message.len());
        Some(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::shared_file::Words;

    #[test]
    fn many_writers_messages_all_arrive_in_order_through_a_small_ring() {
        let words = Words::private(200);
        let mailbox = Mailbox(&words);
        let message = |writer: u8, number: usize| vec![writer; 1 + number % 90];
        std::thread::scope(|scope| {
            for writer in 0..3 {
                scope.spawn(move || {
                    for number in 0..2000 {
                        while !mailbox.post(&message(writer, number), 0) {
                            std::thread::yield_now();
                        }
                    }
                });
            }
            let (mut position, mut counts) = (0, [0; 3]);
            while counts != [2000; 3] {
                let Some(got) = mailbox.read(&mut position, 0) else {
                    std::thread::yield_now();
                    continue;
                };
                assert_eq!(got, message(got[0], counts[usize::from(got[0])]));
                counts[usize::from(got[0])] += 1;
                mailbox.free_until(position);
            }
        });
    }

    #[test]
    fn a_writer_that_died_in_a_message_holds_up_the_next_only_for_a_while() {
        let words = Words::private(200);
        let (mailbox, mut position) = (Mailbox(&words), 0);
        words[END].store(17, Relaxed);
        assert!(mailbox.post(b"next", SECOND));
        assert_eq!(mailbox.read(&mut position, 2 * SECOND), None);
        assert_eq!(mailbox.read(&mut position, 4 * SECOND).unwrap(), b"next");
    }
}
