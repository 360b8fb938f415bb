//! `report --watch`: a running job's report, again and again.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use pmlib_core::internal::power::Step;
use pmlib_core::internal::recording::{Run, runs_in};
use pmlib_core::internal::report::{Report, RunState};
use pmlib_core::internal::time::{Nanos, SECOND, Span, seconds};

use super::number::{self, significant};
use crate::recordings::Recordings;

/// How long to wait for the first record of a job that has only just started.
const FIRST_RECORD_WITHIN: Duration = Duration::from_secs(5);
/// How long to wait for such a job where the folder's latest run has ended.
const NEXT_RUN_WITHIN: Duration = Duration::from_secs(2);
/// Each look reads the whole recording, so the pause after it is at least this many times as long.
const PAUSE_FACTOR: u32 = 4;
const RECENT: [Nanos; 2] = [5 * SECOND, 60 * SECOND];

/// Shows what `report_on` gives until the job has ended. Returns the recordings, tied to its run.
pub fn follow(
    recordings: &Recordings,
    interval: Duration,
    stdout_is_taken: bool,
    report_on: impl Fn(&Run) -> Result<Report>,
) -> Result<Recordings> {
    let began = Instant::now();
    while recordings.folders.iter().any(|it| runs_in(it).is_err())
        && began.elapsed() < FIRST_RECORD_WITHIN
    {
        std::thread::sleep(Duration::from_millis(100));
    }
    let mut may_be_old = recordings.run.is_none();
    let mut recordings = recordings.clone();
    loop {
        let looked = Instant::now();
        let run = recordings.open()?;
        let report = report_on(&run)?;
        let has_ended = report.state == RunState::Ended;
        let waits_for_next = may_be_old && has_ended;
        may_be_old = false;
        if waits_for_next && next_run_starts(&recordings, &run) {
            continue;
        }
        // A later launch into the folder must not take this one's place.
        if recordings.folders.len() == 1 {
            recordings.run = Some(run.id.clone());
        }
        if has_ended {
            return Ok(recordings);
        }
        let text = format!("{}\n{}\n\n", report.to_table(), recent_power(&run, &report)?);
        if !show(&text, stdout_is_taken)? {
            return Ok(recordings);
        }
        std::thread::sleep(interval.max(PAUSE_FACTOR * looked.elapsed()));
    }
}

/// A job that was started just before the command may not have recorded anything yet.
fn next_run_starts(recordings: &Recordings, ended: &Run) -> bool {
    let [folder] = &recordings.folders[..] else { return false };
    let began = Instant::now();
    while folder.is_dir() && began.elapsed() < NEXT_RUN_WITHIN {
        if runs_in(folder).is_ok_and(|runs| runs.last().is_some_and(|it| it.id != ended.id)) {
            return true;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    false
}

/// On a terminal, in the place of what was there. Returns whether anyone still reads.
fn show(text: &str, stdout_is_taken: bool) -> Result<bool> {
    if stdout_is_taken {
        super::print_stderr(text);
        return Ok(true);
    }
    let clear = if super::obeys_escapes(&std::io::stdout()) { "\x1b[H\x1b[J" } else { "" };
    super::print_if_read(format!("{clear}{text}"))
}

fn recent_power(run: &Run, report: &Report) -> Result<String> {
    let [_, longest] = RECENT;
    let mut steps = VecDeque::<Step>::new();
    run.replay_power(|step| {
        if step.watts().is_some() {
            steps.push_back(step);
            while steps[0].span.end + longest < step.span.end {
                steps.pop_front();
            }
        }
    })?;
    // A sensor that was lost long ago has no recent power.
    let end = steps.back().map(|last| last.span.end);
    let Some(end) = end.filter(|&end| seconds(end + 2 * RECENT[0]) > report.seconds) else {
        return Ok("Recent power: unknown.".to_owned());
    };
    let mean_over = |length: Nanos| {
        let window = Span::new(end.saturating_sub(length), end);
        let parts = || steps.iter().filter_map(|step| step.within(window));
        let joules: f64 = parts().filter_map(|step| step.joules).sum();
        let watts = joules / seconds(parts().map(|step| step.span.length()).sum());
        let length = significant(seconds(window.length()), 2);
        format!("{} over the last {length} s", number::watts(watts))
    };
    let mut means = RECENT.map(mean_over).to_vec();
    means.dedup();
    let simulated = if report.simulated { " (simulated)" } else { "" };
    Ok(format!("Recent power{simulated}: {}.", means.join(", ")))
}
