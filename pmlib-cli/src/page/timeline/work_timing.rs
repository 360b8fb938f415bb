//! When a node's work was done: while the regions that got it were open.

use std::collections::HashMap;

use anyhow::Result;
use pmlib_core::internal::power::Grid;
use pmlib_core::internal::recording::NodeRecording;
use pmlib_core::internal::time::{Nanos, Span};

use super::budget::since;

/// Neighbouring bins whose paces differ by less than this share form one period.
const SAME_PACE: f64 = 0.02;

/// A time over which the pace of work is about constant.
struct Period {
    span: Span,
    /// The work to expect in each nanosecond. Only its ratio to other periods' counts.
    pace: f64,
    /// How much of the time before it had any pace.
    busy_before: Nanos,
}

/// How one unit's work lies in time, if each region does it at its own mean pace.
pub struct WorkTiming {
    /// They cover the whole grid, in order.
    periods: Vec<Period>,
}

impl WorkTiming {
    /// One for each of `units`.
    pub fn of(node: &NodeRecording, grid: Grid, units: &[String]) -> Result<Vec<Self>> {
        if units.is_empty() {
            return Ok(Vec::new());
        }
        // For each unit, the work in each nanosecond of a region's workers.
        let mut of_regions = HashMap::new();
        node.replay_regions(|region| {
            let Some(totals) = region.totals.filter(|totals| !totals.work.is_empty()) else {
                return;
            };
            let pace = |unit: &String| {
                let work = totals.work.iter().find(|it| it.0 == *unit && it.1.is_finite());
                work.map_or(0.0, |(_, amount)| amount.max(0.0) / totals.worker_time.max(1) as f64)
            };
            of_regions.insert(region.key, Vec::from_iter(units.iter().map(pace)));
        })?;

        let mut bins = vec![vec![0.0; grid.count()]; units.len()];
        node.replay_regions(|region| {
            let Some(paces) = of_regions.get(&region.key) else { return };
            for segment in region.workers.segments() {
                for (index, part) in grid.parts(since(node.span().start, segment.span)) {
                    let share = part.length() as f64 / grid.span(index).length() as f64;
                    for (bins, pace) in bins.iter_mut().zip(paces) {
                        bins[index] += pace * segment.workers() * share;
                    }
                }
            }
        })?;
        Ok(bins.iter().map(|paces| Self::from_bins(grid, paces)).collect())
    }

    /// If no bin has a pace, as in format 1, all have the same.
    pub fn from_bins(grid: Grid, paces: &[f64]) -> Self {
        let is_known = paces.iter().any(|&pace| pace > 0.0);
        let mut periods = Vec::<Period>::new();
        for (index, &pace) in paces.iter().enumerate() {
            let (span, pace) = (grid.span(index), if is_known { pace } else { 1.0 });
            match periods.last_mut() {
                Some(last) if (pace - last.pace).abs() <= SAME_PACE * last.pace => {
                    last.span.end = span.end;
                }
                last => {
                    let busy_before = last.map_or(0, |last| last.busy_until(span.start));
                    periods.push(Period { span, pace, busy_before });
                }
            }
        }
        Self { periods }
    }

    fn index_at(&self, time: Nanos) -> usize {
        self.periods.partition_point(|period| period.span.start <= time).saturating_sub(1)
    }

    /// Whether no region that gets work is open.
    pub fn is_idle_at(&self, time: Nanos) -> bool {
        self.periods[self.index_at(time)].pace == 0.0
    }

    /// For how long, between two times, some region that gets work is open.
    pub fn busy_time(&self, from: Nanos, to: Nanos) -> Nanos {
        let until = |time| self.periods[self.index_at(time)].busy_until(time);
        until(to).saturating_sub(until(from))
    }

    /// Shares out the `amount` that was done in `span`. Its parts cover the span, in order.
    pub fn spread(&self, span: Span, amount: f64, mut emit: impl FnMut(Span, f64)) {
        let periods = &self.periods[self.index_at(span.start)..=self.index_at(span.end)];
        let weigh = |period: &Period| {
            let part = period.span.within(span);
            (part.length() > 0).then(|| (part, period.pace * part.length() as f64))
        };
        let whole: f64 = periods.iter().filter_map(weigh).map(|(_, weight)| weight).sum();
        if whole > 0.0 {
            let parts = periods.iter().filter_map(weigh);
            parts.for_each(|(part, weight)| emit(part, amount * weight / whole));
        } else {
            emit(span, amount);
        }
    }
}

impl Period {
    fn busy_until(&self, time: Nanos) -> Nanos {
        let passed = self.span.within(Span::new(0, time)).length();
        self.busy_before + if self.pace > 0.0 { passed } else { 0 }
    }
}
