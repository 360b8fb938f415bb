//! Finds when a region's Nth call began or ended: in the trace, or else in the stretches.

use std::collections::{BTreeMap, BTreeSet};

use super::error::RecordingError;
use super::index::NodeRecording;
use super::replay::Event;
use crate::clock::Nanos;
use crate::occupancy::Track;
use crate::timeline::Span;

/// A time, and how far from it the true one may be.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub at: Nanos,
    pub uncertainty: Nanos,
}

/// Which end of a call is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Begin,
    End,
}

impl NodeRecording {
    /// When call `number` of `region` began or ended. Of several processes, the latest counts.
    pub(super) fn place_call(
        &self,
        region: &str,
        number: u64,
        side: Side,
    ) -> Result<Placed, RecordingError> {
        let is_candidate = |path: &str| {
            path.strip_suffix(region).is_some_and(|it| it.is_empty() || it.ends_with('/'))
        };
        // By path, then process.
        let mut traced = BTreeMap::<String, BTreeMap<usize, Vec<Span>>>::new();
        self.replay(|event| {
            let Event::Calls { process, calls } = event else { return };
            for call in calls.calls.iter().filter(|call| is_candidate(&calls.paths[call.path])) {
                let processes = traced.entry(calls.paths[call.path].clone()).or_default();
                processes.entry(process).or_default().push(call.span);
            }
        })?;
        let mut paths: BTreeSet<_> = traced.keys().cloned().collect();
        self.replay_regions(|stretch| {
            if is_candidate(&stretch.path) {
                paths.insert(stretch.path);
            }
        })?;
        let path = self.one_path(region, paths)?;

        let nth = |mut spans: Vec<Span>| {
            spans.sort_unstable();
            let call = spans.get(usize::try_from(number.checked_sub(1)?).ok()?)?;
            Some(if side == Side::Begin { call.start } else { call.end })
        };
        let processes = traced.remove(&path).unwrap_or_default();
        let most_traced = processes.values().map(|spans| spans.len() as u64).max().unwrap_or(0);
        if let Some(at) = processes.into_values().filter_map(nth).max() {
            return Ok(Placed { at, uncertainty: 0 });
        }
        let (mut search, mut earlier_calls) = (CallSearch::new(number, side), BTreeMap::new());
        self.replay_regions(|stretch| {
            if stretch.path == path && !stretch.is_overlapping {
                let calls = stretch.totals.map_or(0, |totals| {
                    let earlier = earlier_calls.insert(stretch.key, totals.calls);
                    totals.calls.saturating_sub(earlier.unwrap_or(0))
                });
                let processes = stretch.processes.unwrap_or(1).max(1);
                search.add(calls as f64 / processes as f64, stretch.workers, stretch.span);
            }
        })?;
        search.result().ok_or_else(|| {
            let (host, calls) = (self.host(), most_traced.max(search.calls as u64));
            RecordingError::NoWindow(format!(
                "{path} has {calls} calls on {host}, so there is no call {number}; choose one from 1 to {calls}"
            ))
        })
    }

    /// A region may be given by the end of its path, if only one has that.
    fn one_path(&self, region: &str, paths: BTreeSet<String>) -> Result<String, RecordingError> {
        let only = if paths.len() == 1 { paths.first() } else { None };
        paths.get(region).or(only).cloned().ok_or_else(|| {
            let some: Vec<_> = paths.iter().take(4).map(|path| path.as_str()).collect();
            RecordingError::NoWindow(match some[..] {
                [] => format!(
                    "the recording of {} has no calls of a region {region}; give a path from the report, or a time such as 10s",
                    self.host()
                ),
                _ => format!("several regions are called {region}; give one's path: {}", some.join(", ")),
            })
        })
    }

    fn host(&self) -> &str {
        self.processes.first().map_or("", |process| &process.header.host)
    }
}

/// Finds a call that was not traced. A call's end is the region's last moment before the next begin.
struct CallSearch {
    number: u64,
    side: Side,
    /// The calls so far, as a mean over the processes.
    calls: f64,
    last_open: Nanos,
    found: Option<Placed>,
}

impl CallSearch {
    fn new(number: u64, side: Side) -> Self {
        Self { number, side, calls: 0.0, last_open: 0, found: None }
    }

    fn add(&mut self, calls: f64, track: &Track, stretch: Span) {
        let wanted = self.number as f64 + f64::from(self.side == Side::End);
        let before = self.calls;
        self.calls += calls;
        if self.found.is_some() {
            return;
        }
        let begin = (self.calls + 1e-6 >= wanted)
            .then(|| place_begin(wanted - before, (before, calls), track, stretch));
        let earlier = track.within(Span::new(0, begin.map_or(Nanos::MAX, |it| it.at)));
        self.last_open =
            earlier.segments().last().map_or(self.last_open, |segment| segment.span.end);
        self.found = match self.side {
            Side::Begin => begin,
            Side::End => begin.map(|begin| Placed { at: self.last_open, ..begin }),
        };
    }

    fn result(&self) -> Option<Placed> {
        let is_last_call = self.side == Side::End && self.calls + 1e-6 >= self.number as f64;
        self.found.or(is_last_call.then_some(Placed { at: self.last_open, uncertainty: 0 }))
    }
}

/// The `nth` of the `calls` that began in a stretch, after `before` earlier ones. Calls that follow
/// each other with no pause can't be told apart in the track, and are taken as equally long.
fn place_begin(nth: f64, (before, calls): (f64, f64), track: &Track, stretch: Span) -> Placed {
    if calls.fract() == 0.0
        && let Some(begins) = track.begins(stretch.start, calls as u64)
        && let Some(index) = (nth.round() as usize).checked_sub(1)
        && let Some(&at) = begins.get(index)
    {
        return Placed { at, uncertainty: 0 };
    }
    let under_way = if before > 0.0 { 0.5 } else { 0.0 };
    let mut time_left = ((nth - 1.0 + under_way) / calls).clamp(0.0, 1.0) * track.time() as f64;
    let uncertainty = if before == 0.0 && nth <= 1.0 { 0 } else { stretch.length() };
    for segment in track.segments() {
        if time_left < segment.time as f64 {
            return Placed {
                at: segment.span.start + (time_left / segment.workers()) as Nanos,
                uncertainty,
            };
        }
        time_left -= segment.time as f64;
    }
    Placed { at: stretch.end, uncertainty }
}
