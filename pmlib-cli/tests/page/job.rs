//! Writes the recording of a made-up job on Cray EX nodes with four GPUs, whose power is known.

use std::ops::Range;
use std::path::Path;

use pmlib_core::Coverage;
use pmlib_core::internal::recording::{
    Batch, Call, Calls, Counts, Ending, Figures, GroupNames, Header, Record, RegionFigures,
    RegionTotals, Segment, Series, SeriesKind, Stretch, StretchHead, TeamStretch, Track, Writer,
};
use pmlib_core::internal::samples::{DomainSet, Sample, Stream, StreamDomain, Timing};
use pmlib_core::internal::sensors::Part;
use pmlib_core::internal::time::{MILLISECOND, Nanos, SECOND, Span};

/// Samples are a tenth of a second apart, and all times here count them.
const TICK: Nanos = 100 * MILLISECOND;
const STEP_TICKS: u64 = 200;
const GROUP: u64 = 1;

/// Each phase of a step: its name, its ticks, and the watts of the CPU, the memory and each GPU.
/// The rest of the node takes 200 W, so that its total is 2430, 1110 and 740 W.
const PHASES: [(&str, Range<u64>, [f64; 3]); 3] = [
    ("compute", 0..120, [150.0, 80.0, 500.0]),
    ("halo", 120..150, [220.0, 90.0, 150.0]),
    ("output", 150..200, [110.0, 70.0, 90.0]),
];
const DOMAINS: [&str; 7] = ["node", "cpu", "memory", "accel0", "accel1", "accel2", "accel3"];

/// The rest of node N takes 10 N W more. Each sensor's own reading is 2% above the truth. While it
/// computes, a node's rank R does R + 1 Tflop/s; its first rank always does 3e9 instructions/s.
#[derive(Clone)]
pub struct Job {
    pub nodes: u64,
    pub ranks_per_node: u64,
    pub seconds: u64,
    /// Goes into the name of the program, the hosts, a domain, the outer region and the unit.
    pub in_names: &'static str,
    pub is_traced: bool,
    /// Each domain is a sensor of its own, and there is none for the whole node.
    pub has_parts_only: bool,
    /// How far power strays from the above, as a share of it.
    pub noise: f64,
    /// In this tick, node 0's first GPU takes 600 W more.
    pub spike: Option<u64>,
    /// In these ticks, node 0's sensors can't be read. If it is only one, they restart.
    pub gap: Range<u64>,
    pub host: fn(u64) -> String,
    /// This node takes 5000 W more.
    pub hottest: Option<u64>,
    /// Nodes that stop early.
    pub stops: Vec<Stop>,
    /// It stores figures for `step` alone, and doesn't say when regions were open.
    pub is_format_1: bool,
}

#[derive(Clone, Copy)]
pub struct Stop {
    pub node: u64,
    pub second: u64,
    pub is_killed: bool,
}

/// How many of the ticks before `tick` lie in that part of a step.
fn ticks_in(part: &Range<u64>, tick: u64) -> u64 {
    let last_step = (tick % STEP_TICKS).clamp(part.start, part.end) - part.start;
    tick / STEP_TICKS * (part.end - part.start) + last_step
}

fn flop_until(rank: u64, tick: u64) -> f64 {
    (rank + 1) as f64 * 1e11 * ticks_in(&PHASES[0].1, tick) as f64
}

impl Default for Job {
    fn default() -> Self {
        Self {
            nodes: 1,
            ranks_per_node: 2,
            seconds: 60,
            in_names: "",
            is_traced: true,
            has_parts_only: false,
            noise: 0.0,
            spike: None,
            gap: 0..0,
            host: |node| format!("nid{node:06}"),
            hottest: None,
            stops: Vec::new(),
            is_format_1: false,
        }
    }
}

impl Job {
    pub fn write(&self, folder: &Path) {
        for node in 0..self.nodes {
            let mut frames = Vec::new();
            // The nodes' clocks disagree by hours.
            let start = (1 + node % 7) * 3600 * SECOND;
            let streams = self.streams();
            for rank in 0..self.ranks_per_node {
                self.put_rank(node, rank, start, &mut frames);
            }
            // The first sample only starts the count.
            for first in (0..=self.ticks(node)).step_by(10) {
                if first > 0 && !self.is_format_1 {
                    self.put_stretch(start, first, &mut frames);
                }
                for (index, stream) in streams.iter().enumerate() {
                    let domains = if self.has_parts_only { index + 1..index + 2 } else { 0..7 };
                    let ticks = first..(first + 10).min(self.ticks(node) + 1);
                    let samples: Vec<_> =
                        ticks.map(|tick| self.sample(node, start, tick, domains.clone())).collect();
                    let follows = if first == 0 { 0 } else { start + (first - 1) * TICK };
                    let batch =
                        Batch { stream: &stream.id, sampler: 1, follows, samples: &samples };
                    Record::Samples(batch).put(0, &mut frames).unwrap();
                }
            }
            let path = Writer::path(folder, "job-4711.0", &self.host(node));
            Writer::open(&path).unwrap().append(&frames).unwrap();
        }
    }

    fn host(&self, node: u64) -> String {
        (self.host)(node) + self.in_names
    }

    fn stop(&self, node: u64) -> Option<&Stop> {
        self.stops.iter().find(|stop| stop.node == node)
    }

    fn ticks(&self, node: u64) -> u64 {
        10 * self.stop(node).map_or(self.seconds, |stop| stop.second)
    }

    /// The outer region's, as it stands in paths.
    fn step_name(&self) -> String {
        format!("step{}", self.in_names.replace('\\', "\\\\").replace('/', "\\/"))
    }

    /// Of the second up to tick `end`. Region 2 is the step, and its phases follow.
    fn put_stretch(&self, start: Nanos, end: u64, frames: &mut Vec<u8>) {
        let mut put = |record: Record| record.put(0, frames).unwrap();
        let (ranks, span) =
            (self.ranks_per_node, Span::new(start + (end - 10) * TICK, start + end * TICK));
        if end == 10 {
            let phases = (3..).zip(PHASES).map(|(region, phase)| (region, (2, phase.0.to_owned())));
            let names = phases.chain([(2, (0, self.step_name()))]).collect();
            put(Record::Names(&GroupNames { group: GROUP, names }));
        }
        let mut team = TeamStretch { life: Span::new(start, span.end), ..TeamStretch::default() };
        let everyone = Track::from_iter([Segment { span, time: ranks * span.length(), blur: 0 }]);
        team.occupancy.tracks.insert(0, everyone.clone());
        for (region, part) in (2..).zip(std::iter::once(0..STEP_TICKS).chain(PHASES.map(|it| it.1)))
        {
            if part.contains(&((end - 10) % STEP_TICKS)) {
                let time = ticks_in(&part, end) * TICK;
                let flop: f64 = (0..ranks).map(|rank| flop_until(rank, end)).sum();
                let counts = Counts {
                    calls: ranks * (end - part.start).div_ceil(STEP_TICKS),
                    time,
                    worker_time: ranks * time,
                    work: Vec::from_iter(
                        (region == 3).then(|| (format!("flop{}", self.in_names), flop)),
                    ),
                    ..Counts::default()
                };
                team.totals.insert(region, RegionTotals { counts, processes: ranks });
                team.occupancy.tracks.insert(region, everyone.clone());
            }
        }
        let head = StretchHead { group: GROUP, number: end / 10, span };
        put(Record::Stretch(&Stretch { head, teams: vec![team] }));
    }

    fn streams(&self) -> Vec<Stream> {
        let domain = |(index, name): (usize, &str)| StreamDomain {
            name: format!("{name}{}", if index == 2 { self.in_names } else { "" }),
            inside: (index > 0 && !self.has_parts_only).then(|| "node".to_owned()),
            in_total: (index > 0) == self.has_parts_only,
            part: [None, Some(Part::Cpu), Some(Part::Memory), Some(Part::Accelerator)]
                [index.min(3)],
            ceiling_watts: 10_000,
            quantum_microjoules: 1_000_000,
            integrated: false,
        };
        let stream = |domains: &[StreamDomain]| Stream {
            dynamics: Default::default(),
            power_dynamics: Default::default(),
            id: domains[0].name.clone(),
            description: "made-up Cray EX counters".to_owned(),
            spacing: TICK,
            averaging: TICK,
            domains: domains.to_vec(),
        };
        let all: Vec<_> = DOMAINS.into_iter().enumerate().map(domain).collect();
        if self.has_parts_only {
            all[1..].chunks(1).map(stream).collect()
        } else {
            vec![stream(&all)]
        }
    }

    fn watts(&self, node: u64, tick: u64) -> [f64; 7] {
        let phase = PHASES.iter().find(|phase| phase.1.contains(&(tick % STEP_TICKS))).unwrap();
        let mut watts: [f64; 7] = std::array::from_fn(|index| {
            let seed = (tick << 20 | node << 3 | index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let chance = ((seed ^ seed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 48) as f64;
            phase.2[index.clamp(1, 3) - 1] * (1.0 + self.noise * (chance / 32_768.0 - 1.0))
        });
        if node == 0 && self.spike == Some(tick) {
            watts[3] += 600.0;
        }
        watts[0] = watts[1..].iter().sum::<f64>() + 200.0 + 10.0 * node as f64;
        watts[0] += if self.hottest == Some(node) { 5000.0 } else { 0.0 };
        watts
    }

    /// The one that ends the tick before `tick`.
    fn sample(&self, node: u64, start: Nanos, tick: u64, domains: Range<usize>) -> Sample {
        let is_known = tick > 0 && !(node == 0 && self.gap.contains(&(tick - 1)));
        let is_read = is_known || self.gap.end - self.gap.start == 1;
        let watts = &self.watts(node, tick.saturating_sub(1))[domains];
        Sample {
            timing: Timing::exactly(start + tick * TICK),
            gaps: if is_known { DomainSet::default() } else { DomainSet::ALL },
            microjoules: watts
                .iter()
                .map(|it| if is_known { it * 1e5 } else { 0.0 } as u64)
                .collect(),
            microwatts: watts.iter().map(|it| is_read.then_some((it * 1.02e6) as u64)).collect(),
            ..Sample::default()
        }
    }

    fn put_rank(&self, node: u64, rank: u64, start: Nanos, frames: &mut Vec<u8>) {
        let mut put = |record: Record| record.put(rank, frames).unwrap();
        put(Record::Header(&Header {
            run: "job-4711.0".to_owned(),
            host: self.host(node),
            rank: Some(node * self.ranks_per_node + rank),
            program: format!("solver{}", self.in_names),
            start,
            unix_start: 1_700_000_000 * SECOND + start,
            simulated: true,
            group: GROUP,
            coverage: Some(if self.has_parts_only { Coverage::Parts } else { Coverage::Node }),
            streams: self.streams(),
            ..Header::default()
        }));

        let (ticks, is_killed) = (self.ticks(node), self.stop(node).is_some_and(|it| it.is_killed));
        let span =
            |from: u64, to: u64| Span::new(start + from * TICK, start + to.min(ticks) * TICK);
        let step = self.step_name();
        let inner = PHASES.iter().map(|phase| format!("{step}/{}", phase.0));
        let paths: Vec<_> = [step.clone()].into_iter().chain(inner).collect();
        for first in (0..ticks).step_by(STEP_TICKS as usize).filter(|_| self.is_traced) {
            let parts = PHASES.iter().map(|phase| phase.1.clone()).zip(1..).chain([(0..200, 0)]);
            let call = |(part, path): (Range<u64>, usize)| Call {
                thread: 0,
                path,
                depth: path.min(1),
                span: span(first + part.start, first + part.end),
            };
            let has_ended = |(part, _): &(Range<u64>, _)| !is_killed || first + part.end <= ticks;
            let calls = parts.filter(has_ended).map(call).collect();
            put(Record::Calls(&Calls { paths: paths.clone(), calls }));
        }

        let unit = format!("flop{}", self.in_names);
        let series = |kind, name: &str, total: &dyn Fn(u64) -> f64| Series {
            kind,
            name: name.to_owned(),
            points: (2..=ticks).step_by(2).map(|tick| (start + tick * TICK, total(tick))).collect(),
        };
        put(Record::Series(&series(SeriesKind::Work, &unit, &|tick| flop_until(rank, tick))));
        if rank == 0 {
            put(Record::Series(&series(SeriesKind::Processor, "instructions", &|it| {
                3e8 * it as f64
            })));
        }

        if !self.is_format_1 {
            if !is_killed {
                let at = span(0, ticks).end;
                put(Record::Ending(&Ending { at, is_whole: true, notes: Vec::new() }));
            }
            return;
        }
        let mut regions = vec![RegionFigures::default(); 2];
        regions.push(RegionFigures {
            path: step,
            calls: ticks.div_ceil(STEP_TICKS),
            time: ticks * TICK,
            work: vec![(unit, flop_until(rank, ticks))],
            ..RegionFigures::default()
        });
        let life = span(0, ticks);
        put(Record::Figures(&Figures { life, finished: true, regions, ..Figures::default() }));
    }
}
