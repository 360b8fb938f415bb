//! How many processes were alive at each moment, and so each one's share of the node's energy.

use crate::clock::{Nanos, seconds};
use crate::timeline::Span;

/// The number of live processes over time. The default stands for a process that is alone.
#[derive(Debug, Clone, Default)]
pub struct ProcessShares {
    /// From each time on, this many are alive.
    counts: Vec<(Nanos, usize)>,
    /// Up to each of those times: the share and its square, summed over the seconds.
    sums: Vec<[f64; 2]>,
}

/// `sums` with the time from `from` to `until` added.
fn extended([sum, squares]: [f64; 2], (from, alive): (Nanos, usize), until: Nanos) -> [f64; 2] {
    let (time, share) = (seconds(until - from), 1.0 / alive.max(1) as f64);
    [sum + time * share, squares + time * share * share]
}

impl ProcessShares {
    pub fn of(lives: impl IntoIterator<Item = Span>) -> Self {
        let lives = lives.into_iter().filter(|life| life.length() > 0);
        let mut changes: Vec<_> =
            lives.flat_map(|life| [(life.start, 1), (life.end, -1)]).collect();
        changes.sort_unstable();
        let mut alive = 0usize;
        let counts = changes.into_iter().map(|(time, change)| {
            alive = alive.saturating_add_signed(change);
            (time, alive)
        });
        let counts: Vec<_> = counts.collect();
        let mut sums = vec![[0.0; 2]];
        for pair in counts.windows(2) {
            sums.push(extended(sums[sums.len() - 1], pair[0], pair[1].0));
        }
        Self { counts, sums }
    }

    /// The mean share over `span`, and how far the share lay from that, summed over the seconds.
    /// Among very many processes the second is an upper bound, which takes no pass over them.
    pub fn mean_and_deviation(&self, span: Span) -> (f64, f64) {
        const MOST_CHANGES: usize = 256;
        let [first, last] =
            [span.start, span.end].map(|time| self.counts.partition_point(|it| it.0 <= time));
        if first == 0 || last <= first + MOST_CHANGES {
            let mean = self.share(span);
            let deviation = |(length, share): (Nanos, f64)| seconds(length) * (share - mean).abs();
            return (mean, self.periods(span).map(deviation).sum());
        }
        let [before, after] = [(first - 1, span.start), (last - 1, span.end)]
            .map(|(index, time)| extended(self.sums[index], self.counts[index], time));
        let time = seconds(span.length());
        let [mean, mean_square] = [0, 1].map(|power| (after[power] - before[power]) / time);
        (mean, time * (mean_square - mean * mean).max(0.0).sqrt())
    }

    pub fn alive_at(&self, time: Nanos) -> usize {
        let next = self.counts.partition_point(|&(from, _)| from <= time);
        next.checked_sub(1).map_or(0, |index| self.counts[index].1)
    }

    pub fn most_alive(&self) -> usize {
        self.counts.iter().map(|&(_, alive)| alive).max().unwrap_or(0)
    }

    /// The periods of `span` in which the share stays the same: each one's length, and the share.
    pub fn periods(&self, span: Span) -> impl Iterator<Item = (Nanos, f64)> {
        let next = self.counts.partition_point(|&(from, _)| from <= span.start);
        let changes =
            self.counts[next..].iter().copied().take_while(move |&(from, _)| from < span.end);
        let mut current = (span.start, self.alive_at(span.start));
        let periods = changes.chain([(span.end, 0)]).map(move |change| {
            let (from, alive) = std::mem::replace(&mut current, change);
            (change.0.saturating_sub(from), 1.0 / alive.max(1) as f64)
        });
        periods.filter(|&(length, _)| length > 0)
    }

    /// The mean share of a process that is alive throughout `span`.
    pub fn share(&self, span: Span) -> f64 {
        if self.counts.is_empty() || span.length() == 0 {
            return 1.0;
        }
        self.periods(span)
            .map(|(length, share)| share * (length as f64 / span.length() as f64))
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn among_very_many_the_mean_is_the_same_and_the_deviation_no_smaller() {
        let life = |index: u64| Span::new(index * 1000, 3_000_000 + index * 1700);
        let process_shares = ProcessShares::of((0..2000).map(life));
        for span in [0, 700, 1999].map(life) {
            let ((mean, bound), exact) =
                (process_shares.mean_and_deviation(span), process_shares.share(span));
            let apart = |(length, share): (Nanos, f64)| seconds(length) * (share - exact).abs();
            let deviation: f64 = process_shares.periods(span).map(apart).sum();
            assert!((mean / exact - 1.0).abs() < 1e-9 && bound >= deviation, "{span:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn shares_add_up_to_the_time_in_which_anyone_was_alive(lives in prop::collection::vec((0..50u64, 1..50u64), 1..9)) {
            let lives: Vec<_> = lives.into_iter().map(|(start, length)| Span::new(start, start + length)).collect();
            let process_shares = ProcessShares::of(lives.clone());
            let shares: f64 = lives.iter().map(|&life| process_shares.share(life) * life.length() as f64).sum();
            let alive: Nanos = Span::union(lives).iter().map(|span| span.length()).sum();
            prop_assert!((shares - alive as f64).abs() < 1e-9);
        }
    }
}
