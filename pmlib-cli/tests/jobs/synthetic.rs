//! Recordings of nodes that draw a known, steady power, for tests and benchmarks.

#![allow(dead_code, reason = "the tests and the benchmark each use a part of it")]

use std::path::{Path, PathBuf};

use pmlib_core::Coverage;
use pmlib_core::internal::recording::{
    Batch, Counts, DomainFigures, Ending, Figures, GroupNames, Header, Record, RegionFigures,
    RegionTotals, Segment, Stretch, StretchHead, TeamStretch, Track, Writer,
};
use pmlib_core::internal::report::Amount;
use pmlib_core::internal::samples::{DomainSet, Sample, Stream, StreamDomain, Timing};
use pmlib_core::internal::time::{MILLISECOND, Nanos, SECOND, Span};

pub const PROCESS: u64 = 7;
/// Each domain's power.
const WATTS: u64 = 100;

pub struct Synthetic {
    pub header: Header,
    pub process: u64,
    pub seconds: u64,
    pub regions: usize,
    /// In the place of those: paths, with children after their parents, and their own milliseconds.
    pub tree: Vec<(String, u64)>,
    /// How many times in each second the regions take their turns.
    pub rounds: u64,
}

impl Synthetic {
    /// A Cray EX node with four accelerators, at 10 Hz.
    pub fn cray(seconds: u64) -> Self {
        let names = ["node", "cpu", "memory", "accel0", "accel1", "accel2", "accel3"];
        Self::new(seconds, 100 * MILLISECOND, &[&names])
    }

    /// Two sockets' RAPL counters, each a stream of its own, every 20 ms.
    pub fn rapl(seconds: u64) -> Self {
        let zones: [&[&str]; 4] = [&["package-0"], &["dram-0"], &["package-1"], &["dram-1"]];
        Self::new(seconds, 20 * MILLISECOND, &zones)
    }

    /// A stream's first domain is in the total, and holds the others.
    pub fn new(seconds: u64, spacing: Nanos, streams: &[&[&str]]) -> Self {
        let stream = |names: &&[&str]| {
            let domain = |&name: &&str| StreamDomain {
                name: name.to_owned(),
                inside: (name != names[0]).then(|| names[0].to_owned()),
                in_total: name == names[0],
                part: None,
                ceiling_watts: 10_000,
                quantum_microjoules: 61,
                integrated: false,
            };
            let (id, description) = (names[0].to_owned(), "made-up counters".to_owned());
            Stream {
                dynamics: Default::default(),
                power_dynamics: Default::default(),
                id,
                description,
                spacing,
                averaging: 0,
                domains: names.iter().map(domain).collect(),
            }
        };
        let header = Header {
            run: "made-up".into(),
            program: "app".into(),
            simulated: true,
            coverage: Some(Coverage::Node),
            streams: streams.iter().map(stream).collect(),
            ..Header::default()
        };
        Self { header, process: PROCESS, seconds, regions: 5, tree: Vec::new(), rounds: 1 }
            .on_node(0)
    }

    /// No two nodes agree on the time, by either clock.
    pub fn on_node(mut self, number: u64) -> Self {
        self.header.host = format!("nid{number:06}");
        self.header.start = (1000 + number * 7919 % 100_000) * SECOND + number * 1013;
        self.header.unix_start = (1_700_000_000 + number * 104_729 % 7200) * SECOND;
        self
    }

    pub fn joules(&self) -> f64 {
        (self.header.streams.len() as u64 * WATTS * self.seconds) as f64
    }

    /// As a process writes it: samples and a stretch every second, and the header at both ends.
    pub fn write(&self, folder: &Path) -> PathBuf {
        let path = Writer::path(folder, &self.header.run, &self.header.host);
        let (mut writer, mut frames) = (Writer::open(&path).unwrap(), Vec::new());
        let calls = self.calls();
        let name = |(path, _): &(String, Span)| {
            let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
            (calls.iter().position(|it| it.0 == parent).map_or(0, |it| it + 2), name.to_owned())
        };
        let names = GroupNames {
            group: self.header.group,
            names: (2..).zip(calls.iter().map(name)).collect(),
        };
        for record in [Record::Header(&self.header), Record::Names(&names)] {
            record.put(self.process, &mut frames).unwrap();
        }
        let mut samples = Vec::new();
        for second in 0..self.seconds {
            for stream in &self.header.streams {
                let count = SECOND / stream.spacing;
                let first = if second == 0 { 0 } else { second * count + 1 };
                let at = |index| self.header.start + index * stream.spacing;
                samples.resize(((second + 1) * count + 1 - first) as usize, Sample::default());
                for (sample, index) in samples.iter_mut().zip(first..) {
                    sample.timing = Timing::exactly(at(index));
                    sample.gaps = if index == 0 { DomainSet::ALL } else { DomainSet::default() };
                    sample.microjoules.clear();
                    sample.microjoules.resize(stream.domains.len(), WATTS * stream.spacing / 1000);
                    sample.microwatts.resize(stream.domains.len(), Some(WATTS * 1_000_000));
                }
                let follows = first.checked_sub(1).map_or(0, at);
                let batch =
                    Batch { stream: &stream.id, sampler: self.process, follows, samples: &samples };
                Record::Samples(batch).put(self.process, &mut frames).unwrap();
            }
            Record::Stretch(&self.stretch(second, &calls)).put(self.process, &mut frames).unwrap();
            if frames.len() > 1 << 20 {
                writer.append(&std::mem::take(&mut frames)).unwrap();
            }
        }
        let ending = Ending {
            at: self.header.start + self.seconds * SECOND,
            is_whole: true,
            notes: Vec::new(),
        };
        for record in [Record::Ending(&ending), Record::Header(&self.header), Record::Names(&names)]
        {
            record.put(self.process, &mut frames).unwrap();
        }
        writer.append(&frames).unwrap();
        path
    }

    /// Each path's call in one round.
    fn calls(&self) -> Vec<(String, Span)> {
        let length = SECOND / (self.regions as u64 * self.rounds).max(1);
        let phase = |it: u64| (format!("phase{it}"), Span::new(it * length, (it + 1) * length));
        if self.tree.is_empty() {
            return (0..self.regions as u64).map(phase).collect();
        }
        let mut start = 0;
        let call = |(path, own): &(String, u64)| {
            let inside = self.tree.iter().filter(|it| it.0.starts_with(&format!("{path}/")));
            let end = start + (own + inside.map(|it| it.1).sum::<u64>()) * MILLISECOND;
            let span = Span::new(start, end);
            start += own * MILLISECOND;
            (path.clone(), span)
        };
        self.tree.iter().map(call).collect()
    }

    fn stretch(&self, second: u64, calls: &[(String, Span)]) -> Stretch {
        let start = self.header.start + second * SECOND;
        let span = Span::new(start, start + SECOND);
        let mut team =
            TeamStretch { life: Span::new(self.header.start, span.end), ..Default::default() };
        team.occupancy.tracks.insert(0, Track::from_iter([Segment::of_one(span, SECOND)]));
        for (region, (_, call)) in (2..).zip(calls) {
            let begins = (0..self.rounds).map(|it| start + it * SECOND / self.rounds + call.start);
            let length = call.length();
            let calls =
                begins.map(|begin| Segment::of_one(Span::new(begin, begin + length), length));
            team.occupancy.tracks.insert(region, calls.collect());
            let calls = (second + 1) * self.rounds;
            let time = calls * length;
            let counts = Counts { calls, time, worker_time: time, ..Counts::default() };
            team.totals.insert(region, RegionTotals { counts, processes: 1 });
        }
        Stretch {
            head: StretchHead { group: self.header.group, number: second + 1, span },
            teams: vec![team],
        }
    }

    /// As format 1 has them. The regions take equal parts of the time.
    pub fn figures(&self, seconds: u64) -> Figures {
        let region = |path: String, calls, time: Nanos| {
            let joules = WATTS as f64 * time as f64 / 1e9;
            let (low, high, weight) = (joules, joules, joules);
            let amount = Amount {
                joules,
                low,
                high,
                likely_low: low,
                likely_high: high,
                covered_weight: weight,
                weight,
                ..Amount::default()
            };
            let domain = DomainFigures { amount, watts: Some(WATTS as f64) };
            let energy =
                self.header.streams.iter().map(|it| vec![domain; it.domains.len()]).collect();
            RegionFigures { path, calls, time, energy, ..RegionFigures::default() }
        };
        let time = seconds * SECOND;
        let phases =
            (0..self.regions).map(|it| region(format!("phase{it}"), 1, time / self.regions as u64));
        Figures {
            life: Span::new(self.header.start, self.header.start + time),
            finished: seconds == self.seconds,
            claimed_seconds: vec![seconds as f64; self.header.streams.len()],
            regions: [time, 0]
                .map(|time| region(String::new(), 0, time))
                .into_iter()
                .chain(phases)
                .collect(),
            notes: Vec::new(),
        }
    }
}
