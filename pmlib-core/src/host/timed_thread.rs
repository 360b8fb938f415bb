//! Work on a helper thread that is waited for only so long.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::lock;
use super::thread::{Helper, note_panic, spawn_helper};

/// A helper thread whose result is waited for with a timeout. If it is stuck, it is left behind.
pub struct TimedThread<T> {
    thread: Helper,
    result: Arc<(Mutex<Option<io::Result<T>>>, Condvar)>,
}

impl<T: Send + 'static> TimedThread<T> {
    pub fn start(name: &str, work: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        let result = Arc::new((Mutex::new(None), Condvar::new()));
        let shared = result.clone();
        let thread = spawn_helper(name, move || {
            let value = catch_unwind(AssertUnwindSafe(work));
            *lock(&shared.0) = Some(value.map_err(|panic| io::Error::other(note_panic(panic))));
            shared.1.notify_one();
        })?;
        Ok(Self { thread, result })
    }

    /// An error if the thread panicked, or is still busy after `timeout` and is left behind.
    pub fn finish(self, timeout: Duration) -> io::Result<T> {
        self.finish_while(timeout, || 0)
    }

    /// The same, but it waits on for as long as `progress` changes within each `timeout`.
    pub fn finish_while(self, timeout: Duration, progress: impl Fn() -> u64) -> io::Result<T> {
        let (result, done) = &*self.result;
        loop {
            let before = progress();
            let waited = done.wait_timeout_while(lock(result), timeout, |it| it.is_none());
            if let Some(value) = waited.unwrap_or_else(PoisonError::into_inner).0.take() {
                self.thread.join();
                return value;
            }
            if progress() == before {
                let why = format!("no answer within {} s", timeout.as_secs_f32());
                return Err(io::Error::new(io::ErrorKind::TimedOut, why));
            }
        }
    }
}

/// Does `work` on a helper thread, where SIGPIPE and SIGXFSZ are blocked and a stuck call can be
/// left behind. Where no thread can be started, it is done on this one.
pub fn in_background<T: Send + 'static>(
    timeout: Duration,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    in_background_while(timeout, || 0, work)
}

/// See [`TimedThread::finish_while`].
pub fn in_background_while<T: Send + 'static>(
    timeout: Duration,
    progress: impl Fn() -> u64,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let work = Arc::new(Mutex::new(Some(work)));
    let run = move || lock(&work).take().map_or(Err(io::ErrorKind::Other.into()), |work| work());
    match TimedThread::start("pmlib-io", run.clone()) {
        Ok(thread) => thread.finish_while(timeout, progress)?,
        Err(_) => run(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_named_and_not_taken_for_a_stall() {
        let failed = in_background::<()>(Duration::from_secs(60), || panic!("slot 7 is missing"));
        assert!(failed.unwrap_err().to_string().ends_with("please report: slot 7 is missing"));
    }
}
