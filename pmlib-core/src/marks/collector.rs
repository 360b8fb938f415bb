//! Reads the threads' lanes, and tells what they have done since it last looked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::cursor::{Cursor, Threads};
use super::lane::{KNOTS, Lane};
use super::registry::{FINEST_GRAIN, Path, Registry};
use super::tick::Tick;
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
}

/// One call of a traced region.
pub struct TracedCall {
    pub lane: usize,
    pub region: RegionId,
    pub span: Span,
}

pub struct Collector {
    registry: Arc<Registry>,
    lanes: Vec<(Arc<Lane>, Vec<Cursor<'static>>)>,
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
        let new_lanes = self.registry.lanes_from(self.lanes.len());
        self.lanes.extend(new_lanes.into_iter().map(|lane| (lane, Vec::new())));
        let mut threads = BTreeMap::<RegionId, Threads>::new();
        let knots: Vec<_> = (self.lanes.iter_mut())
            .map(|(lane, cursors)| read_lane(lane, cursors, recent, &mut threads))
            .collect();
        self.adjust_grain(&knots, recent.length());

        let mut tick = Tick { until: recent.end, ..Tick::default() };
        for path in self.registry.paths_from(self.regions.len()) {
            let name = path.name(&self.regions[path.parent].path).to_owned();
            tick.paths.push((self.regions.len(), path.parent, name));
            self.regions.push(Region { path, ..Region::default() });
        }
        // A thread's slot for `LIFE` tells when it was in any region.
        let (workers, ..) = threads.remove(&LIFE).unwrap_or_default().sum();
        tick.occupancy.tracks.insert(LIFE, with_idle_process(workers, recent, cpu_time));
        for (id, threads) in threads {
            let ((track, counts, doubt), region) = (threads.sum(), &mut self.regions[id]);
            (region.time, region.doubt) = (region.time + counts.time, region.doubt + doubt);
            counts.work.iter().for_each(|(unit, amount)| add_work(&mut self.work, unit, *amount));
            tick.occupancy.tracks.insert(id, track);
            tick.counts.insert(id, counts);
        }
        tick.occupancy.tracks.retain(|_, track| !track.is_empty());
        if is_last {
            for (_, cursor) in self.open_cursors() {
                tick.counts.entry(cursor.slot.region()).or_default().flags |= Flags::UNFINISHED;
            }
        }
        tick
    }

    fn adjust_grain(&mut self, knots: &[usize], elapsed: Nanos) {
        self.fullness = knots.iter().copied().max().unwrap_or(0) as f64 / KNOTS as f64;
        let rate = knots.iter().sum::<usize>() as u64 * SECOND / elapsed.max(SECOND / 50);
        if rate > KNOTS_PER_SECOND {
            self.grain = (self.grain * (2 * rate / KNOTS_PER_SECOND).min(16)).min(2 * SECOND);
        } else if rate < KNOTS_PER_SECOND / 4 {
            self.grain =
                (self.grain / if rate < KNOTS_PER_SECOND / 64 { 16 } else { 2 }).max(FINEST_GRAIN);
        }
        self.lanes.iter().for_each(|(lane, _)| lane.grain.store(self.grain, Relaxed));
    }

    /// With their lanes' numbers.
    fn open_cursors(&self) -> impl Iterator<Item = (usize, &Cursor<'static>)> {
        let lanes = self.lanes.iter().enumerate();
        let cursors =
            lanes.flat_map(|(lane, (_, cursors))| cursors.iter().map(move |it| (lane, it)));
        cursors.filter(|(_, cursor)| cursor.edge.is_open() && cursor.slot.region() != LIFE)
    }

    /// For how long any thread has had each region open.
    pub fn times(&self) -> impl ExactSizeIterator<Item = (&str, Nanos)> {
        self.regions.iter().map(|region| (&*region.path.text, region.time))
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

    /// A region's path, and its depth from 0.
    pub fn path(&self, region: RegionId) -> (&str, usize) {
        let path = &self.regions[region].path;
        (&path.text, path.depth - 1)
    }

    /// The traced calls that ended since this was last asked and, `at_the_end`, those still open.
    pub fn take_traced(&self, at_the_end: bool) -> Vec<TracedCall> {
        let mut calls = Vec::new();
        for (lane, (shared, _)) in self.lanes.iter().enumerate() {
            let mut traced = lock(&shared.traced);
            let collected = traced.partition_point(|(region, span)| {
                span.end <= self.life.end && *region < self.regions.len()
            });
            let call = |(region, span)| TracedCall { lane, region, span };
            calls.extend(traced.drain(..collected).map(call));
        }
        if at_the_end && self.registry.traces {
            let open = self.open_cursors().filter(|(_, it)| it.edge.time < self.life.end);
            let open = open.map(|(lane, it)| TracedCall {
                lane,
                region: it.slot.region(),
                span: Span::new(it.edge.time, self.life.end),
            });
            calls.extend(open.collect::<Vec<_>>().into_iter().rev());
        }
        calls
    }
}

/// Adds what a lane's thread did up to the end of `recent`. Returns how many knots were waiting.
fn read_lane(
    lane: &Lane,
    cursors: &mut Vec<Cursor<'static>>,
    recent: Span,
    threads: &mut BTreeMap<RegionId, Threads>,
) -> usize {
    // Held throughout, so that no knot is of a slot that we don't know.
    let slots = lock(&lane.slots);
    cursors.extend(slots[cursors.len()..].iter().map(|&(slot, _)| Cursor::new(slot, recent.start)));
    // Read before the ring, so that every knot up to these edges is in it.
    let latest: Vec<_> = slots.iter().map(|(slot, _)| slot.read()).collect();
    let knots = lane.drain(|slot, edge| cursors[slot].pass(edge));
    for ((cursor, latest), (slot, units)) in cursors.iter_mut().zip(latest).zip(slots.iter()) {
        latest.into_iter().for_each(|edge| cursor.pass(edge));
        if let Some(done) = cursor.take(recent.end, units) {
            threads.entry(slot.region()).or_default().add(done);
        }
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
