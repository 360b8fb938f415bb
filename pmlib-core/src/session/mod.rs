//! One process's measuring, from its start to its report.

mod accounting;
mod backlog;
mod file_writer;
mod header;
mod leaving;
mod recorder;
mod so_far;
mod window;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

pub use header::Purpose;
pub use so_far::RegionSoFar;
pub use window::OwnWindow;

use crate::clock::{self, Nanos, SECOND};
use crate::group::Group;
use crate::host::futex::Futex;
use crate::host::identity::{digest, host_name, process_group, unique_number};
use crate::host::lock;
use crate::host::output::FILE_TIMEOUT;
use crate::host::thread::{MaskedTraps, note_panic};
use crate::host::timed_thread::TimedThread;
use crate::launch::Launch;
use crate::marks::{Marker, RegionError, Registry, SharedSlots};
use crate::node::Node;
use crate::process::{Header, Role};
use crate::recording::{Record, Series, Writer};
use crate::report::{NodeFigures, Summary};
use crate::sampler::Sampler;
use crate::settings::Config;
use crate::sharing::Sharing;
use crate::timeline::Span;
use accounting::Accounting;
use leaving::{Departure, wait_until};
use so_far::Preview;

/// A process's measuring. It samples the sensors and keeps the account on background threads, from
/// [`Session::start`] to [`Session::finish`].
pub struct Session {
    shared: Arc<SessionState>,
    header: Header,
    accounting_thread: Mutex<Option<TimedThread<()>>>,
}

/// What the accounting thread shares with the program's threads.
struct SessionState {
    accounting: Mutex<Accounting>,
    /// Under a lock of its own, so that asking for it never waits for a round.
    preview: Mutex<Preview>,
    registry: Arc<Registry>,
    group: Arc<Group>,
    /// The last samples are in, and the rounds are to stop.
    is_over: AtomicBool,
    /// What the accounting thread is to do before it ends.
    last_task: OnceLock<fn()>,
    /// A futex that is woken when the accounting thread has ended, or if it could not start.
    has_ended: AtomicU64,
}

/// What a process leaves when it has finished.
pub struct Outcome {
    pub header: Header,
    pub life: Span,
    /// The same in all processes whose `figures` come from one account.
    pub account: u64,
    /// Worked out when first needed, since most ranks of a job never need them.
    pub figures: LazyLock<NodeFigures, Box<dyn FnOnce() -> NodeFigures + Send>>,
    /// Why the recording is not whole. The report says so too.
    pub recording_fault: Option<String>,
    /// This process's part of the node's file.
    pub bytes_recorded: u64,
    /// No other process of the run was still measuring on this node.
    pub was_last: bool,
}

impl Outcome {
    pub fn summary(&self) -> Summary {
        let mut summary = self.figures.clone().summary();
        self.recording_fault.iter().for_each(|fault| summary.add_note(fault.clone()));
        summary
    }
}

/// Processes share a sampler, an account and a recording if they agree on this.
fn group_key(config: &Config, launch: &Launch, has_sensor: bool) -> u64 {
    /// Names a process and its forked children, which inherit it.
    static FAMILY: AtomicU64 = AtomicU64::new(0);
    let _ = FAMILY.compare_exchange(0, unique_number(), Relaxed, Relaxed);
    // A run is "one command with all that it starts", and they have one process group. With neither
    // a real sensor nor a recording, programs that merely run side by side have nothing to share.
    let shares = config.output.is_some() || (has_sensor && !config.is_simulated());
    let family = config.family.as_ref().map_or(FAMILY.load(Relaxed), digest);
    let command = if shares { process_group() as u64 } else { family };
    let owner = launch.run.clone().or_else(|| launch.job.clone()).ok_or(command);
    // A group's evidence must stand in order in one file, and the file's name has the host's.
    let file = config.output.as_ref().map(|folder| (folder, host_name()));
    digest((config.node_key(), owner, config.interval, file))
}

/// Joins first, so that one process can look for the GPUs on behalf of all.
fn join_and_discover(config: &Config, launch: &Launch) -> (Arc<Group>, Node) {
    let [key, without_sensor] = [true, false].map(|it| group_key(config, launch, it));
    let group = Arc::new(Group::join(key));
    let node = Node::discover_in(config, Some(group.clone()));
    if node.coverage.is_some() || key == without_sensor {
        return (group, node);
    }
    group.leave(false);
    (Arc::new(Group::join(without_sensor)), node)
}

impl Session {
    /// Never fails: with no sensor, no shared memory or no folder, it measures what it can and says so.
    pub fn start(config: &Config, purpose: Purpose) -> Self {
        let _masked = MaskedTraps::new();
        let (group, node) = join_and_discover(config, &purpose.launch);
        let node = Arc::new(node);
        let (sharing, team) = (Sharing::new(group.clone()), purpose.team);
        let mut header = header::describe(&node, config, purpose, group.token());
        let shared_slots = if header.role == Role::Instrumented && sharing.is_shared {
            let area = group.own_area(SharedSlots::WORDS);
            // Leaked, because threads may still be marking when the session is gone.
            area.map(|words| SharedSlots::new(Box::leak(Box::new(words))))
        } else {
            None
        };
        let file = config.output.as_ref().map(|it| Writer::path(it, &header.run, &header.host));
        let registry = Arc::new(Registry::new(config.trace && file.is_some(), shared_slots));
        let sampler = Sampler::start(node, group.clone(), config.interval);
        (header.streams, header.group) = (sampler.streams(), sharing.token);
        (header.start, header.unix_start) = (clock::now(), clock::unix_now());

        let parts = (sampler, group.clone(), sharing);
        let accounting =
            Mutex::new(Accounting::new((header.clone(), team), parts, registry.clone(), file));
        let (preview, is_over, last_task, has_ended) = Default::default();
        let shared = Arc::new(SessionState {
            accounting,
            preview,
            registry,
            group,
            is_over,
            last_task,
            has_ended,
        });
        let kept = shared.clone();
        let accounting_thread = TimedThread::start("pmlib-account", move || kept.serve());
        if accounting_thread.is_err() {
            shared.has_ended.fetch_add(1, Release);
        }
        Self { shared, header, accounting_thread: Mutex::new(accounting_thread.ok()) }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub(crate) fn new_marker(&self) -> Marker {
        Marker::new(self.shared.registry.clone())
    }

    pub(crate) fn new_task_marker(&self) -> Marker {
        Marker::for_a_task(self.shared.registry.clone())
    }

    /// Adds points to the recording, if there is one.
    pub fn record_series(&self, series: &Series) {
        let Accounting { recorder, sharing, .. } = &mut *lock(&self.shared.accounting);
        if let Some(recorder) = recorder {
            recorder.put(sharing.process, Record::Series(series));
        }
    }

    /// Waits until the sensors have reported on all that came before `time`, or have been given up on.
    fn wait_for_samples(&self, time: Nanos) {
        wait_until(Nanos::MAX, || {
            self.shared.is_over.load(Acquire)
                || lock(&self.shared.accounting).has_samples_past(time)
        });
    }

    /// A region's figures from the latest preview or, with `wait`, from a new one that reaches up
    /// to now.
    pub(crate) fn so_far(&self, path: &str, wait: bool) -> Result<RegionSoFar, RegionError> {
        let _masked = MaskedTraps::new();
        let (shared, asked) = (&self.shared, clock::now());
        let region = shared.registry.find(path).ok_or(RegionError::UnknownPath)?;
        if wait {
            self.wait_for_samples(asked);
            wait_until(SECOND, || {
                let mut accounting = lock(&shared.accounting);
                let records = accounting.sharing.is_leader();
                accounting.ending.is_some() || accounting.all_have_posted_until(asked, records)
            });
        }
        let is_stale = lock(&shared.preview).is_stale(asked);
        if wait || is_stale {
            shared.renew_preview(wait.then_some(asked))?;
        }
        let mut preview = lock(&shared.preview);
        if !wait {
            let was_wanted = preview.next(asked).is_some();
            preview.asked_at = Some(asked);
            if !was_wanted {
                shared.group.futex().wake_all();
            }
        }
        Ok(preview.of(region, &shared.registry, clock::now(), self.header.simulated))
    }

    /// Has the accounting thread do `task`, and waits for it until `deadline`. It neither allocates nor
    /// takes a lock, so a signal handler may have interrupted this thread anywhere.
    pub(crate) fn run_last_task(&self, task: fn(), deadline: Nanos) {
        let shared = &self.shared;
        if !shared.registry.closed.load(Acquire) && shared.last_task.set(task).is_ok() {
            shared.group.futex().wake_all();
            let ended = Futex(&shared.has_ended);
            while ended.wake_count() == 0 && clock::now() < deadline {
                ended.sleep_until(0, deadline);
            }
        }
    }

    /// Waits for the last samples, which takes up to a sensor's greatest age and one update, and
    /// completes the recording. `None` if that was done before.
    pub fn finish(&self) -> Option<Outcome> {
        let _masked = MaskedTraps::new();
        if self.shared.registry.closed.swap(true, AcqRel) {
            return None;
        }
        let end = lock(&self.shared.accounting).stop_measuring();
        self.wait_for_samples(end);
        self.shared.is_over.store(true, Release);
        self.shared.group.futex().wake_all();
        let accounting_thread = lock(&self.accounting_thread).take();
        // With a last task, this is the accounting thread itself, which can't be joined.
        if let Some(thread) = accounting_thread
            && self.shared.last_task.get().is_none()
        {
            let _ = thread.finish(FILE_TIMEOUT);
        }

        let mut accounting = lock(&self.shared.accounting);
        let Departure { was_last, bytes_recorded, recording_fault } = accounting.leave();
        let shared = self.shared.clone();
        Some(Outcome {
            header: self.header.clone(),
            life: accounting.collector.life,
            account: digest((self.header.group, accounting.team)),
            figures: LazyLock::new(Box::new(move || {
                let _masked = MaskedTraps::new();
                lock(&shared.accounting).final_figures()
            })),
            recording_fault,
            bytes_recorded,
            was_last,
        })
    }
}

impl SessionState {
    fn renew_preview(&self, until: Option<Nanos>) -> Result<(), RegionError> {
        let mut accounting = lock(&self.accounting);
        if accounting.ending.is_some() {
            return Err(RegionError::Finished);
        }
        let mut new = accounting.preview(&self.registry, until);
        let mut preview = lock(&self.preview);
        new.asked_at = preview.asked_at;
        *preview = new;
        Ok(())
    }

    fn is_stopping(&self) -> bool {
        self.is_over.load(Acquire) || self.last_task.get().is_some()
    }

    /// The accounting thread. After a panic it does no more rounds, but is still there for a last
    /// task.
    fn serve(&self) {
        let _ = catch_unwind(AssertUnwindSafe(|| self.do_rounds())).map_err(note_panic);
        let futex = self.group.futex();
        loop {
            let wake_count = futex.wake_count();
            if self.is_stopping() {
                break;
            }
            futex.sleep_until(wake_count, clock::now() + 3600 * SECOND);
        }
        if let Some(task) = self.last_task.get() {
            let _ = catch_unwind(task).map_err(note_panic);
        }
        Futex(&self.has_ended).wake_all();
    }

    /// Does rounds and renews the preview, each when it is due, until it is told to stop.
    fn do_rounds(&self) {
        let futex = self.group.futex();
        let (mut last_count, mut next) = (futex.wake_count(), 0);
        loop {
            let wake_count = futex.wake_count();
            let was_woken = wake_count != last_count;
            last_count = wake_count;
            if self.is_stopping() {
                return;
            }
            let now = clock::now();
            if was_woken || now >= next {
                next = lock(&self.accounting).round(was_woken);
            }
            let next_preview = || lock(&self.preview).next(now);
            if next_preview().is_some_and(|due| due <= now) && self.renew_preview(None).is_err() {
                lock(&self.preview).asked_at = None;
            }
            futex.sleep_until(wake_count, next_preview().map_or(next, |due| due.min(next)));
        }
    }
}
