//! How a sensor turns power into values: a first-order lag, a mean over a window, and a delay.

use super::curve::Curve;
use super::rows::Rows;
use crate::clock::{Nanos, SECOND, seconds};
use crate::dynamics::Limits;
use crate::wire::wire_struct;

/// In seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Response {
    pub delay: f64,
    pub window: f64,
    pub lag: f64,
}
wire_struct!(Response { delay, window, lag });

impl Response {
    /// How late a step in power shows on average, but for a constant.
    pub fn lateness(self) -> f64 {
        self.delay + self.window / 2.0 + self.lag
    }

    /// The variance of that.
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
    /// The window with which a row is the mean over exactly its own time.
    whole_window: f64,
    is_counter: bool,
}

impl ResponseRange {
    /// `wander` is how far the samples' times may stray together, if they were worked out from the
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

    /// The nearest response with this window and lag, and this [`Response::lateness`].
    pub fn nearest(&self, lateness: f64, window: f64, lag: f64) -> Response {
        let window = window.clamp(self.least.window, self.most.window);
        let lag = lag.clamp(self.least.lag, self.most.lag);
        let delay = (lateness - window / 2.0 - lag).clamp(self.least.delay, self.most.delay);
        Response { delay, window, lag }
    }

    /// The usual response, and then some that span the others.
    pub fn corners(&self) -> [Response; 5] {
        let delayed = |delay| Response { delay, ..self.usual };
        let middle = self.least.delay.midpoint(self.most.delay);
        [self.usual, self.least, delayed(middle), delayed(self.most.delay), self.most]
    }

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
        SensorView { ends, windows, lag: response.lag, smear: excess.max(0.0) / 2.0 + response.lag }
    }
}

/// The rows as a sensor with one response sees them.
pub struct SensorView {
    ends: Vec<f64>,
    /// Each window's start, and its row's length over its own. `None` if they are the rows.
    windows: Option<(Vec<f64>, Vec<f64>)>,
    lag: f64,
    /// How much later than `ends` says a moment shows on average.
    smear: f64,
}

impl SensorView {
    /// The rows that `curve` shows in, with its seconds at level 1, if the sensor were only late.
    /// Unlike `of`, it takes no time over the rows that a rare region isn't in.
    pub fn times_of(&self, curve: &Curve) -> impl Iterator<Item = (usize, f64)> {
        let (ends, smear, last) = (&self.ends, self.smear, self.ends.len() - 1);
        let mut row = 0;
        curve.stretches(ends[0] - smear, ends[last] - smear).flat_map(move |(from, to, level)| {
            let (from, to) = (from + smear, to + smear);
            if ends[row + 1] <= from {
                row = ends[1..last].partition_point(|&end| end <= from);
            }
            let rows = (row..last).take_while(move |&row| ends[row] < to);
            rows.map(move |row| (row, level * (to.min(ends[row + 1]) - from.max(ends[row]))))
        })
    }

    /// What `curve` adds to each row, in seconds at level 1.
    pub fn of(&self, curve: &Curve) -> Vec<f64> {
        self.part(curve, 0..self.ends.len() - 1)
    }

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
