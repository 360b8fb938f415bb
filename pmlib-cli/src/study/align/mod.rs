//! Finds an external meter's clock offset from the edges of a load that both it and pmlib saw.
//!
//! Each trace becomes a series of edges: mean power just after a moment, less that just before.
//! That removes the meter's baseline and slow drift, and correlating the series removes its gain.
//! The offset counts only if it fits clearly better than every other one.

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

use super::statistics::FittedLine;
use super::trace::EnergyTrace;
use crate::output::number::seconds;

/// Offsets tried in each sample interval.
const STEPS_PER_INTERVAL: usize = 2;
/// The sample intervals on each side of an edge, and the accuracy that is promised.
const REACH: usize = 2;
/// Longer traces are compared at a coarser interval, which bounds time and memory.
const MOST_INTERVALS: f64 = 500_000.0;
/// Fewer sample intervals in common than this can match by chance.
const FEWEST_INTERVALS: usize = 12;
/// By how many standard errors the best offset must beat the others.
const LEAD: f64 = 3.0;
/// A separate peak with this share of the best correlation is a rival, however long the traces are:
/// in a periodic load, sampling alone makes such differences.
const RIVAL_SHARE: f64 = 0.85;
/// At the right offset, the two powers themselves correlate at least this well.
const LEAST_CORRELATION: f64 = 0.7;

/// A meter's clock offset against a recording, and how their figures compare once aligned.
#[derive(Debug, Clone, Copy)]
pub struct Alignment {
    /// Added to the meter's times, it gives the reference's.
    pub offset: f64,
    /// Two sample intervals of the coarser trace.
    pub within: f64,
    /// The meter's power against the reference's.
    pub line: FittedLine,
    /// Over the time that both cover.
    pub common_seconds: f64,
    pub meter_joules: f64,
    pub reference_joules: f64,
}

/// Why no offset can be trusted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Refusal {
    TooShort,
    NoMatch,
    /// Two offsets that fit about equally well.
    Ambiguous(f64, f64),
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::TooShort => f.write_str("the two have too few samples in common to be aligned"),
            Self::NoMatch => f.write_str("the two have no edges of load in common"),
            Self::Ambiguous(one, other) => {
                let apart = seconds((one - other).abs());
                write!(
                    f,
                    "the match is ambiguous: two offsets {apart} apart fit about equally well"
                )
            }
        }
    }
}

pub fn align(meter: &EnergyTrace, reference: &EnergyTrace) -> Result<Alignment, Refusal> {
    let length = |trace: &EnergyTrace| trace.end() - trace.start();
    let (one, other) = meter.interval().zip(reference.interval()).ok_or(Refusal::TooShort)?;
    let interval = one.max(other).max((length(meter) + length(reference)) / MOST_INTERVALS);
    let step = interval / STEPS_PER_INTERVAL as f64;
    let (meter_edges, reference_edges) = (edges(meter, step), edges(reference, step));
    let scores = correlations(&meter_edges, &reference_edges)?;
    let offset_at = |lag: f64| {
        reference.start() - meter.start() + (lag - (meter_edges.len() - 1) as f64) * step
    };

    let by_score = |a: &usize, b: &usize| scores[*a].correlation.total_cmp(&scores[*b].correlation);
    let best = (0..scores.len()).max_by(by_score).ok_or(Refusal::TooShort)?;
    if !scores[best].beats(Score::default()) {
        return Err(Refusal::NoMatch);
    }
    let offset = offset_at(best as f64 + vertex(&scores, best));
    let alignment = compare(meter, reference, offset, interval).ok_or(Refusal::NoMatch)?;
    match rivals(&scores, best).max_by(by_score) {
        Some(rival) => Err(Refusal::Ambiguous(offset, offset_at(rival as f64))),
        None => Ok(alignment),
    }
}

/// For each `step` along the trace, the mean power after it less that before it. `None` near a gap
/// or an end.
fn edges(trace: &EnergyTrace, step: f64) -> Vec<Option<f64>> {
    let reach = step * (REACH * STEPS_PER_INTERVAL) as f64;
    let edge = |index: usize| {
        let at = trace.start() + index as f64 * step;
        let (before, after) =
            (trace.mean_watts(at - reach, at)?, trace.mean_watts(at, at + reach)?);
        // Rounding must not give a constant load edges.
        Some(if (after - before).abs() > 1e-6 * after { after - before } else { 0.0 })
    };
    (0..=((trace.end() - trace.start()) / step) as usize).map(edge).collect()
}

/// How well the two series of edges match at one offset.
#[derive(Debug, Clone, Copy, Default)]
struct Score {
    correlation: f64,
    /// How many points the two series share at this offset.
    count: f64,
}

impl Score {
    /// Whether this correlation is significantly the higher, by Fisher's z-transformation.
    /// Neighbouring edges share samples, and count as one.
    fn beats(self, other: Self) -> bool {
        let fisher = |score: Self| score.correlation.clamp(-0.9999, 0.9999).atanh();
        let independent = self.count / (REACH * STEPS_PER_INTERVAL) as f64;
        (fisher(self) - fisher(other)) * independent.sqrt() >= LEAD
    }
}

/// Pearson's correlation at every shift of `a` along `b`, by FFT, from where only `a`'s last point
/// meets `b`'s first. It is 0 where they share less than half of the shorter.
fn correlations(a: &[Option<f64>], b: &[Option<f64>]) -> Result<Vec<Score>, Refusal> {
    let known = |series: &[Option<f64>]| series.iter().flatten().count();
    let fewest = FEWEST_INTERVALS * STEPS_PER_INTERVAL;
    if known(a).min(known(b)) < fewest {
        return Err(Refusal::TooShort);
    }
    let needed = fewest.max(known(a).min(known(b)) / 2) as f64;
    let lags = a.len() + b.len() - 1;
    let size = lags.next_power_of_two();
    let mut planner = FftPlanner::new();
    let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
    // The spectra of the values to the powers 0, 1 and 2, with 0 for each that is unknown.
    let spectra = |series: Vec<Option<f64>>| {
        [0, 1, 2].map(|power| {
            let values = series.iter().map(|value| value.map_or(0.0, |value| value.powi(power)));
            let mut buffer: Vec<Complex64> = values.map(Complex64::from).collect();
            buffer.resize(size, Complex64::ZERO);
            forward.process(&mut buffer);
            buffer
        })
    };
    let (of_a, of_b) = (spectra(a.iter().rev().copied().collect()), spectra(b.to_vec()));
    let sums = |i: usize, j: usize| -> Vec<f64> {
        let mut product: Vec<_> = of_a[i].iter().zip(&of_b[j]).map(|(x, y)| x * y).collect();
        inverse.process(&mut product);
        product[..lags].iter().map(|sum| sum.re / size as f64).collect()
    };
    let [n, x, y, xx, yy, xy] =
        [(0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1)].map(|(i, j)| sums(i, j));
    // An overlap with next to none of a series' variance counts as flat: the rest is rounding.
    let (flat_a, flat_b) = (1e-9 * of_a[2][0].re, 1e-9 * of_b[2][0].re);
    let score = |lag: usize| {
        let count = n[lag].round();
        let (in_a, in_b) = (xx[lag] - x[lag].powi(2) / count, yy[lag] - y[lag].powi(2) / count);
        if count < needed || in_a <= flat_a || in_b <= flat_b {
            return Score::default();
        }
        Score { correlation: (xy[lag] - x[lag] * y[lag] / count) / (in_a * in_b).sqrt(), count }
    };
    Ok((0..lags).map(score).collect())
}

/// Where the parabola through the best score and its neighbours peaks, in steps from the best.
fn vertex(scores: &[Score], best: usize) -> f64 {
    let Some([before, at, after]) = scores.get(best.wrapping_sub(1)..best + 2) else { return 0.0 };
    let bend = before.correlation - 2.0 * at.correlation + after.correlation;
    if bend < 0.0 { 0.5 * (before.correlation - after.correlation) / bend } else { 0.0 }
}

/// The shifts, two intervals or more from the best, that the best doesn't clearly beat.
fn rivals(scores: &[Score], best: usize) -> impl Iterator<Item = usize> {
    let is_high =
        move |lag: &usize| scores[*lag].correlation >= RIVAL_SHARE * scores[best].correlation;
    let first = (0..=best).rev().take_while(is_high).last().unwrap_or(best);
    let last = (best..scores.len()).take_while(is_high).last().unwrap_or(best);
    (0..scores.len()).filter(move |lag| {
        let separate = is_high(lag) && !(first..=last).contains(lag);
        lag.abs_diff(best) >= REACH * STEPS_PER_INTERVAL
            && (separate || !scores[best].beats(scores[*lag]))
    })
}

/// Regresses the meter's power on the reference's at this offset. `None` if the two don't rise and
/// fall together.
fn compare(
    meter: &EnergyTrace,
    reference: &EnergyTrace,
    offset: f64,
    interval: f64,
) -> Option<Alignment> {
    let from = reference.start().max(meter.start() + offset);
    let length = reference.end().min(meter.end() + offset) - from;
    let count = (length / interval / REACH as f64).ceil();
    // Just inside both traces, so that rounding loses neither end.
    let (from, window) = (from + length * 1e-7, length * (1.0 - 2e-7) / count);
    let pair = |index: usize| {
        let at = from + index as f64 * window;
        let reading = meter.mean_watts(at - offset, at - offset + window)?;
        Some((reference.mean_watts(at, at + window)?, reading))
    };
    let pairs: Vec<_> = (0..count as usize).filter_map(pair).collect();
    let line = FittedLine::through(&pairs).filter(|line| line.correlation >= LEAST_CORRELATION)?;
    Some(Alignment {
        offset,
        within: REACH as f64 * interval,
        line: FittedLine { correlation: line.correlation, ..steady_line(&pairs).unwrap_or(line) },
        common_seconds: pairs.len() as f64 * window,
        meter_joules: pairs.iter().map(|pair| pair.1 * window).sum(),
        reference_joules: pairs.iter().map(|pair| pair.0 * window).sum(),
    })
}

/// The line through the windows away from edges, if they still span the load's range. The slower
/// trace smears its edges, which would pull the gain down.
fn steady_line(pairs: &[(f64, f64)]) -> Option<FittedLine> {
    let range = |pairs: &[(f64, f64)]| {
        let watts = || pairs.iter().map(|pair| pair.0);
        watts().fold(f64::MIN, f64::max) - watts().fold(f64::MAX, f64::min)
    };
    let whole = range(pairs);
    let steady = pairs.windows(3).filter(|three| range(three) < 0.1 * whole);
    let steady: Vec<_> = steady.map(|three| three[1]).collect();
    if range(&steady) > 0.5 * whole { FittedLine::through(&steady) } else { None }
}

#[cfg(test)]
mod tests;
