//! What the threads of a process have in common: the paths, the limits and the mistakes made.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::error::RegionError;
use super::mistakes::Mistakes;
use super::name::{OVERLAPPING_PART, check_name, escape_name};
use super::parallel::Parallel;
use super::ranges::Ranges;
use super::shared_slots::SharedSlots;
use super::slot::Slot;
use super::thread_log::ThreadLog;
use crate::clock::{MILLISECOND, Nanos};
use crate::host::lock;
use crate::occupancy::{LIFE, OUTSIDE, RegionId};
use crate::timeline::Span;

pub const MAX_PATH_BYTES: usize = 8192;
pub const MAX_DEPTH: usize = 256;
pub const MAX_PATHS: usize = 16_384;
const MAX_TRACED_CALLS: u64 = 1_000_000;
/// The collector makes the thread logs' resolution coarser than this while they are too busy.
pub(super) const FINEST_RESOLUTION: Nanos = MILLISECOND / 10;

/// A region's path: the escaped names of its ancestors and its own, joined by `/`.
#[derive(Clone, Default)]
pub struct Path {
    pub text: Arc<str>,
    pub parent: RegionId,
    /// 1 for an outermost region.
    pub depth: usize,
    /// One for each thread that has begun it.
    slots: Vec<Slot<'static>>,
}

impl Path {
    /// The last part of its text.
    pub fn name(&self, parent: &Self) -> &str {
        &self.text[parent.text.len() + usize::from(self.parent != LIFE)..]
    }
}

/// All of a process's paths by number, and the numbers by text.
struct PathTable {
    paths: Vec<Path>,
    ids: HashMap<Arc<str>, RegionId>,
}

/// A region's use by all threads so far.
#[derive(Default)]
pub struct Progress {
    pub calls: u64,
    /// The busiest thread's time in it.
    pub busiest: Nanos,
    /// When it was last open.
    pub latest: Nanos,
}

/// What a process's markers and its collector share.
pub struct Registry {
    paths: Mutex<PathTable>,
    /// Each thread's ranges, which also lead to its log.
    ranges: Mutex<Vec<Arc<Ranges>>>,
    pub(super) mistakes: Mistakes,
    pub(super) parallel: Parallel,
    /// Where the first slots lie, if there is memory that outlives the process.
    pub(super) shared_slots: Option<Mutex<SharedSlots<'static>>>,
    pub traces: bool,
    traced_calls: AtomicU64,
    /// The process has finished measuring, and takes no more calls.
    pub closed: AtomicBool,
}

impl Registry {
    pub fn new(traces: bool, shared_slots: Option<SharedSlots<'static>>) -> Self {
        Self {
            shared_slots: shared_slots.map(Mutex::new),
            paths: Mutex::new(PathTable {
                paths: vec![Path::default(); OUTSIDE + 1],
                ids: HashMap::new(),
            }),
            ranges: Mutex::default(),
            mistakes: Mistakes::default(),
            parallel: Parallel::default(),
            traces,
            traced_calls: AtomicU64::new(0),
            closed: AtomicBool::new(false),
        }
    }

    /// The number of `parent`'s child of this name. A new path gets the next one.
    pub(super) fn intern(&self, parent: RegionId, name: &[u8]) -> Result<RegionId, RegionError> {
        check_name(name)?;
        self.intern_escaped(parent, &escape_name(name))
    }

    pub(super) fn intern_overlapping_part(&self, of: RegionId) -> Result<RegionId, RegionError> {
        self.intern_escaped(of, OVERLAPPING_PART)
    }

    fn intern_escaped(&self, parent: RegionId, name: &str) -> Result<RegionId, RegionError> {
        let PathTable { paths, ids } = &mut *lock(&self.paths);
        let (above, separator) = (&paths[parent], if parent == LIFE { "" } else { "/" });
        let path = Path {
            text: [&above.text, separator, name].concat().into(),
            parent,
            depth: above.depth + 1,
            slots: Vec::new(),
        };
        match ids.get(&path.text) {
            Some(&id) => Ok(id),
            None if path.depth > MAX_DEPTH || path.text.len() > MAX_PATH_BYTES => {
                Err(RegionError::TooDeep)
            }
            None if ids.len() >= MAX_PATHS => Err(RegionError::TooManyRegions),
            None => {
                if let Some(shared_slots) = &self.shared_slots {
                    lock(shared_slots).note_path(paths.len(), parent, path.name(&paths[parent]));
                }
                ids.insert(path.text.clone(), paths.len());
                paths.push(path);
                Ok(paths.len() - 1)
            }
        }
    }

    pub fn find(&self, path: &str) -> Option<RegionId> {
        lock(&self.paths).ids.get(path).copied()
    }

    pub(super) fn parent(&self, region: RegionId) -> RegionId {
        lock(&self.paths).paths[region].parent
    }

    pub(super) fn paths_from(&self, first: RegionId) -> Vec<Path> {
        let without_slots =
            |path: &Path| Path { text: path.text.clone(), slots: Vec::new(), ..*path };
        lock(&self.paths).paths[first..].iter().map(without_slots).collect()
    }

    pub(super) fn add_slot(&self, region: RegionId, is_borrowed: bool) -> Slot<'static> {
        let shared = self.shared_slots.as_ref().and_then(|it| lock(it).add_slot());
        let slot = shared.unwrap_or_else(Slot::private);
        slot.set_region(region, is_borrowed);
        if !is_borrowed {
            lock(&self.paths).paths[region].slots.push(slot);
        }
        slot
    }

    pub(super) fn note_unit(&self, slot: Slot, name: &str) {
        self.shared_slots.iter().for_each(|it| lock(it).note_unit(slot, name));
    }

    pub fn progress(&self, region: RegionId, now: Nanos) -> Progress {
        let paths = lock(&self.paths);
        let edges = paths.paths[region].slots.iter().map(|it| it.read().unwrap_or(it.collected()));
        edges.fold(Progress::default(), |sum, edge| Progress {
            calls: sum.calls + edge.count.div_ceil(2),
            busiest: sum.busiest.max(edge.total_at(now)),
            latest: sum.latest.max(if edge.is_open() { now } else { edge.time }),
        })
    }

    /// Notes that the shared slots lack something: ranges are not kept there.
    pub(super) fn note_ranges(&self) {
        self.shared_slots.iter().for_each(|it| lock(it).note_omission());
    }

    pub(super) fn add_thread_log(&self, checkpoints: usize) -> (Arc<ThreadLog>, Arc<Ranges>) {
        let thread_log = Arc::new(ThreadLog::new(checkpoints));
        thread_log.resolution.store(FINEST_RESOLUTION, Relaxed);
        let mut all = lock(&self.ranges);
        let ranges = Arc::new(Ranges::new(all.len(), thread_log.clone()));
        all.push(ranges.clone());
        (thread_log, ranges)
    }

    pub(super) fn ranges_of(&self, thread: usize) -> Option<Arc<Ranges>> {
        lock(&self.ranges).get(thread).cloned()
    }

    pub(super) fn trace(&self, thread_log: &ThreadLog, region: RegionId, call: Span) {
        if self.traces && self.traced_calls.fetch_add(1, Relaxed) < MAX_TRACED_CALLS {
            lock(&thread_log.traced).push((region, call));
        }
    }

    /// What the report should say about calls that were refused or left out.
    pub fn notes(&self) -> Vec<String> {
        let dropped = self.traced_calls.load(Relaxed).saturating_sub(MAX_TRACED_CALLS);
        let trace = (dropped > 0).then(|| {
            format!("The trace reached its limit of {MAX_TRACED_CALLS} calls and lacks {dropped} more. The figures include them.")
        });
        let teams = self.parallel.has_several_primaries.load(Relaxed).then(|| {
            "Several threads start OpenMP teams, and a worker isn't told whose it is in. So workers' regions are listed as outermost ones.".to_owned()
        });
        self.mistakes.notes().into_iter().chain(trace).chain(teams).collect()
    }
}
