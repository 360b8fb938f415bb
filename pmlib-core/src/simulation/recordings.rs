//! Other people's recordings of real sensors, played through the real poller and estimator.
//! `tests/data/real-sensors/README.md` describes them.

use std::slice;

use super::job::Job;
use super::loads::numbered;
use super::poller::SimulatedPoller;
use super::program::{Program, START};
use super::random::Random;
use super::score::{Score, ScoredFigure};
use super::sensors::{Family, Kind, Values, nanos, parse_csv};
use crate::clock::{MILLISECOND, Nanos, seconds};
use crate::power::NodePower;

/// The rows of a real sensor's CSV file. Each starts with its time in seconds.
pub struct Recording(pub Vec<Vec<f64>>);

impl Recording {
    pub fn open(name: &str) -> Self {
        let path = format!("{}/../tests/data/real-sensors/{name}.csv", env!("CARGO_MANIFEST_DIR"));
        Self(parse_csv(&std::fs::read_to_string(path).unwrap()))
    }

    /// The last row by that time, and the next.
    fn around(&self, time: f64) -> (&[f64], &[f64]) {
        let next = self.0.partition_point(|row| row[0] <= time);
        (&self.0[next.saturating_sub(1)], &self.0[next.min(self.0.len() - 1)])
    }
}

/// The recording's time, if programs start at `start` of it.
fn recorded(time: Nanos, start: f64) -> f64 {
    seconds(time) - seconds(START) + start
}

/// The columns of energy in Frontier's recording. Each has its power in the next.
const NODE: &[usize] = &[3];
const GPUS: &[usize] = &[6, 8, 10, 12];

/// Plays the sum of `columns` as a Cray node's counter.
fn on_frontier(program: &Program, columns: &[usize], start: f64) -> Job {
    let recording = Recording::open("frontier-hpl-pm_counters");
    let mut job = Job::of(program, Kind::ideal(), &mut Random(start.to_bits()));
    job.power =
        Some(NodePower::recorded(slice::from_ref(&job.poller.stream), &[program.life], None));
    job.play(&program.marks, program.life.end, |time| {
        let (row, _) = recording.around(recorded(time, start));
        let [joules, watts] = [0, 1].map(|by| columns.iter().map(|it| row[it + by] as u64).sum());
        let (counts, microwatts) = (vec![Some(joules)], Some(1_000_000 * watts));
        Values { counts, microwatts, stamp_us: None, startup: 1 }
    });
    job
}

/// Each of many calls of `length` seconds, against the GPUs' own counters.
fn calls_on_frontier(length: f64, start: f64) -> Score {
    // Cray's four GPU counters against the chips' own, over the whole run.
    const GAIN: f64 = 1.0476;
    const OFFSET_WATTS: f64 = -14.0;
    let on_chip = Recording::open("frontier-hpl-gpus-onchip-16ms");
    let joules_at = |time: f64| {
        let (before, after) = on_chip.around(time);
        let part = (time - before[0]) / (after[0] - before[0]);
        let [before, after] = [before, after].map(|row| row[1..5].iter().sum::<f64>());
        GAIN * (before + part * (after - before)) + OFFSET_WATTS * time
    };
    let paths = numbered("call", (79.0 / length) as usize);
    let calls = paths.iter().map(|&path| (path, 0.0, 1e3 * length));
    let program = Program::new(&vec![[("start", 0.0, 1400.0)].into_iter().chain(calls).collect()]);
    let figures = on_frontier(&program, GPUS, start - 1.4).finish();
    let outcome = |(number, path): (usize, &'static str)| {
        let begin = start + number as f64 * length;
        let truth = joules_at(begin + length) - joules_at(begin);
        ScoredFigure { path, energy: figures[path].energy, truth }
    };
    Score(paths.into_iter().enumerate().map(outcome).collect())
}

#[test]
fn single_calls_on_a_frontier_node_agree_with_the_gpus_own_counters() {
    for (length, most_error) in [(0.5, 6.0), (1.0, 4.0), (2.0, 3.0)] {
        for start in [2.0, 2.13] {
            let score = calls_on_frontier(length, start);
            let (given, error) = (score.given(), score.median_error().unwrap());
            // The reference is a second sensor, and has errors of its own.
            let (covered, unbounded) =
                (score.covered(0.02), score.count(|it| it.misses_bounds(0.05)));
            println!(
                "{length} s: {given:.2} given, {covered:.2} covered, median error {error:.1} %, \
                 {unbounded} outside the bounds"
            );
            assert!(given >= 0.75 && covered >= 0.9 && error <= most_error && unbounded == 0);
        }
    }
}

#[test]
fn a_frontier_node_peaks_near_its_power_file_and_not_at_its_uneven_steps() {
    let program = Program::new(&vec![vec![("job", 0.0, 80.4e3)]]);
    let mut job = on_frontier(&program, NODE, 0.6);
    let mean = job.finish()[""].energy.watts().unwrap();
    let peak = job.power.unwrap().finish(false, |_| {}).0.unwrap().watts;
    println!("peak {peak:.0} W, mean {mean:.0} W");
    assert!((2400.0..3100.0).contains(&peak) && (2150.0..2260.0).contains(&mean));
}

/// The idle and the busy phase, whose true `watts` are a meter's, from one `column` of readings.
fn square_wave(gpu: &str, column: usize, averaging: Nanos, watts: [f64; 2]) -> Score {
    let [marks, readings] =
        ["marks", "nvidia-smi"].map(|it| Recording::open(&format!("{gpu}-square-{it}")));
    let phases = marks
        .0
        .windows(2)
        .map(|pair| (["idle", "busy"][pair[0][1] as usize], 0.0, 1e3 * (pair[1][0] - pair[0][0])));
    let program = Program::new(&vec![[("start", 0.0, 1000.0)].into_iter().chain(phases).collect()]);
    let sensor = Kind { family: Family::NvmlPower(averaging), ..Kind::default() }.sensor();
    let mut job = Job::new(SimulatedPoller::new(&sensor, None, START, Random(1)), START, 1);
    job.play(&program.marks, program.life.end, |time| {
        let (row, _) = readings.around(recorded(time, 0.0));
        Values { counts: vec![Some(nanos(row[column]) / 1_000_000)], ..Values::default() }
    });
    let figures = job.finish();
    let outcome = |(path, watts): (&'static str, f64)| ScoredFigure {
        path,
        energy: figures[path].energy,
        truth: watts * figures[path].worker_seconds,
    };
    Score(["idle", "busy"].into_iter().zip(watts).map(outcome).collect())
}

#[test]
fn an_a100s_square_wave_is_right_or_refused() {
    for (column, averaging) in [(1, 100), (2, 100)] {
        for outcome in square_wave("a100", column, averaging * MILLISECOND, [63.8, 180.2]).0 {
            assert!(!outcome.misses_interval(0.02), "{outcome}");
        }
    }
}

#[test]
fn an_rtx_3090s_square_wave_is_locked_to_its_sensor_and_refused() {
    for (column, averaging) in [(1, 1000), (2, 1000), (3, 100)] {
        for outcome in square_wave("rtx3090", column, averaging * MILLISECOND, [157.2, 411.8]).0 {
            assert!(outcome.energy.joules.is_none() && outcome.energy.why.is_some(), "{outcome}");
        }
    }
}
