//! Reads counters once each, with no promise that they belong together.

use super::Reading;
use super::account::Balance;
use super::board::{Board, Fault};
use super::counter::{Counter, Term};
use super::reading::flag;
use crate::sensor::ReadError;

/// The books that a pass remembers. Those that several counters share come first.
const REMEMBERED: usize = 48;

type Settled = (Balance, Option<Fault>);

/// Reads a domain only once, however many counters need it, so that a sum agrees with its parts.
pub(super) struct Pass<'a> {
    board: &'a Board,
    /// Made on first use, because plain channels need none.
    settled: Option<[Option<Settled>; REMEMBERED]>,
    remembers: bool,
}

impl<'a> Pass<'a> {
    #[inline]
    pub fn new(board: &'a Board) -> Self {
        Self { board, settled: None, remembers: true }
    }

    /// One counter needs each domain once anyway.
    #[inline]
    pub fn read_alone(board: &Board, counter: &Counter) -> Result<Reading, Fault> {
        Pass { board, settled: None, remembers: false }.read(counter)
    }

    /// A sum with a member that can't be read is a fault, never a smaller number.
    #[inline]
    pub fn read(&mut self, counter: &Counter) -> Result<Reading, Fault> {
        let mut reading =
            Reading { exact: 0, quantity: counter.quantity, flags: counter.flags, breaks: 0 };
        for &term in &counter.terms {
            reading.exact = match term {
                Term::Channel { index, factor } => {
                    (self.board.read_line(index)?.checked_mul(factor))
                        .and_then(|value| value.checked_add(reading.exact))
                        .ok_or(Fault::Unreadable(index, ReadError::Implausible))?
                }
                derived => self.derive(derived, &mut reading)?.saturating_add(reading.exact),
            };
        }
        Ok(reading)
    }

    #[inline(never)]
    fn derive(&mut self, term: Term, reading: &mut Reading) -> Result<u64, Fault> {
        match term {
            Term::Energy(book) => {
                let balance = self.current(book)?;
                reading.breaks = reading.breaks.saturating_add(balance.breaks);
                reading.flags |= if balance.is_stalled { flag::STALLED } else { 0 };
                Ok(balance.microjoules)
            }
            Term::Power(book) => self
                .current(book)?
                .microwatts
                .ok_or(Fault::PowerUnknown(self.board.books[book].line)),
            // These two stay true while a sensor fails.
            Term::Updates(book) => Ok(self.settle(book).0.updates),
            Term::Breaks(book) => Ok(self.settle(book).0.breaks.into()),
            Term::Constant(value) => Ok(value),
            Term::Channel { .. } => unreachable!("a channel is read, not derived"),
        }
    }

    fn current(&mut self, book: usize) -> Result<Balance, Fault> {
        let (balance, fault) = self.settle(book);
        fault.map_or(Ok(balance), Err)
    }

    fn settle(&mut self, book: usize) -> Settled {
        let settle = || self.board.settle(&self.board.books[book]);
        if !self.remembers {
            return settle();
        }
        let forgotten = || [None; REMEMBERED];
        let remembered = self.settled.get_or_insert_with(forgotten).get_mut(book);
        remembered.map_or_else(settle, |slot| *slot.get_or_insert_with(settle))
    }
}
