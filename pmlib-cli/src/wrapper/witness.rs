//! Tells a signal that was sent to the wrapper from one that was sent to its whole process group.
//!
//! The two look the same to the wrapper, but the job already has the second kind. So an idle
//! child joins the group. Nobody knows its pid, so any signal that it gets went to the whole group.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::signals::{Received, Signals, send};

/// A scheduler signals a job's processes one by one, so the witness's copy may come a little later.
const GRACE: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(2);
const NAME: &std::ffi::CStr = c"signal-witness";

/// The idle child, and the socket over which the wrapper asks it which signals it got.
pub struct Witness {
    process: libc::pid_t,
    socket: UnixStream,
}

impl Witness {
    /// All signals must be blocked.
    pub fn start() -> Option<Self> {
        let (socket, far_end) = UnixStream::pair().ok()?;
        socket.set_read_timeout(Some(TIMEOUT)).ok()?;
        let arguments = argument_memory();
        let descriptors = open_descriptors().unwrap_or_else(|| vec![0, 1, 2, socket.as_raw_fd()]);
        // SAFETY: the child makes only system calls, and never returns.
        match unsafe { libc::fork() } {
            -1 => None,
            0 => {
                take_another_name(arguments);
                for descriptor in descriptors.iter().filter(|&&it| it != far_end.as_raw_fd()) {
                    // SAFETY: their owners never run again in this process.
                    unsafe { libc::close(*descriptor) };
                }
                answer_queries(&far_end)
            }
            process => Some(Self { process, socket }),
        }
    }

    /// Whether it got the same signal from the same sender. `None` if it doesn't answer.
    pub fn also_got(&mut self, received: Received) -> Option<bool> {
        self.socket.write_all(&received.signal.to_ne_bytes()).ok()?;
        let mut sender = [0; 4];
        self.socket.read_exact(&mut sender).ok()?;
        Some(libc::pid_t::from_ne_bytes(sender) == received.sender)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        send(self.process, libc::SIGKILL);
        // SAFETY: no status is asked for.
        unsafe { libc::waitpid(self.process, std::ptr::null_mut(), 0) };
    }
}

/// Answers each signal number with its sender, or -1, until the wrapper is gone.
fn answer_queries(mut socket: &UnixStream) -> ! {
    let mut signal = [0; 4];
    while socket.read_exact(&mut signal).is_ok() {
        let received = Signals::of([libc::c_int::from_ne_bytes(signal)]).wait_for(GRACE);
        let _ = socket.write_all(&received.map_or(-1, |it| it.sender).to_ne_bytes());
    }
    // SAFETY: unlike `exit`, it runs none of the wrapper's code.
    unsafe { libc::_exit(0) }
}

fn open_descriptors() -> Option<Vec<RawFd>> {
    let entries = std::fs::read_dir("/proc/self/fd").ok()?;
    Some(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

/// Where the command line lies: fields 48 and 49 of `/proc/self/stat`.
fn argument_memory() -> Option<(usize, usize)> {
    let status = std::fs::read_to_string("/proc/self/stat").ok()?;
    let mut fields = status.rsplit(')').next()?.split_whitespace().skip(45).map(str::parse);
    let (start, end): (usize, usize) = (fields.next()?.ok()?, fields.next()?.ok()?);
    (start > 0 && end > start + NAME.count_bytes()).then_some((start, end - start))
}

/// A signal for every process called `pmlib` must miss the witness, as it misses the job.
fn take_another_name(arguments: Option<(usize, usize)>) {
    // SAFETY: the name ends in NUL. The kernel says that the command line lies there, in writable
    // memory that is longer than the name, and this process never reads it again.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, NAME.as_ptr());
        // This hides `/proc/PID/exe`, which `pidof` goes by.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        if let Some((start, length)) = arguments {
            let start = std::ptr::with_exposed_provenance_mut::<libc::c_char>(start);
            start.write_bytes(0, length);
            start.copy_from_nonoverlapping(NAME.as_ptr(), NAME.count_bytes());
        }
    }
}
