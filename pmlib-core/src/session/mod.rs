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

pub struct Session {
    shared: Arc<Shared>,
    header: Header,
    accounting_thread: Mutex<Option<TimedThread<()>>>,
}

struct Shared {
    accounting: Mutex<Accounting>,
    /// It has a lock of its own, so that asking for it never waits for a round.
    preview: Mutex<Preview>,
    registry: Arc<Registry>,
    group: Arc<Group>,
    is_over: AtomicBool,
    /// What the accounting thread is to do as its last, and a futex for when it has ended.
    last_task: OnceLock<fn()>,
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
    /// Forked children inherit it.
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
        // Leaked, because threads may still be marking when the session is gone.
        let shared_slots = (header.role == Role::Instrumented && sharing.is_shared)
            .then(|| group.own_area(SharedSlots::WORDS))
            .flatten()
            .map(|words| SharedSlots::new(Box::leak(Box::new(words))));
        let file = config.output.as_ref().map(|it| Writer::path(it, &header.run, &header.host));
        let registry = Arc::new(Registry::new(config.trace && file.is_some(), shared_slots));
        let sampler = Sampler::start(node, group.clone(), config.interval);
        (header.streams, header.group) = (sampler.streams(), sharing.token);
        (header.start, header.unix_start) = (clock::now(), clock::unix_now());

        let parts = (sampler, group.clone(), sharing);
        let accounting =
            Mutex::new(Accounting::new((header.clone(), team), parts, registry.clone(), file));
        let (preview, is_over, last_task, has_ended) = Default::default();
        let shared = Arc::new(Shared {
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
        shared.has_ended.fetch_add(accounting_thread.is_err().into(), Release);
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
        recorder.iter_mut().for_each(|it| it.put(sharing.process, Record::Series(series)));
    }

    /// Waits until the sensors have reported on all that came before `time`, or have been given up on.
    fn wait_for_samples(&self, time: Nanos) {
        wait_until(Nanos::MAX, || {
            self.shared.is_over.load(Acquire)
                || lock(&self.shared.accounting).has_samples_past(time)
        });
    }

    pub(crate) fn so_far(&self, path: &str, wait: bool) -> Result<RegionSoFar, RegionError> {
        let _masked = MaskedTraps::new();
        let (shared, asked) = (&self.shared, clock::now());
        let region = shared.registry.find(path).ok_or(RegionError::UnknownPath)?;
        if wait {
            self.wait_for_samples(asked);
            wait_until(SECOND, || {
                let mut accounting = lock(&shared.accounting);
                let records = accounting.sharing.is_leader();
                accounting.ending.is_some() || accounting.has_heard_all_until(asked, records)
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
    pub(crate) fn hand_over(&self, task: fn(), deadline: Nanos) {
        let shared = &self.shared;
        if !shared.registry.closed.load(Acquire) && shared.last_task.set(task).is_ok() {
            shared.group.futex().wake_all();
            let ended = Futex(&shared.has_ended);
            while ended.wake_count() == 0 && clock::now() < deadline {
                ended.sleep_until(0, deadline);
            }
        }
    }

    /// Settles the last samples, which takes up to a sensor's greatest age and one update, and
    /// completes the recording. `None` if that was done before.
    pub fn finish(&self) -> Option<Outcome> {
        let _masked = MaskedTraps::new();
        if self.shared.registry.closed.swap(true, AcqRel) {
            return None;
        }
        let end = lock(&self.shared.accounting).stop_the_clock();
        self.wait_for_samples(end);
        self.shared.is_over.store(true, Release);
        self.shared.group.futex().wake_all();
        // With a last task, this is the accounting thread itself.
        let is_another = |_: &TimedThread<()>| self.shared.last_task.get().is_none();
        let accounting_thread = lock(&self.accounting_thread).take().filter(is_another);
        let _ = accounting_thread.map(|thread| thread.finish(FILE_TIMEOUT));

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

impl Shared {
    fn renew_preview(&self, until: Option<Nanos>) -> Result<(), RegionError> {
        let mut accounting = lock(&self.accounting);
        if accounting.ending.is_some() {
            return Err(RegionError::Finished);
        }
        let (new, mut preview) = (accounting.preview(&self.registry, until), lock(&self.preview));
        preview.asked_at = std::mem::replace(&mut *preview, new).asked_at;
        Ok(())
    }

    fn is_stopping(&self) -> bool {
        self.is_over.load(Acquire) || self.last_task.get().is_some()
    }

    /// The accounting thread's thread. After a panic it does no more rounds, but is still there for the end.
    fn serve(&self) {
        let _ = catch_unwind(AssertUnwindSafe(|| self.keep_accounting())).map_err(note_panic);
        let futex = self.group.futex();
        while let (wake_count, false) = (futex.wake_count(), self.is_stopping()) {
            futex.sleep_until(wake_count, clock::now() + 3600 * SECOND);
        }
        let _ = self.last_task.get().map(|task| catch_unwind(task).map_err(note_panic));
        Futex(&self.has_ended).wake_all();
    }

    fn keep_accounting(&self) {
        let (futex, mut wake_count, mut next) =
            (self.group.futex(), self.group.futex().wake_count(), 0);
        loop {
            let was_woken = std::mem::replace(&mut wake_count, futex.wake_count()) != wake_count;
            if self.is_stopping() {
                return;
            }
            let now = clock::now();
            if was_woken || now >= next {
                next = lock(&self.accounting).activity(was_woken);
            }
            let next_preview = || lock(&self.preview).next(now);
            if next_preview().is_some_and(|due| due <= now) && self.renew_preview(None).is_err() {
                lock(&self.preview).asked_at = None;
            }
            futex.sleep_until(wake_count, next_preview().map_or(next, |due| due.min(next)));
        }
    }
}
