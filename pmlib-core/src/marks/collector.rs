//! Reads the thread logs, and tells what the threads have done since the last collection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::activity::{Activity, Counts};
use super::cursor::{SlotCursor, ThreadSum};
use super::name::OVERLAPPING_PART;
use super::ranges::{CountedTime, RangeActivity, Ranges};
use super::registry::{FINEST_RESOLUTION, Path, Registry};
use super::thread_log::ThreadLog;
use super::traced::{TraceRows, TracedCall};
use crate::annotations::Annotations;
use crate::clock::{Nanos, SECOND};
use crate::estimator::Flags;
use crate::host::lock;
use crate::occupancy::{LIFE, OUTSIDE, RegionId, Segment, Track};
use crate::process::add_work;
use crate::timeline::Span;

/// The resolution gets coarser while the process's threads together write more checkpoints than
/// this.
const CHECKPOINTS_PER_SECOND: u64 = 20_000;
/// A process that uses less of a CPU than this is asleep, but for pmlib's own threads.
const LEAST_USE: f64 = 0.05;

/// What the collector keeps of a region between collections.
#[derive(Default)]
struct CollectedRegion {
    path: Path,
    /// For how long any thread has had it open, and how much longer that may be.
    time: Nanos,
    doubt: Nanos,
    /// The calls that were ranges, and the time that those have counted lately.
    range_calls: u64,
    counted: Option<Box<CountedTime>>,
}

/// A region's use by this process, with its overlapping calls.
pub struct RegionUse<'a> {
    pub path: &'a str,
    pub time: Nanos,
    pub range_calls: u64,
}

/// What one thread did in each region.
type ThreadActivity = Vec<(RegionId, (Track, Counts))>;

/// Turns a process's thread logs and ranges into one [`Activity`] for each collection.
pub struct Collector {
    registry: Arc<Registry>,
    /// For each thread: its ranges, which lead to its log, and a cursor for each of its slots.
    threads: Vec<(Arc<Ranges>, Vec<SlotCursor<'static>>)>,
    rows: TraceRows,
    regions: Vec<CollectedRegion>,
    resolution: Nanos,
    /// From the start up to the last collection.
    pub life: Span,
    /// The work done so far in all regions, by unit.
    pub work: Vec<(String, f64)>,
    /// How full the fullest thread's ring was at the last collection, from 0 to 1.
    pub fullness: f64,
}

impl Collector {
    pub fn new(registry: Arc<Registry>, start: Nanos) -> Self {
        registry.shared_slots.iter().for_each(|it| lock(it).set_collected_until(start));
        Self {
            registry,
            threads: Vec::new(),
            rows: TraceRows::default(),
            regions: vec![CollectedRegion::default(), CollectedRegion::default()],
            resolution: FINEST_RESOLUTION,
            life: Span::new(start, start),
            work: Vec::new(),
            fullness: 0.0,
        }
    }

    /// `cpu_time` is what the process has used since the last collection. In the last one, a region
    /// that is open is unfinished.
    pub fn collect(&mut self, now: Nanos, cpu_time: Nanos, is_last: bool) -> Activity {
        let recent = Span::new(self.life.end, now);
        self.life.end = recent.end;
        self.registry.shared_slots.iter().for_each(|it| lock(it).set_collected_until(recent.end));
        let (mut threads, range_calls) = self.read_threads(recent, is_last);

        let annotations = Annotations::given();
        let mut activity = Activity { until: recent.end, annotations, ..Activity::default() };
        for path in self.registry.paths_from(self.regions.len()) {
            let name = path.name(&self.regions[path.parent].path).to_owned();
            activity.paths.push((self.regions.len(), path.parent, name));
            self.regions.push(CollectedRegion { path, ..CollectedRegion::default() });
        }
        // A thread's slot for `LIFE` tells when it was in any region.
        let (workers, ..) = threads.remove(&LIFE).unwrap_or_default().sum();
        activity.occupancy.tracks.insert(LIFE, with_idle_process(workers, recent, cpu_time));
        for (id, threads) in threads {
            let (track, mut counts, doubt) = threads.sum();
            if range_calls.contains_key(&id) {
                counts.time = counts.time.saturating_sub(self.regions[id].counted_before(&track));
            }
            let whole = self.whole_of(id);
            let region = &mut self.regions[whole];
            (region.time, region.doubt) = (region.time + counts.time, region.doubt + doubt);
            region.range_calls += range_calls.get(&id).unwrap_or(&0);
            counts.work.iter().for_each(|(unit, amount)| add_work(&mut self.work, unit, *amount));
            activity.occupancy.tracks.insert(id, track);
            activity.counts.insert(id, counts);
        }
        activity.occupancy.tracks.retain(|_, track| !track.is_empty());
        if is_last {
            let cursors = self.threads.iter().flat_map(|(_, cursors)| cursors);
            let cut_off = cursors.filter(|cursor| cursor.slot.awaits_its_end());
            for cursor in self.open_cursors().map(|(_, cursor)| cursor).chain(cut_off) {
                activity.counts.entry(cursor.slot.region()).or_default().flags |= Flags::UNFINISHED;
            }
        }
        activity
    }

    /// By region: what the threads did in `recent`, and how many of the calls were ranges.
    fn read_threads(
        &mut self,
        recent: Span,
        is_last: bool,
    ) -> (BTreeMap<RegionId, ThreadSum>, BTreeMap<RegionId, u64>) {
        while let Some(ranges) = self.registry.ranges_of(self.threads.len()) {
            self.threads.push((ranges, Vec::new()));
        }
        let (mut sums, mut checkpoints) = (BTreeMap::<RegionId, ThreadSum>::new(), Vec::new());
        let mut range_calls = BTreeMap::<RegionId, u64>::new();
        for (ranges, cursors) in &mut self.threads {
            let mut done = ThreadActivity::new();
            checkpoints.push(read_thread_log(&ranges.thread_log, cursors, recent, &mut done));
            let RangeActivity { calls, busy } = ranges.collect(recent.end, is_last, &self.registry);
            for (borrowed, track) in busy {
                add_busy_time(&mut done, borrowed, &track, &self.registry);
            }
            calls.iter().for_each(|(id, (_, it))| *range_calls.entry(*id).or_default() += it.calls);
            for (region, done) in done.into_iter().chain(calls) {
                sums.entry(region).or_default().add(done);
            }
        }
        self.adjust_resolution(&checkpoints, recent.length());
        (sums, range_calls)
    }

    /// `checkpoints` has the number that each thread wrote in the time `elapsed`.
    fn adjust_resolution(&mut self, checkpoints: &[usize], elapsed: Nanos) {
        let rate = checkpoints.iter().sum::<usize>() as u64 * SECOND / elapsed.max(SECOND / 50);
        if rate > CHECKPOINTS_PER_SECOND {
            let factor = (2 * rate / CHECKPOINTS_PER_SECOND).min(16);
            self.resolution = (self.resolution * factor).min(2 * SECOND);
        } else if rate < CHECKPOINTS_PER_SECOND / 4 {
            let divisor = if rate < CHECKPOINTS_PER_SECOND / 64 { 16 } else { 2 };
            self.resolution = (self.resolution / divisor).max(FINEST_RESOLUTION);
        }
        self.fullness = 0.0;
        for ((ranges, _), &written) in self.threads.iter().zip(checkpoints) {
            self.fullness = self.fullness.max(written as f64 / ranges.thread_log.capacity() as f64);
            ranges.thread_log.resolution.store(self.resolution, Relaxed);
        }
    }

    /// The cursors of the calls that are open, each with its thread's number.
    fn open_cursors(&self) -> impl Iterator<Item = (usize, &SlotCursor<'static>)> {
        let threads = self.threads.iter().enumerate();
        let cursors = threads.flat_map(|(thread, (_, all))| all.iter().map(move |it| (thread, it)));
        cursors.filter(|(_, cursor)| cursor.edge.is_open() && !cursor.slot.is_borrowed())
    }

    /// The region itself, unless it is another's overlapping part.
    fn whole_of(&self, region: RegionId) -> RegionId {
        let path = &self.regions[region].path;
        let is_part = path.name(&self.regions[path.parent].path) == OVERLAPPING_PART;
        if is_part { path.parent } else { region }
    }

    /// In the order of the regions' numbers.
    pub fn uses(&self) -> impl ExactSizeIterator<Item = RegionUse<'_>> {
        self.regions.iter().map(|CollectedRegion { path, time, range_calls, .. }| RegionUse {
            path: &path.text,
            time: *time,
            range_calls: *range_calls,
        })
    }

    pub fn notes(&self) -> Vec<String> {
        let in_doubt = self.regions[OUTSIDE + 1..].iter().find(|it| it.doubt > it.time / 20);
        let doubt = in_doubt.map(|region| {
            format!(
                "Threads made calls too short to line up, as in \"{}\". Such a region's time is that of its busiest \
                 thread, and may be too low.",
                region.path.text
            )
        });
        self.registry.notes().into_iter().chain(doubt).collect()
    }

    pub fn path(&self, region: RegionId) -> &str {
        &self.regions[region].path.text
    }

    /// The traced calls that ended since this was last asked and, `at_the_end`, those still open.
    pub fn take_traced(&mut self, at_the_end: bool) -> Vec<TracedCall> {
        let mut calls = Vec::new();
        for (thread, (ranges, _)) in self.threads.iter().enumerate() {
            let mut traced = lock(&ranges.thread_log.traced);
            let is_collected = |(region, span): &mut (RegionId, Span)| {
                span.end <= self.life.end && *region < self.regions.len()
            };
            calls.extend(traced.extract_if(.., is_collected).map(|call| (thread, call)));
        }
        if at_the_end && self.registry.traces {
            let open = self.open_cursors().filter(|(_, it)| it.edge.time < self.life.end);
            let open = open.map(|(thread, it)| {
                (thread, (it.slot.region(), Span::new(it.edge.time, self.life.end)))
            });
            calls.extend(open.collect::<Vec<_>>().into_iter().rev());
        }
        let place_in_row = |(thread, (part, span))| {
            let region = self.whole_of(part);
            let (row, depth) = if region == part {
                (self.rows.of_thread(thread), self.regions[region].path.depth - 1)
            } else {
                (self.rows.of_overlapping_call(thread, span)?, 0)
            };
            Some(TracedCall { row, region, depth, span })
        };
        calls.into_iter().filter_map(place_in_row).collect()
    }
}

impl CollectedRegion {
    /// How much of `track` has been counted already. A range that gets its name late may bring time
    /// that another thread's range has counted.
    fn counted_before(&mut self, track: &Track) -> Nanos {
        let counted = self.counted.get_or_insert_default();
        let exact = track.segments().iter().filter(|segment| segment.blur == 0);
        let repeated = exact.map(|segment| {
            let mut new = 0;
            let is_known = counted.add(segment.span, |span| new += span.length());
            if is_known { segment.span.length() - new } else { 0 }
        });
        repeated.sum()
    }
}

/// A thread with a range open is a worker, in `borrowed` and all regions above it.
fn add_busy_time(done: &mut ThreadActivity, borrowed: RegionId, busy: &Track, registry: &Registry) {
    let above = |&region: &RegionId| (region != LIFE).then(|| registry.parent(region));
    for region in std::iter::successors(Some(borrowed), above) {
        let known = done.iter().filter(|(known, _)| *known == region);
        let known = Track::sum(known.flat_map(|(_, (it, _))| it.segments()).copied().collect());
        let track = busy.combine(&known, |busy, known| busy - known);
        let time = track.time();
        let counts = Counts { time, worker_time: time, borrowed_time: time, ..Counts::default() };
        done.push((region, (track, counts)));
    }
}

/// Adds to `done` what a thread did up to the end of `recent`. Returns how many checkpoints were
/// waiting.
fn read_thread_log(
    thread_log: &ThreadLog,
    cursors: &mut Vec<SlotCursor<'static>>,
    recent: Span,
    done: &mut ThreadActivity,
) -> usize {
    // Held throughout, so that no checkpoint is of a slot that we don't know.
    let slots = lock(&thread_log.slots);
    cursors.extend(
        slots[cursors.len()..].iter().map(|&(slot, _)| SlotCursor::new(slot, recent.start)),
    );
    // Read before the ring, so that every checkpoint up to these edges is in it.
    let latest: Vec<_> = slots.iter().map(|(slot, _)| slot.read()).collect();
    let checkpoints = thread_log.drain(|slot, edge| cursors[slot].pass(edge));
    for ((cursor, latest), (slot, units)) in cursors.iter_mut().zip(latest).zip(slots.iter()) {
        if let Some(edge) = latest {
            cursor.pass(edge);
        }
        done.extend(cursor.take(recent.end, units).map(|it| (slot.region(), it)));
    }
    checkpoints
}

/// Adds the time in which no region was open to the track of the process's `workers`. The process
/// is then one worker, weighted by its use of a CPU: what is left of `cpu_time` if each worker was
/// fully busy.
fn with_idle_process(workers: Track, recent: Span, cpu_time: Nanos) -> Track {
    let segments = workers.segments();
    let spans: Vec<_> = segments.iter().map(|segment| segment.span).collect();
    let between =
        recent.without(&spans).into_iter().map(|span| Segment::of_one(span, span.length()));
    let within =
        segments.iter().map(|it| Segment { time: it.span.length().saturating_sub(it.time), ..*it });
    let idle: Vec<_> = between.chain(within).filter(|segment| segment.time > 0).collect();
    let idle_time: Nanos = idle.iter().map(|segment| segment.time).sum();
    // A busy process loses a little of its CPU to others, which says nothing of its idle time.
    let is_busy =
        cpu_time as f64 >= 0.9 * recent.length() as f64 && cpu_time >= workers.time() * 9 / 10;
    let spare_time = cpu_time.saturating_sub(workers.time());
    let usage = if is_busy && workers.time() <= recent.length() {
        1.0
    } else if (spare_time as f64) < LEAST_USE * recent.length() as f64 {
        return workers;
    } else {
        (spare_time as f64 / idle_time.max(1) as f64).min(1.0)
    };
    let scaled =
        |segment: Segment| Segment { time: (segment.time as f64 * usage) as Nanos, ..segment };
    Track::sum(idle.into_iter().map(scaled).chain(segments.iter().copied()).collect())
}
