//! Shares out a page's size, so that it stays under 10 MB whatever the run's length or node count.

use anyhow::Result;
use pmlib_core::internal::{Grid, Nanos, Run, SECOND, Span};

use super::envelope::BYTES_PER_BIN;

const BYTES_FOR_TOTALS: usize = 2_000_000;
const BYTES_FOR_DETAILS: usize = 4_600_000;
const BYTES_FOR_REGIONS: usize = 2_000_000;

const MOST_HEAT_ROWS: usize = 256;
const MOST_DETAILED_NODES: usize = 128;
const MOST_BINS: usize = 40_000;
/// For arithmetic between nodes and between quantities. These bins never reach the page.
const FINE_BINS: usize = 1 << 17;

pub struct Plan {
    /// The longest node's time from its first start to its last end.
    pub end: Nanos,
    /// The shortest time between any sensor's samples.
    spacing: Nanos,
    pub nodes: usize,
    pub nodes_per_row: usize,
    /// One node in this many is shown in detail.
    pub detail_stride: usize,
}

impl Plan {
    pub fn of(run: &Run) -> Result<Self> {
        let (mut end, mut spacing) = (1, SECOND);
        for node in run.nodes() {
            let node = node?;
            end = node.span().length().max(end);
            spacing = node.streams.iter().map(|stream| stream.spacing).fold(spacing, Nanos::min);
        }
        let nodes = run.node_count().max(1);
        Ok(Self {
            end,
            spacing,
            nodes,
            nodes_per_row: nodes.div_ceil(MOST_HEAT_ROWS),
            detail_stride: nodes.div_ceil(MOST_DETAILED_NODES),
        })
    }

    pub fn fine_grid(&self) -> Grid {
        Grid::new(self.end, FINE_BINS, self.spacing)
    }

    pub fn job_grid(&self) -> Grid {
        Grid::new(self.end, MOST_BINS, self.spacing)
    }

    /// For a node's total, which is also its row of the heat map.
    pub fn total_grid(&self) -> Grid {
        self.grid_within(BYTES_FOR_TOTALS / self.nodes.div_ceil(self.nodes_per_row))
    }

    /// For each of a node's `count` other tracks.
    pub fn detail_grid(&self, count: usize) -> Grid {
        self.grid_within(BYTES_FOR_DETAILS / self.detailed_nodes() / count.max(1))
    }

    pub fn region_bytes(&self) -> usize {
        BYTES_FOR_REGIONS / self.detailed_nodes()
    }

    fn detailed_nodes(&self) -> usize {
        self.nodes.div_ceil(self.detail_stride)
    }

    fn grid_within(&self, bytes: usize) -> Grid {
        Grid::new(self.end, (bytes / BYTES_PER_BIN).min(MOST_BINS), self.spacing)
    }
}

/// `span`, counted from `origin`. Nodes' clocks may disagree, so each counts from its own start.
pub fn since(origin: Nanos, span: Span) -> Span {
    Span::new(span.start.saturating_sub(origin), span.end.saturating_sub(origin))
}
