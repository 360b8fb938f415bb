//! Hard bounds, which need no model of the power or of the response.
//!
//! A row's support is all the time whose energy could be in it: from the earliest time of its first
//! sample, less the sensor's greatest age, to the latest time of its second. With `C` a power that
//! the hardware can't reach, over the rows whose support the region touches:
//!
//! ```text
//! low  = sum of max(0, E_i - C elsewhere_i)
//! high = sum of min(E_i, C inside_i)
//! ```
//!
//! Each is widened by one step of the counter for every run of rows in which it takes `E_i`.

use std::ops::Range;

use super::algebra::add_scaled;
use super::curve::{Curve, since};
use super::epoch_occupancy::EpochOccupancy;
use super::rows::Rows;
use crate::clock::seconds;
use crate::occupancy::{LIFE, RegionId};
use crate::timeline::{Sample, StreamDomain};

/// A region's part in one row's support, in seconds.
#[derive(Debug, Clone, Copy)]
pub struct Exposure {
    /// At most this long, any worker was in the region.
    pub inside: f64,
    /// At most this long, any worker was elsewhere.
    pub elsewhere: f64,
}

/// One region's bounds in one domain, row by row.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
    /// Whether the last row counted in each. Rounding cancels between neighbours, so a step of the
    /// counter is charged only where a run of rows begins.
    in_low: bool,
    in_high: bool,
}

impl Bounds {
    #[inline]
    pub fn add(&mut self, joules: f64, exposure: Exposure, domain: &StreamDomain) {
        let (ceiling, quantum) = (domain.ceiling_watts as f64, domain.quantum_joules());
        let (most_inside, most_elsewhere) =
            (ceiling * exposure.inside, ceiling * exposure.elsewhere);
        let (in_low, in_high) = (joules >= most_elsewhere, joules <= most_inside);
        if in_low {
            self.low += joules - most_elsewhere - if self.in_low { 0.0 } else { quantum };
        }
        self.high += joules.min(most_inside) + if in_high && !self.in_high { quantum } else { 0.0 };
        (self.in_low, self.in_high) = (in_low, in_high);
    }

    /// After a gap, or a row that the region had no part in.
    #[inline]
    pub fn interrupt(&mut self) {
        (self.in_low, self.in_high) = (false, false);
    }
}

/// Each row's support: all the time whose energy could be in it, in the rows' seconds.
pub struct RowSupports {
    starts: Vec<f64>,
    ends: Vec<f64>,
}

impl RowSupports {
    pub fn new(rows: &Rows) -> Self {
        let age = seconds(rows.stream.dynamics.greatest_age);
        let window = |pair: &[Sample]| {
            let start = since(rows.origin, pair[0].timing.earliest) - age;
            (start, since(rows.origin, pair[1].timing.latest).max(start))
        };
        let (mut starts, mut ends): (Vec<_>, Vec<_>) = rows.samples.windows(2).map(window).unzip();
        // They are looked up in order, and a wider support is always safe.
        for row in 1..starts.len() {
            let back = starts.len() - row;
            starts[back - 1] = starts[back - 1].min(starts[back]);
            ends[row] = ends[row].max(ends[row - 1]);
        }
        Self { starts, ends }
    }

    pub fn span_of(&self, row: usize) -> (f64, f64) {
        (self.starts[row], self.ends[row])
    }

    /// From the first row's start to the last one's end.
    pub fn whole_span(&self) -> (f64, f64) {
        (self.starts[0], self.ends[self.ends.len() - 1])
    }

    /// The rows that `curve` could show in.
    pub fn rows_near(&self, curve: &Curve) -> Range<usize> {
        let (Some(first), Some(last)) = (curve.breakpoints().first(), curve.breakpoints().last())
        else {
            return 0..0;
        };
        let start = self.ends.partition_point(|&end| end + curve.blur <= first.at);
        start..self.starts.partition_point(|&start| start - curve.blur < last.at).max(start)
    }

    /// The region's part in the support of each of `rows`.
    pub fn of(
        &self,
        occupancy: &EpochOccupancy,
        region: RegionId,
        rows: Range<usize>,
    ) -> Vec<Exposure> {
        let curve = &occupancy.curves[&region];
        let blur = if region == LIFE { 0.0 } else { curve.blur };
        let widened = |times: &[f64], by: f64| times.iter().map(|it| it + by).collect::<Vec<_>>();
        let starts = widened(&self.starts[rows.clone()], -blur);
        let ends = widened(&self.ends[rows], blur);
        let areas = |curve: &Curve| {
            let [mut areas, before] =
                [&ends, &starts].map(|times| curve.lagged(0.0).areas_at(times));
            add_scaled(&mut areas, -1.0, &before);
            areas
        };
        let alive = areas(&occupancy.alive);
        let (inside, all) = match region {
            LIFE => (alive.clone(), alive.clone()),
            _ => (areas(curve), areas(&occupancy.curves[&LIFE])),
        };
        let exposure = |row: usize| {
            let length = ends[row] - starts[row];
            let elsewhere = (all[row] - inside[row]) + (length - alive[row]);
            // Less than a nanosecond is the arithmetic's rounding.
            let [inside, elsewhere] =
                [inside[row], elsewhere].map(|it| if it < 5e-10 { 0.0 } else { it.min(length) });
            Exposure { inside, elsewhere }
        };
        (0..starts.len()).map(exposure).collect()
    }
}
