//! The folder in which a study keeps its runs, so that it can go on after an interruption.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::inputs::InputFiles;
use super::launch::substitute;
use crate::output::{self, listed, write_file};
use crate::table::read_whole;

const MANIFEST: &str = "study.json";
/// An empty file that marks a run, or a whole study, as over.
const FINISHED: &str = "finished";

/// Says which study and command a folder belongs to.
#[derive(PartialEq, Serialize, Deserialize)]
struct Manifest {
    format: u64,
    study: String,
    command: Vec<String>,
}

/// A study's folder, locked against a second study, with a subfolder for each run.
pub struct Workspace {
    pub folder: PathBuf,
    command: Vec<OsString>,
    inputs: InputFiles,
    /// Locked for as long as the study runs.
    _manifest: File,
}

impl Workspace {
    /// Opens `given`. Without it, takes an unfinished `pmlib-<study>-N` of the same command and
    /// files, or else a new one, under `PMLIB_OUTPUT` or here.
    pub fn open(study: &str, given: Option<&Path>, command: &[OsString]) -> Result<Self> {
        let words = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let manifest = Manifest { format: 1, study: study.to_owned(), command: words };
        let folder = match given {
            Some(folder) => folder.to_owned(),
            None => default_folder(&manifest)?,
        };
        let file =
            claim(&folder, &manifest).with_context(|| format!("can't use {}", folder.display()))?;
        let inputs = InputFiles::read(&folder);
        let has_runs = fs::read_dir(&folder)?.flatten().any(|entry| is_finished(&entry.path()));
        if has_runs && inputs.is_none() {
            output::warning(format_args!(
                "{} doesn't say which files its runs used; if the program has changed since, give another -o",
                folder.display()
            ));
        }
        // With no finished run, the files may change: a program that failed may have been mended.
        let inputs = if has_runs { inputs.unwrap_or_default() } else { InputFiles::default() };
        let mut workspace = Self { folder, command: command.to_vec(), inputs, _manifest: file };
        workspace.check_inputs()?;
        Ok(workspace)
    }

    fn check_inputs(&mut self) -> Result<()> {
        let Some(file) = self.inputs.changed() else { return Ok(()) };
        bail!(
            "{file} has changed since the runs in {} were made: give another -o, or remove that folder",
            self.folder.display()
        )
    }

    /// Calls `run`, which runs the command for `value`, unless the command's files have changed.
    pub fn with_same_inputs<T>(
        &mut self,
        value: &str,
        run: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.check_inputs()?;
        let command: Vec<_> = self.command.iter().map(|word| substitute(word, value)).collect();
        let (result, rebuilt) = self.inputs.around(&self.folder, &command, run)?;
        if !rebuilt.is_empty() {
            output::warning(format_args!(
                "{} changed during this run; unless the command itself did that, start again with another -o",
                listed(rebuilt)
            ));
        }
        result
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

/// The first `pmlib-<study>-N` that is new, or unfinished and of the same command and files.
fn default_folder(manifest: &Manifest) -> Result<PathBuf> {
    let parent = pmlib_core::Settings::from_env()?.config.output.unwrap_or_default();
    let numbered = |number: usize| parent.join(format!("pmlib-{}-{number}", manifest.study));
    let will_do = |folder: &PathBuf| {
        let is_same = read_manifest(folder).is_some_and(|found| found == *manifest);
        let is_current = || InputFiles::read(folder).is_none_or(|mut it| it.changed().is_none());
        !folder.exists() || (is_same && !is_finished(folder) && is_current())
    };
    Ok((1..).map(numbered).find(will_do).unwrap_or_default())
}

fn read_manifest(folder: &Path) -> Option<Manifest> {
    read_whole(&folder.join(MANIFEST), |bytes| Ok(serde_json::from_slice(bytes)?)).ok()
}

/// Makes sure that the folder is this study's, and returns its manifest, locked.
fn claim(folder: &Path, manifest: &Manifest) -> Result<File> {
    fs::create_dir_all(folder)?;
    let path = folder.join(MANIFEST);
    match read_manifest(folder) {
        Some(found) if found == *manifest => {}
        Some(found) => {
            bail!("it holds runs of another command, {}: give another -o", json!(found.command))
        }
        None => {
            // Runs' folders get removed, so the folder must be the study's own.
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
