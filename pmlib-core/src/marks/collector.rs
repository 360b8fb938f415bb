//! Reads the threads' lanes, and extends the timetable up to the present.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::lane::{Edge, KNOTS, Lane, Slot};
use super::registry::{Path, Registry};
use super::union::unite;
use crate::attribution::{Flags, LIFE, OUTSIDE, Piece, RegionId, Sketch, Timetable};
use crate::clock::Nanos;
use crate::host::lock;
use crate::process::RegionFigures;
use crate::timeline::Span;

/// A region is `shared` if another thread was in an unrelated one for this fraction of its time.
const MUCH_OF_THE_TIME: f64 = 0.2;
/// That is looked for at this many instants of each collection, among this many other regions.
const PROBES: u64 = 8;
const MOST_RIVALS: usize = 256;

/// How far one slot has been read.
struct Cursor {
    slot: Arc<Slot>,
    edge: Edge,
    time: Nanos,
    /// Pieces that have yet to enter the timetable.
    pieces: Vec<Piece>,
}

impl Cursor {
    /// An edge from before the cursor counts from the cursor on. Its thread was then still inside
    /// the call, so that is as true a time as its own.
    fn pass(&mut self, edge: Edge) {
        if edge.count > self.edge.count {
            let open = edge.total.saturating_sub(self.edge.total_at(self.time));
            self.advance(edge.time, open);
            self.edge = edge;
        }
    }

    fn advance(&mut self, time: Nanos, open: Nanos) {
        let span = Span::new(self.time, time);
        if open.min(span.length()) > 0 {
            self.pieces.push(Piece::new(span, open.min(span.length())));
        }
        self.time = span.end;
    }
}

#[derive(Default)]
struct Totals {
    path: Path,
    time: Nanos,
    /// By how much threads' short calls leave `time` in doubt.
    doubt: Nanos,
    contested: f64,
    sketch: Sketch,
}

/// One call of a traced region.
pub struct TracedCall {
    pub lane: usize,
    pub region: RegionId,
    pub span: Span,
}

pub struct Collector {
    registry: Arc<Registry>,
    lanes: Vec<(Arc<Lane>, Vec<Cursor>)>,
    totals: Vec<Totals>,
    /// From the start up to the last collection.
    pub life: Span,
    pub timetable: Timetable,
}

impl Collector {
    pub fn new(registry: Arc<Registry>, start: Nanos) -> Self {
        let totals = vec![Totals::default(), Totals::default()];
        Self {
            registry,
            lanes: Vec::new(),
            totals,
            life: Span::new(start, start),
            timetable: Timetable::default(),
        }
    }

    /// Extends the timetable to `now`. Returns how full the fullest thread's ring was, from 0 to 1.
    pub fn collect(&mut self, now: Nanos) -> f64 {
        let recent = Span::new(self.life.end, now);
        self.life.end = recent.end;
        self.lanes.extend(
            self.registry.lanes_from(self.lanes.len()).into_iter().map(|lane| (lane, Vec::new())),
        );
        let mut fresh = BTreeMap::<RegionId, Vec<(usize, Piece)>>::new();
        let mut most_knots = 0;
        for (number, (lane, cursors)) in self.lanes.iter_mut().enumerate() {
            most_knots = most_knots.max(read_lane(lane, cursors, recent));
            for cursor in cursors.iter_mut().filter(|cursor| !cursor.pieces.is_empty()) {
                let due = cursor
                    .pieces
                    .iter()
                    .map(|piece| piece.within(recent))
                    .filter(|piece| piece.most > 0);
                fresh
                    .entry(cursor.slot.region)
                    .or_default()
                    .extend(due.map(|piece| (number, piece)));
                let ahead = cursor
                    .pieces
                    .iter()
                    .map(|piece| piece.within(Span::new(recent.end, Nanos::MAX)));
                cursor.pieces = ahead.filter(|piece| piece.most > 0).collect();
            }
        }
        fresh.retain(|_, pieces| !pieces.is_empty());
        for path in self.registry.paths_from(self.totals.len()) {
            self.timetable.add_region(path.parent);
            self.totals.push(Totals { path, ..Totals::default() });
        }

        // A thread's slot for `LIFE` tells when it was in any region.
        let in_any = unite(&fresh.remove(&LIFE).unwrap_or_default());
        let in_none = recent.without(&in_any.iter().map(|piece| piece.span).collect::<Vec<_>>());
        let mut outside: Vec<_> =
            in_none.into_iter().map(Piece::full).chain(in_any.iter().map(Piece::inverse)).collect();
        outside.sort_unstable_by_key(|piece| piece.span);
        self.enter(LIFE, &[Piece::full(recent)], recent);
        self.enter(OUTSIDE, &outside, recent);
        for (&region, pieces) in &fresh {
            self.enter(region, &unite(pieces), recent);
        }
        if self.lanes.len() > 1 {
            self.find_contests(&fresh);
        }
        most_knots as f64 / KNOTS as f64
    }

    fn enter(&mut self, region: RegionId, pieces: &[Piece], recent: Span) {
        let totals = &mut self.totals[region];
        for &piece in pieces {
            totals.time += piece.open;
            totals.doubt += piece.most - piece.least;
            self.timetable.push(region, piece);
        }
        totals.sketch.extend(self.life, recent, &self.timetable, region);
    }

    /// Estimates for how long other threads were in regions unrelated to each of these.
    fn find_contests(&mut self, fresh: &BTreeMap<RegionId, Vec<(usize, Piece)>>) {
        let only_lane = |pieces: &[(usize, Piece)]| {
            Some(pieces[0].0).filter(|&lane| lane == pieces[pieces.len() - 1].0)
        };
        let mut families = BTreeMap::<RegionId, Vec<_>>::new();
        for (&region, pieces) in fresh {
            families
                .entry(self.timetable.parent(region))
                .or_default()
                .push((region, only_lane(pieces)));
        }
        for (&region, pieces) in fresh {
            let own_lane = only_lane(pieces);
            let line = std::iter::successors(Some(region), |&it| {
                Some(self.timetable.parent(it)).filter(|&it| it != LIFE)
            });
            let siblings = line.flat_map(|member| {
                let family = families
                    .get(&self.timetable.parent(member))
                    .into_iter()
                    .flatten()
                    .take(MOST_RIVALS);
                family.filter(move |&&(other, lane)| {
                    other != member && (lane.is_none() || lane != own_lane)
                })
            });
            let rivals: Vec<_> = siblings.map(|&(rival, _)| rival).take(MOST_RIVALS).collect();
            if rivals.is_empty() {
                continue;
            }
            let united = unite(pieces);
            let open: Nanos = united.iter().map(|piece| piece.open).sum();
            let contest = |time| {
                rivals
                    .iter()
                    .map(|&rival| self.timetable.density_at(rival, time))
                    .sum::<f64>()
                    .min(1.0)
            };
            let contests: f64 = (0..PROBES)
                .filter_map(|probe| instant_after(&united, open * (2 * probe + 1) / (2 * PROBES)))
                .map(contest)
                .sum();
            self.totals[region].contested += contests / PROBES as f64 * open as f64;
        }
    }

    fn cursors(&self) -> impl Iterator<Item = (usize, &Cursor)> {
        let cursors = self
            .lanes
            .iter()
            .enumerate()
            .flat_map(|(lane, (_, cursors))| cursors.iter().map(move |it| (lane, it)));
        cursors.filter(|(_, cursor)| cursor.slot.region != LIFE)
    }

    /// Each region's figures, all but its energy. One that is open counts as unfinished `at_the_end`.
    pub fn regions(&self, at_the_end: bool) -> Vec<RegionFigures> {
        let figures = |totals: &Totals| RegionFigures {
            path: totals.path.text.to_string(),
            time: totals.time,
            flags: Flags::SHARED.when(totals.contested > MUCH_OF_THE_TIME * totals.time as f64),
            sketch: totals.sketch.clone(),
            ..RegionFigures::default()
        };
        let mut regions: Vec<_> = self.totals.iter().map(figures).collect();
        for (_, Cursor { slot, edge, .. }) in self.cursors() {
            let region = &mut regions[slot.region];
            region.calls += edge.count.div_ceil(2);
            region.flags |= Flags::UNFINISHED
                .when(slot.abandoned.load(Relaxed) || (at_the_end && edge.is_open()));
            add_work(slot, &mut region.work);
        }
        regions
    }

    /// The work done so far in all regions, by unit.
    pub fn work(&self) -> Vec<(String, f64)> {
        let mut work = Vec::new();
        self.cursors().for_each(|(_, cursor)| add_work(&cursor.slot, &mut work));
        work
    }

    pub fn notes(&self) -> Vec<String> {
        let in_doubt = self.totals[OUTSIDE + 1..]
            .iter()
            .find(|totals| totals.doubt > totals.time / 20 && self.lanes.len() > 1);
        let doubt = in_doubt.map(|totals| {
            format!(
                "Threads made calls too short to line up, as in \"{}\". Such a region's time is that of its busiest \
                 thread, and may be too low; its energy bounds allow for this.",
                totals.path.text
            )
        });
        self.registry.notes().into_iter().chain(doubt).collect()
    }

    /// A region's path, and its depth from 0.
    pub fn path(&self, region: RegionId) -> (&str, usize) {
        let path = &self.totals[region].path;
        (&path.text, path.depth - 1)
    }

    /// The traced calls that ended since this was last asked and, `at_the_end`, those still open.
    pub fn take_traced(&self, at_the_end: bool) -> Vec<TracedCall> {
        let mut calls = Vec::new();
        for (lane, (shared, _)) in self.lanes.iter().enumerate() {
            let mut traced = lock(&shared.traced);
            let collected = traced.partition_point(|(region, span)| {
                span.end <= self.life.end && *region < self.totals.len()
            });
            calls.extend(traced.drain(..collected).map(|(region, span)| TracedCall {
                lane,
                region,
                span,
            }));
        }
        let open = self.cursors().filter(|(_, it)| {
            at_the_end && self.registry.traces && it.edge.is_open() && it.edge.time < self.life.end
        });
        let open = open.map(|(lane, it)| TracedCall {
            lane,
            region: it.slot.region,
            span: Span::new(it.edge.time, self.life.end),
        });
        calls.extend(open.collect::<Vec<_>>().into_iter().rev());
        calls
    }
}

/// Moves a lane's cursors to the end of `recent`, or past it. Returns how many knots were waiting.
fn read_lane(lane: &Lane, cursors: &mut Vec<Cursor>, recent: Span) -> usize {
    // Held throughout, so that no knot is of a slot that we don't know.
    let slots = lock(&lane.slots);
    let new = |slot: &Arc<Slot>| Cursor {
        slot: slot.clone(),
        edge: Edge::default(),
        time: recent.start,
        pieces: Vec::new(),
    };
    cursors.extend(slots[cursors.len()..].iter().map(new));
    // Read before the ring, so that every knot up to these edges is in it.
    let latest: Vec<_> = slots.iter().map(|slot| slot.read()).collect();
    let knots = lane.drain(|slot, edge| cursors[slot].pass(edge));
    for (cursor, latest) in cursors.iter_mut().zip(latest) {
        if let Some(edge) = latest {
            cursor.pass(edge);
        }
        cursor.advance(recent.end, if cursor.edge.is_open() { Nanos::MAX } else { 0 });
    }
    knots
}

/// The instant by which a region had been open for `open`.
fn instant_after(pieces: &[Piece], mut open: Nanos) -> Option<Nanos> {
    pieces.iter().find_map(|piece| {
        let found = (open < piece.open)
            .then(|| piece.span.start + (open as f64 / piece.density()) as Nanos);
        open = open.saturating_sub(piece.open);
        found
    })
}

fn add_work(slot: &Slot, work: &mut Vec<(String, f64)>) {
    for (unit, sum) in lock(&slot.units).iter().zip(&slot.work) {
        crate::process::add_work(work, unit, f64::from_bits(sum.load(Relaxed)));
    }
}
