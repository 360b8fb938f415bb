//! Makes one sequence of samples from several that overlap, as those of two samplers of a sensor
//! do.

use crate::timeline::{DomainSet, Sample, Timing};
use crate::wire::wire_struct;

/// Passes on one stream's samples so that no time counts twice, and time with no sample is a gap.
#[derive(Debug, Clone, Default)]
pub struct Splice {
    /// The timing of the last sample that was passed on.
    pub last: Option<Timing>,
}
wire_struct!(Splice { last });

impl Splice {
    /// `previous` is the timing of the sample before this one from the same sampler.
    pub fn add(
        &mut self,
        previous: Option<Timing>,
        mut sample: Sample,
        mut pass_on: impl FnMut(Sample),
    ) {
        let timing = sample.timing;
        match (self.last, previous) {
            (Some(last), Some(previous)) if last == previous => {}
            (Some(last), _) if timing.earliest <= last.latest || timing.at <= last.at => return,
            // It begins at or before the last one's end, and counts only from there.
            (Some(last), Some(previous)) if previous.earliest <= last.latest => {
                let whole = timing.at.saturating_sub(previous.at).max(1);
                let part = ((timing.at - last.at) as f64 / whole as f64).min(2.0);
                sample.microjoules.iter_mut().for_each(|it| *it = (*it as f64 * part) as u64);
            }
            (_, Some(previous)) => {
                pass_on(Sample { timing: previous, gaps: DomainSet::ALL, ..sample.clone() });
            }
            (_, None) => sample.gaps = DomainSet::ALL,
        }
        self.last = Some(timing);
        pass_on(sample);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_moment_counts_twice_and_none_is_lost_without_a_gap(
            runs in prop::collection::vec((0..5000u64, 50..200u64, 1..30u64), 1..6),
        ) {
            let (mut splice, mut passed) = (Splice::default(), Vec::new());
            for (start, spacing, count) in runs {
                let timing = |index| Timing::exactly(start + index * spacing);
                for index in 0..count {
                    let microjoules = vec![1000 * spacing];
                    let sample = Sample { timing: timing(index), microjoules, ..Sample::default() };
                    splice.add(index.checked_sub(1).map(timing), sample, |it| passed.push(it));
                }
            }
            for pair in passed.windows(2).filter(|pair| pair[1].gaps.is_empty()) {
                let truth = 1000 * (pair[1].timing.at - pair[0].timing.at);
                prop_assert!(pair[1].microjoules[0].abs_diff(truth) <= 1);
            }
        }
    }
}
