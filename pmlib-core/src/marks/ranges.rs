//! One thread's ranges: calls that needn't nest, may end on another thread, and may get their name
//! only at the end.
//!
//! A call during which its thread began and ended nothing else is an ordinary region's. Any other
//! goes to that region's overlapping part, which is in no sum.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::activity::Counts;
use super::error::RegionError;
use super::registry::Registry;
use super::thread_log::ThreadLog;
use crate::clock::Nanos;
use crate::estimator::Flags;
use crate::host::fork::fork_count;
use crate::host::lock;
use crate::occupancy::{RegionId, Segment, Track};
use crate::timeline::Span;

pub const MAX_OPEN_RANGES: usize = 4096;
/// A track that waits for the collector is coarsened to half of this.
const MOST_SEGMENTS: usize = 2048;
const SERIAL_BITS: u32 = 44;

/// Its thread's number from 1, and a serial number. So it is never 0.
pub type RangeId = u64;

/// Where a range began.
#[derive(Clone, Copy)]
pub struct RangeOrigin {
    pub parent: RegionId,
    /// The region around its thread's OpenMP team, or `LIFE`.
    pub borrowed: RegionId,
}

/// A range that has begun and not ended. Its `region` is `None` while it has no name.
struct OpenRange {
    id: RangeId,
    origin: RangeOrigin,
    region: Option<RegionId>,
    start: Nanos,
    /// The collector has its time up to this.
    passed_until: Nanos,
    /// The region that has counted it as a call.
    counted_in: Option<RegionId>,
    /// How many begins and ends of ranges the thread had made, with this begin.
    edges: u64,
}

/// The time that a region's latest calls have counted, so that calls which overlap count it once.
#[derive(Default)]
pub struct CountedTime {
    spans: Vec<Span>,
    forgotten_until: Nanos,
}

impl CountedTime {
    const KEPT: usize = 64;

    /// Visits the parts of `span` that are new. Returns false if some of it is too old to tell.
    pub fn add(&mut self, span: Span, mut visit: impl FnMut(Span)) -> bool {
        let known = Span::new(span.start.max(self.forgotten_until), span.end);
        if self.spans.last().is_none_or(|last| last.end < known.start) {
            visit(known);
            self.spans.push(known);
        } else {
            known.without(&self.spans).into_iter().for_each(visit);
            known.add_to(&mut self.spans);
        }
        if self.spans.len() > 2 * Self::KEPT {
            self.forgotten_until = self.spans[Self::KEPT - 1].end;
            self.spans.drain(..Self::KEPT);
        }
        known == span
    }
}

/// What the ranges did up to a collection.
#[derive(Default)]
pub struct RangeActivity {
    pub calls: Vec<(RegionId, (Track, Counts))>,
    /// When any was open, by the region that the thread borrowed then.
    pub busy: Vec<(RegionId, Track)>,
}

/// What [`Ranges`] keeps behind its lock.
#[derive(Default)]
struct RangesState {
    /// In the order of their ids.
    open: Vec<OpenRange>,
    serial: u64,
    /// Begins and ends of ranges so far.
    edges: u64,
    /// By parent and name.
    regions: BTreeMap<RegionId, HashMap<Box<[u8]>, RegionId>>,
    /// By region: what it has counted, and its overlapping part once it has one.
    counted: BTreeMap<RegionId, (CountedTime, Option<RegionId>)>,
    /// By region or overlapping part: what the collector has yet to take.
    waiting: BTreeMap<RegionId, (Track, Counts)>,
    /// Since when any range has been open, and the region that the thread borrowed then.
    busy_since: Option<(Nanos, RegionId)>,
    busy: BTreeMap<RegionId, Track>,
}

/// One thread's ranges. They are behind a lock, since any thread may end one.
pub struct Ranges {
    thread: usize,
    pub thread_log: Arc<ThreadLog>,
    state: Mutex<RangesState>,
}

fn add_span(track: &mut Track, span: Span) {
    track.insert(Segment::of_one(span, span.length()));
    if track.segments().len() > MOST_SEGMENTS {
        track.coarsen(MOST_SEGMENTS / 2);
    }
}

fn thread_of(range: RangeId) -> usize {
    ((range >> SERIAL_BITS) as usize).wrapping_sub(1)
}

pub fn end_on_another_thread(
    range: RangeId,
    name: Option<&[u8]>,
    now: Nanos,
    registry: &Registry,
) -> Result<(), RegionError> {
    let ranges = registry.ranges_of(thread_of(range)).ok_or(RegionError::UnknownRange)?;
    ranges.end(range, name, now, ranges.thread_log.last_edge_time(), registry)
}

impl Ranges {
    pub fn new(thread: usize, thread_log: Arc<ThreadLog>) -> Self {
        // A forked child must not take its parent's ranges for its own.
        let serial = (fork_count() % 16) << (SERIAL_BITS - 4);
        Self {
            thread,
            thread_log,
            state: Mutex::new(RangesState { serial, ..RangesState::default() }),
        }
    }

    pub fn has_given(&self, range: RangeId) -> bool {
        thread_of(range) == self.thread
    }

    pub fn begin(
        &self,
        name: Option<&[u8]>,
        origin: RangeOrigin,
        now: impl FnOnce() -> Nanos,
        registry: &Registry,
    ) -> Result<RangeId, RegionError> {
        let state = &mut *lock(&self.state);
        if state.open.len() == MAX_OPEN_RANGES {
            return Err(RegionError::TooManyRanges);
        }
        if state.edges == 0 {
            registry.note_ranges();
        }
        let region = name.map(|name| state.region(origin.parent, name, registry)).transpose()?;
        (state.serial, state.edges) = (state.serial + 1, state.edges + 1);
        let (id, start) = (((self.thread as u64 + 1) << SERIAL_BITS) + state.serial, now());
        let (passed_until, counted_in, edges) = (start, None, state.edges);
        state.open.push(OpenRange { id, origin, region, start, passed_until, counted_in, edges });
        state.busy_since.get_or_insert((start, origin.borrowed));
        Ok(id)
    }

    /// `last_edge` is when the range's own thread last began or ended a region.
    pub fn end(
        &self,
        id: RangeId,
        name: Option<&[u8]>,
        now: Nanos,
        last_edge: Nanos,
        registry: &Registry,
    ) -> Result<(), RegionError> {
        let state = &mut *lock(&self.state);
        let index = state.open.binary_search_by_key(&id, |range| range.id);
        let mut range = state.open.remove(index.map_err(|_| RegionError::UnknownRange)?);
        let overlaps = state.overlaps(&range, last_edge);
        state.edges += 1;
        if state.open.is_empty() {
            state.pass_on_busy_time(now);
            state.busy_since = None;
        }
        let region = match (range.region, name) {
            (Some(region), _) => region,
            (None, Some(name)) => state.region(range.origin.parent, name, registry)?,
            (None, None) => return Err(RegionError::UnnamedRange),
        };
        let part = state.pass_on(&mut range, region, now, overlaps, registry)?;
        registry.trace(&self.thread_log, part, Span::new(range.start, now));
        Ok(())
    }

    /// Adds the time from when a region's call was cut off until its end came.
    pub fn add_rest_of_call(
        &self,
        region: RegionId,
        rest: Span,
        lacks_time: bool,
        registry: &Registry,
    ) -> Result<(), RegionError> {
        let state = &mut *lock(&self.state);
        let part = state.overlapping_part(region, registry)?;
        let counts = state.add_time(region, part, rest);
        counts.resumed += 1;
        counts.flags |= Flags::INCOMPLETE.when(lacks_time);
        registry.trace(&self.thread_log, part, rest);
        Ok(())
    }

    /// In the last collection, a range that is open is unfinished.
    pub fn collect(&self, until: Nanos, is_last: bool, registry: &Registry) -> RangeActivity {
        let state = &mut *lock(&self.state);
        let mut open = std::mem::take(&mut state.open);
        let last_edge = if open.is_empty() { 0 } else { self.thread_log.last_edge_time() };
        for range in open.iter_mut().filter(|range| range.start < until) {
            let Some(region) = range.region else {
                if is_last {
                    registry.mistakes.refuse(RegionError::UnnamedRange, b"a range");
                }
                continue;
            };
            let overlaps = state.overlaps(range, last_edge);
            let passed = state.pass_on(range, region, until, overlaps, registry);
            if is_last && let Ok(part) = passed {
                state.waiting.entry(part).or_default().1.flags |= Flags::UNFINISHED;
                registry.trace(&self.thread_log, part, Span::new(range.start, until));
            }
        }
        state.open = open;
        state.pass_on_busy_time(until);

        let calls = state.waiting.iter_mut().map(|(&part, (track, counts))| {
            let track = track.take_before(until);
            let (time, counts) = (track.time(), std::mem::take(counts));
            (part, (track, Counts { time, worker_time: time, ..counts }))
        });
        let busy = state.busy.iter_mut().map(|(&region, track)| (region, track.take_before(until)));
        let collected = RangeActivity { calls: calls.collect(), busy: busy.collect() };
        state.waiting.retain(|_, (track, _)| !track.is_empty());
        state.busy.retain(|_, track| !track.is_empty());
        collected
    }
}

impl RangesState {
    fn region(
        &mut self,
        parent: RegionId,
        name: &[u8],
        registry: &Registry,
    ) -> Result<RegionId, RegionError> {
        let siblings = self.regions.entry(parent).or_default();
        if let Some(&known) = siblings.get(name) {
            return Ok(known);
        }
        let new = registry.intern(parent, name)?;
        siblings.insert(name.into(), new);
        Ok(new)
    }

    fn overlapping_part(
        &mut self,
        region: RegionId,
        registry: &Registry,
    ) -> Result<RegionId, RegionError> {
        let (_, part) = self.counted.entry(region).or_default();
        match *part {
            Some(known) => Ok(known),
            None => Ok(*part.insert(registry.intern_overlapping_part(region)?)),
        }
    }

    /// Whether the thread has begun or ended anything since `range` began.
    fn overlaps(&self, range: &OpenRange, last_edge: Nanos) -> bool {
        self.edges != range.edges || last_edge > range.start
    }

    /// Gives the range's time up to `until` to `region` or its overlapping part, and returns which.
    fn pass_on(
        &mut self,
        range: &mut OpenRange,
        region: RegionId,
        until: Nanos,
        overlaps: bool,
        registry: &Registry,
    ) -> Result<RegionId, RegionError> {
        let part = if overlaps { self.overlapping_part(region, registry)? } else { region };
        let span = Span::new(range.passed_until, until);
        // Begins and ends of the same path have counted some of this time, and we can't tell which.
        let taken_until = if overlaps { registry.progress(region, until).latest } else { 0 };
        let counts = self.add_time(region, part, Span::new(span.start.max(taken_until), until));
        counts.flags |= Flags::INCOMPLETE.when(taken_until > span.start);
        match range.counted_in {
            None => counts.calls += 1,
            Some(counted_in) => counts.resumed += u64::from(counted_in != part),
        }
        (range.passed_until, range.counted_in) = (span.end, Some(part));
        Ok(part)
    }

    fn add_time(&mut self, region: RegionId, part: RegionId, span: Span) -> &mut Counts {
        let (track, counts) = self.waiting.entry(part).or_default();
        let is_whole =
            self.counted.entry(region).or_default().0.add(span, |it| add_span(track, it));
        counts.flags |= Flags::INCOMPLETE.when(!is_whole);
        counts
    }

    fn pass_on_busy_time(&mut self, until: Nanos) {
        if let Some((since, borrowed)) = &mut self.busy_since {
            let span = Span::new(*since, until);
            add_span(self.busy.entry(*borrowed).or_default(), span);
            *since = span.end;
        }
    }
}
