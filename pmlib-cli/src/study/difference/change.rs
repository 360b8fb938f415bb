//! How one figure changed, and whether that is more than its error.

use serde::Serialize;

use super::side::ReportEnergy;
use crate::study::statistics::Summary;

/// The energy and time of the total or of one region, over a side's repeats.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Figure {
    pub runs: usize,
    /// Means over the runs.
    pub joules: Option<f64>,
    pub seconds: f64,
    #[serde(skip)]
    scatter: Option<Summary>,
    /// The mean of the runs' intervals. Repeats don't narrow it, since a sensor may err alike in
    /// all.
    #[serde(skip)]
    interval: Option<(f64, f64)>,
    #[serde(skip)]
    is_partial: bool,
}

impl Figure {
    /// From each run's seconds and energy. Runs that lack some of their energy are left out.
    pub fn of(all: &[(f64, &ReportEnergy)]) -> Self {
        let is_partial = all.iter().all(|(_, energy)| energy.has("partial"));
        let is_whole = |it: &ReportEnergy| !it.has("incomplete") && it.has("partial") == is_partial;
        let mut runs: Vec<_> = all.iter().filter(|it| is_whole(it.1)).collect();
        if runs.iter().any(|(_, energy)| energy.joules.is_some()) {
            runs.retain(|(_, energy)| energy.joules.is_some());
        }
        let summary = |value: fn(&ReportEnergy) -> Option<f64>| {
            let values: Vec<_> = runs.iter().map(|it| value(it.1)).collect::<Option<_>>()?;
            (!values.is_empty()).then(|| Summary::of(values.iter().copied()))
        };
        let scatter = summary(|it| it.joules);
        let ends = summary(|it| Some(it.interval()?.0)).zip(summary(|it| Some(it.interval()?.1)));
        let timed = if runs.is_empty() { all.iter().collect() } else { runs.clone() };
        Self {
            runs: runs.len(),
            joules: scatter.map(|it| it.mean),
            seconds: Summary::of(timed.iter().map(|it| it.0)).mean,
            scatter,
            interval: ends.map(|(low, high)| (low.mean, high.mean)),
            is_partial,
        }
    }
}

/// How the total or one region differs between the two sides.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    /// The total has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// `None` where that side lacks the region.
    pub old: Option<Figure>,
    pub new: Option<Figure>,
    pub change_percent: Option<f64>,
    /// The least and the most that the change may be.
    pub low_percent: Option<f64>,
    pub high_percent: Option<f64>,
    pub significant: Option<bool>,
    pub time_change_percent: Option<f64>,
}

impl Change {
    pub fn between(path: Option<&str>, old: Option<Figure>, new: Option<Figure>) -> Self {
        let both = old.zip(new);
        let comparable = both.filter(|(old, new)| old.is_partial == new.is_partial);
        let ratio = comparable.and_then(|(old, new)| Some(new.joules? / old.joules?));
        let (low, high) = comparable.and_then(|(old, new)| ratios(old, new)).unzip();
        let percent =
            |ratio: Option<f64>| ratio.filter(|it| it.is_finite()).map(|it| 100.0 * (it - 1.0));
        Self {
            path: path.map(str::to_owned),
            old,
            new,
            change_percent: percent(ratio),
            low_percent: percent(low),
            high_percent: percent(high),
            significant: low.zip(high).map(|(low, high)| low > 1.0 || high < 1.0),
            time_change_percent: percent(both.map(|(old, new)| new.seconds / old.seconds)),
        }
    }

    /// Whether even the low end of the change is above `percent`.
    pub fn is_above(&self, percent: f64) -> bool {
        self.low_percent.is_some_and(|low| low > percent)
    }
}

/// The range of the new energy over the old: all that either the intervals or the repeats allow.
fn ratios(old: Figure, new: Figure) -> Option<(f64, f64)> {
    let by_intervals =
        old.interval.zip(new.interval).map(|(old, new)| (new.0 / old.1, new.1 / old.0));
    let by_repeats = old.scatter.zip(new.scatter).and_then(|(old, new)| {
        let margin = old.least_difference(new)?;
        Some(((new.mean - margin).max(0.0) / old.mean, (new.mean + margin) / old.mean))
    });
    let ranges = by_intervals.into_iter().chain(by_repeats);
    ranges.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// Runs with these joules, each known to `error`.
    fn figure(joules: &[f64], error: f64) -> Option<Figure> {
        let energy =
            |it: &f64| json!({"joules": it, "likely_low": it - error, "likely_high": it + error});
        let energies: Vec<ReportEnergy> =
            serde_json::from_value(joules.iter().map(energy).collect()).unwrap();
        Some(Figure::of(&energies.iter().map(|it| (1.0, it)).collect::<Vec<_>>()))
    }

    #[test]
    fn a_change_counts_only_beyond_both_the_intervals_and_the_scatter() {
        for (old, new, error, is_significant) in [
            (&[100.0][..], &[110.0][..], 4.0, true),
            (&[100.0], &[110.0], 6.0, false),
            (&[100.0], &[90.0], 4.0, true),
            // With a spread of 1 and three runs each, the least significant difference is 2.267.
            (&[99.0, 100.0, 101.0], &[101.2, 102.2, 103.2], 0.1, false),
            (&[99.0, 100.0, 101.0], &[101.3, 102.3, 103.3], 0.1, true),
            (&[99.0, 100.0, 101.0], &[101.3, 102.3, 103.3], 2.0, false),
        ] {
            let change = Change::between(None, figure(old, error), figure(new, error));
            assert_eq!(change.significant, Some(is_significant), "{change:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn swapping_the_sides_keeps_the_verdict_and_nothing_differs_from_itself(
            old in prop::collection::vec(50.0..150.0, 1..5),
            new in prop::collection::vec(50.0..150.0, 1..5),
            error in 0.0..10.0,
        ) {
            let between = |a: &[f64], b: &[f64]| Change::between(None, figure(a, error), figure(b, error));
            let change = between(&old, &new);
            prop_assert_eq!(change.significant, between(&new, &old).significant);
            prop_assert_eq!(between(&old, &old).significant, Some(false));
            prop_assert!(change.low_percent <= change.change_percent && change.change_percent <= change.high_percent);
        }
    }
}
