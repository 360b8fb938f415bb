//! What the threads of a process have in common: the paths, the limits and the mistakes made.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::lane::Lane;
use super::last_words::LastWords;
use super::slot::Slot;
use crate::Error;
use crate::clock::{MILLISECOND, Nanos};
use crate::host::lock;
use crate::occupancy::{LIFE, OUTSIDE, RegionId};

const MAX_NAME_BYTES: usize = 1024;
pub const MAX_PATH_BYTES: usize = 8192;
pub const MAX_DEPTH: usize = 256;
const MAX_PATHS: usize = 16_384;
const MAX_TRACED_CALLS: u64 = 1_000_000;
/// The collector makes the lanes' grain coarser than this while they are too busy.
pub(super) const FINEST_GRAIN: Nanos = MILLISECOND / 10;

/// Why a region call did nothing. The report mentions a program's own mistakes too.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[non_exhaustive]
pub enum RegionError {
    /// A name or unit is empty or too long.
    #[error("a region's name or a unit of work must have 1 to {MAX_NAME_BYTES} bytes")]
    BadName,
    /// The name isn't that of this thread's innermost open region.
    #[error(
        "the region to end is not this thread's innermost open one; end regions in reverse order, on the thread that began them"
    )]
    NotInnermost,
    /// Work was added outside all regions.
    #[error("work can be added only while this thread has a region open")]
    NoneOpen,
    /// An amount of work is negative, not a number, or absurdly large.
    #[error("an amount of work must be a number from 0 to 1e100")]
    BadAmount,
    /// Regions nest too deeply.
    #[error(
        "regions nest at most {MAX_DEPTH} deep, in a path of at most {MAX_PATH_BYTES} bytes; is an end missing?"
    )]
    TooDeep,
    /// There are too many different paths.
    #[error(
        "a process has at most {MAX_PATHS} different regions; keep step numbers out of their names"
    )]
    TooManyRegions,
    /// A region has too many units of work.
    #[error("a region has at most 8 units of work")]
    TooManyUnits,
    /// No region has the path asked for.
    #[error(
        "no region has this path; a path is the names of a region's ancestors and its own, joined by /"
    )]
    UnknownPath,
    /// The process has already reported.
    #[error("this process has finished measuring, and reports only once")]
    Finished,
    /// A `PMLIB_*` variable is not understood.
    #[error(transparent)]
    Setting(&'static Error),
    /// The report or the recording could not be written.
    #[error("{0}")]
    Output(&'static str),
}

/// A name as it stands in a path. Different names stay different.
pub fn escape_name(name: &[u8]) -> String {
    let mut escaped = String::new();
    for chunk in name.utf8_chunks() {
        escaped += &chunk.valid().replace('\\', r"\\").replace('/', r"\/");
        chunk.invalid().iter().for_each(|byte| _ = write!(escaped, r"\x{byte:02x}"));
    }
    escaped
}

pub fn check_name(name: &[u8]) -> Result<(), RegionError> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) { Ok(()) } else { Err(RegionError::BadName) }
}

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

struct Paths {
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

struct Mistake {
    error: RegionError,
    first_name: String,
    count: u64,
}

pub struct Registry {
    paths: Mutex<Paths>,
    lanes: Mutex<Vec<Arc<Lane>>>,
    mistakes: Mutex<Vec<Mistake>>,
    /// Where the first slots lie, if there is memory that outlives the process.
    pub(super) last_words: Option<Mutex<LastWords<'static>>>,
    pub traces: bool,
    traced_calls: AtomicU64,
    pub closed: AtomicBool,
}

impl Registry {
    pub fn new(traces: bool, last_words: Option<LastWords<'static>>) -> Self {
        Self {
            last_words: last_words.map(Mutex::new),
            paths: Mutex::new(Paths {
                paths: vec![Path::default(); OUTSIDE + 1],
                ids: HashMap::new(),
            }),
            lanes: Mutex::default(),
            mistakes: Mutex::default(),
            traces,
            traced_calls: AtomicU64::new(0),
            closed: AtomicBool::new(false),
        }
    }

    pub(super) fn intern(&self, parent: RegionId, name: &[u8]) -> Result<RegionId, RegionError> {
        check_name(name)?;
        let Paths { paths, ids } = &mut *lock(&self.paths);
        let (above, separator) = (&paths[parent], if parent == LIFE { "" } else { "/" });
        let path = Path {
            text: [&above.text, separator, &escape_name(name)].concat().into(),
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
                if let Some(last_words) = &self.last_words {
                    lock(last_words).note_path(paths.len(), parent, path.name(&paths[parent]));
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

    pub(super) fn paths_from(&self, first: RegionId) -> Vec<Path> {
        let without_slots =
            |path: &Path| Path { text: path.text.clone(), slots: Vec::new(), ..*path };
        lock(&self.paths).paths[first..].iter().map(without_slots).collect()
    }

    pub(super) fn add_slot(&self, region: RegionId) -> Slot<'static> {
        let lasting = self.last_words.as_ref().and_then(|it| lock(it).add_slot());
        let slot = lasting.unwrap_or_else(Slot::private);
        slot.set_region(region);
        lock(&self.paths).paths[region].slots.push(slot);
        slot
    }

    pub(super) fn note_unit(&self, slot: Slot, name: &str) {
        self.last_words.iter().for_each(|it| lock(it).note_unit(slot, name));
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

    pub(super) fn add_lane(&self) -> Arc<Lane> {
        let lane = Arc::new(Lane::new());
        lane.grain.store(FINEST_GRAIN, Relaxed);
        lock(&self.lanes).push(lane.clone());
        lane
    }

    pub(super) fn lanes_from(&self, first: usize) -> Vec<Arc<Lane>> {
        lock(&self.lanes)[first..].to_vec()
    }

    pub(super) fn may_trace_a_call(&self) -> bool {
        self.traced_calls.fetch_add(1, Relaxed) < MAX_TRACED_CALLS
    }

    #[cold]
    pub(super) fn refuse(&self, error: RegionError, name: &[u8]) -> RegionError {
        let mut mistakes = lock(&self.mistakes);
        match mistakes
            .iter_mut()
            .find(|it| std::mem::discriminant(&it.error) == std::mem::discriminant(&error))
        {
            Some(mistake) => mistake.count += 1,
            None => mistakes.push(Mistake {
                error,
                first_name: escape_name(&name[..name.len().min(40)]),
                count: 1,
            }),
        }
        error
    }

    /// What the report should say about calls that were refused or left out.
    pub fn notes(&self) -> Vec<String> {
        let describe = |Mistake { error, first_name, count }: &Mistake| match count {
            1 => format!("A call for \"{first_name}\" was ignored: {error}."),
            _ => format!("{count} calls were ignored, the first for \"{first_name}\": {error}."),
        };
        let dropped = self.traced_calls.load(Relaxed).saturating_sub(MAX_TRACED_CALLS);
        let trace = (dropped > 0).then(|| {
            format!("The trace reached its limit of {MAX_TRACED_CALLS} calls and lacks {dropped} more. The figures include them.")
        });
        lock(&self.mistakes).iter().map(describe).chain(trace).collect()
    }
}
