//! The thread that reads the load. Reading `/proc` can stall behind another process, so nothing
//! else waits for it.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::reader::{JobIdentity, LoadReader};
use super::{Load, SHORTEST_KNOWN};
use crate::clock::{self, MILLISECOND, Nanos, SECOND};
use crate::host::descriptor::take_own_table;
use crate::host::procfs::shows_our_pids;
use crate::host::timed_thread::TimedThread;
use crate::host::{lock, variable};
use crate::process::{Header, Role};

/// Readings come more often at first, so that a short job has several.
const SHORTEST_PERIOD: Nanos = 200 * MILLISECOND;
const USUAL_PERIOD: Nanos = SECOND;
/// After the first readings, the period is at least this many times the CPU time that a reading
/// takes.
const PERIOD_PER_COST: u64 = 2000;
/// How long `finish` waits for the last reading.
const TIMEOUT: Duration = Duration::from_secs(1);

/// What the watcher's thread and its owner pass to each other.
#[derive(Default)]
struct Exchange {
    /// The pids of the processes that measure, or `None` while some of them can't be seen from
    /// here.
    members: Option<Vec<u32>>,
    loads: Vec<Load>,
    is_over: bool,
}

/// A thread that reads the load about once a second, and keeps it until it is taken.
pub struct LoadWatcher {
    shared: Arc<(Mutex<Exchange>, Condvar)>,
    thread: TimedThread<()>,
}

impl LoadWatcher {
    /// `None` for a monitor that isn't told which job it watches, and so can't tell others' work.
    pub fn start(header: &Header, members: Option<Vec<u32>>) -> Option<Self> {
        let text = |name| variable(name)?.into_string().ok();
        let job = JobIdentity {
            pid: std::process::id(),
            run: header.run.clone(),
            slurm_id: text("SLURM_JOB_ID"),
            slurm_cpus: text("SLURM_CPUS_ON_NODE").and_then(|it| it.parse().ok()),
        };
        if header.role == Role::Monitor && header.command.is_empty() && job.slurm_id.is_none() {
            return None;
        }
        let shared =
            Arc::new((Mutex::new(Exchange { members, ..Exchange::default() }), Condvar::new()));
        let kept = shared.clone();
        let thread =
            TimedThread::start("pmlib-load", move || watch(&job, &kept.0, &kept.1)).ok()?;
        Some(Self { shared, thread })
    }

    /// The loads since the last call. `members` are the processes that are measuring now.
    pub fn take(&self, members: Option<Vec<u32>>) -> Vec<Load> {
        let mut exchange = lock(&self.shared.0);
        exchange.members = members;
        std::mem::take(&mut exchange.loads)
    }

    /// The rest, up to now.
    pub fn finish(self) -> Vec<Load> {
        lock(&self.shared.0).is_over = true;
        self.shared.1.notify_one();
        let _ = self.thread.finish(TIMEOUT);
        std::mem::take(&mut lock(&self.shared.0).loads)
    }
}

fn watch(job: &JobIdentity, exchange: &Mutex<Exchange>, ended: &Condvar) {
    take_own_table();
    if !shows_our_pids() {
        return;
    }
    let (mut reader, start) = (LoadReader::new(Path::new("/"), job), clock::now());
    let mut is_last = false;
    loop {
        let (members, before) = (lock(exchange).members.clone(), clock::thread_cpu_time());
        let load = reader.read(members.as_deref().unwrap_or_default(), clock::now);
        let sees_all = members.is_some() || reader.has_control_group();
        if sees_all {
            lock(exchange).loads.extend(load);
        }
        if is_last {
            return;
        }
        let period = match (clock::now() - start) / 2 {
            half_age @ ..USUAL_PERIOD => half_age.max(SHORTEST_PERIOD),
            _ => USUAL_PERIOD.max(PERIOD_PER_COST * (clock::thread_cpu_time() - before)),
        };
        let waited = ended
            .wait_timeout_while(lock(exchange), Duration::from_nanos(period), |it| !it.is_over);
        is_last = waited.unwrap_or_else(PoisonError::into_inner).0.is_over;
        if is_last && clock::now() - start < SHORTEST_KNOWN {
            return;
        }
    }
}
