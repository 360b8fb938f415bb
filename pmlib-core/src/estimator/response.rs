//! How a sensor turns power into values: a first-order lag, a mean over a window, and a delay.
//!
//! A curve `f` adds `V_i[f]` seconds to row `i`, which ends at time `t_i`:
//!
//! ```text
//! V_i[f] = dt_i / a_i * integral of g from t_i - delay - a_i to t_i - delay
//! a_i    = dt_i + window - w0    if window >= w0
//!          dt_i * window / w0    otherwise: the sensor samples part-time
//! ```
//!
//! `g` is `f` after the lag. `w0` is the window of an ideal sensor: a counter's period, or 0 for a
//! power reading.

use super::curve::Curve;
use super::rows::Rows;
use crate::clock::{Nanos, SECOND, seconds};
use crate::dynamics::Limits;
use crate::wire::wire_struct;

/// One response that a sensor may have, in seconds. `lag` is a time constant.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Response {
    pub delay: f64,
    pub window: f64,
    pub lag: f64,
}
wire_struct!(Response { delay, window, lag });

impl Response {
    /// The mean of the impulse response, up to a constant: how late a change in power shows.
    pub fn mean_delay(self) -> f64 {
        self.delay + self.window / 2.0 + self.lag
    }

    /// The variance of the impulse response: how far a change in power is spread out.
    pub fn smoothing(self) -> f64 {
        self.window.powi(2) / 12.0 + self.lag.powi(2)
    }

    pub fn in_nanos(self) -> [Nanos; 3] {
        [self.delay, self.window, self.lag].map(|time| (time * SECOND as f64) as Nanos)
    }
}

/// The responses that a sensor may have.
#[derive(Debug, Clone, Copy)]
pub struct ResponseRange {
    pub least: Response,
    pub usual: Response,
    pub most: Response,
    /// `w0`: the window with which a row is the mean over exactly its own time.
    whole_window: f64,
    is_counter: bool,
}

impl ResponseRange {
    /// `wander` is how far the samples' times may be off together, if they were worked out from the
    /// sensor's own clock. Those times have the usual delay taken out already.
    pub fn of(rows: &Rows, wander: Option<f64>) -> Self {
        let dynamics = &rows.stream.dynamics;
        let pick = |of: fn(&Limits) -> Nanos| {
            let [delay, window, lag] =
                [dynamics.delay, dynamics.window, dynamics.lag].map(|it| seconds(of(&it)));
            Response { delay, window, lag }
        };
        let is_counter = !rows.stream.is_integrated();
        let period = seconds(dynamics.period);
        let mut range = Self {
            least: pick(|it| it.least),
            usual: pick(|it| it.usual.max(it.least)),
            most: pick(|it| it.most.max(it.usual).max(it.least)),
            whole_window: if is_counter { period } else { 0.0 },
            is_counter,
        };
        if is_counter && rows.spacing > 1.5 * period {
            // A row then has many windows in it, and what lies between them evens out.
            let all = [&mut range.least, &mut range.usual, &mut range.most];
            all.into_iter().for_each(|it| it.window = it.window.max(period));
        }
        if !is_counter {
            // A row is the mean of two readings, which is like a wider window about the same time.
            range.least.delay -= rows.spacing / 2.0;
        }
        if let Some(wander) = wander {
            // A sample whose time is in doubt says no more than a mean over the doubt would.
            let window = 12f64.sqrt() * wander;
            range.least = Response { delay: -3.0 * wander, window: window / 4.0, lag: 0.0 };
            range.usual = Response { delay: 0.0, window, lag: 0.0 };
            range.most.window = range.most.window.max(3.0 * window);
            range.most.lag = 0.0;
            range.most.delay = 3.0 * wander;
        }
        range
    }

    pub fn is_known(&self) -> bool {
        self.least == self.most
    }

    /// The nearest response with this window and lag, and this [`Response::mean_delay`].
    pub fn nearest(&self, mean_delay: f64, window: f64, lag: f64) -> Response {
        let window = window.clamp(self.least.window, self.most.window);
        let lag = lag.clamp(self.least.lag, self.most.lag);
        let delay = (mean_delay - window / 2.0 - lag).clamp(self.least.delay, self.most.delay);
        Response { delay, window, lag }
    }

    /// The usual response, and then some that span the others.
    pub fn corners(&self) -> [Response; 5] {
        let delayed = |delay| Response { delay, ..self.usual };
        let middle = self.least.delay.midpoint(self.most.delay);
        [self.usual, self.least, delayed(middle), delayed(self.most.delay), self.most]
    }

    /// Whether a sensor with this response misses some of the time between its updates.
    pub fn is_part_time(&self, response: Response) -> bool {
        !self.is_counter || response.window < 0.9 * self.whole_window
    }

    /// The response of an ideal sensor.
    pub fn ideal(&self) -> Response {
        Response { window: self.whole_window, ..Response::default() }
    }

    pub fn view(&self, rows: &Rows, response: Response) -> SensorView {
        let ends: Vec<_> = rows.edges.iter().map(|edge| edge - response.delay).collect();
        let excess = response.window - self.whole_window;
        let width = |length: f64| {
            if excess < 0.0 {
                length * response.window / self.whole_window
            } else {
                length + excess
            }
        };
        let window = |(end, &length): (&f64, &f64)| {
            let width = width(length).max(1e-7);
            (end - width, length / width)
        };
        let windows =
            (excess != 0.0).then(|| ends[1..].iter().zip(&rows.lengths).map(window).unzip());
        SensorView {
            ends,
            windows,
            lag: response.lag,
            smoothing_delay: excess.max(0.0) / 2.0 + response.lag,
        }
    }
}

/// The filter `V` for one response: it turns a curve into a column of the design matrix.
pub struct SensorView {
    /// The rows' edges, less the delay.
    ends: Vec<f64>,
    /// Where each row's integral starts, and `dt_i / a_i`. `None` if each `a_i` is `dt_i`.
    windows: Option<(Vec<f64>, Vec<f64>)>,
    lag: f64,
    /// How much later than `ends` says a moment shows on average.
    smoothing_delay: f64,
}

impl SensorView {
    /// An approximation of [`Self::of`] that shifts `curve` and doesn't smooth it. It gives only
    /// the rows that the curve is in, each maybe several times, and so is quick for a rare region.
    pub fn times_of(&self, curve: &Curve) -> impl Iterator<Item = (usize, f64)> {
        let (ends, smoothing_delay, last) = (&self.ends, self.smoothing_delay, self.ends.len() - 1);
        let mut row = 0;
        curve.segments(ends[0] - smoothing_delay, ends[last] - smoothing_delay).flat_map(
            move |(from, to, level)| {
                let (from, to) = (from + smoothing_delay, to + smoothing_delay);
                if ends[row + 1] <= from {
                    row = ends[1..last].partition_point(|&end| end <= from);
                }
                let rows = (row..last).take_while(move |&row| ends[row] < to);
                rows.map(move |row| (row, level * (to.min(ends[row + 1]) - from.max(ends[row]))))
            },
        )
    }

    /// What `curve` adds to each row, in seconds at level 1.
    pub fn of(&self, curve: &Curve) -> Vec<f64> {
        self.part(curve, 0..self.ends.len() - 1)
    }

    /// The same for some of the rows.
    pub fn part(&self, curve: &Curve, rows: std::ops::Range<usize>) -> Vec<f64> {
        let curve = curve.lagged(self.lag);
        let ends = curve.areas_at(&self.ends[rows.start..=rows.end]);
        let Some((starts, scales)) = &self.windows else {
            return ends.windows(2).map(|pair| pair[1] - pair[0]).collect();
        };
        let starts = curve.areas_at(&starts[rows.clone()]);
        let areas = ends[1..].iter().zip(starts).map(|(end, start)| end - start);
        areas.zip(&scales[rows]).map(|(area, scale)| area * scale).collect()
    }
}
