//! The first pass over a node's files: who measured, when, and which samples stand for which time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::error::RecordingError;
use super::frame::{Frame, FrameReader, VERSION};
use super::groups::Groups;
use super::record::{BatchHead, ENDING, FIGURES, HEADER, NAMES, SAMPLES, STRETCH, valid_header};
use crate::account::Ending;
use crate::clock::{LAST_TIME, Nanos};
use crate::process::{Header, Role};
use crate::timeline::{Span, Stream};
use crate::wire::Wire;

const MAX_PROCESSES: usize = 100_000;
/// Of nodes that have the same host name, and so share a file.
const MAX_NAMESAKES: usize = 64;
const MAX_STREAMS: usize = 256;
const MAX_CHAINS: usize = 1_000_000;
const MAX_HEADER_BYTES: usize = 1 << 20;
/// Of the memory that a node's headers take once they are unpacked.
const MAX_HEADERS_BYTES: usize = 256 << 20;

/// One process, as its header and its last records describe it.
#[derive(Debug, Clone)]
pub struct RecordedProcess {
    /// Without its streams, which the node has.
    pub header: Header,
    /// Indices into the node's streams, in the order that the process had them.
    pub streams: Vec<usize>,
    /// Up to its end or, if it was killed, to its last record.
    pub life: Span,
    /// It ended in good order, and nothing of it is lost.
    pub finished: bool,
    /// It finished, or another process saw it die.
    pub(super) has_ending: bool,
    pub(super) notes: Vec<String>,
    /// In format 1, the number of the frame with its last figures, and the time up to which they go.
    pub(super) figures: Option<(u64, Nanos)>,
}

/// An unbroken series of one sampler's samples of one stream.
pub(super) struct Chain {
    pub stream: usize,
    /// The time that this chain, and no other, stands for.
    pub window: Span,
    pub last_frame: u64,
}

/// Tells which chain each batch continues. Both passes use it, and so agree.
#[derive(Default)]
pub(super) struct Linker {
    /// The current chain of each stream and sampler, and the `latest` of its last sample.
    ends: HashMap<(String, u64), (usize, Nanos)>,
    chains: usize,
}

impl Linker {
    /// The chain, and the `latest` up to which it already has samples: `None` if it is new.
    pub fn link(&mut self, batch: &BatchHead) -> (usize, Option<Nanos>) {
        let key = (batch.stream.clone(), batch.sampler);
        let continued = self.ends.get(&key).copied().filter(|&(_, end)| batch.follows <= end);
        let (chain, end) = continued.unwrap_or((self.chains, 0));
        self.chains += usize::from(continued.is_none());
        self.ends.insert(key, (chain, end.max(batch.last_latest)));
        (chain, continued.map(|(_, end)| end))
    }
}

/// One node's part of a run, indexed by the first pass. Its samples stay in the files.
pub struct NodeRecording {
    /// In the order in which they started.
    pub processes: Vec<RecordedProcess>,
    /// All that any process saw. Domain names are unique across them.
    pub streams: Vec<Stream>,
    /// When any process was measuring: the job's time on this node. It isn't empty.
    pub alive: Vec<Span>,
    pub damaged_bytes: u64,
    pub(super) process_numbers: HashMap<u64, usize>,
    pub(super) chains: Vec<Option<Chain>>,
    pub(super) groups: Groups,
    /// Its processes recorded figures, as in format 1.
    pub(super) has_figures: bool,
    pub(super) ends_in_damage: bool,
    pub(super) files: Files,
}

/// The files of one node.
pub(super) struct Files {
    /// With the lengths that the first pass saw.
    pub paths: Vec<(PathBuf, u64)>,
    /// Where two nodes have one name, and so one file: the processes of this one.
    only: Option<HashSet<u64>>,
}

static FRAMES_READ: AtomicU64 = AtomicU64::new(0);

/// A count that rises while any thread reads recordings. It tells a slow read from a stalled one.
pub fn reading_progress() -> u64 {
    FRAMES_READ.load(Relaxed)
}

/// Calls `visit` with each whole frame and its number. Returns how many bytes were damaged, and
/// whether some file ends in them.
pub(super) fn for_each_frame(
    files: &Files,
    mut visit: impl FnMut(u64, &Frame) -> Result<(), &'static str>,
) -> Result<(u64, bool), RecordingError> {
    let (mut number, mut damaged, mut ends_in_damage) = (0, 0, false);
    for (path, length) in &files.paths {
        let unreadable = RecordingError::reading(path);
        let mut frames = File::open(path)
            .and_then(|file| FrameReader::new(file, *length))
            .map_err(&unreadable)?;
        while let Some(frame) = frames.next().map_err(&unreadable)? {
            if frame.version > VERSION {
                return Err(RecordingError::TooNew { path: path.clone(), version: frame.version });
            }
            if files.only.as_ref().is_none_or(|only| only.contains(&frame.process)) {
                visit(number, &frame)
                    .map_err(|limit| RecordingError::TooLarge { path: path.clone(), limit })?;
            }
            number += 1;
            FRAMES_READ.fetch_add(1, Relaxed);
        }
        damaged += frames.damaged;
        ends_in_damage |= frames.is_in_damage;
    }
    Ok((damaged, ends_in_damage))
}

/// What the first pass has found of one process so far.
#[derive(Default)]
struct ScannedProcess {
    header: Option<(Header, Vec<usize>)>,
    last: Nanos,
    finished: bool,
    figures: Option<(u64, Nanos)>,
    ending: Option<Ending>,
}

/// A chain, before it is given its window.
struct ScannedChain {
    stream: String,
    domains: usize,
    reach: Span,
    last_frame: u64,
}

/// The state of the first pass.
#[derive(Default)]
struct Scan {
    processes: BTreeMap<u64, ScannedProcess>,
    streams: Vec<Stream>,
    linker: Linker,
    chains: Vec<ScannedChain>,
    groups: Groups,
    has_figures: bool,
    header_bytes: usize,
}

impl Scan {
    /// The error is the limit that the recording has passed.
    fn add_frame(&mut self, number: u64, frame: &Frame) -> Result<(), &'static str> {
        let process = self.processes.entry(frame.process).or_default();
        self.has_figures |= frame.version < 2 || frame.kind == FIGURES;
        match frame.kind {
            HEADER if frame.payload.len() > MAX_HEADER_BYTES => return Err("1 MiB in one header"),
            HEADER if process.header.is_none() => {
                if let Some(mut header) = valid_header(frame) {
                    if header.streams.len() > MAX_STREAMS {
                        return Err("256 sensors on one node");
                    }
                    let items = header.streams.len()
                        + header.notes.len()
                        + header.power_caps.len()
                        + header.cpu_frequency.len();
                    self.header_bytes += frame.payload.len() + 64 * items;
                    let streams =
                        Stream::enrol(std::mem::take(&mut header.streams), &mut self.streams);
                    process.header = Some((header, streams));
                }
            }
            FIGURES => {
                let opening = <(Span, bool)>::from_bytes(frame.payload).ok();
                let is_newer = |(life, _): &(Span, bool)| {
                    process.figures.is_none_or(|(_, until)| until <= life.end)
                };
                if let Some((life, finished)) =
                    opening.filter(is_newer).filter(|(life, _)| life.end <= LAST_TIME)
                {
                    (process.figures, process.finished) = (Some((number, life.end)), finished);
                }
            }
            ENDING => {
                process.ending = frame.decode().filter(|it: &Ending| it.at <= LAST_TIME);
                self.header_bytes += frame.payload.len()
                    + 64 * process.ending.iter().flat_map(|it| &it.notes).count();
            }
            STRETCH => self.groups.add_stretch(frame),
            NAMES => self.groups.add_names(frame),
            SAMPLES => {
                if let Some(batch) = frame.decode::<BatchHead>() {
                    let end = batch.last_earliest.min(LAST_TIME);
                    process.last = process.last.max(end);
                    self.add_batch(number, batch, end);
                }
            }
            _ => {}
        }
        self.check_limits()
    }

    /// `end` is the time up to which the batch surely has samples.
    fn add_batch(&mut self, frame_number: u64, batch: BatchHead, end: Nanos) {
        let (index, _) = self.linker.link(&batch);
        if index == self.chains.len() {
            self.chains.push(ScannedChain {
                stream: batch.stream,
                domains: batch.domains,
                reach: Span::new(batch.first_latest.min(LAST_TIME), 0),
                last_frame: 0,
            });
        }
        let chain = &mut self.chains[index];
        (chain.reach.end, chain.last_frame) = (chain.reach.end.max(end), frame_number);
    }

    fn check_limits(&self) -> Result<(), &'static str> {
        let limits = [
            (self.processes.len() > MAX_PROCESSES, "100,000 processes on one node"),
            (self.streams.len() > MAX_STREAMS, "256 sensors on one node"),
            (self.header_bytes > MAX_HEADERS_BYTES, "256 MiB of headers on one node"),
            (self.groups.is_too_large(), "256 MiB of names and breaks on one node"),
            (self.chains.len() > MAX_CHAINS, "1,000,000 breaks in one node's samples"),
        ];
        limits.into_iter().find(|&(passed, _)| passed).map_or(Ok(()), |(_, limit)| Err(limit))
    }

    /// Gives each moment to one chain, so that processes that each sampled count the node once.
    fn assign_windows(&self) -> Vec<Option<Chain>> {
        let mut order: Vec<_> = self.chains.iter().enumerate().collect();
        order.sort_by_key(|(_, chain)| chain.reach);
        let mut chains: Vec<_> = order.iter().map(|_| None).collect();
        for (index, stream) in self.streams.iter().enumerate() {
            let is_own = |(_, it): &&(usize, &ScannedChain)| {
                it.stream == stream.id && it.domains == stream.domains.len()
            };
            let mut own = order.iter().filter(is_own).peekable();
            let mut covered_until = 0;
            while let Some(&(mut number, mut longest)) = own.next() {
                let from = covered_until.max(longest.reach.start);
                while let Some(&rival) = own.next_if(|(_, it)| it.reach.start <= from) {
                    if rival.1.reach.end > longest.reach.end {
                        (number, longest) = rival;
                    }
                }
                if longest.reach.end > from {
                    let window = Span::new(from, longest.reach.end);
                    chains[number] =
                        Some(Chain { stream: index, window, last_frame: longest.last_frame });
                    covered_until = window.end;
                }
            }
        }
        chains
    }
}

impl NodeRecording {
    pub fn open(paths: &[PathBuf]) -> Result<Self, RecordingError> {
        Self::open_only(paths, None)
    }

    /// Each node that the files hold. That is one, unless two have the same name.
    pub(super) fn open_each(
        paths: &[PathBuf],
    ) -> impl Iterator<Item = Result<Self, RecordingError>> {
        let (all, mut nodes) = (Self::open(paths), BTreeMap::<u64, HashSet<u64>>::new());
        if let Ok(all) = &all {
            for (&number, &index) in &all.process_numbers {
                nodes.entry(all.processes[index].header.node_key()).or_default().insert(number);
            }
        }
        let all = match all {
            Ok(all) if nodes.len() > MAX_NAMESAKES => {
                Some(Err(all.too_large("64 nodes of one name")))
            }
            Ok(_) if nodes.len() > 1 => None,
            all => Some(all),
        };
        let apart = if all.is_none() { nodes } else { BTreeMap::new() };
        all.into_iter().chain(apart.into_values().map(|only| Self::open_only(paths, Some(only))))
    }

    fn open_only(paths: &[PathBuf], only: Option<HashSet<u64>>) -> Result<Self, RecordingError> {
        let with_length = |path: &PathBuf| {
            Ok((path.clone(), path.metadata().map_err(RecordingError::reading(path))?.len()))
        };
        let files = Files { paths: paths.iter().map(with_length).collect::<Result<_, _>>()?, only };
        let mut scan = Scan::default();
        let (damaged_bytes, ends_in_damage) =
            for_each_frame(&files, |number, frame| scan.add_frame(number, frame))?;
        let chains = scan.assign_windows();

        let mut numbered: Vec<_> = scan
            .processes
            .into_iter()
            .filter_map(|(number, it)| Some((number, it.process(&scan.groups)?)))
            .collect();
        if numbered.is_empty() {
            return Err(RecordingError::TooDamaged(paths.first().cloned().unwrap_or_default()));
        }
        numbered.sort_by_key(|(_, process)| process.life);
        let process_numbers =
            numbered.iter().enumerate().map(|(index, &(number, _))| (number, index)).collect();
        let processes: Vec<_> = numbered.into_iter().map(|(_, process)| process).collect();
        let alive = Span::union(processes.iter().map(|process| process.life));
        Ok(Self {
            processes,
            streams: Stream::with_unique_names(scan.streams),
            alive,
            damaged_bytes,
            ends_in_damage,
            process_numbers,
            chains,
            groups: scan.groups,
            has_figures: scan.has_figures,
            files,
        })
    }

    /// Keeps the monitor that lived for `life`, and the instrumented processes that started in it.
    pub fn during(mut self, life: Span) -> Option<Self> {
        let belongs = |it: &RecordedProcess| match it.header.role {
            Role::Monitor => it.life.start == life.start,
            Role::Instrumented => (life.start..life.end).contains(&it.life.start),
        };
        let kept: Vec<_> =
            (0..self.processes.len()).filter(|&it| belongs(&self.processes[it])).collect();
        self.process_numbers
            .retain(|_, index| kept.binary_search(index).map(|new| *index = new).is_ok());
        self.processes.retain(belongs);
        self.alive = Span::union(self.processes.iter().map(|process| process.life));
        (!self.alive.is_empty()).then_some(self)
    }

    pub(super) fn too_large(&self, limit: &'static str) -> RecordingError {
        RecordingError::TooLarge { path: self.files.paths[0].0.clone(), limit }
    }

    /// The first process's header, which stands for the node.
    pub fn header(&self) -> &Header {
        &self.processes[0].header
    }

    /// From the first process's start to the last one's end, on the node's `CLOCK_MONOTONIC`.
    pub fn span(&self) -> Span {
        Span::new(self.alive[0].start, self.alive[self.alive.len() - 1].end)
    }
}

impl ScannedProcess {
    fn process(self, groups: &Groups) -> Option<RecordedProcess> {
        let (header, streams) = self.header?;
        let recorded_until = groups.get(header.group).map(|group| group.until);
        let (end, finished) = match (&self.ending, self.figures) {
            (_, Some((_, until))) if self.finished => (until, true),
            (_, Some((_, until))) => (until.max(self.last), false),
            (Some(ending), _) if header.role == Role::Monitor => (ending.at, ending.is_whole),
            // What it did after its group's last stretch is lost.
            (Some(ending), _) => {
                let end = ending.at.min(recorded_until.unwrap_or(0));
                (end, ending.is_whole && end == ending.at)
            }
            // Had it died before the rest of its group, they would have recorded its end.
            (None, _) => (recorded_until.unwrap_or(self.last), false),
        };
        Some(RecordedProcess {
            life: Span::new(header.start, end.max(header.start + 1)),
            header,
            streams,
            finished,
            has_ending: finished || self.ending.as_ref().is_some_and(|it| it.at == end),
            notes: self.ending.map(|ending| ending.notes).unwrap_or_default(),
            figures: self.figures,
        })
    }
}
