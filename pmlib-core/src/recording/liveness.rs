//! Tells a job that is still running from one that was killed.

use std::path::Path;
use std::time::Duration;

use super::index::{NodeRecording, RecordedProcess};
use crate::clock::{self, Nanos, SECOND, seconds};
use crate::host::identity::boot_id;
use crate::host::procfs::{Process, is_being_killed, pid_namespace, shows_our_pids};
use crate::report::{NodeFacts, RunState};

/// A running job's last record is younger than this, if the clocks and the file system are prompt.
const FRESH: Nanos = 6 * SECOND;
/// A network file system may hold a running job's records back for much of this.
const STALE: Nanos = 120 * SECOND;

impl NodeRecording {
    /// Adds a note if some process did not finish, and sets whether the job may still be running.
    pub(super) fn note_unfinished(&self, facts: &mut NodeFacts) {
        let mut unfinished = self.processes.iter().filter(|it| !it.finished).peekable();
        if unfinished.peek().is_none() {
            return;
        }
        let here = if shows_our_pids() { Some((boot_id(), pid_namespace())) } else { None };
        let states: Vec<_> = unfinished.map(|it| (self.state_of(it, &here), it.life.end)).collect();
        for (state, words) in [
            (RunState::Running, "the job is still running; its recording has reached"),
            (RunState::Silent, "a process was killed, or its records are late; they end"),
            (RunState::Ended, "a process was killed; its recording ends"),
        ] {
            if let Some(last) = states.iter().filter(|it| it.0 == state).map(|it| it.1).max() {
                let into = seconds(last - self.span().start);
                facts.add_note(format!("{words} {into:.1} s into the job"));
                facts.summary.state = facts.summary.state.max(state);
            }
        }
    }

    /// `here` is the boot and the pid namespace whose processes can be looked up.
    fn state_of(&self, process: &RecordedProcess, here: &Option<(String, u64)>) -> RunState {
        let header = &process.header;
        if process.has_ending {
            return RunState::Ended;
        }
        if let Some((boot, namespace)) = here
            && *namespace != 0
            && (boot, *namespace) == (&header.boot, header.pid_namespace)
            && let Some(is_alive) = is_alive(header.pid, header.start)
        {
            return if is_alive { RunState::Running } else { RunState::Ended };
        }
        let last_record = header.unix_start.saturating_add(process.life.length());
        let is_old = |(path, _): &(std::path::PathBuf, u64)| {
            let age = path.metadata().and_then(|it| it.modified()).map(|it| it.elapsed());
            matches!(age, Ok(Ok(age)) if age > Duration::from_nanos(STALE))
        };
        match clock::unix_now().abs_diff(last_record) {
            ..FRESH => RunState::Running,
            STALE.. if self.files.paths.iter().all(is_old) => RunState::Ended,
            _ => RunState::Silent,
        }
    }
}

/// Whether the process that had this pid at `start` still runs. `None` if `hidepid` may hide it.
fn is_alive(pid: u64, start: Nanos) -> Option<bool> {
    let pid = i32::try_from(pid).ok().filter(|&pid| pid > 0)?;
    match Process::read(Path::new("/proc"), pid as u32) {
        Some(found) => Some(
            !found.has_ended
                && !is_being_killed(pid as u32)
                && found.start <= start + clock::time_suspended() + SECOND,
        ),
        // SAFETY: `getpgid` only returns a number.
        None => (unsafe { libc::getpgid(pid) } < 0).then_some(false),
    }
}
