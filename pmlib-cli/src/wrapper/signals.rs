//! Signals, taken one at a time while they are blocked. No handler is ever installed.

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr;
use std::time::Duration;

/// A set of signals. All its methods are safe in a forked child.
#[derive(Clone, Copy)]
pub struct Signals(libc::sigset_t);

/// A signal that was taken, with its origin.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Received {
    pub signal: c_int,
    /// How it was sent, such as `SI_KERNEL` for a terminal's.
    pub code: c_int,
    pub sender: libc::pid_t,
}

impl Signals {
    pub fn all() -> Self {
        let mut all = Self::of([]);
        // SAFETY: the set is writable.
        unsafe { libc::sigfillset(&mut all.0) };
        all
    }

    pub fn of(signals: impl IntoIterator<Item = c_int>) -> Self {
        // SAFETY: a set is plain data, and all zeros is the empty one.
        let mut set = unsafe { zeroed() };
        for signal in signals {
            // SAFETY: the set is writable.
            unsafe { libc::sigaddset(&mut set, signal) };
        }
        Self(set)
    }

    /// The signals that end a monitor. SIGINT counts even where a script's `&` has it ignored, but
    /// `nohup` is obeyed.
    pub fn ending_a_monitor() -> Self {
        let always = [libc::SIGTERM, libc::SIGINT, libc::SIGUSR1, libc::SIGUSR2];
        Self::of(always.into_iter().chain((!is_ignored(libc::SIGHUP)).then_some(libc::SIGHUP)))
    }

    /// Those that wait to be taken.
    pub fn pending() -> Self {
        let mut pending = Self::of([]);
        // SAFETY: the set is writable.
        unsafe { libc::sigpending(&mut pending.0) };
        pending
    }

    pub fn blocked() -> Self {
        Self::of([]).mask(libc::SIG_BLOCK)
    }

    pub fn has(&self, signal: c_int) -> bool {
        // SAFETY: the set is initialised.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    /// Returns the mask as it was.
    fn mask(&self, how: c_int) -> Self {
        let mut before = Self::of([]);
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    pub fn block(self) -> Self {
        self.mask(libc::SIG_BLOCK);
        self
    }

    pub fn unblock(&self) {
        self.mask(libc::SIG_UNBLOCK);
    }

    pub fn block_no_others(&self) {
        self.mask(libc::SIG_SETMASK);
    }

    pub fn wait(&self) -> Received {
        loop {
            if let Some(received) = self.wait_for(Duration::from_secs(86_400)) {
                return received;
            }
        }
    }

    pub fn wait_for(&self, timeout: Duration) -> Option<Received> {
        // SAFETY: both structures are plain data. The sender's field is a number in every signal's.
        unsafe {
            let (mut info, mut time): (libc::siginfo_t, libc::timespec) = (zeroed(), zeroed());
            (time.tv_sec, time.tv_nsec) = (timeout.as_secs() as _, timeout.subsec_nanos() as _);
            let signal = libc::sigtimedwait(&self.0, &mut info, &time);
            (signal > 0).then(|| Received { signal, code: info.si_code, sender: info.si_pid() })
        }
    }
}

pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: `sigaction` is plain data, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn set_ignored(signal: c_int, ignored: bool) {
    // SAFETY: neither disposition runs any code.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

pub fn send(process: libc::pid_t, signal: c_int) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(process, signal) };
}
