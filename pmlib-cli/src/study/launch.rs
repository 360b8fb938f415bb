//! Runs a study's command for one value, in a folder of its own.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::monitor::NodeMonitor;
use crate::wrapper::is_ignored;

/// In a run's folder, beside the command's own recordings: what it printed.
const OUTPUT: &str = "output.txt";
/// In a run's folder: a recording of this node, for a command that makes none.
pub const THIS_NODE: &str = "this-node";

/// How long a command has to end in good order after it was told to.
const GRACE: Duration = Duration::from_secs(10);

/// Runs a study's command with a value in place of `{}`, and stops it if the study is interrupted.
pub struct Launcher {
    template: Vec<OsString>,
    /// The signal that has asked the study to stop, or 0.
    interruption: Arc<AtomicUsize>,
}

/// How one run of the command ended.
pub enum Ending {
    Succeeded,
    /// Its time was up.
    Stopped,
    /// How, and the last line that it printed.
    Failed(String),
}

impl Launcher {
    pub fn new(template: &[OsString]) -> Result<Self> {
        ensure!(
            template.iter().any(|word| substitute(word, "") != *word),
            "the command has no {{}}: put {{}} where the value belongs"
        );
        let interruption = Arc::new(AtomicUsize::new(0));
        // Under `nohup`, a hang-up must stay harmless to the study and to its commands.
        for signal in
            [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(|&it| !is_ignored(it))
        {
            signal_hook::flag::register_usize(signal, interruption.clone(), signal as usize)?;
        }
        Ok(Self { template: template.to_vec(), interruption })
    }

    /// Runs the command until it ends or `limit` is up, and calls `on_poll` at each poll.
    /// An interruption is an error, whatever the command makes of it.
    pub fn run(
        &self,
        value: &str,
        folder: &Path,
        limit: Option<Duration>,
        mut on_poll: impl FnMut(),
    ) -> Result<Ending> {
        self.check_interruption()?;
        let log = fs::create_dir_all(folder)
            .and_then(|()| File::create(folder.join(OUTPUT)))
            .with_context(|| format!("can't write in {}", folder.display()))?;
        let words: Vec<_> = self.template.iter().map(|word| substitute(word, value)).collect();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("PMLIB_OUTPUT", std::path::absolute(folder)?);
        // In a group of its own, all that the command starts can be stopped with it.
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0);
        // If the study is killed outright, its command must not go on beside a later run.
        let end_with_study = || {
            // SAFETY: this `prctl` takes no pointers.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong) };
            Ok(())
        };
        // SAFETY: the closure makes one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(end_with_study) };

        let monitor =
            NodeMonitor::start(Some(&folder.join(THIS_NODE)), &words[0].to_string_lossy())?;
        let started = Instant::now();
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => {
                return Ok(Ending::Failed(format!("can't start {}: {error}", words[0].display())));
            }
        };
        let status = loop {
            let status = child.try_wait()?;
            let is_up = limit.is_some_and(|limit| started.elapsed() >= limit);
            if status.is_some() || is_up || self.interruption.load(Relaxed) != 0 {
                break status;
            }
            on_poll();
            // The run's time is then right to a thousandth, at little cost.
            std::thread::sleep(
                (started.elapsed() / 1000)
                    .clamp(Duration::from_micros(500), Duration::from_millis(50)),
            );
        };
        let monitored = monitor.finish();
        if status.is_none() {
            stop(&child);
        }
        self.check_interruption()?;
        monitored?;
        Ok(match status {
            None => Ending::Stopped,
            Some(status) if status.success() => Ending::Succeeded,
            Some(status) => Ending::Failed(describe(status, &folder.join(OUTPUT))),
        })
    }

    fn check_interruption(&self) -> Result<()> {
        match self.interruption.load(Relaxed) {
            0 => Ok(()),
            signal => bail!("interrupted by signal {signal}"),
        }
    }
}

pub(super) fn substitute(word: &OsString, value: &str) -> OsString {
    let (mut rest, mut filled) = (word.as_bytes(), Vec::new());
    while let Some(at) = rest.windows(2).position(|pair| pair == b"{}") {
        filled.extend([&rest[..at], value.as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    OsString::from_vec([&filled, rest].concat())
}

/// Asks the command's whole group to end, and ends what is left after the time of grace.
fn stop(child: &Child) {
    let group = child.id() as libc::pid_t;
    // SAFETY: `killpg` takes no pointers, and a group's number isn't reused while it has members.
    let send = |signal| unsafe { libc::killpg(group, signal) } == 0;
    // SAFETY: a null status is allowed, and only members of the command's group are waited for.
    let reap = || unsafe { libc::waitpid(-group, std::ptr::null_mut(), libc::WNOHANG) } > 0;
    // A container's first process may leave orphans unreaped, and they would count as running.
    // SAFETY: this `prctl` takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) };
    let deadline = Instant::now() + GRACE;
    send(libc::SIGTERM);
    while reap() || send(0) {
        if Instant::now() > deadline {
            send(libc::SIGKILL);
            break;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn describe(status: ExitStatus, output: &Path) -> String {
    let mut tail = Vec::new();
    if let Ok(mut file) = File::open(output) {
        // A shorter file is read from its start.
        let _ = file.seek(SeekFrom::End(-200));
        let _ = file.take(200).read_to_end(&mut tail);
    }
    match String::from_utf8_lossy(&tail).lines().rfind(|line| !line.trim().is_empty()) {
        Some(line) => format!("{status}, after `{}`", line.trim()),
        None => status.to_string(),
    }
}
