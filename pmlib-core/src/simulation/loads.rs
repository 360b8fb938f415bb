//! The kinds of work that programs do. Times are multiplied by a `scale`, so that each stands for
//! a kind and not for its own numbers.

use std::sync::LazyLock;

use super::program::{Phase, Plans};
use super::random::Random;

/// One pass of a loop, given the fraction of the run that has passed.
pub type Cycle<'a> = &'a dyn Fn(&mut Random, f64) -> Vec<Phase>;

pub fn jittered(steps: &[Phase], jitter: f64, random: &mut Random) -> Vec<Phase> {
    steps.iter().map(|&(path, load, length)| (path, load, random.around(length, jitter))).collect()
}

/// `count` names that differ by a number.
pub fn numbered(prefix: &str, count: usize) -> Vec<&'static str> {
    (0..count).map(|number| &*format!("{prefix}{number}").leak()).collect()
}

fn milliseconds(steps: &[Phase]) -> f64 {
    steps.iter().map(|step| step.2).sum()
}

/// One worker repeats `cycle` for `seconds`.
pub fn repeat(seconds: f64, cycle: Cycle, random: &mut Random) -> Vec<Phase> {
    let (mut steps, mut passed) = (Vec::new(), 0.0);
    while passed < seconds * 1e3 - 1.0 {
        let next = cycle(random, passed / seconds / 1e3);
        passed += milliseconds(&next);
        steps.extend(next);
    }
    steps
}

/// After each cycle the workers are in `wait` until the slowest is done.
pub fn with_barrier(seconds: f64, cycle: Cycle, workers: usize, random: &mut Random) -> Plans {
    let (mut plans, mut passed) = (vec![Vec::new(); workers], 0.0);
    while passed < seconds * 1e3 {
        let cycles: Vec<_> = (0..workers).map(|_| cycle(random, passed / seconds / 1e3)).collect();
        let longest = cycles.iter().map(|it| milliseconds(it)).fold(0.0, f64::max) + 1.0;
        for (plan, steps) in plans.iter_mut().zip(cycles) {
            plan.extend(steps.iter().chain([&("wait", 0.0, longest - milliseconds(&steps))]));
        }
        passed += longest;
    }
    plans
}

/// A pattern of phases that a simulated program goes through.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LoadKind {
    /// Two phases of 2 s, of 150 and 250 ms, and of 13 and 29 ms.
    Slow,
    Medium,
    Short,
    /// Four phases of 25 to 120 ms.
    Four,
    /// A call draws little for its first 15 ms, so long calls have a higher mean power.
    Ramp,
    /// Fixed work, and then a wait of varying length inside the same region.
    EndsInWait,
    /// Calls grow longer as their power falls.
    Drift,
    /// Each call has a power of its own.
    Varying,
    /// `Four`, after 300 regions of 1 ms.
    AfterSetUp,
    /// So many phases of 20 to 170 ms.
    Many(usize),
    /// A loop of 100 ms that hardly varies, whatever the scale.
    Locked,
    /// So many workers go through three phases of 150 ms, each at its own pace.
    Free(usize),
    /// They go through two, and then wait for each other.
    Barrier(usize),
}

const FOUR: [Phase; 4] = [("a", 0.2, 40.0), ("b", 1.0, 70.0), ("c", 0.0, 25.0), ("d", 0.6, 120.0)];
const THREE: [Phase; 3] = [("compute", 1.0, 150.0), ("copy", 0.5, 150.0), ("wait", 0.0, 150.0)];

impl LoadKind {
    fn seconds(self) -> f64 {
        match self {
            Self::Slow => 8.0,
            Self::Medium => 20.0,
            Self::Free(64..) | Self::Barrier(64..) => 40.0,
            Self::Many(_) => 60.0,
            _ => 30.0,
        }
    }

    fn cycle(self, random: &mut Random, passed: f64) -> Vec<Phase> {
        let two = |idle, busy| [("idle", 0.0, idle), ("busy", 1.0, busy)];
        match self {
            Self::Slow => two(2000.0, 2000.0).into(),
            Self::Medium => jittered(&two(150.0, 250.0), 0.2, random),
            Self::Short => jittered(&two(13.0, 29.0), 0.3, random),
            Self::Four | Self::AfterSetUp => jittered(&FOUR, 0.3, random),
            Self::Ramp => {
                let usual = if random.chance(0.25) { 80.0 } else { 10.0 };
                let (idle, busy) = (random.between(20.0, 60.0), random.around(usual, 0.3));
                let start = busy.min(15.0);
                vec![("idle", 0.0, idle), ("busy", 0.3, start), ("busy", 1.0, busy - start)]
            }
            Self::EndsInWait => {
                let (idle, wait) = (random.around(13.0, 0.3), random.between(0.0, 18.0));
                vec![("idle", 0.0, idle), ("busy", 1.0, 29.0), ("busy", 0.0, wait)]
            }
            Self::Drift => {
                let busy = ("busy", 1.0 - passed / 2.0, 10.0 + 40.0 * passed);
                jittered(&[("idle", 0.0, 29.0), busy], 0.3, random)
            }
            Self::Varying => {
                let [low, high] = [random.between(0.0, 0.3), random.between(0.5, 1.0)];
                jittered(&[("idle", low, 40.0), ("busy", high, 70.0)], 0.3, random)
            }
            Self::Many(count) => {
                static PATHS: LazyLock<Vec<&str>> = LazyLock::new(|| numbered("phase", 300));
                let phase = |number: usize| {
                    (
                        PATHS[number],
                        (number * 7 % 11) as f64 / 10.0,
                        (20 + number * 13 % 30 * 5) as f64,
                    )
                };
                jittered(&(0..count).map(phase).collect::<Vec<_>>(), 0.3, random)
            }
            Self::Locked => jittered(&two(30.0, 70.0), 0.003, random),
            Self::Free(_) => jittered(&THREE, 0.8, random),
            Self::Barrier(_) => jittered(&THREE[..2], 0.8, random),
        }
    }

    /// Every worker first spends about a second in `start`.
    pub fn plans(self, scale: f64, random: &mut Random) -> Plans {
        self.plans_for(self.seconds(), scale, random)
    }

    pub fn plans_for(self, seconds: f64, scale: f64, random: &mut Random) -> Plans {
        let scale = if self == Self::Locked { 1.0 } else { scale };
        let cycle = |random: &mut Random, passed| {
            let steps = self.cycle(random, passed).into_iter();
            steps.map(|(path, load, length)| (path, load, scale * length)).collect()
        };
        let mut start = vec![("start", 0.0, random.between(1000.0, 1100.0))];
        if self == Self::AfterSetUp {
            start.extend(numbered("start", 300).into_iter().map(|path| (path, 0.0, 1.0)));
        }
        let plans = match self {
            Self::Barrier(workers) => with_barrier(seconds, &cycle, workers, random),
            Self::Free(workers) => (0..workers).map(|_| repeat(seconds, &cycle, random)).collect(),
            _ => vec![repeat(seconds, &cycle, random)],
        };
        plans.into_iter().map(|plan| [start.clone(), plan].concat()).collect()
    }
}
