//! Opens and closes the window of time of a measurement, and gets its figures.

use std::sync::MutexGuard;

use super::Session;
use super::accounting::Accounting;
use super::leaving::wait_until;
use crate::clock::{self, Nanos, SECOND};
use crate::host::identity::{digest, unique_number};
use crate::host::lock;
use crate::host::thread::MaskedTraps;
use crate::marks::RegionError;
use crate::report::Summary;
use crate::sharing::{Message, WindowEvent};
use crate::timeline::Span;

/// How long the node's other processes are waited for. They may have been stopped.
const TIMEOUT_AT_AN_END: Nanos = SECOND / 4;
const TIMEOUT_FOR_FIGURES: Nanos = 3 * SECOND / 2;

/// What a process keeps of a window that it opened.
#[derive(Debug)]
pub struct OwnWindow {
    number: u64,
    end: Option<Nanos>,
    /// The notes on the process's mistakes before it.
    earlier_notes: Vec<String>,
}

impl Session {
    /// The same in all processes whose regions are in one account.
    pub fn account_key(&self) -> u64 {
        digest((self.header.group, lock(&self.shared.accounting).team))
    }

    pub(crate) fn open_window(&self) -> Result<OwnWindow, RegionError> {
        let _masked = MaskedTraps::new();
        self.wait_for_the_others(clock::now(), TIMEOUT_AT_AN_END);
        let mut accounting = self.lock_if_measuring()?;
        let (number, earlier_notes) = (unique_number(), accounting.collector.notes());
        let now = clock::now();
        accounting.collect(now, false);
        accounting.sharing.post(&Message::Cut(Span::new(now, now)));
        accounting.sharing.post(&Message::Window(number, WindowEvent::Open, now));
        Ok(OwnWindow { number, end: None, earlier_notes })
    }

    /// Returns the window's end, also if it was closed before.
    pub(crate) fn close_window(&self, window: &mut OwnWindow) -> Result<Nanos, RegionError> {
        if let Some(end) = window.end {
            return Ok(end);
        }
        let _masked = MaskedTraps::new();
        let mut accounting = self.lock_if_measuring()?;
        let now = *window.end.insert(clock::now());
        accounting.collect(now, false);
        accounting.sharing.post(&Message::Window(window.number, WindowEvent::Close, now));
        if self.shared.group.size() > 1 {
            drop(accounting);
            self.wait_for_the_others(now, TIMEOUT_AT_AN_END);
            accounting = self.lock_if_measuring()?;
        }
        accounting.sharing.post(&Message::Cut(Span::new(now, now)));
        Ok(now)
    }

    /// Closes the window if need be, and waits until the sensors have shown all of it.
    pub(crate) fn window_summary(&self, window: &mut OwnWindow) -> Result<Summary, RegionError> {
        let _masked = MaskedTraps::new();
        let end = self.close_window(window)?;
        self.wait_for_samples(end);
        self.wait_for_the_others(end, TIMEOUT_FOR_FIGURES);
        let mut accounting = self.lock_if_measuring()?;
        accounting.post_samples(true);
        wait_until(TIMEOUT_FOR_FIGURES, || {
            accounting.lead(clock::now(), None);
            accounting.sharing.flush()
        });
        let (leads, key) =
            (accounting.sharing.is_leader(), (accounting.sharing.process, window.number));
        accounting.cut(Span::new(end, clock::now()), 0, leads);
        let (team, notes) = (accounting.team, accounting.collector.notes());
        let team = accounting.state(leads).team_of(team, self.header.start);
        let live = team.and_then(|team| team.windows.get(key)).cloned();
        // The fit takes a while, and the accounting thread must go on meanwhile.
        drop(accounting);
        let mut summary = live.ok_or(RegionError::LostMeasurement)?.figures().summary();
        let new_notes = notes.into_iter().filter(|note| !window.earlier_notes.contains(note));
        new_notes.for_each(|note| summary.add_note(note));
        Ok(summary)
    }

    pub(crate) fn forget_window(&self, window: &OwnWindow) {
        if let Ok(mut accounting) = self.lock_if_measuring() {
            accounting.sharing.post(&Message::Window(window.number, WindowEvent::Forget, 0));
        }
    }

    /// Locks the accounting, unless the process has stopped measuring.
    fn lock_if_measuring(&self) -> Result<MutexGuard<'_, Accounting>, RegionError> {
        let accounting = lock(&self.shared.accounting);
        if accounting.ending.is_none() { Ok(accounting) } else { Err(RegionError::Finished) }
    }

    /// Waits until the node's other processes have posted what they did up to `time`.
    fn wait_for_the_others(&self, time: Nanos, timeout: Nanos) {
        wait_until(timeout, || {
            let Ok(mut accounting) = self.lock_if_measuring() else { return true };
            if accounting.collector.life.end < time {
                accounting.collect(clock::now(), false);
            }
            let records = accounting.sharing.is_leader();
            accounting.all_have_posted_until(time, records)
        });
    }
}
