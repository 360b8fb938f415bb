//! The folder in which a study keeps its runs, so that it can go on after an interruption.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::output::write_file;
use crate::table::read_whole;

const MANIFEST: &str = "study.json";
/// An empty file that marks a run, or a whole study, as over.
const FINISHED: &str = "finished";

#[derive(PartialEq, Serialize, Deserialize)]
struct Manifest {
    format: u64,
    study: String,
    command: Vec<String>,
}

pub struct Workspace {
    pub folder: PathBuf,
    /// Locked for as long as the study runs.
    _manifest: File,
}

impl Workspace {
    /// Opens `given`. Without it, takes an unfinished `pmlib-<study>-N` of the same command, or
    /// else a new one, under `PMLIB_OUTPUT` or here.
    pub fn open(study: &str, given: Option<&Path>, command: &[OsString]) -> Result<Self> {
        let command = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let manifest = Manifest { format: 1, study: study.to_owned(), command };
        let folder = match given {
            Some(folder) => folder.to_owned(),
            None => {
                let parent = pmlib_core::Settings::from_env()?.config.output.unwrap_or_default();
                let numbered = |number: usize| parent.join(format!("pmlib-{study}-{number}"));
                let will_do = |folder: &PathBuf| {
                    let is_same = read_manifest(folder).is_some_and(|found| found == manifest);
                    !folder.exists() || (is_same && !is_finished(folder))
                };
                (1..).map(numbered).find(will_do).unwrap_or_default()
            }
        };
        let file =
            claim(&folder, &manifest).with_context(|| format!("can't use {}", folder.display()))?;
        Ok(Self { folder, _manifest: file })
    }

    /// Distinct values get distinct folders, whatever characters they hold.
    pub fn run_folder(&self, value: &str, suffix: &str) -> PathBuf {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "._".contains(*c);
        let mut name: String = value.chars().filter(is_plain).take(60).collect();
        if name != value {
            name += &format!("+{:08x}", crc32fast::hash(value.as_bytes()));
        }
        self.folder.join(format!("run-{name}-{suffix}"))
    }
}

fn read_manifest(folder: &Path) -> Option<Manifest> {
    read_whole(&folder.join(MANIFEST), |bytes| Ok(serde_json::from_slice(bytes)?)).ok()
}

fn claim(folder: &Path, manifest: &Manifest) -> Result<File> {
    fs::create_dir_all(folder)?;
    let path = folder.join(MANIFEST);
    match read_manifest(folder) {
        Some(found) if found == *manifest => {}
        Some(found) => {
            bail!("it holds runs of another command, {}: give another -o", json!(found.command))
        }
        None => {
            // Runs' folders get cleared, so the folder must be the study's own.
            let is_empty = fs::read_dir(folder)?.next().is_none();
            ensure!(is_empty, "it holds other files: give -o a new or empty folder");
            write_file(&path, |file| Ok(writeln!(file, "{}", json!(manifest))?))?;
        }
    }
    let file = File::options().read(true).write(true).open(path)?;
    // SAFETY: `flock` takes no pointers, and the descriptor is open.
    let refused = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0;
    // Some parallel file systems have no locks, which is no reason to stop.
    if refused && std::io::Error::last_os_error().kind() == ErrorKind::WouldBlock {
        bail!("the same study is running there now: wait for it, or give another -o");
    }
    Ok(file)
}

pub fn is_finished(folder: &Path) -> bool {
    folder.join(FINISHED).exists()
}

pub fn mark_finished(folder: &Path) -> Result<()> {
    write_file(&folder.join(FINISHED), |_| Ok(()))
}

/// Removes what an interrupted or failed run left.
pub fn clear(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("can't clear {}", folder.display())),
    }
}
