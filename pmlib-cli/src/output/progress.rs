//! Progress of long work, on standard error.

use std::fmt::Display;
use std::time::{Duration, Instant};

/// One line that is redrawn on a terminal. A log gets a line every few seconds instead, and none
/// from quick work.
pub struct Progress {
    redraws: bool,
    drawn: bool,
    last: Instant,
}

impl Default for Progress {
    fn default() -> Self {
        let redraws = super::obeys_escapes(&std::io::stderr());
        Self { redraws, drawn: false, last: Instant::now() }
    }
}

impl Progress {
    /// Like [`Self::update`], for work that has its own lines in a log.
    pub fn redraw(&mut self, what: impl Display, done: f64) {
        if self.redraws {
            self.update(what, done);
        }
    }

    /// `done` runs from 0 to 1.
    pub fn update(&mut self, what: impl Display, done: f64) {
        let pause = Duration::from_millis(if self.redraws { 100 } else { 5000 });
        if self.last.elapsed() < pause {
            return;
        }
        self.last = Instant::now();
        let line = format!("pmlib: {:3.0}% {what}", done.clamp(0.0, 1.0) * 100.0);
        let line = super::escaped(&line);
        self.drawn = self.redraws;
        super::print_stderr(if self.redraws {
            format!("\r{line}\x1b[K")
        } else {
            format!("{line}\n")
        });
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn {
            super::print_stderr("\r\x1b[K");
        }
    }
}
