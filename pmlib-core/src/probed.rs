//! A sensor's response as `pmlib probe` finds it, and as `PMLIB_PROBE` gives it to a later run.

use std::fmt;

use crate::clock::{MILLISECOND, Nanos};
use crate::dynamics::{Dynamics, Limits};
use crate::estimator::{Estimator, Evidence, Usage};
use crate::occupancy::{LIFE, OUTSIDE, Occupancy, Segment};
use crate::own_clock::OwnClock;
use crate::settings::parse_duration;
use crate::timeline::{Sample, Span, Stream};

/// How late the probe's threads may wake. The response that it finds is in doubt by that too.
const WAKING: Nanos = MILLISECOND / 2;
/// No longer delay, window or lag is accepted.
const LONGEST: Nanos = 60_000 * MILLISECOND;

/// The limits of one sensor's response, which take the place of those of its kind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Probed {
    /// A sensor's id, or the part of it before the colon.
    pub sensor: String,
    pub delay: Limits,
    pub window: Limits,
    pub lag: Limits,
}

impl Probed {
    /// Fits the response to the samples of a `life` in which the node was idle but for the `busy`
    /// spans. The error says why they don't show it.
    pub fn find(
        stream: &Stream,
        samples: Vec<Sample>,
        life: Span,
        busy: &[Span],
    ) -> Result<Self, &'static str> {
        let (mut clock, mut estimator) = (OwnClock::default(), Estimator::new(stream.clone()));
        for sample in samples {
            clock.add(stream, sample, |sample, is_retimed| estimator.add(sample, is_retimed));
        }
        clock.flush(stream, |sample, is_retimed| estimator.add(sample, is_retimed));
        let track =
            |spans: &[Span]| spans.iter().map(|&it| Segment::of_one(it, it.length())).collect();
        let occupancy =
            &Occupancy { tracks: [(LIFE, track(&[life])), (OUTSIDE + 1, track(busy))].into() };
        let evidence =
            Evidence { parents: &[LIFE; 3], occupancy, alive: &[life], watched: &[life] };
        let worker_time = busy.iter().map(|span| span.length()).sum();
        let usage = [
            Usage::default(),
            Usage::default(),
            Usage { calls: busy.len() as u64, worker_time, ..Usage::default() },
        ];
        let estimate = estimator.finish(evidence, &usage);
        if estimate.has_own_clock {
            return Err("shows its samples unevenly, so each run recovers its clock instead");
        }
        let stated = stream.dynamics;
        let is_fixed =
            [stated.delay, stated.window, stated.lag].iter().all(|it| it.least == it.most);
        let found = estimate.found.or(is_fixed.then_some(stated));
        let found = found.ok_or("doesn't follow the load closely enough to show its delay")?;
        let widened = |found: Limits, stated: Limits| {
            let margin = if stated.least < stated.most { WAKING } else { 0 };
            Limits { least: found.least.saturating_sub(margin), most: found.most + margin, ..found }
        };
        Ok(Self {
            sensor: stream.id.clone(),
            delay: widened(found.delay, stated.delay),
            window: widened(found.window, stated.window),
            lag: widened(found.lag, stated.lag),
        })
    }

    /// Reads what [`fmt::Display`] writes, for any number of sensors with commas between them.
    pub(crate) fn parse_list(text: &str) -> Option<Vec<Self>> {
        text.split(',').filter(|item| !item.trim().is_empty()).map(Self::parse).collect()
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (sensor, rest) = text.split_once("delay=")?;
        let (delay, rest) = rest.split_once("window=")?;
        let (window, lag) = rest.split_once("lag=")?;
        let limits = |text: &str| {
            let mut times = text.split("..").map(parse_duration);
            let [least, usual, most] = [times.next()??, times.next()??, times.next()??];
            ([least, usual, most, LONGEST].is_sorted() && times.next().is_none())
                .then_some(Limits { least, usual, most })
        };
        let sensor = Some(sensor.trim()).filter(|it| !it.is_empty())?.to_owned();
        Some(Self { sensor, delay: limits(delay)?, window: limits(window)?, lag: limits(lag)? })
    }

    pub(crate) fn is_of(&self, id: &str) -> bool {
        let family = id.split_once(':').map_or(id, |(family, _)| family);
        [id, family].iter().any(|name| name.eq_ignore_ascii_case(&self.sensor))
    }

    /// `stated` with these limits. Hard bounds keep the age that the sensor's kind states, unless
    /// these need more.
    pub(crate) fn apply_to(&self, stated: Dynamics) -> Dynamics {
        let Self { delay, window, lag, .. } = *self;
        let greatest_age = stated.greatest_age.max(delay.most + lag.most);
        Dynamics { greatest_age, delay, window, lag, is_probed: true, ..stated }
    }
}

impl fmt::Display for Probed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sensor)?;
        for (name, limits) in [("delay", self.delay), ("window", self.window), ("lag", self.lag)] {
            // In tenths of a millisecond, rounded outwards.
            let tenth = MILLISECOND / 10;
            let tenths = [
                limits.least / tenth,
                (limits.usual + tenth / 2) / tenth,
                limits.most.div_ceil(tenth),
            ];
            write!(f, " {name}={}", tenths.map(|it| format!("{}ms", it as f64 / 10.0)).join(".."))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::SECOND;
    use crate::timeline::{DomainSet, StreamDomain, Timing};

    #[test]
    fn random_phases_show_a_counters_delay_and_a_later_run_can_be_given_it() {
        let (period, delay, life) =
            (100 * MILLISECOND, 37 * MILLISECOND, Span::new(9 * SECOND, 34 * SECOND));
        let (mut at, mut busy) = (life.start, Vec::new());
        for index in 0..60_u64 {
            let [idle, length] =
                [index * 7919, index * 104_729].map(|it| (8 + it % 380) * MILLISECOND);
            busy.push(Span::new(at + idle, at + idle + length));
            at += idle + length;
        }
        let sample = |index: u64| {
            let shown = life.start - period + index * period;
            let window = Span::new(shown - delay - period, shown - delay);
            let busy_time: Nanos = window.parts_of(&busy).map(Span::length).sum();
            let microjoules = vec![(100 * period + 200 * busy_time) / 1000];
            Sample {
                timing: Timing::exactly(shown),
                gaps: DomainSet((index == 0).into()),
                microjoules,
                ..Sample::default()
            }
        };
        let domain = StreamDomain {
            name: "node".into(),
            inside: None,
            in_total: true,
            part: None,
            ceiling_watts: 1000,
            quantum_microjoules: 1000,
            integrated: false,
        };
        let dynamics = Dynamics::of_firmware_counter(period, 4 * period);
        let stream = Stream {
            id: "nvml:0".into(),
            spacing: period,
            domains: vec![domain],
            dynamics,
            ..Stream::default()
        };

        let found = Probed::find(&stream, (0..258).map(sample).collect(), life, &busy).unwrap();
        let given =
            &Probed::parse_list(&format!(" {}, ", found.to_string().to_uppercase())).unwrap()[0];
        let Limits { least, most, .. } = given.apply_to(dynamics).delay;
        assert!((least..=most).contains(&delay) && most - least < 10 * MILLISECOND, "{found}");
        assert!(given.is_of("nvml:0") && !given.is_of("nvml:1"));
    }

    #[test]
    fn limits_out_of_order_or_without_units_are_refused() {
        for delay in ["3ms..2ms..4ms", "1..2..3", "1ms..2ms", ""] {
            let text = format!("cray delay={delay} window=1ms..1ms..1ms lag=0ms..0ms..0ms");
            assert_eq!(Probed::parse_list(&text), None, "{delay}");
        }
    }
}
