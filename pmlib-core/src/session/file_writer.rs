//! The thread that writes the recording. A slow file system holds up nothing else.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::host::descriptor::{pause_before_reopening, take_own_table};
use crate::host::lock;
use crate::host::thread::helpers_panic;
use crate::host::timed_thread::TimedThread;
use crate::recording::Writer;
use crate::sharing::Receipt;

/// About half an hour of a busy node, or a full trace.
const MOST_WAITING_BYTES: usize = 32 << 20;

/// What the writer's thread shares with those who feed it.
#[derive(Default)]
struct Queue {
    frames: Vec<u8>,
    /// To be confirmed once `frames` are written.
    receipt: Option<Receipt>,
    is_writing: bool,
    is_closed: bool,
    bytes_written: u64,
    fault: Option<String>,
}

/// Queues frames for the thread that appends them to the recording.
pub struct FileWriter {
    shared: Arc<(Mutex<Queue>, Condvar)>,
    thread: Option<TimedThread<()>>,
    has_stalled: bool,
}

impl FileWriter {
    pub fn start(path: PathBuf) -> Self {
        let shared = Arc::new((Mutex::new(Queue::default()), Condvar::new()));
        let kept = shared.clone();
        let thread = TimedThread::start("pmlib-writer", move || write_all(&path, &kept.0, &kept.1));
        if let Err(error) = &thread {
            lock(&shared.0).fault = Some(format!("cannot start a thread: {error}"));
        }
        Self { shared, thread: thread.ok(), has_stalled: false }
    }

    /// Notes the first fault. Later records are still tried: a full disk may get room again.
    pub fn fail(&self, why: String) {
        lock(&self.shared.0).fault.get_or_insert(why);
    }

    pub fn send(&self, mut frames: Vec<u8>, receipt: Option<Receipt>) {
        let mut queue = lock(&self.shared.0);
        if self.thread.is_none() || queue.frames.len() > MOST_WAITING_BYTES {
            queue.fault.get_or_insert("the file system could not keep up".to_owned());
        } else if !frames.is_empty() {
            queue.frames.append(&mut frames);
            queue.receipt = receipt.or(queue.receipt.take());
            self.shared.1.notify_all();
        }
    }

    /// Waits until all is written. Once that has taken too long, it never waits again.
    pub fn wait(&mut self, timeout: Duration) {
        let (queue, changed) = &*self.shared;
        let timeout = if self.has_stalled { Duration::ZERO } else { timeout };
        let is_busy = |queue: &mut Queue| queue.is_writing || !queue.frames.is_empty();
        let waited = changed.wait_timeout_while(lock(queue), timeout, is_busy);
        self.has_stalled = waited.unwrap_or_else(PoisonError::into_inner).1.timed_out();
        if self.has_stalled {
            let stalled = format!("the file system did not answer within {} s", timeout.as_secs());
            self.fail(helpers_panic().unwrap_or(stalled));
        }
    }

    /// Returns the bytes written, and why the recording is not whole.
    pub fn close(mut self, timeout: Duration) -> (u64, Option<String>) {
        self.wait(timeout);
        lock(&self.shared.0).is_closed = true;
        self.shared.1.notify_all();
        // Closing a file may wait for the file system too.
        if let Some(thread) = self.thread.take()
            && !self.has_stalled
        {
            let _ = thread.finish(timeout);
        }
        let queue = lock(&self.shared.0);
        (queue.bytes_written, queue.fault.clone())
    }
}

/// The writer's thread. It opens the file again if that was lost, or closed by the host, which can
/// happen only where the thread has no table of descriptors to itself.
fn write_all(path: &Path, queue: &Mutex<Queue>, changed: &Condvar) {
    take_own_table();
    let mut writer: Option<Writer> = None;
    loop {
        let waited = changed.wait_while(lock(queue), |it| it.frames.is_empty() && !it.is_closed);
        let mut waiting = waited.unwrap_or_else(PoisonError::into_inner);
        let (frames, receipt) = (std::mem::take(&mut waiting.frames), waiting.receipt.take());
        if frames.is_empty() {
            return;
        }
        waiting.is_writing = true;
        drop(waiting);

        let loss = writer.as_ref().and_then(|writer| writer.check(path).err());
        let was_closed = writer.as_ref().is_some_and(Writer::was_closed);
        if was_closed {
            pause_before_reopening();
        }
        if loss.is_some() || was_closed {
            writer = None;
        }
        let append = |mut writer: Writer| writer.append(&frames).map(|()| writer);
        let written = writer.take().map_or_else(|| Writer::open(path), Ok).and_then(append);
        let mut done = lock(queue);
        done.fault = done.fault.take().or(loss);
        match written {
            Ok(open) => {
                writer = Some(open);
                done.bytes_written += frames.len() as u64;
                if let Some(receipt) = receipt {
                    receipt.confirm();
                }
            }
            Err(error) => {
                done.fault.get_or_insert(format!("cannot write {}: {error}", path.display()));
            }
        }
        done.is_writing = false;
        changed.notify_all();
    }
}
