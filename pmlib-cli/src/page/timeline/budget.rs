//! Shares out a page's size, so that it stays under 10 MB whatever the run's length or node count.

use anyhow::Result;
use pmlib_core::internal::power::Grid;
use pmlib_core::internal::recording::Run;
use pmlib_core::internal::time::{Nanos, SECOND, Span};

use super::envelope::{BYTES_PER_BIN, BYTES_PER_TRACK};

const BYTES_FOR_TOTALS: usize = 2_000_000;
const BYTES_FOR_DETAILS: usize = 4_600_000;
const BYTES_FOR_REGIONS: usize = 2_000_000;

const MOST_HEAT_ROWS: usize = 256;
const MOST_MARKS: usize = 2000;
const MOST_BINS: usize = 40_000;
/// For arithmetic between nodes and between quantities. These bins never reach the page.
const FINE_BINS: usize = 1 << 17;

/// How many bins, marks and bytes each part of the page may have.
pub struct Budget {
    /// The longest node's time from its first start to its last end.
    pub end: Nanos,
    /// The shortest time between any sensor's samples.
    spacing: Nanos,
    pub nodes: usize,
    pub nodes_per_row: usize,
}

impl Budget {
    pub fn of(run: &Run) -> Result<Self> {
        let (mut end, mut spacing, mut nodes) = (1, SECOND, 0_usize);
        for node in run.nodes() {
            let node = node?;
            (end, nodes) = (node.span().length().max(end), nodes + 1);
            spacing = node.streams.iter().map(|stream| stream.spacing).fold(spacing, Nanos::min);
        }
        let nodes = nodes.max(1);
        Ok(Self { end, spacing, nodes, nodes_per_row: nodes.div_ceil(MOST_HEAT_ROWS) })
    }

    pub fn fine_grid(&self) -> Grid {
        Grid::new(self.end, FINE_BINS, self.spacing)
    }

    pub fn job_grid(&self) -> Grid {
        Grid::new(self.end, MOST_BINS, self.spacing)
    }

    /// For a node's total, which is also its row of the heat map.
    pub fn total_grid(&self) -> Grid {
        self.grid_within(BYTES_FOR_TOTALS / self.rows())
    }

    /// For each of a node's `count` other tracks.
    pub fn detail_grid(&self, count: usize) -> Grid {
        self.grid_within(BYTES_FOR_DETAILS / self.rows() / count.max(1))
    }

    pub fn region_bytes(&self) -> usize {
        BYTES_FOR_REGIONS / self.rows()
    }

    pub fn marks_per_node(&self) -> usize {
        (MOST_MARKS / self.rows()).max(1)
    }

    /// Of the heat map. One node of each is shown in detail.
    fn rows(&self) -> usize {
        self.nodes.div_ceil(self.nodes_per_row)
    }

    fn grid_within(&self, bytes: usize) -> Grid {
        let bins = bytes.saturating_sub(BYTES_PER_TRACK) / BYTES_PER_BIN;
        Grid::new(self.end, bins.min(MOST_BINS), self.spacing)
    }
}

/// `span`, counted from `origin`. Nodes' clocks may disagree, so each counts from its own start.
pub fn since(origin: Nanos, span: Span) -> Span {
    Span::new(span.start.saturating_sub(origin), span.end.saturating_sub(origin))
}
