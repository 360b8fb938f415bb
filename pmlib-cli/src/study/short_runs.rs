//! Finds the peak power on other core counts, from runs that are stopped early.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use pmlib_core::internal::host::host_name;
use pmlib_core::internal::power::PEAK_WINDOW;
use pmlib_core::region::Flags;
use serde::Serialize;

use super::launch::{Ending, Launcher, THIS_NODE};
use super::recorded::{MeasuredRun, THIS_NODE_NOTE, check_has_energy};
use super::workspace::{self, Workspace};
use crate::output::{self, Progress, number};

/// The result at one core count. Its fields are keys of the JSON.
#[derive(Serialize)]
pub struct ShortRun {
    pub cores: String,
    pub expected_seconds: f64,
    pub seconds: Option<f64>,
    pub saved_seconds: Option<f64>,
    pub peak_watts: Option<f64>,
    pub full_peak_watts: Option<f64>,
    /// The shortened run's peak against the full run's.
    pub error_percent: Option<f64>,
}

/// Makes the shortened runs of `pmlib peak`, and gathers the notes on them.
pub struct Profiler {
    launcher: Launcher,
    workspace: Workspace,
    /// The time that one reading of power takes.
    sample: Duration,
    notes: Vec<String>,
    is_this_node: bool,
    /// Whether any run's figures are simulated.
    pub simulated: bool,
}

impl Profiler {
    /// `spacing` is the time between the slowest sensor's samples, in seconds.
    pub fn new(command: &[OsString], folder: Option<&Path>, spacing: f64) -> Result<Self> {
        Ok(Self {
            launcher: Launcher::new(command)?,
            workspace: Workspace::open("peak", folder, command)?,
            sample: Duration::from_secs_f64(spacing).max(Duration::from_nanos(PEAK_WINDOW)),
            notes: Vec::new(),
            is_this_node: false,
            simulated: false,
        })
    }

    /// Stops the command at `stop_percent` of its `expected` time. With `check`, then runs it whole.
    pub fn run(
        &mut self,
        cores: &str,
        expected: Duration,
        stop_percent: f64,
        check: bool,
    ) -> Result<ShortRun> {
        // The sensor needs a whole sample of the last phase, and the sampler a few to learn from.
        let limit =
            (expected.mul_f64(stop_percent / 100.0) + 2 * self.sample).max(10 * self.sample);
        let (seconds, peak_watts) = self.measure(cores, Some(limit), expected)?.unzip();
        let full = if check { self.measure(cores, None, expected)? } else { None };
        let full_peak_watts = full.map(|(_, watts)| watts);
        let error = |(short, full): (f64, f64)| (short / full - 1.0) * 100.0;
        Ok(ShortRun {
            cores: cores.to_owned(),
            expected_seconds: expected.as_secs_f64(),
            seconds,
            saved_seconds: seconds.map(|seconds| (expected.as_secs_f64() - seconds).max(0.0)),
            peak_watts,
            full_peak_watts,
            error_percent: peak_watts.zip(full_peak_watts).map(error),
        })
    }

    /// Returns the notes on the runs.
    pub fn finish(mut self) -> Result<Vec<String>> {
        workspace::mark_finished(&self.workspace.folder)?;
        self.notes.extend(self.is_this_node.then(|| THIS_NODE_NOTE.to_owned()));
        self.notes.push(format!("The runs are in {}.", self.workspace.folder.display()));
        Ok(self.notes)
    }

    /// One run's seconds and peak power. A run that fails gives a note instead.
    fn measure(
        &mut self,
        cores: &str,
        limit: Option<Duration>,
        expected: Duration,
    ) -> Result<Option<(f64, f64)>> {
        let kind = if limit.is_some() { "shortened" } else { "full" };
        let (folder, length) = (self.workspace.run_folder(cores, kind), limit.unwrap_or(expected));
        let about = number::seconds(length.as_secs_f64());
        output::note(format_args!("{kind} run on {cores} cores, for about {about}"));
        workspace::clear(&folder)?;
        let (started, mut progress) = (Instant::now(), Progress::default());
        let on_poll = || {
            let done = started.elapsed().div_duration_f64(length);
            progress.redraw(format_args!("of the {kind} run"), done)
        };
        let found = match self.launcher.run(cores, &folder, limit, on_poll)? {
            Ending::Failed(how) => Err(anyhow!(how)),
            Ending::Succeeded | Ending::Stopped => self.seconds_and_peak(&folder),
        };
        if let Err(error) = &found {
            let place = folder.display();
            self.notes
                .push(format!("The {kind} run on {cores} cores failed: {error:#}. See {place}."));
        }
        Ok(found.ok())
    }

    fn seconds_and_peak(&mut self, folder: &Path) -> Result<(f64, f64)> {
        let mut measured = MeasuredRun::read(folder)?;
        self.is_this_node |= measured.is_this_node;
        // A program that is stopped loses the end of its own recording, where the peak is.
        if measured.report.energy.flags.has(Flags::INCOMPLETE) {
            let is_here = matches!(&measured.report.nodes[..], [node] if node.host == host_name());
            ensure!(is_here, "its recording is incomplete; start the program with `pmlib run --`");
            measured = MeasuredRun::read(&folder.join(THIS_NODE))?;
        }
        let report = measured.report;
        check_has_energy(&report)?;
        self.simulated |= report.simulated;
        let measured = report.nodes.iter().filter(|node| node.energy.covered_seconds > 0.0).count();
        let all = report.node_count;
        ensure!(measured == all, "{measured} of {all} nodes were measured");
        let peak = report.peak.context("it was too short to show a peak")?;
        if let Some(window) = peak.longer_window() {
            let place = folder.display();
            self.notes.push(format!("The peak of the run in {place} is a mean over {window}."));
        }
        Ok((report.seconds, peak.watts))
    }
}
