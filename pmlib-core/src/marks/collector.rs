//! Reads the threads' lanes, and tells what they have done since it last looked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::cursor::{Cursor, Threads};
use super::lane::Lane;
use super::name::OVERLAPPING_PART;
use super::ranges::{Collected, Counted, Ranges};
use super::registry::{FINEST_GRAIN, Path, Registry};
use super::tick::{Counts, Tick};
use super::traced::{Rows, TracedCall};
use crate::annotations::Annotations;
use crate::clock::{Nanos, SECOND};
use crate::estimator::Flags;
use crate::host::lock;
use crate::occupancy::{LIFE, OUTSIDE, Piece, RegionId, Track};
use crate::process::add_work;
use crate::timeline::Span;

/// The grain grows while the process's threads together tie more knots than this.
const KNOTS_PER_SECOND: u64 = 20_000;
/// A process that uses less of a CPU than this is asleep, but for pmlib's own threads.
const LEAST_USE: f64 = 0.05;

#[derive(Default)]
struct Region {
    path: Path,
    /// For how long any thread has had it open, and how much longer that may be.
    time: Nanos,
    doubt: Nanos,
    /// The calls that were ranges, and the time that those have counted lately.
    range_calls: u64,
    counted: Option<Box<Counted>>,
}

/// A region's use by this process, with its overlapping calls.
pub struct RegionUse<'a> {
    pub path: &'a str,
    pub time: Nanos,
    pub range_calls: u64,
}

/// What one thread did in each region.
type Done = Vec<(RegionId, (Track, Counts))>;

pub struct Collector {
    registry: Arc<Registry>,
    lanes: Vec<(Arc<Ranges>, Vec<Cursor<'static>>)>,
    rows: Rows,
    regions: Vec<Region>,
    grain: Nanos,
    /// From the start up to the last collection.
    pub life: Span,
    /// The work done so far in all regions, by unit.
    pub work: Vec<(String, f64)>,
    /// How full the fullest thread's ring was at the last collection, from 0 to 1.
    pub fullness: f64,
}

impl Collector {
    pub fn new(registry: Arc<Registry>, start: Nanos) -> Self {
        registry.last_words.iter().for_each(|it| lock(it).set_collected_until(start));
        Self {
            registry,
            lanes: Vec::new(),
            rows: Rows::default(),
            regions: vec![Region::default(), Region::default()],
            grain: FINEST_GRAIN,
            life: Span::new(start, start),
            work: Vec::new(),
            fullness: 0.0,
        }
    }

    /// `cpu_time` is what the process has used since the last collection. In the last one, a region
    /// that is open is unfinished.
    pub fn collect(&mut self, now: Nanos, cpu_time: Nanos, is_last: bool) -> Tick {
        let recent = Span::new(self.life.end, now);
        self.life.end = recent.end;
        self.registry.last_words.iter().for_each(|it| lock(it).set_collected_until(recent.end));
        while let Some(ranges) = self.registry.ranges_of(self.lanes.len()) {
            self.lanes.push((ranges, Vec::new()));
        }
        let (mut threads, mut knots) = (BTreeMap::<RegionId, Threads>::new(), Vec::new());
        let mut range_calls = BTreeMap::<RegionId, u64>::new();
        for (ranges, cursors) in &mut self.lanes {
            let mut done = Done::new();
            knots.push(read_lane(&ranges.lane, cursors, recent, &mut done));
            let Collected { calls, busy } = ranges.collect(recent.end, is_last, &self.registry);
            for (borrowed, track) in busy {
                add_busy_time(&mut done, borrowed, &track, &self.registry);
            }
            calls.iter().for_each(|(id, (_, it))| *range_calls.entry(*id).or_default() += it.calls);
            for (region, done) in done.into_iter().chain(calls) {
                threads.entry(region).or_default().add(done);
            }
        }
        self.adjust_grain(&knots, recent.length());

        let annotations = Annotations::given();
        let mut tick = Tick { until: recent.end, annotations, ..Tick::default() };
        for path in self.registry.paths_from(self.regions.len()) {
            let name = path.name(&self.regions[path.parent].path).to_owned();
            tick.paths.push((self.regions.len(), path.parent, name));
            self.regions.push(Region { path, ..Region::default() });
        }
        // A thread's slot for `LIFE` tells when it was in any region.
        let (workers, ..) = threads.remove(&LIFE).unwrap_or_default().sum();
        tick.occupancy.tracks.insert(LIFE, with_idle_process(workers, recent, cpu_time));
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
            tick.occupancy.tracks.insert(id, track);
            tick.counts.insert(id, counts);
        }
        tick.occupancy.tracks.retain(|_, track| !track.is_empty());
        if is_last {
            let cursors = self.lanes.iter().flat_map(|(_, cursors)| cursors);
            let cut_off = cursors.filter(|cursor| cursor.slot.awaits_its_end());
            for cursor in self.open_cursors().map(|(_, cursor)| cursor).chain(cut_off) {
                tick.counts.entry(cursor.slot.region()).or_default().flags |= Flags::UNFINISHED;
            }
        }
        tick
    }

    fn adjust_grain(&mut self, knots: &[usize], elapsed: Nanos) {
        let capacities = self.lanes.iter().map(|(ranges, _)| ranges.lane.capacity() as f64);
        let fullness = knots.iter().zip(capacities).map(|(&knots, room)| knots as f64 / room);
        self.fullness = fullness.fold(0.0, f64::max);
        let rate = knots.iter().sum::<usize>() as u64 * SECOND / elapsed.max(SECOND / 50);
        if rate > KNOTS_PER_SECOND {
            self.grain = (self.grain * (2 * rate / KNOTS_PER_SECOND).min(16)).min(2 * SECOND);
        } else if rate < KNOTS_PER_SECOND / 4 {
            self.grain =
                (self.grain / if rate < KNOTS_PER_SECOND / 64 { 16 } else { 2 }).max(FINEST_GRAIN);
        }
        self.lanes.iter().for_each(|(ranges, _)| ranges.lane.grain.store(self.grain, Relaxed));
    }

    /// With their lanes' numbers.
    fn open_cursors(&self) -> impl Iterator<Item = (usize, &Cursor<'static>)> {
        let lanes = self.lanes.iter().enumerate();
        let cursors =
            lanes.flat_map(|(lane, (_, cursors))| cursors.iter().map(move |it| (lane, it)));
        cursors.filter(|(_, cursor)| cursor.edge.is_open() && !cursor.slot.is_borrowed())
    }

    /// The region itself, unless it is another's overlapping part.
    fn whole_of(&self, region: RegionId) -> RegionId {
        let path = &self.regions[region].path;
        let is_part = path.name(&self.regions[path.parent].path) == OVERLAPPING_PART;
        if is_part { path.parent } else { region }
    }

    /// By region.
    pub fn uses(&self) -> impl ExactSizeIterator<Item = RegionUse<'_>> {
        self.regions.iter().map(|Region { path, time, range_calls, .. }| RegionUse {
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
        for (lane, (ranges, _)) in self.lanes.iter().enumerate() {
            let mut traced = lock(&ranges.lane.traced);
            let is_collected = |(region, span): &mut (RegionId, Span)| {
                span.end <= self.life.end && *region < self.regions.len()
            };
            calls.extend(traced.extract_if(.., is_collected).map(|call| (lane, call)));
        }
        if at_the_end && self.registry.traces {
            let open = self.open_cursors().filter(|(_, it)| it.edge.time < self.life.end);
            let open = open.map(|(lane, it)| {
                (lane, (it.slot.region(), Span::new(it.edge.time, self.life.end)))
            });
            calls.extend(open.collect::<Vec<_>>().into_iter().rev());
        }
        let place = |(lane, (part, span))| {
            let region = self.whole_of(part);
            let (thread, depth) = if region == part {
                (self.rows.of_thread(lane), self.regions[region].path.depth - 1)
            } else {
                (self.rows.of_overlapping_call(lane, span)?, 0)
            };
            Some(TracedCall { thread, region, depth, span })
        };
        calls.into_iter().filter_map(place).collect()
    }
}

impl Region {
    /// A range that gets its name late may bring time that another thread's has counted already.
    fn counted_before(&mut self, track: &Track) -> Nanos {
        let counted = self.counted.get_or_insert_default();
        let exact = track.pieces().iter().filter(|piece| piece.blur == 0);
        let repeated = exact.map(|piece| {
            let mut new = 0;
            let is_known = counted.add(piece.span, |span| new += span.length());
            if is_known { piece.span.length() - new } else { 0 }
        });
        repeated.sum()
    }
}

/// A thread with a range open is a worker, in `borrowed` and all regions above it.
fn add_busy_time(done: &mut Done, borrowed: RegionId, busy: &Track, registry: &Registry) {
    let above = |&region: &RegionId| (region != LIFE).then(|| registry.parent(region));
    for region in std::iter::successors(Some(borrowed), above) {
        let known = done.iter().filter(|(known, _)| *known == region);
        let known = Track::sum(known.flat_map(|(_, (it, _))| it.pieces()).copied().collect());
        let track = busy.combine(&known, |busy, known| busy - known);
        let time = track.time();
        let counts = Counts { time, worker_time: time, borrowed_time: time, ..Counts::default() };
        done.push((region, (track, counts)));
    }
}

/// Adds what a lane's thread did up to the end of `recent`. Returns how many knots were waiting.
fn read_lane(
    lane: &Lane,
    cursors: &mut Vec<Cursor<'static>>,
    recent: Span,
    done: &mut Done,
) -> usize {
    // Held throughout, so that no knot is of a slot that we don't know.
    let slots = lock(&lane.slots);
    cursors.extend(slots[cursors.len()..].iter().map(|&(slot, _)| Cursor::new(slot, recent.start)));
    // Read before the ring, so that every knot up to these edges is in it.
    let latest: Vec<_> = slots.iter().map(|(slot, _)| slot.read()).collect();
    let knots = lane.drain(|slot, edge| cursors[slot].pass(edge));
    for ((cursor, latest), (slot, units)) in cursors.iter_mut().zip(latest).zip(slots.iter()) {
        latest.into_iter().for_each(|edge| cursor.pass(edge));
        done.extend(cursor.take(recent.end, units).map(|it| (slot.region(), it)));
    }
    knots
}

/// A process with no region open is one worker for as much as it uses a CPU. Its workers are taken
/// to have used theirs all the time.
fn with_idle_process(workers: Track, recent: Span, cpu_time: Nanos) -> Track {
    let pieces = workers.pieces();
    let spans: Vec<_> = pieces.iter().map(|piece| piece.span).collect();
    let between = recent.without(&spans).into_iter().map(|span| Piece::of_one(span, span.length()));
    let within =
        pieces.iter().map(|it| Piece { time: it.span.length().saturating_sub(it.time), ..*it });
    let idle: Vec<_> = between.chain(within).filter(|piece| piece.time > 0).collect();
    let idle_time: Nanos = idle.iter().map(|piece| piece.time).sum();
    // A busy process loses a little of its CPU to others, which says nothing of its idle time.
    let is_busy =
        cpu_time as f64 >= 0.9 * recent.length() as f64 && cpu_time >= workers.time() * 9 / 10;
    let spare_time = cpu_time.saturating_sub(workers.time());
    let usage = match spare_time as f64 / idle_time.max(1) as f64 {
        _ if is_busy && workers.time() <= recent.length() => 1.0,
        _ if (spare_time as f64) < LEAST_USE * recent.length() as f64 => return workers,
        usage => usage.min(1.0),
    };
    let scaled = |piece: Piece| Piece { time: (piece.time as f64 * usage) as Nanos, ..piece };
    Track::sum(idle.into_iter().map(scaled).chain(pieces.iter().copied()).collect())
}
