//! What this process was started with, for the job to have in its turn.
//!
//! Before `main`, Rust's runtime ignores SIGPIPE and opens `/dev/null` on closed standard streams.
//! So the state is noted earlier still.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

use super::signals::{Signals, is_ignored, set_ignored};

/// The signals whose disposition this process changes.
const CHANGED: [libc::c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];

/// The signal mask, dispositions and standard streams at the process's start.
struct Inheritance {
    blocked: Signals,
    ignored: [bool; 2],
    closed: [bool; 3],
}

static AT_START: OnceLock<Inheritance> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_THE_RUNTIME: extern "C" fn() = note;

extern "C" fn note() {
    // SAFETY: this only asks about a descriptor.
    let closed = [0, 1, 2].map(|stream| unsafe { libc::fcntl(stream, libc::F_GETFD) } < 0);
    let (blocked, ignored) = (Signals::blocked(), CHANGED.map(is_ignored));
    let _ = AT_START.set(Inheritance { blocked, ignored, closed });
}

/// Puts it all back. It is safe between `fork` and `exec`.
pub fn restore() {
    let Some(start) = AT_START.get() else { return };
    for stream in (0..3).filter(|&stream| start.closed[stream]) {
        // SAFETY: it is the runtime's `/dev/null`, which nothing uses before `exec`.
        unsafe { libc::close(stream as libc::c_int) };
    }
    CHANGED.into_iter().zip(start.ignored).for_each(|(signal, was)| set_ignored(signal, was));
    start.blocked.block_no_others();
}

/// Leaves input and output to the job, so that a pipe's other end sees when the job closes them.
pub fn let_go_of_streams(keep_stdout: bool) {
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else { return };
    let last = if keep_stdout { libc::STDIN_FILENO } else { libc::STDOUT_FILENO };
    for stream in libc::STDIN_FILENO..=last {
        // SAFETY: both are open, and the standard stream stays so.
        unsafe { libc::dup2(null.as_raw_fd(), stream) };
    }
}
