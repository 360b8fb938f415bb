//! The open sensors and their accounts: what readers and keepers share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::account::{Account, Balance, Entry};
use crate::clock::{MILLISECOND, Nanos, SECOND, own_now as now, time_suspended};
use crate::host::fork_safe::ForkSafe;
use crate::sensor::{Channel, Domain, Part, ReadError, Sensor};
use crate::{Backend, Error};

/// Why there is no value. Unlike [`Error`] it is `Copy`. It names a channel by its index.
#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    Unreadable(usize, ReadError),
    PowerUnknown(usize),
    Inconsistent,
}

/// A channel of one of the sensors.
pub(super) struct Line {
    pub sensor: usize,
    pub channel: Channel,
    origin: Arc<str>,
    /// Asks the keeper to look for the device again.
    has_failed: AtomicBool,
}

/// A domain, with its channels as indices into the board's lines.
pub(super) struct Book {
    pub sensor: usize,
    pub domain: Domain,
    /// The channel that its energy comes from.
    pub line: usize,
    startup: Option<usize>,
    /// How often a keeper must read it, if one does.
    pub interval: Option<Nanos>,
    account: ForkSafe<Account>,
}

impl Book {
    /// Whether it is in the total or is an accelerator.
    pub fn is_summed(&self) -> bool {
        self.domain.in_total || self.domain.part == Some(Part::Accelerator)
    }
}

pub(super) struct Board {
    /// Their channels have moved to `lines` and their domains to `books`.
    pub sensors: Vec<Sensor>,
    pub lines: Vec<Line>,
    /// Those that are summed come first.
    pub books: Vec<Book>,
}

impl Board {
    pub fn new(mut sensors: Vec<Sensor>) -> Self {
        let (mut lines, mut books) = (Vec::new(), Vec::new());
        for (index, sensor) in sensors.iter_mut().enumerate() {
            let first = lines.len();
            for mut domain in std::mem::take(&mut sensor.domains) {
                let interval = keeper_interval(sensor, &domain);
                let Some(mut account) = Account::new(sensor, &domain, interval.unwrap_or(0)) else {
                    continue;
                };
                // Twice, because a preemption makes it too small.
                account.suspended = time_suspended().max(time_suspended());
                domain.energy = domain.energy.map(|channel| first + channel);
                domain.power = domain.power.map(|channel| first + channel);
                books.push(Book {
                    sensor: index,
                    domain,
                    line: first + account.odometer.channel(),
                    startup: sensor.latch.and_then(|latch| Some(first + latch.startup?)),
                    interval,
                    account: ForkSafe::new(account),
                });
            }
            lines.extend(sensor.channels.drain(..).map(|channel| Line {
                sensor: index,
                origin: channel.origin.as_str().into(),
                channel,
                has_failed: AtomicBool::new(false),
            }));
        }
        books.sort_by_key(|book| !book.is_summed());
        Self { sensors, lines, books }
    }

    pub fn line_named(&self, name: &str) -> Option<usize> {
        self.lines.iter().position(|line| line.channel.name == name)
    }

    #[inline]
    pub fn read_line(&self, index: usize) -> Result<u64, Fault> {
        let line = &self.lines[index];
        line.channel.probe.read().map(|raw| raw.count).map_err(|error| {
            line.has_failed.store(true, Relaxed);
            Fault::Unreadable(index, error)
        })
    }

    /// Brings a book up to date. After a fault its balance is the last good one.
    pub fn settle(&self, book: &Book) -> (Balance, Option<Fault>) {
        // The read is under the lock too: two readings entered out of order would look like a wrap.
        book.account.update(|account| {
            let fault = self.read_into(book, account).err();
            (account.balance, fault)
        })
    }

    fn read_into(&self, book: &Book, account: &mut Account) -> Result<(), Fault> {
        let entry = self.timed_read(book.line)?;
        if !account.can_hold(entry.count) {
            return Err(Fault::Unreadable(book.line, ReadError::Implausible));
        }
        // Going to sleep and waking takes longer than this.
        if account.last.is_some_and(|last| entry.ended - last.began > MILLISECOND) {
            account.note_suspended(time_suspended());
        }
        if let Some(startup) = book.startup
            && account.last.is_none_or(|last| last.count != entry.count)
        {
            account.note_startup(self.read_line(startup)?);
        }
        account.enter(entry);
        Ok(())
    }

    /// A value that is far older than its time would make the next step look impossibly large.
    fn timed_read(&self, line: usize) -> Result<Entry, Fault> {
        let (mut began, mut retries) = (now(), 2);
        loop {
            let count = self.read_line(line)?;
            let ended = now();
            if ended - began < 20 * MILLISECOND || retries == 0 {
                return Ok(Entry { count, began, ended });
            }
            (began, retries) = (ended, retries - 1);
        }
    }

    /// Looks again for each of this sensor's channels that has failed. It may be slow.
    pub fn recover(&self, sensor: usize) {
        for (index, line) in self.lines.iter().enumerate() {
            if line.sensor == sensor
                && line.has_failed.swap(false, Relaxed)
                && line.channel.probe.recover()
            {
                // A device that has been away may count from anywhere.
                for book in self.books.iter().filter(|book| book.line == index) {
                    book.account.update(|account| account.odometer.restart());
                }
            }
        }
    }

    /// It allocates nothing.
    #[cold]
    pub fn explain(&self, fault: Fault) -> Error {
        let origin = |line: usize| Arc::clone(&self.lines[line].origin);
        match fault {
            Fault::Unreadable(line, cause) => Error::Unreadable { origin: origin(line), cause },
            Fault::PowerUnknown(line) => Error::PowerUnknown { origin: origin(line) },
            Fault::Inconsistent => Error::Inconsistent,
        }
    }
}

/// Often enough to lose no wrap, to integrate well, and to keep derived power recent.
fn keeper_interval(sensor: &Sensor, domain: &Domain) -> Option<Nanos> {
    // A node's controller keeps 64-bit energy and power by itself.
    if sensor.backend == Backend::Cray || sensor.latch.is_some() {
        return None;
    }
    let wanted = match (domain.energy, domain.power) {
        (None, _) => (sensor.period / 2).clamp(20 * MILLISECOND, 100 * MILLISECOND),
        (_, None) => 250 * MILLISECOND,
        _ => SECOND,
    };
    let wrap = Account::new(sensor, domain, wanted)?.odometer.shortest_wrap();
    Some(wrap.map_or(wanted, |wrap| (wrap / 4).clamp(MILLISECOND, wanted)))
}
