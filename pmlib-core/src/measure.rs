//! A report on part of a run, as data, any number of times in one process.
//!
//! ```
//! use pmlib_core::{measure::Measurement, region};
//!
//! let mut measurement = Measurement::begin()?;
//! region::begin("solve")?;
//! // ... the work ...
//! region::end("solve")?;
//! let report = measurement.report()?;
//! println!("{:?} J in all", report.total().energy.joules);
//! assert!(report.regions().any(|(path, figures)| path == "solve" && figures.calls == 1));
//! # Ok::<(), region::RegionError>(())
//! ```

use std::fmt;

use crate::global;
use crate::host::fork::fork_count;
use crate::host::thread::MaskedTraps;
use crate::region::{Energy, RegionError, RegionSoFar};
use crate::report::{self, Summary};
use crate::session::{OwnWindow, Session};

/// The time from [`Self::begin`] to [`Self::end`], with the regions of all of the job's processes on
/// this node. Measurements may overlap, and change no other figure.
pub struct Measurement {
    /// `None` if pmlib is disabled, and once the summary has been fetched.
    window: Option<(&'static Session, OwnWindow)>,
    summary: Summary,
    forks: u64,
}

impl Measurement {
    /// Starts pmlib too, if need be.
    pub fn begin() -> Result<Self, RegionError> {
        let mut new = Self { window: None, summary: Summary::default(), forks: fork_count() };
        if global::is_disabled() {
            new.summary.add_note("Nothing was measured, because PMLIB_DISABLE is set.".into());
        } else {
            let session = global::start(None)?;
            new.window = Some((session, session.open_window()?));
        }
        Ok(new)
    }

    /// It doesn't wait for the sensors. A second end does nothing.
    pub fn end(&mut self) -> Result<(), RegionError> {
        self.window()?.map_or(Ok(()), |(session, window)| session.close_window(window).map(drop))
    }

    /// Ends it if need be, and waits until the sensors have shown all of its time. Ask before
    /// [`finish`](crate::region::finish).
    pub fn report(&mut self) -> Result<Report, RegionError> {
        let _masked = MaskedTraps::new();
        Ok(Report(global::own_report(self.summary()?.clone())))
    }

    #[doc(hidden)]
    pub fn summary(&mut self) -> Result<&Summary, RegionError> {
        if let Some((session, window)) = self.window()? {
            let summary = session.window_summary(window)?;
            session.forget_window(window);
            (self.window, self.summary) = (None, summary);
        }
        Ok(&self.summary)
    }

    /// A forked child must leave its parent's session alone.
    fn window(&mut self) -> Result<Option<&mut (&'static Session, OwnWindow)>, RegionError> {
        if self.window.is_some() && self.forks != fork_count() {
            return Err(RegionError::UnknownMeasurement);
        }
        Ok(self.window.as_mut())
    }
}

impl Drop for Measurement {
    fn drop(&mut self) {
        if let Ok(Some((session, window))) = self.window() {
            session.forget_window(window);
        }
    }
}

/// A measurement's figures. It prints as the table of [`finish`](crate::region::finish).
#[derive(Debug, Clone)]
pub struct Report(report::Report);

impl Report {
    #[doc(hidden)]
    pub fn of_nodes(summary: Summary) -> Self {
        let _masked = MaskedTraps::new();
        Self(summary.report())
    }

    /// The figures of all of its time.
    pub fn total(&self) -> RegionSoFar {
        self.figures(1, self.0.seconds, self.0.energy)
    }

    /// Each region that was open, with its path. A parent comes before its children.
    pub fn regions(&self) -> impl Iterator<Item = (&str, RegionSoFar)> {
        let regions = self.0.regions.iter();
        regions.map(|it| (it.path.as_str(), self.figures(it.calls, it.seconds, it.energy)))
    }

    /// All of it, with the keys of `pmlib report --json`.
    pub fn to_json(&self) -> String {
        let _masked = MaskedTraps::new();
        self.0.to_json()
    }

    fn figures(&self, calls: u64, seconds: f64, energy: Energy) -> RegionSoFar {
        RegionSoFar { calls, seconds, energy, simulated: self.0.simulated }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let _masked = MaskedTraps::new();
        out.write_str(&self.0.to_table())
    }
}
