//! The share of each rank's time in each bin of efficiency.

use std::collections::BTreeMap;

use serde::Serialize;

use super::digits::round_step;
use crate::output::escaped;
use crate::page::labels::{AXIS_LETTERS, shortened};

const MOST_ROWS: usize = 256;
const MOST_BINS: usize = 20;
/// The bins reach far enough for this share of all the time, so that no outlier squeezes them.
const WITHIN_BINS: f64 = 0.995;

/// Seconds by efficiency, cut to two significant digits. The bins aren't known until the last rank
/// is in, but each of their edges has two digits, so nothing lands in the wrong one.
#[derive(Default)]
pub struct TimeByEfficiency {
    /// By exponent of ten and two digits. `None` is no work at all.
    seconds: BTreeMap<Option<(i32, u8)>, f64>,
    unknown_seconds: f64,
}

impl TimeByEfficiency {
    pub fn add(&mut self, efficiency: Option<f64>, seconds: f64) {
        let Some(efficiency) = efficiency.filter(|it| it.is_finite()) else {
            self.unknown_seconds += seconds;
            return;
        };
        let key = (efficiency > 1e-30).then(|| {
            // A value that is on an edge, but for the arithmetic's noise, belongs above it.
            let nudged = efficiency * (1.0 + 1e-9);
            let exponent = nudged.log10().floor() as i32 - 1;
            (exponent, (nudged / 10_f64.powi(exponent)) as u8)
        });
        *self.seconds.entry(key).or_default() += seconds;
    }

    fn absorb(&mut self, other: &Self) {
        self.unknown_seconds += other.unknown_seconds;
        other.seconds.iter().for_each(|(key, time)| *self.seconds.entry(*key).or_default() += time);
    }

    /// Rising efficiencies, each the middle of what it stands for, and their seconds.
    fn entries(&self) -> impl Iterator<Item = (f64, f64)> {
        let middle =
            |(exponent, digits): (i32, u8)| (f64::from(digits) + 0.5) * 10_f64.powi(exponent);
        self.seconds.iter().map(move |(key, &seconds)| (key.map_or(0.0, middle), seconds))
    }
}

/// One process, or several neighbours where there are very many.
struct HistogramRow {
    rank: Option<u64>,
    name: String,
    members: usize,
    times: TimeByEfficiency,
}

/// Collects the processes' time by efficiency, for one unit of work.
pub struct Histogram {
    unit: String,
    processes_per_row: usize,
    rows: Vec<HistogramRow>,
}

/// A row as the page holds it: shares of its time.
#[derive(Serialize)]
struct HistogramRowData {
    name: String,
    label: String,
    /// For each bin, then for all that lies above them.
    shares: Vec<f32>,
    unknown: f32,
}

/// A histogram as the page holds it. `bin` is the width of a bin.
#[derive(Serialize)]
pub struct HistogramData {
    unit: String,
    bin: f64,
    rows: Vec<HistogramRowData>,
}

impl Histogram {
    pub fn new(unit: &str, processes: usize) -> Self {
        let processes_per_row = processes.div_ceil(MOST_ROWS).max(1);
        Self { unit: escaped(unit).into(), processes_per_row, rows: Vec::new() }
    }

    pub fn add(&mut self, rank: Option<u64>, name: String, times: TimeByEfficiency) {
        match self.rows.last_mut().filter(|row| row.members < self.processes_per_row) {
            Some(row) => {
                row.members += 1;
                row.times.absorb(&times);
            }
            None => self.rows.push(HistogramRow { rank, name, members: 1, times }),
        }
    }

    pub fn finish(mut self) -> HistogramData {
        let mut all = TimeByEfficiency::default();
        self.rows.iter().for_each(|row| all.absorb(&row.times));
        let mut wanted = WITHIN_BINS * all.entries().map(|(_, seconds)| seconds).sum::<f64>();
        let top = all.entries().find(|&(efficiency, seconds)| {
            wanted -= seconds;
            wanted <= 0.0 && efficiency > 0.0
        });
        let top = top.map_or(1.0, |(efficiency, _)| efficiency);
        let bin = round_step(top / MOST_BINS as f64);
        let bins = (top / bin) as usize + 1;

        self.rows.retain(|row| !row.times.seconds.is_empty() || row.times.unknown_seconds > 0.0);
        self.rows.sort_by_key(|row| row.rank);
        let data = |HistogramRow { name, members, times, .. }: HistogramRow| {
            let whole = times.unknown_seconds + times.seconds.values().sum::<f64>();
            let mut shares = vec![0.0; bins + 1];
            for (efficiency, seconds) in times.entries() {
                shares[((efficiency / bin) as usize).min(bins)] += (seconds / whole) as f32;
            }
            let name = if members > 1 { format!("{name} and {} more", members - 1) } else { name };
            HistogramRowData {
                name,
                label: String::new(),
                shares,
                unknown: (times.unknown_seconds / whole) as f32,
            }
        };
        let is_known = all.seconds.keys().any(Option::is_some);
        let mut rows: Vec<_> =
            if is_known { self.rows.into_iter().map(data).collect() } else { Vec::new() };
        let labels = shortened(rows.iter().map(|row| row.name.as_str()), AXIS_LETTERS);
        rows.iter_mut().zip(labels).for_each(|(row, label)| row.label = label);
        HistogramData { unit: self.unit, bin, rows }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn each_second_lands_in_the_bin_of_its_exact_efficiency(
            values in prop::collection::vec(0.0..1.0_f64, 1..300), exponent in -3.0..12.0_f64,
        ) {
            let values: Vec<_> = values.iter().map(|value| value * 10_f64.powf(exponent)).collect();
            let (mut times, mut histogram) = (TimeByEfficiency::default(), Histogram::new("flop", 1));
            values.iter().for_each(|&value| times.add(Some(value), 1.0));
            histogram.add(None, String::new(), times);
            let HistogramData { bin, rows, .. } = histogram.finish();
            let last = rows[0].shares.len() - 1;
            for (index, share) in rows[0].shares.iter().enumerate() {
                let inside = values.iter().filter(|&value| ((value / bin) as usize).min(last) == index);
                prop_assert!((share * values.len() as f32 - inside.count() as f32).abs() < 0.01);
            }
        }
    }
}
