//! A node's regions over time: its traced calls and, where those are lacking, its workers' shares.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use pmlib_core::internal::recording::{Calls, NodeRecording, RecordedProcess, RegionStretch, Role};
use pmlib_core::internal::time::{MILLISECOND, Nanos, Span};
use serde::Serialize;

use super::budget::since;
use super::paths::Paths;
use super::row::{RegionRow, RegionRowData, Strip};
use crate::output::process_name;

const MOST_THREADS: usize = 8;
const MOST_DEPTHS: usize = 6;
/// A thread with less room than this would show too little to be of use.
const LEAST_BYTES_PER_THREAD: usize = 24_000;

/// A node's rows of regions, as the page holds them.
#[derive(Serialize)]
pub struct RegionData {
    rows: Vec<RegionRowData>,
    /// The name of the rows that are about all workers.
    all_workers: Option<String>,
    has_more: bool,
    is_traced: bool,
}

/// Whose regions a group of rows shows. It has a row for each depth.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    /// The rank, the process and the thread. The recorder numbers overlapping calls' rows as threads.
    Thread(Option<u64>, usize, usize),
    /// All of the node's workers.
    Workers,
    /// The same for overlapping calls, with a row for each region.
    Overlapping,
}

/// Collects a node's rows of regions, and coarsens them to stay within `most_bytes`.
pub struct Regions<'a> {
    node: &'a NodeRecording,
    /// From the node's start.
    window: Span,
    most_bytes: usize,
    /// Of the threads, the lowest ranks' first.
    lanes: BTreeMap<Lane, [RegionRow; MOST_DEPTHS]>,
    has_more: bool,
    /// The threads with traced calls, as long as there are at most two.
    traced: BTreeSet<Lane>,
    /// For each path that is drawn, the end of its last traced call.
    traced_until: HashMap<usize, Nanos>,
    /// The paths that have overlapping calls, in the order of their rows.
    overlapping: Vec<usize>,
}

impl<'a> Regions<'a> {
    pub fn new(node: &'a NodeRecording, window: Span, most_bytes: usize) -> Self {
        let (lanes, traced, traced_until, overlapping) = Default::default();
        Self { node, window, most_bytes, lanes, has_more: false, traced, traced_until, overlapping }
    }

    fn workers(&self) -> impl Iterator<Item = (usize, &'a RecordedProcess)> + use<'a> {
        self.node.processes.iter().enumerate().filter(|it| it.1.header.role == Role::Instrumented)
    }

    fn shown(&self, span: Span) -> Span {
        since(self.node.span().start, span.within(self.node.span())).within(self.window)
    }

    pub fn add(&mut self, process: usize, calls: &Calls, paths: &mut Paths) {
        let rank = self.node.processes[process].header.rank;
        let most_threads = (self.most_bytes / LEAST_BYTES_PER_THREAD).clamp(1, MOST_THREADS);
        for call in &calls.calls {
            let lane = Lane::Thread(rank, process, call.thread);
            if self.traced.len() < 2 {
                self.traced.insert(lane);
            }
            let is_full = self.lanes.len() >= most_threads;
            let is_past = self.lanes.last_key_value().is_some_and(|(last, _)| lane > *last);
            if call.depth >= MOST_DEPTHS || is_full && is_past {
                self.has_more = true;
                continue;
            }
            let span = self.shown(call.span);
            if span.length() > 0 {
                let path = paths.number(&calls.paths[call.path]);
                self.lanes.entry(lane).or_default()[call.depth].add(path, span, span.length());
                let until = self.traced_until.entry(path).or_default();
                *until = span.end.max(*until);
            }
            if self.lanes.len() > most_threads {
                self.has_more |= self.lanes.pop_last().is_some();
            }
        }
        self.shrink();
    }

    /// Call it after the last calls. A call is traced when it ends, so a process that was killed
    /// lacks those that were open. The recording says only that some worker was in them.
    pub fn add_untraced(&mut self, paths: &mut Paths) -> Result<()> {
        let is_needed = self.traced.is_empty() || self.workers().any(|(_, it)| !it.finished);
        let lane = match (&Vec::from_iter(self.workers())[..], &Vec::from_iter(&self.traced)[..]) {
            ([_], &[&only_thread]) => only_thread,
            (&[(process, only)], []) => Lane::Thread(only.header.rank, process, 0),
            _ => Lane::Workers,
        };
        Ok(self.node.replay_regions(|region| {
            if region.is_overlapping {
                let path = paths.number(&region.path);
                if !self.overlapping.contains(&path) {
                    self.overlapping.push(path);
                }
            }
            if is_needed {
                self.add_shares(lane, &region, paths);
            }
        })?)
    }

    fn add_shares(&mut self, lane: Lane, region: &RegionStretch, paths: &mut Paths) {
        let others = |all: f64| if region.is_overlapping { 1.0 } else { all.max(1.0) };
        let shares =
            region.workers.combine(region.all_workers, |own, all| (own / others(all)).min(1.0));
        if !shares.segments().iter().any(|segment| self.shown(segment.span).length() > 0) {
            return;
        }
        let path = paths.number(&region.path);
        let traced_until = if lane == Lane::Workers { None } else { self.traced_until.get(&path) };
        let untraced = Span::new(traced_until.copied().unwrap_or(0), Nanos::MAX);
        let (lane, row) = match self.overlapping.iter().position(|&it| it == path) {
            Some(row) if region.is_overlapping => (Lane::Overlapping, row),
            _ => (lane, region.depth),
        };
        if row >= MOST_DEPTHS {
            self.has_more = true;
            return;
        }
        for segment in shares.segments() {
            let span = self.shown(segment.span).within(untraced);
            // Rounding and blurring carry a region a little past its last call.
            let is_leftover = untraced.start > 0
                && span.start == untraced.start
                && (segment.blur > 0 || span.length() < MILLISECOND);
            if span.length() > 0 && !is_leftover {
                let open = (segment.workers() * span.length() as f64).round() as Nanos;
                self.lanes.entry(lane).or_default()[row].add_untraced(path, span, open);
            }
        }
        self.shrink();
    }

    fn shrink(&mut self) {
        let end = self.window.length();
        while self.lanes.values().flatten().map(RegionRow::bytes).sum::<usize>() > self.most_bytes {
            let rows = self.lanes.values_mut().flatten().filter(|row| row.can_coarsen(end));
            let Some(largest) = rows.max_by_key(|row| row.bytes()) else { return };
            largest.coarsen(10_u64.pow((end >> 16).max(1).ilog10()));
        }
    }

    fn is_overlapping(&self, lane: Lane) -> bool {
        let [outermost, deeper @ ..] = &self.lanes[&lane];
        match lane {
            Lane::Thread(_, _, 0) | Lane::Workers => false,
            Lane::Thread(..) => {
                deeper.iter().all(RegionRow::is_empty)
                    && outermost.paths().all(|path| self.overlapping.contains(&path))
            }
            Lane::Overlapping => true,
        }
    }

    fn name(&self, lane: Lane) -> String {
        let Lane::Thread(_, process, thread) = lane else {
            return if lane == Lane::Workers { "all workers" } else { "overlapping" }.to_owned();
        };
        let name = process_name(&self.node.processes[process].header);
        let is_sibling = |other: &&Lane| matches!(other, Lane::Thread(_, it, _) if *it == process);
        let threads = self.lanes.keys().filter(is_sibling).filter(|it| !self.is_overlapping(**it));
        match threads.count() {
            _ if self.is_overlapping(lane) => format!("{name}, overlapping"),
            1 => name,
            _ => format!("{name}, thread {thread}"),
        }
    }

    /// Each row that has any blocks, with its lane and depth.
    fn rows(&self) -> impl Iterator<Item = (Lane, usize, &RegionRow)> {
        let lanes = self.lanes.iter();
        let all =
            lanes.flat_map(|(&lane, rows)| rows.iter().zip(0..).map(move |it| (lane, it.1, it.0)));
        all.filter(|(.., row)| !row.is_empty())
    }

    /// The rows of all workers if there are any, and otherwise those of the first thread.
    pub fn strips(&self) -> Vec<Strip> {
        let lanes = || self.lanes.keys().copied();
        let shown = lanes().find(|&lane| lane == Lane::Workers).or(lanes().next());
        let rows = self.rows().filter(|&(lane, ..)| Some(lane) == shown);
        rows.map(|(lane, _, row)| row.strip(self.name(lane))).collect()
    }

    pub fn finish(self) -> RegionData {
        let cut_off = |lane: Lane| {
            let is_of = |index| !matches!(lane, Lane::Thread(_, process, _) if process != index);
            let unfinished = self.workers().filter(|&(index, it)| is_of(index) && !it.finished);
            unfinished.map(|(_, process)| self.shown(process.life).end).max()
        };
        let data = |(lane, depth, row): (_, _, &RegionRow)| {
            row.data(self.name(lane), depth, cut_off(lane))
        };
        let mut rows: Vec<_> = self.rows().collect();
        rows.sort_by_cached_key(|&(lane, ..)| self.is_overlapping(lane));
        RegionData {
            rows: rows.into_iter().map(data).collect(),
            all_workers: self.lanes.contains_key(&Lane::Workers).then(|| self.name(Lane::Workers)),
            has_more: self.has_more,
            is_traced: !self.traced.is_empty(),
        }
    }
}
