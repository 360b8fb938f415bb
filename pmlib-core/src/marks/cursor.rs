//! Follows one slot's edges, and makes segments of the time between them.

use super::activity::Counts;
use super::slot::{Edge, Slot};
use crate::clock::Nanos;
use crate::estimator::Flags;
use crate::occupancy::{Segment, Track};
use crate::timeline::Span;

/// The collector's position in one slot's edges.
pub struct SlotCursor<'a> {
    pub slot: Slot<'a>,
    /// The last edge that was passed.
    pub edge: Edge,
    /// The time up to which segments have been made.
    time: Nanos,
    /// The segments that have yet to be taken.
    track: Track,
    was_abandoned: bool,
}

impl<'a> SlotCursor<'a> {
    /// For a slot that has been collected up to `time`.
    pub fn new(slot: Slot<'a>, time: Nanos) -> Self {
        Self { slot, edge: slot.collected(), time, track: Track::default(), was_abandoned: false }
    }

    /// Moves on to `edge`, unless that was passed. An edge from before the cursor's time counts
    /// from that time on: its thread was then still inside the begin or end, so either time is
    /// true.
    pub fn pass(&mut self, edge: Edge) {
        if edge.count > self.edge.count {
            let open = edge.total.saturating_sub(self.edge.total_at(self.time));
            self.advance(edge.time, open);
            self.edge = edge;
        }
    }

    fn advance(&mut self, time: Nanos, open: Nanos) {
        let span = Span::new(self.time, time);
        self.track.push(Segment::of_one(span, open.min(span.length())));
        self.time = span.end;
    }

    /// What the thread did up to `until`, unless that is nothing. `units` name the slot's work.
    pub fn take(&mut self, until: Nanos, units: &[String]) -> Option<(Track, Counts)> {
        self.advance(until, if self.edge.is_open() { Nanos::MAX } else { 0 });
        let collected = self.slot.collected();
        let is_newly_abandoned = self.slot.was_abandoned() && !self.was_abandoned;
        let work = units.iter().enumerate().map(|(index, unit)| (unit, self.slot.take_work(index)));
        // A unit whose amount is 0 is still named where there are calls.
        let has_calls = self.edge.count != collected.count;
        let work = work.filter(|&(_, amount)| amount != 0.0 || has_calls);
        let work: Vec<_> = work.map(|(unit, amount)| (unit.clone(), amount)).collect();
        if !has_calls && self.track.is_empty() && work.is_empty() && !is_newly_abandoned {
            return None;
        }
        self.slot.set_collected(self.edge);
        self.was_abandoned |= is_newly_abandoned;
        let track = self.track.take_before(until);
        let calls = self.edge.count.div_ceil(2).saturating_sub(collected.count.div_ceil(2));
        let (time, is_borrowed) = (track.time(), self.slot.is_borrowed());
        let counts = Counts {
            calls: if is_borrowed { 0 } else { calls },
            time,
            worker_time: time,
            flags: Flags::UNFINISHED.when(is_newly_abandoned),
            work,
            borrowed_time: if is_borrowed { time } else { 0 },
            resumed: 0,
        };
        Some((track, counts))
    }
}

/// Adds up the threads that were in one region.
#[derive(Default)]
pub struct ThreadSum {
    segments: Vec<Segment>,
    counts: Counts,
    busiest: Nanos,
    count: usize,
}

impl ThreadSum {
    pub fn add(&mut self, (track, counts): (Track, Counts)) {
        self.segments.extend(track.segments());
        self.counts.add(&counts);
        (self.busiest, self.count) = (self.busiest.max(counts.time), self.count + 1);
    }

    /// Their sum, whose `time` is that in which any had the region open, and how much longer than
    /// that it may be. Calls whose exact times are lost (blurred) are taken to coincide across
    /// threads.
    pub fn sum(self) -> (Track, Counts, Nanos) {
        if self.count == 1 {
            return (self.segments.into_iter().collect(), self.counts, 0);
        }
        let exact =
            self.segments.iter().filter(|segment| segment.blur == 0).map(|segment| segment.span);
        let time = self.busiest.max(Span::union(exact).iter().map(|span| span.length()).sum());
        let track = Track::sum(self.segments);
        let most: Nanos = track.segments().iter().map(|it| it.time.min(it.span.length())).sum();
        (track, Counts { time, ..self.counts }, most.saturating_sub(time))
    }
}
