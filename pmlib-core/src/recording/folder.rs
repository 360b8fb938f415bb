//! Finds the runs in a folder, and adds up their nodes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::frame::{FrameReader, VERSION};
use super::index::NodeRecording;
use super::record::HEADER;
use super::replay::{MAX_REGION_FIGURES, TOO_MANY_REGIONS};
use super::writer::{EXTENSION, Writer};
use crate::clock::Nanos;
use crate::launch::Extent;
use crate::process::Header;
use crate::report::Summary;
use crate::wire::Wire;

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} holds no recording; make one with `pmlib run -o DIR` or PMLIB_OUTPUT=DIR", .0.display())]
    NoRecording(PathBuf),
    #[error("{} has format {version}, and this pmlib reads up to {VERSION}; use a newer one", path.display())]
    TooNew { path: PathBuf, version: u8 },
    #[error("{} is empty or too damaged to read", .0.display())]
    Ruined(PathBuf),
    #[error("{} is past a limit: it has more than {limit}", path.display())]
    TooLarge { path: PathBuf, limit: &'static str },
}

impl RecordingError {
    pub(super) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Unreadable { path: path.to_owned(), cause }
    }
}

/// One launch's files.
#[derive(Debug, Clone, Default)]
pub struct Run {
    pub id: String,
    pub program: String,
    /// When its first node started, in nanoseconds since 1970.
    pub unix_start: Nanos,
    /// By host and boot.
    nodes: BTreeMap<(String, String), Vec<PathBuf>>,
    /// Why each of its other files says nothing.
    lost_files: Vec<String>,
    /// The same for files of runs of which nothing can be read.
    strays: Vec<String>,
}

impl Run {
    /// Takes in another folder's run. A node that is in both still counts once.
    pub fn absorb(&mut self, other: Self) {
        self.unix_start = self.unix_start.min(other.unix_start);
        self.lost_files.extend(other.lost_files);
        self.strays.extend(other.strays);
        for (node, files) in other.nodes {
            self.nodes.entry(node).or_default().extend(files);
        }
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Opens the nodes one at a time, by host name.
    pub fn nodes(&self) -> impl Iterator<Item = Result<NodeRecording, RecordingError>> {
        self.nodes.values().map(|files| NodeRecording::open(files))
    }
}

/// The runs in a folder, or in one file, with the latest last.
pub fn runs_in(place: &Path) -> Result<Vec<Run>, RecordingError> {
    runs_named(place, "")
}

/// One run of a folder. It opens no other run's files.
pub fn run_in(folder: &Path, id: &str) -> Result<Run, RecordingError> {
    let run = runs_named(folder, &Writer::name_prefix(id))?.pop();
    run.ok_or_else(|| RecordingError::NoRecording(folder.to_owned()))
}

fn runs_named(place: &Path, prefix: &str) -> Result<Vec<Run>, RecordingError> {
    let mut runs = BTreeMap::<String, Run>::new();
    let mut first_fault = None;
    for path in recordings_in(place, prefix).map_err(RecordingError::reading(place))? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let named_run = name.rsplit_once('@').map_or(&*name, |(run, _host)| run).to_owned();
        match first_header(&path) {
            Ok(header) => {
                let run = runs.entry(header.run.clone()).or_default();
                if run.nodes.is_empty() || header.unix_start < run.unix_start {
                    (run.id, run.program, run.unix_start) =
                        (header.run, header.program, header.unix_start);
                }
                run.nodes.entry((header.host, header.boot)).or_default().push(path);
            }
            Err(fault @ RecordingError::TooNew { .. }) => return Err(fault),
            Err(fault) => {
                runs.entry(named_run).or_default().lost_files.push(fault.to_string());
                first_fault.get_or_insert(fault);
            }
        }
    }
    let (mut runs, ruined): (Vec<_>, Vec<_>) =
        runs.into_values().partition(|run| !run.nodes.is_empty());
    runs.sort_by_key(|run| run.unix_start);
    let Some(latest) = runs.last_mut() else {
        return Err(first_fault.unwrap_or_else(|| RecordingError::NoRecording(place.to_owned())));
    };
    latest.strays = ruined.into_iter().flat_map(|run| run.lost_files).collect();
    Ok(runs)
}

fn recordings_in(place: &Path, prefix: &str) -> io::Result<Vec<PathBuf>> {
    if fs::metadata(place)?.is_file() {
        return Ok(vec![place.to_owned()]);
    }
    let mut paths =
        fs::read_dir(place)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension == EXTENSION)
            && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
            && path.is_file()
    });
    paths.sort();
    Ok(paths)
}

fn first_header(path: &Path) -> Result<Header, RecordingError> {
    let unreadable = RecordingError::reading(path);
    let mut frames =
        File::open(path).and_then(|file| FrameReader::new(file, u64::MAX)).map_err(&unreadable)?;
    while let Some(frame) = frames.next().map_err(&unreadable)? {
        if frame.version > VERSION {
            return Err(RecordingError::TooNew { path: path.to_owned(), version: frame.version });
        }
        if let (HEADER, Ok(header)) = (frame.kind, Header::from_bytes(frame.payload)) {
            return Ok(header);
        }
    }
    Err(RecordingError::Ruined(path.to_owned()))
}

/// Sums of ever fewer nodes, each with its count of nodes and of figures. Adding like to like
/// avoids a pass over all regions for each node, which is slow where each has regions of its own.
#[derive(Default)]
struct PartialSums(Vec<(Summary, usize, usize)>);

impl PartialSums {
    /// Whether the sum is still within the limit.
    fn add(&mut self, mut sum: Summary) -> bool {
        let mut nodes = 1;
        let is_full = self.figures() + sum.region_figures() > MAX_REGION_FIGURES;
        while let Some((mut earlier, count, _)) = self.0.pop_if(|it| is_full || it.1 <= nodes) {
            earlier.absorb(sum);
            (sum, nodes) = (earlier, nodes + count);
        }
        let figures = sum.region_figures();
        self.0.push((sum, nodes, figures));
        self.figures() <= MAX_REGION_FIGURES
    }

    fn figures(&self) -> usize {
        self.0.iter().map(|&(_, _, figures)| figures).sum()
    }

    fn take(self) -> Summary {
        self.0.into_iter().fold(Summary::default(), |mut all, (sum, ..)| {
            all.absorb(sum);
            all
        })
    }
}

/// Adds up a run, one node at a time.
pub fn summarise(run: &Run) -> Result<Summary, RecordingError> {
    let (mut sums, mut lost) = (PartialSums::default(), Vec::new());
    // A named run may hold several launches, which are told apart by their sizes.
    let (mut most_nodes, mut ranks_heard) = (0, BTreeMap::<u64, u64>::new());
    for node in run.nodes() {
        let node = match node {
            Err(fault @ RecordingError::Ruined(_)) if run.node_count() > 1 => {
                lost.push(fault.to_string());
                continue;
            }
            node => node?,
        };
        let mut ranks_here = BTreeMap::new();
        for process in &node.processes {
            match process.header.extent {
                Extent::Unknown => {}
                Extent::Nodes(all) => most_nodes = most_nodes.max(all),
                Extent::Ranks { here, all } => {
                    ranks_here
                        .entry(all)
                        .and_modify(|most| *most = here.max(*most))
                        .or_insert(here);
                }
            }
        }
        for (all, here) in ranks_here {
            let heard = ranks_heard.entry(all).or_default();
            *heard = heard.saturating_add(here);
        }
        if !sums.add(node.summarise()?) {
            return Err(node.too_large(TOO_MANY_REGIONS));
        }
    }
    let mut summary = sums.take();
    for why in lost.iter().chain(&run.lost_files) {
        summary.add_lost_node(why);
    }
    summary.expect_nodes(most_nodes);
    ranks_heard.into_iter().for_each(|(all, heard)| summary.expect_ranks(heard, all));
    for why in &run.strays {
        summary.add_note(format!("{why}. It is of another run, which may be a later one."));
    }
    Ok(summary)
}
