//! What the frames of a recording hold.

use std::io;

use super::format_1::Figures;
use super::frame::{Frame, put_frame};
use crate::account::{Ending, GroupNames, Stretch};
use crate::clock::{LAST_TIME, Nanos};
use crate::fault::Faults;
use crate::load::Load;
use crate::process::Header;
use crate::sensor::MAX_DOMAINS;
use crate::timeline::{DomainSet, Sample, Span, Timing};
use crate::wire::{Decoder, Malformed, Wire, wire_enum, wire_record};

pub const HEADER: u8 = 1;
pub const SAMPLES: u8 = 2;
pub const FIGURES: u8 = 3;
pub const CALLS: u8 = 4;
pub const SERIES: u8 = 5;
pub const STRETCH: u8 = 6;
pub const NAMES: u8 = 7;
pub const ENDING: u8 = 8;
pub const LOAD: u8 = 9;

/// The content of a frame that is to be written.
pub enum Record<'a> {
    Header(&'a Header),
    Samples(Batch<'a>),
    /// What [`Batch::to_bytes`] gave.
    EncodedSamples(&'a [u8]),
    /// Format 1's, which only tests still write.
    Figures(&'a Figures),
    Calls(&'a Calls),
    Series(&'a Series),
    Stretch(&'a Stretch),
    Names(&'a GroupNames),
    Ending(&'a Ending),
    Load(&'a Load),
}

impl Record<'_> {
    /// Appends the record as a frame. `process` is a number that no other process of the node has.
    pub fn put(&self, process: u64, out: &mut Vec<u8>) -> io::Result<()> {
        let (kind, payload) = match self {
            Self::Header(header) => (HEADER, header.to_bytes()),
            Self::Samples(batch) => (SAMPLES, batch.to_bytes()),
            Self::EncodedSamples(batch) => (SAMPLES, batch.to_vec()),
            Self::Figures(figures) => (FIGURES, figures.to_bytes()),
            Self::Calls(calls) => (CALLS, calls.to_bytes()),
            Self::Series(series) => (SERIES, series.to_bytes()),
            Self::Stretch(stretch) => (STRETCH, stretch.to_bytes()),
            Self::Names(names) => (NAMES, names.to_bytes()),
            Self::Ending(ending) => (ENDING, ending.to_bytes()),
            Self::Load(load) => (LOAD, load.to_bytes()),
        };
        put_frame(out, kind, process, &payload)
    }
}

/// Successive samples of one stream.
pub struct Batch<'a> {
    pub stream: &'a str,
    /// Processes that share a sampler have the same samples, and the same number here.
    pub sampler: u64,
    /// The `latest` time of the sample before these, or 0.
    pub follows: Nanos,
    pub samples: &'a [Sample],
}

/// Enough of a batch to place it in time without decoding its samples.
pub struct BatchHead {
    pub stream: String,
    pub sampler: u64,
    pub follows: Nanos,
    pub first_latest: Nanos,
    pub last_earliest: Nanos,
    pub last_latest: Nanos,
    pub domains: usize,
    pub count: usize,
    /// Those of all its samples.
    pub faults: Faults,
}
wire_record!(BatchHead {
    stream,
    sampler,
    follows,
    first_latest,
    last_earliest,
    last_latest,
    domains,
    count;
    faults
});

impl Batch<'_> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let timing =
            |sample: Option<&Sample>| sample.map_or(Timing::default(), |sample| sample.timing);
        let mut out = BatchHead {
            stream: self.stream.to_owned(),
            sampler: self.sampler,
            follows: self.follows,
            first_latest: timing(self.samples.first()).latest,
            last_earliest: timing(self.samples.last()).earliest,
            last_latest: timing(self.samples.last()).latest,
            domains: self.samples.first().map_or(0, |sample| sample.microjoules.len()),
            count: self.samples.len(),
            faults: self.samples.iter().flat_map(|sample| sample.faults.iter()).collect(),
        }
        .to_bytes();
        let mut previous = self.follows;
        for Sample { timing, gaps, microjoules, microwatts, .. } in self.samples {
            let before_latest = |time| timing.latest.saturating_sub(time);
            let with_power = DomainSet::of(microwatts.iter().map(Option::is_some));
            let times =
                [before_latest(previous), before_latest(timing.earliest), before_latest(timing.at)];
            let numbers = times.into_iter().chain([timing.spread, gaps.0, with_power.0]);
            let values = microjoules.iter().chain(microwatts.iter().flatten()).copied();
            numbers.chain(values).for_each(|number| number.put(&mut out));
            previous = timing.latest;
        }
        out
    }
}

/// Decodes a header. `None` for one that no process could have written.
pub fn valid_header(frame: &Frame) -> Option<Header> {
    frame.decode::<Header>().filter(|header| {
        header.start <= LAST_TIME && header.streams.iter().all(|it| it.domains.len() <= MAX_DOMAINS)
    })
}

/// Decodes a batch's samples one at a time into the same place, which saves allocating.
pub fn for_each_sample(
    input: &mut Decoder,
    mut visit: impl FnMut(&mut Sample),
) -> Result<(), Malformed> {
    let sample = &mut Sample::default();
    let head: BatchHead = input.get()?;
    if head.domains > MAX_DOMAINS {
        return Err(Malformed);
    }
    sample.faults = head.faults.iter().filter(|fault| fault.domain < head.domains).collect();
    sample.microjoules.resize(head.domains, 0);
    sample.microwatts.resize(head.domains, None);
    let mut latest = head.follows;
    for _ in 0..head.count {
        latest =
            latest.checked_add(input.get()?).filter(|&time| time <= LAST_TIME).ok_or(Malformed)?;
        let (earliest, at) =
            (latest.saturating_sub(input.get()?), latest.saturating_sub(input.get()?));
        sample.timing = Timing { earliest, latest, at: at.max(earliest), spread: input.get()? };
        sample.gaps = input.get()?;
        let with_power: DomainSet = input.get()?;
        for microjoules in &mut sample.microjoules {
            *microjoules = input.get()?;
        }
        for (domain, microwatts) in sample.microwatts.iter_mut().enumerate() {
            *microwatts = if with_power.has(domain) { Some(input.get()?) } else { None };
        }
        visit(sample);
    }
    Ok(())
}

/// Traced calls, each thread's in the order in which they ended.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Calls {
    pub paths: Vec<String>,
    pub calls: Vec<Call>,
}
wire_record!(Calls { paths, calls });

/// One traced call of a region.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Call {
    /// Counts from 0 in each process. A thread that has ended passes its number on.
    pub thread: usize,
    /// An index into `paths`.
    pub path: usize,
    /// 0 for an outermost region.
    pub depth: usize,
    pub span: Span,
}
wire_record!(Call { thread, path, depth, span });

/// What a running total counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SeriesKind {
    /// A process's `pm_add_work` amounts, named by their unit.
    Work,
    /// One of the processor's counters, such as `instructions`.
    Processor,
}
wire_enum!(SeriesKind { Work = 0, Processor = 1 });

/// Points of a running total that is 0 when its process starts.
#[derive(Debug, Clone, PartialEq)]
pub struct Series {
    pub kind: SeriesKind,
    pub name: String,
    pub points: Vec<(Nanos, f64)>,
}
wire_record!(Series { kind, name, points });
