//! Runs the command, and stands in for it: signals go down to it, and stops and the status come up.
//!
//! It stays in the wrapper's process group, so the terminal and launchers treat it as they would
//! with no wrapper.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::Command;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use pmlib_core::internal::host::spawn_helper;

use super::inheritance;
use super::signals::{Received, Signals, is_ignored, send, set_ignored};
use super::witness::Witness;
use crate::output;

/// How the command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Exited(u8),
    Signalled(u8),
    NotStarted(io::ErrorKind),
}

impl Status {
    /// As a shell gives it.
    pub fn code(self) -> u8 {
        match self {
            Self::Exited(code) => code,
            Self::Signalled(signal) => 128 | signal,
            Self::NotStarted(io::ErrorKind::NotFound) => 127,
            Self::NotStarted(_) => 126,
        }
    }
}

/// The running command, and the state of job control between it and the wrapper.
pub struct Job {
    process: libc::pid_t,
    witness: Option<Witness>,
    /// The signal that stopped the job, while it is stopped.
    stopped_by: Option<c_int>,
    /// The signal that asked the wrapper to stop, until it continues.
    asked_to_stop: Option<c_int>,
    /// The wrapper passed on a stop, so the job's continuing is its duty too.
    owes_continue: bool,
}

impl Job {
    /// All signals must be blocked.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // While it is ignored, the kernel throws children's statuses away.
        set_ignored(SIGCHLD, false);
        let wrapper = std::process::id();
        // SAFETY: the closure makes only system calls.
        unsafe {
            command.pre_exec(move || {
                // SIGKILL can't be caught and passed on, but it was meant for the job.
                if std::process::id() != wrapper {
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                    if parent_id() != wrapper {
                        libc::_exit(128 + libc::SIGKILL);
                    }
                }
                inheritance::restore();
                Ok(())
            });
        }
        // The witness must exist before the job can signal its own group.
        let mut witness = Witness::start();
        let early = Signals::pending();
        let process = command.spawn()?.id() as libc::pid_t;
        // What came before there was a job can't have reached it.
        for signal in (1..=libc::SIGRTMAX()).filter(|&it| early.has(it) && ends_by_default(it)) {
            if let Some(received) = Signals::of([signal]).wait_for(Duration::ZERO) {
                // Asking takes the witness's copy, which would else match a later signal.
                if let Some(witness) = &mut witness {
                    witness.also_got(received);
                }
                send(process, signal);
            }
        }
        Ok(Self { process, witness, stopped_by: None, asked_to_stop: None, owes_continue: false })
    }

    pub fn wait(mut self) -> Status {
        loop {
            if let Some(status) = self.catch_up() {
                return status;
            }
            if let Some(signal) = self.stop_to_mirror()
                && let Some(status) = self.stop_too(signal)
            {
                return status;
            }
            let received = Signals::all().wait();
            let is_child_status = received.signal == SIGCHLD && received.code > 0;
            let is_own_doing = received.sender as u32 == std::process::id();
            if !is_child_status && !is_own_doing {
                self.pass_on(received);
            }
        }
    }

    /// Takes in what has happened to the job. Returns its status if it has ended.
    fn catch_up(&mut self) -> Option<Status> {
        let (mut status, options) = (0, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED);
        // SAFETY: `status` is writable.
        while unsafe { libc::waitpid(self.process, &mut status, options) } > 0 {
            if libc::WIFEXITED(status) {
                return Some(Status::Exited(libc::WEXITSTATUS(status) as u8));
            } else if libc::WIFSIGNALED(status) {
                return Some(Status::Signalled(libc::WTERMSIG(status) as u8));
            }
            self.stopped_by = libc::WIFSTOPPED(status).then(|| libc::WSTOPSIG(status));
        }
        None
    }

    fn pass_on(&mut self, received: Received) {
        let signal = received.signal;
        let mut must_forward = !self.went_to_the_group(received) || !self.is_in_our_group();
        if [SIGTSTP, SIGTTIN, SIGTTOU].contains(&signal) {
            self.asked_to_stop = Some(signal);
            self.owes_continue |= must_forward;
        } else if signal == SIGCONT {
            self.asked_to_stop = None;
            must_forward |= self.owes_continue;
            self.owes_continue = false;
        }
        if must_forward {
            send(self.process, signal);
        }
    }

    fn went_to_the_group(&mut self, received: Received) -> bool {
        let answer = self.witness.as_mut().and_then(|witness| witness.also_got(received));
        let (Some(answer), Some(witness)) = (answer, &mut self.witness) else {
            self.witness = None;
            return received.code == libc::SI_KERNEL && received.signal != libc::SIGHUP;
        };
        // A repeat that came meanwhile may have merged with the first in the witness.
        if answer
            && received.signal < libc::SIGRTMIN()
            && let Some(repeat) = Signals::of([received.signal]).wait_for(Duration::ZERO)
        {
            witness.also_got(repeat);
        }
        answer
    }

    fn is_in_our_group(&self) -> bool {
        // SAFETY: neither call touches memory.
        unsafe { libc::getpgid(self.process) == libc::getpgrp() }
    }

    /// A shell must see the wrapper stop when the job does. But whoever stops only the job will
    /// continue only the job, and then the wrapper must be awake.
    fn stop_to_mirror(&self) -> Option<c_int> {
        let stopped_by = self.stopped_by?;
        let suspended_itself = || stopped_by != SIGSTOP && has_the_terminal();
        self.asked_to_stop.or_else(|| suspended_itself().then_some(stopped_by))
    }

    /// Returns once the wrapper is continued, or with the status if the job has ended.
    fn stop_too(&mut self, signal: c_int) -> Option<Status> {
        if Signals::pending().has(SIGCONT) {
            return None;
        }
        // The stop is blocked, so a SIGCONT from now on cancels it. An earlier one has woken the job.
        send(std::process::id() as libc::pid_t, signal);
        let status = self.catch_up();
        if status.is_none() && self.stopped_by.is_some() {
            self.stopped_by = None;
            let stop = Signals::of([signal]);
            stop.unblock();
            stop.block();
        }
        status
    }
}

/// Where there are too few descriptors, processes or bytes for both, the job takes the wrapper's
/// place. `command` has failed to start because of `why`. Returns only with an error.
pub fn run_unmeasured(command: &mut Command, why: io::Error) -> io::Error {
    if !matches!(
        why.raw_os_error(),
        Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN | libc::ENOMEM)
    ) {
        return why;
    }
    output::warning(format_args!(
        "{why}; the command runs unmeasured. `ulimit -a` shows the limits"
    ));
    command.exec()
}

/// From now on a signal ends the wrapper, with the job's status. One that comes with the job's end
/// was meant for the job: a scheduler signals a step's processes one by one.
pub fn end_at_a_signal(status: Status) {
    let ended = Instant::now();
    let _ = spawn_helper("pmlib-signals", move || {
        loop {
            let Received { signal, sender, .. } = Signals::all().wait();
            let is_meant = ends_by_default(signal)
                && !is_ignored(signal)
                && sender as u32 != std::process::id();
            if is_meant && ended.elapsed() > Duration::from_millis(500) {
                // An ordinary end takes less, and its report is worth that wait.
                std::thread::sleep(Duration::from_secs(2).saturating_sub(ended.elapsed()));
                // SAFETY: unlike `exit`, it runs nothing that another thread may be in the way of.
                unsafe { libc::_exit(status.code().into()) };
            }
        }
    });
}

fn ends_by_default(signal: c_int) -> bool {
    ![SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, libc::SIGWINCH, libc::SIGURG].contains(&signal)
}

fn has_the_terminal() -> bool {
    // SAFETY: the descriptor is open, and neither call touches memory.
    File::open("/dev/tty")
        .is_ok_and(|it| unsafe { libc::tcgetpgrp(it.as_raw_fd()) == libc::getpgrp() })
}
