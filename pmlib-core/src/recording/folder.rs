//! Finds the runs in a folder.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::error::RecordingError;
use super::frame::{FrameReader, VERSION};
use super::index::NodeRecording;
use super::record::{HEADER, valid_header};
use super::writer::{Writer, file_name_part, is_a_recording};
use crate::clock::Nanos;
use crate::process::Header;

/// One launch's files.
#[derive(Debug, Clone, Default)]
pub struct Run {
    pub id: String,
    pub program: String,
    /// When its first node started, in nanoseconds since 1970.
    pub unix_start: Nanos,
    /// By the key of each file's first node.
    nodes: BTreeMap<u64, NodeFiles>,
    /// For each of its files that can't be read, the reason.
    pub(super) lost_files: Vec<String>,
    /// The same for runs with no readable file. The folder's latest run reports them.
    pub(super) lost_files_of_other_runs: Vec<String>,
}

/// One node's files, and what the first of their headers says of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct NodeFiles {
    host: String,
    paths: Vec<PathBuf>,
    log_series: Vec<String>,
}

impl Run {
    /// Takes in another folder's run. A node that is in both still counts once.
    pub fn absorb(&mut self, other: Self) {
        self.unix_start = self.unix_start.min(other.unix_start);
        self.lost_files.extend(other.lost_files);
        self.lost_files_of_other_runs.extend(other.lost_files_of_other_runs);
        other.nodes.into_iter().for_each(|(key, files)| self.add_files(key, files));
    }

    fn add_files(&mut self, key: u64, mut files: NodeFiles) {
        let paths = std::mem::take(&mut files.paths);
        self.nodes.entry(key).or_insert(files).paths.extend(paths);
    }

    /// Whether two of its nodes were imported from the same readings of one log.
    pub fn repeats_a_log_series(&self) -> bool {
        let mut seen = HashSet::new();
        self.nodes.values().flat_map(|node| &node.log_series).any(|series| !seen.insert(series))
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Whether any other node has a file, readable or not.
    pub fn has_several_nodes(&self) -> bool {
        self.nodes.len() + self.lost_files.len() > 1
    }

    /// Opens the nodes one at a time, by host name.
    pub fn nodes(&self) -> impl Iterator<Item = Result<NodeRecording, RecordingError>> {
        let mut nodes: Vec<_> = self.nodes.values().collect();
        nodes.sort();
        nodes.into_iter().flat_map(|node| NodeRecording::open_each(&node.paths))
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
    // By the id as file names spell it, since an unreadable file has only its name.
    let mut runs = BTreeMap::<String, Run>::new();
    let mut first_fault = None;
    for path in recordings_in(place, prefix).map_err(RecordingError::reading(place))? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let named_run = name.rsplit_once('@').map_or(&*name, |(run, _host)| run).to_owned();
        match first_header(&path) {
            Ok(header) => {
                let key = header.node_key();
                let run = runs.entry(file_name_part(&header.run)).or_default();
                if run.nodes.is_empty() || header.unix_start < run.unix_start {
                    (run.id, run.program, run.unix_start) =
                        (header.run, header.program, header.unix_start);
                }
                let (host, log_series) = (header.host, header.log_series);
                run.add_files(key, NodeFiles { host, paths: vec![path], log_series });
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
    latest.lost_files_of_other_runs = ruined.into_iter().flat_map(|run| run.lost_files).collect();
    Ok(runs)
}

fn recordings_in(place: &Path, prefix: &str) -> io::Result<Vec<PathBuf>> {
    if fs::metadata(place)?.is_file() {
        return Ok(vec![place.to_owned()]);
    }
    let mut paths =
        fs::read_dir(place)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        is_a_recording(path)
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
        if frame.kind == HEADER
            && let Some(header) = valid_header(&frame)
        {
            return Ok(header);
        }
    }
    let fault =
        if is_a_recording(path) { RecordingError::TooDamaged } else { RecordingError::NoRecording };
    Err(fault(path.to_owned()))
}
