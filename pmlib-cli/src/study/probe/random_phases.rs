//! Phases of random lengths show each sensor's delay, window and lag.

use std::sync::Arc;

use pmlib_core::internal::samples::Sampler;
use pmlib_core::internal::sensors::{Node, Probed};
use pmlib_core::internal::time::{SECOND, Span, back_off, now};

use super::Cycle;
use super::load::play;

/// The longest phase over the shortest.
const RANGE: f64 = 50.0;

/// Plays phases of up to `longest` seconds for `duration`. Returns an entry for each sensor.
pub fn find_responses(
    node: Arc<Node>,
    longest: f64,
    duration: f64,
) -> Vec<Result<Probed, &'static str>> {
    let mut sampler = Sampler::alone(node, None);
    let streams = sampler.streams();
    let mut samples = vec![Vec::new(); streams.len()];
    let mut collect = |sampler: &mut Sampler| sampler.drain(|it, sample| samples[it].push(sample));

    let (cycles, origin) = (cycles(longest, duration), now());
    let end = cycles.last().map_or(0.0, |cycle| cycle.fall) + longest;
    play(&cycles, end, origin, |_| {
        collect(&mut sampler);
        "random phases".to_owned()
    });
    let life = Span::new(origin, now());
    while !sampler.has_passed(life.end) {
        back_off(now() - life.end);
        collect(&mut sampler);
    }
    collect(&mut sampler);
    sampler.leave();

    let time = |seconds: f64| origin + (seconds * SECOND as f64) as u64;
    let busy: Vec<_> = cycles.iter().map(|it| Span::new(time(it.rise), time(it.fall))).collect();
    streams
        .iter()
        .zip(samples)
        .map(|(it, samples)| Probed::find(it, samples, life, &busy))
        .collect()
}

fn cycles(longest: f64, duration: f64) -> Vec<Cycle> {
    // Squares times an irrational number, modulo 1, spread evenly and never repeat.
    let length = |index: u32| longest / RANGE.powf((f64::from(index).powi(2) * 0.618_034).fract());
    let mut at = longest;
    let cycle = |index: u32| {
        let (start, rise) = (at, at + length(2 * index));
        at = rise + length(2 * index + 1);
        Cycle { start, rise, fall: at }
    };
    (0..).map(cycle).take_while(|cycle| cycle.start < duration).collect()
}
