//! Recordings made to order.

use std::path::Path;

use pmlib_core::Coverage;
use pmlib_core::internal::recording::{Batch, Call, Calls, Ending, Header, Record, Role, Writer};
use pmlib_core::internal::samples::{DomainSet, Sample, Stream, StreamDomain, Timing};
use pmlib_core::internal::time::{MILLISECOND, Nanos, SECOND, Span};
use tempfile::TempDir;

pub const ODD_NAME: &str = "=say \"hi\", then:\nstop; é";

/// Times are milliseconds from the node's start.
pub struct Node {
    header: Header,
    length: u64,
    frames: Vec<u8>,
}

impl Node {
    /// `uptime` is its monotonic clock at the start, in seconds, and `late` is by its wall clock.
    pub fn new(host: &str, uptime: u64, late: u64, length: u64) -> Self {
        let header = Header {
            run: "run".into(),
            host: host.into(),
            program: "solver".into(),
            pid: 7,
            role: Role::Monitor,
            coverage: Some(Coverage::Parts),
            start: uptime * SECOND,
            unix_start: 1_790_000_000 * SECOND + late * MILLISECOND,
            ..Header::default()
        };
        Self { header, length, frames: Vec::new() }
    }

    pub fn simulated(mut self) -> Self {
        self.header.simulated = true;
        self
    }

    fn at(&self, time: u64) -> Nanos {
        self.header.start + time * MILLISECOND
    }

    /// A sensor whose first domain is in the total, and whose others are inside that and draw half
    /// as much. It updates every `period`, `early` before the grid. `watts` gives `None` in a gap.
    pub fn sensor(
        mut self,
        names: &[&str],
        (period, early): (u64, u64),
        watts: impl Fn(u64) -> Option<u64>,
    ) -> Self {
        let domain = |name: &&str| StreamDomain {
            name: (*name).into(),
            inside: (*name != names[0]).then(|| names[0].into()),
            in_total: *name == names[0],
            part: None,
            ceiling_watts: 1000,
            quantum_microjoules: 1,
            integrated: false,
        };
        let sample = |index: u64| {
            let watts = index.checked_sub(1).and_then(|before| watts(before * period));
            let energy =
                |domain| watts.unwrap_or(0) * period * if domain == 0 { 1000 } else { 500 };
            Sample {
                timing: Timing::exactly(self.at(index * period) - early * MILLISECOND),
                gaps: watts.map_or(DomainSet::ALL, |_| DomainSet::default()),
                microjoules: (0..names.len()).map(energy).collect(),
                microwatts: vec![None; names.len()],
                ..Sample::default()
            }
        };
        let samples: Vec<_> = (0..self.length / period + 2).map(sample).collect();
        let mut follows = 0;
        for samples in samples.chunks(50) {
            let batch = Batch { stream: names[0], sampler: 1, follows, samples };
            Record::Samples(batch).put(1, &mut self.frames).unwrap();
            follows = samples.last().unwrap().timing.latest;
        }
        self.header.streams.push(Stream {
            dynamics: Default::default(),
            power_dynamics: Default::default(),
            id: names[0].into(),
            description: "a made-up sensor".into(),
            spacing: period * MILLISECOND,
            averaging: 0,
            domains: names.iter().map(domain).collect(),
        });
        self
    }

    /// Each is a thread, a path, a start and an end, in the order in which they ended.
    pub fn calls(mut self, calls: &[(usize, &str, u64, u64)]) -> Self {
        for &(thread, path, start, end) in calls {
            let (depth, span) =
                (path.matches('/').count(), Span::new(self.at(start), self.at(end)));
            let calls = vec![Call { thread, path: 0, depth, span }];
            Record::Calls(&Calls { paths: vec![path.into()], calls })
                .put(1, &mut self.frames)
                .unwrap();
        }
        self
    }

    /// Writes it under `folder/energy`.
    pub fn write(self, folder: &Path) {
        let mut frames = Vec::new();
        Record::Header(&self.header).put(1, &mut frames).unwrap();
        frames.extend(&self.frames);
        let ending = Ending { at: self.at(self.length), is_whole: true, notes: Vec::new() };
        Record::Ending(&ending).put(1, &mut frames).unwrap();
        let path = Writer::path(&folder.join("energy"), "run", &self.header.host);
        Writer::open(&path).unwrap().append(&frames).unwrap();
    }
}

pub fn folder_of(nodes: impl IntoIterator<Item = Node>) -> TempDir {
    let folder = TempDir::new().unwrap();
    nodes.into_iter().for_each(|node| node.write(folder.path()));
    folder
}

pub const CALLS: [(usize, &str, u64, u64); 6] = [
    (0, "step/halo", 0, 300),
    (1, ODD_NAME, 200, 900),
    (0, "step/halo", 300, 2000),
    (0, "step", 0, 2000),
    (0, "step", 2000, 2000),
    (0, "step", 2000, 4000),
];

/// Two nodes of 4 s.
///
/// `n1` booted 1000 s before. It draws 100 W and from 2 s on 300 W, with a gap from 1 to 1.5 s.
/// `n2` booted 77 s before and starts 0.5 s later. It has a 50 W package and a 200 W GPU, whose
/// updates don't coincide, and the GPU has a gap from 2.97 to 3.47 s.
pub fn two_nodes() -> [Node; 2] {
    let phases =
        |time| (!(1000..1500).contains(&time)).then_some(if time < 2000 { 100 } else { 300 });
    [
        Node::new("n1", 1000, 0, 4000).sensor(&["node", "cpu"], (100, 0), phases).calls(&CALLS),
        Node::new("n2", 77, 500, 4000)
            .sensor(&["package"], (20, 7), |_| Some(50))
            .sensor(&["gpu"], (100, 30), |time| (!(3000..3500).contains(&time)).then_some(200))
            .calls(&[(0, "solve", 1000, 3000)]),
    ]
}
