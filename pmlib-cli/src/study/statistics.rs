//! Means, spreads, and whether two means differ.

/// The mean and the spread of some values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Summary {
    pub count: usize,
    pub mean: f64,
    /// The sample standard deviation, which one value doesn't have.
    pub spread: Option<f64>,
}

impl Summary {
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let count = values.clone().count();
        let mean = values.clone().sum::<f64>() / count as f64;
        let squares: f64 = values.map(|value| (value - mean).powi(2)).sum();
        Self { count, mean, spread: (count > 1).then(|| (squares / (count - 1) as f64).sqrt()) }
    }

    pub fn differs_from(self, other: Self) -> Option<bool> {
        Some((self.mean - other.mean).abs() > self.least_difference(other)?)
    }

    /// The least difference of means that is significant in Welch's t-test at 95 %. A single value
    /// is taken to scatter as the other side does, and two single values give no answer.
    pub fn least_difference(self, other: Self) -> Option<f64> {
        let (n, m) = (self.count as f64, other.count as f64);
        let a = self.spread.or(other.spread)?.powi(2) / n;
        let b = other.spread.or(self.spread)?.powi(2) / m;
        let freedom = if n.min(m) > 1.0 && a + b > 0.0 {
            let share = a / (a + b);
            1.0 / (share.powi(2) / (n - 1.0) + (1.0 - share).powi(2) / (m - 1.0))
        } else {
            n.max(m) - 1.0
        };
        Some(student_95(freedom) * (a + b).sqrt())
    }
}

/// Student's two-sided 95 % point, for whole degrees of freedom rounded down.
fn student_95(freedom: f64) -> f64 {
    const FIRST: [f64; 5] = [12.706, 4.303, 3.182, 2.776, 2.571];
    let whole = (freedom + 1e-9).floor().max(1.0);
    let series = || 1.96 + 2.372 / whole + 2.823 / whole.powi(2) + 2.556 / whole.powi(3);
    FIRST.get(whole as usize - 1).copied().unwrap_or_else(series)
}

/// Of an even number of values, the lower of the middle two.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// The least-squares line through pairs of values.
#[derive(Debug, Clone, Copy)]
pub struct FittedLine {
    pub slope: f64,
    pub intercept: f64,
    pub correlation: f64,
}

impl FittedLine {
    /// `None` where either side never varies.
    pub fn through(pairs: &[(f64, f64)]) -> Option<Self> {
        let x = Summary::of(pairs.iter().map(|pair| pair.0));
        let y = Summary::of(pairs.iter().map(|pair| pair.1));
        let varying = |side: Summary| side.spread.filter(|&spread| spread > 1e-9 * side.mean.abs());
        let (x_spread, y_spread) = (varying(x)?, varying(y)?);
        let products: f64 = pairs.iter().map(|pair| (pair.0 - x.mean) * (pair.1 - y.mean)).sum();
        let correlation = products / (pairs.len() - 1) as f64 / x_spread / y_spread;
        let slope = correlation * y_spread / x_spread;
        Some(Self { slope, intercept: y.mean - slope * x.mean, correlation })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_points_match_the_published_table() {
        for (freedom, point) in [(2.0, 4.303), (6.0, 2.447), (10.0, 2.228), (60.0, 2.000)] {
            assert!((student_95(freedom) - point).abs() < 0.003, "{freedom}");
        }
    }

    #[test]
    fn means_differ_only_beyond_their_scatter() {
        let around =
            |centre: f64| Summary::of([-1.0, 0.0, 1.0].into_iter().map(move |d| centre + d));
        // With a spread of 1 and three runs each, the least significant difference is 2.267.
        assert_eq!(around(10.0).differs_from(around(12.2)), Some(false));
        assert_eq!(around(10.0).differs_from(around(12.3)), Some(true));
        let once = |value: f64| Summary::of([value].into_iter());
        assert_eq!(once(1.0).differs_from(once(9.0)), None);
    }
}
