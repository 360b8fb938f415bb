//! Energy against time, for arithmetic on power over any window.

use super::statistics::median;

/// A time, and the energy up to it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TracePoint {
    pub seconds: f64,
    /// Used since the first point.
    pub joules: f64,
    /// How many gaps lie before this point. Nothing is known of the power in a gap.
    pub gaps: u32,
}

/// Points in rising order of time, between which power is taken as constant.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct EnergyTrace {
    points: Vec<TracePoint>,
}

impl EnergyTrace {
    pub fn with_capacity(points: usize) -> Self {
        Self { points: Vec::with_capacity(points) }
    }

    /// Adds the energy used since the last point, or `None` for a gap. The first point's is ignored.
    pub fn push(&mut self, seconds: f64, joules: Option<f64>) {
        match self.points.last_mut() {
            None => self.points.push(TracePoint { seconds, joules: 0.0, gaps: 0 }),
            Some(last) => {
                let gaps = last.gaps + u32::from(joules.is_none());
                let point =
                    TracePoint { seconds, joules: last.joules + joules.unwrap_or(0.0), gaps };
                if seconds > last.seconds {
                    self.points.push(point);
                } else {
                    *last = TracePoint { seconds: last.seconds, ..point };
                }
            }
        }
    }

    pub fn points(&self) -> &[TracePoint] {
        &self.points
    }

    pub fn start(&self) -> f64 {
        self.points.first().map_or(0.0, |point| point.seconds)
    }

    pub fn end(&self) -> f64 {
        self.points.last().map_or(0.0, |point| point.seconds)
    }

    /// The energy of all steps that are no gaps.
    pub fn total_joules(&self) -> f64 {
        self.points.last().map_or(0.0, |point| point.joules)
    }

    /// The median time between two points.
    pub fn interval(&self) -> Option<f64> {
        median(self.points.windows(2).map(|pair| pair[1].seconds - pair[0].seconds))
    }

    /// The energy between two times, unless they reach beyond the trace or into a gap.
    pub fn joules(&self, from: f64, to: f64) -> Option<f64> {
        let first = self.points.partition_point(|point| point.seconds <= from).checked_sub(1)?;
        let last = self.points.partition_point(|point| point.seconds < to);
        if first >= last || self.points.get(last)?.gaps != self.points[first].gaps {
            return None;
        }
        let within = |step: usize, seconds: f64| {
            let (a, b) = (self.points[step], self.points[step + 1]);
            a.joules + (b.joules - a.joules) * (seconds - a.seconds) / (b.seconds - a.seconds)
        };
        Some(within(last - 1, to) - within(first, from))
    }

    pub fn mean_watts(&self, from: f64, to: f64) -> Option<f64> {
        self.joules(from, to).map(|joules| joules / (to - from))
    }
}
