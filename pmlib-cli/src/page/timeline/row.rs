//! One row of regions: each call where there is room, and otherwise each region's share of a bin.

use std::collections::BTreeMap;

use pmlib_core::internal::power::Grid;
use pmlib_core::internal::time::{Nanos, Span, seconds};
use serde::Serialize;

use super::budget::since;
use super::digits::pack;

/// A block's share of its time is kept in these parts.
const WHOLE: u64 = 63;

/// One thread's calls at one depth.
#[derive(Default)]
pub struct RegionRow {
    /// `None` while each block is a call.
    bin: Option<Nanos>,
    /// By start and path: the block's end, and the time in it for which the region was open.
    blocks: BTreeMap<(Nanos, usize), (Nanos, Nanos)>,
    /// From here on the blocks are not traced calls.
    untraced_from: Option<Nanos>,
}

/// A row as the page holds it, with its blocks in packed columns.
#[derive(Serialize)]
pub struct RegionRowData {
    thread: String,
    depth: usize,
    is_exact: bool,
    untraced_from: Option<f64>,
    /// When the recording of a process that didn't finish ends.
    cut_off: Option<f64>,
    /// In seconds. A start counts from the one before it.
    tick: f64,
    starts: String,
    lengths: String,
    paths: String,
    shares: String,
}

impl RegionRow {
    pub fn add(&mut self, path: usize, span: Span, open: Nanos) {
        let mut put = |block: Span, open: Nanos| {
            let (end, time) = self.blocks.entry((block.start, path)).or_default();
            (*end, *time) = (block.end.max(*end), time.saturating_add(open));
        };
        let Some(bin) = self.bin else { return put(span, open) };
        let bin_at = |time: Nanos| Span::new(time / bin * bin, (time / bin + 1) * bin);
        let (first, last) = (bin_at(span.start), bin_at(span.end.saturating_sub(1)));
        if first >= last {
            return put(first, open);
        }
        let whole_bins = Span::new(first.end, last.start);
        for block in [first, whole_bins, last].into_iter().filter(|block| block.length() > 0) {
            let part = u128::from(open) * u128::from(span.within(block).length());
            put(block, (part / u128::from(span.length())) as Nanos);
        }
    }

    /// The same for time that no traced call stands for. A block that it continues is lengthened.
    pub fn add_untraced(&mut self, path: usize, span: Span, open: Nanos) {
        let from = self.untraced_from.map_or(span.start, |from| from.min(span.start));
        self.untraced_from = Some(from);
        let last = self.blocks.range_mut((from, 0)..(span.start, 0)).next_back();
        match last {
            Some((&(start, known), (end, time)))
                if (known, *end) == (path, span.start)
                    && self.bin.is_none()
                    && *time + open == span.end - start =>
            {
                (*end, *time) = (span.end, *time + open);
            }
            _ => self.add(path, span, open),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = usize> {
        self.blocks.keys().map(|&(_, path)| path)
    }

    pub fn can_coarsen(&self, end: Nanos) -> bool {
        self.bin.is_none_or(|bin| bin < end)
    }

    pub fn coarsen(&mut self, finest_bin: Nanos) {
        self.bin = Some(self.bin.map_or(finest_bin, |bin| 2 * bin));
        for ((start, path), (end, open)) in std::mem::take(&mut self.blocks) {
            self.add(path, Span::new(start, end), open);
        }
    }

    /// About what it takes in the page.
    pub fn bytes(&self) -> usize {
        self.blocks.len() * if self.bin.is_some() { 6 } else { 14 }
    }

    pub fn strip(&self, lane: String) -> Strip {
        let block =
            |(&(start, path), &(end, open)): (&(Nanos, usize), &(Nanos, Nanos))| RegionBlock {
                span: Span::new(start, end),
                path,
                share: open as f64 / (end - start) as f64,
            };
        Strip {
            lane,
            has_calls: self.bin.is_none(),
            blocks: self.blocks.iter().map(block).collect(),
        }
    }

    pub fn data(&self, thread: String, depth: usize, cut_off: Option<Nanos>) -> RegionRowData {
        let (tick, mut previous) = (self.bin.unwrap_or(1), 0);
        let blocks = || self.blocks.iter().map(|(&(start, _), &(end, open))| (end - start, open));
        let starts = self.blocks.keys().map(|it| it.0 - std::mem::replace(&mut previous, it.0));
        let share = |(length, open): (Nanos, Nanos)| {
            ((WHOLE as f64 * open as f64 / length as f64).round() as u64).clamp(1, WHOLE)
        };
        RegionRowData {
            thread,
            depth,
            is_exact: self.bin.is_none(),
            untraced_from: self.untraced_from.map(seconds),
            cut_off: cut_off.map(seconds),
            tick: seconds(tick),
            starts: pack(starts.map(|time| time / tick)),
            lengths: pack(blocks().map(|(length, _)| length / tick)),
            paths: pack(self.blocks.keys().map(|&(_, path)| path as u64)),
            shares: pack(blocks().map(share)),
        }
    }
}

/// A span, and the share of it for which a region was open.
pub struct RegionBlock {
    pub span: Span,
    pub path: usize,
    pub share: f64,
}

/// A row as a figure draws it.
pub struct Strip {
    pub lane: String,
    /// Its blocks are single calls.
    pub has_calls: bool,
    pub blocks: Vec<RegionBlock>,
}

impl Strip {
    /// For each bin of a grid that starts at `start`, each region's percentage of it.
    pub fn columns(&self, start: Nanos, grid: Grid) -> Vec<BTreeMap<usize, u8>> {
        let mut columns = vec![BTreeMap::<usize, f64>::new(); grid.count()];
        for block in &self.blocks {
            for (index, part) in grid.parts(since(start, block.span)) {
                let share = block.share * part.length() as f64 / grid.span(index).length() as f64;
                *columns[index].entry(block.path).or_default() += share;
            }
        }
        let percent = |(path, share): (usize, f64)| (path, (100.0 * share).round() as u8);
        let visible = |column: BTreeMap<_, _>| {
            column.into_iter().map(percent).filter(|it| it.1 > 0).collect()
        };
        columns.into_iter().map(visible).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn each_region_keeps_its_time_however_coarse_its_row_gets(
            calls in prop::collection::vec((0..3_usize, 0..50_u64, 1..400_u64, 0..20_u8), 1..100),
        ) {
            let (mut row, mut time, mut truth) = (RegionRow::default(), 0, [0; 3]);
            for (path, pause, length, dice) in calls {
                row.add(path, Span::new(time + pause, time + pause + length), length);
                (time, truth[path]) = (time + pause + length, truth[path] + length);
                if dice == 0 {
                    row.coarsen(7);
                }
            }
            for (&(start, path), &(end, open)) in &row.blocks {
                prop_assert!(open <= end - start);
                truth[path] -= open;
            }
            prop_assert_eq!(truth, [0; 3]);
        }
    }
}
