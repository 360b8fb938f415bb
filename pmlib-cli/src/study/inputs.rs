//! The files that a study's command names, so that kept runs are never taken for those of a
//! changed program.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::output::write_file;

const FILE: &str = "inputs.json";
/// A larger file goes by its size and time, since reading it could take minutes.
const MOST_BYTES_READ: u64 = 512 << 20;
const LONGEST_SCRIPT: u64 = 64 << 10;
const MOST_FILES: usize = 1000;

/// The digests of the files that a study's runs used. It is kept in the study's folder.
#[derive(Default, Serialize, Deserialize)]
pub struct InputFiles {
    /// Each file's digest when a run first used it.
    digests: BTreeMap<String, String>,
    /// The files that changed during a run: the command's results, or a program that it builds.
    written: BTreeSet<String>,
    /// The stamps of the files that matched their digests, so that each is read only once.
    #[serde(skip)]
    checked: BTreeMap<String, FileStamp>,
}

/// A file's inode, size and modification time in seconds and nanoseconds.
type FileStamp = (u64, u64, i64, i64);

fn stamp_of(file: &str) -> Option<FileStamp> {
    let found = fs::metadata(file).ok().filter(Metadata::is_file)?;
    Some((found.ino(), found.len(), found.mtime(), found.mtime_nsec()))
}

impl InputFiles {
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(FILE)).ok()?).ok()
    }

    /// The first file that is no longer what the kept runs used.
    pub fn changed(&mut self) -> Option<&str> {
        let is_changed = |(file, digest): &(&String, &String)| {
            let stamp = stamp_of(file);
            if stamp.is_none() || self.checked.get(*file) != stamp.as_ref() {
                if digest_of(file).ok().as_ref() != Some(digest) {
                    return true;
                }
                self.checked.extend(stamp.map(|stamp| ((*file).clone(), stamp)));
            }
            false
        };
        self.digests.iter().find(is_changed).map(|(file, _)| &**file)
    }

    /// Calls `run`, and records which files of `command` it only read and which it wrote. Returns
    /// its result, and any programs that were inputs until it changed them.
    pub fn around<T>(
        &mut self,
        folder: &Path,
        command: &[OsString],
        run: impl FnOnce() -> T,
    ) -> Result<(T, Vec<String>)> {
        let before: BTreeMap<_, _> =
            files_of(command).into_iter().map(|it| (it.clone(), stamp_of(&it))).collect();
        let result = run();
        let mut rebuilt = Vec::new();
        for file in files_of(command).into_iter().chain(before.keys().cloned()) {
            if before.get(&file) != Some(&stamp_of(&file)) {
                let was_an_input = self.digests.remove(&file).is_some();
                if was_an_input && is_a_program(file.as_ref()) {
                    rebuilt.push(file.clone());
                }
                self.written.insert(file);
            } else if !self.written.contains(&file) && !self.digests.contains_key(&file) {
                self.digests.extend(digest_of(&file).ok().map(|digest| (file, digest)));
            }
        }
        write_file(&folder.join(FILE), |file| {
            Ok(writeln!(file, "{}", serde_json::to_string(self)?)?)
        })?;
        Ok((result, rebuilt))
    }
}

fn digest_of(file: &str) -> io::Result<String> {
    let found = fs::metadata(file)?;
    if found.len() > MOST_BYTES_READ || !found.is_file() {
        return Ok(format!("{} bytes at {}", found.len(), found.mtime()));
    }
    let (mut input, mut hasher) =
        (BufReader::with_capacity(1 << 20, File::open(file)?), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = input.fill_buf()? {
        let length = bytes.len();
        hasher.update(bytes);
        input.consume(length);
    }
    Ok(format!("{} bytes with CRC {:08x}", found.len(), hasher.finalize()))
}

/// The files that the command's words name, as paths or on `PATH`, and those that its scripts do.
fn files_of(command: &[OsString]) -> BTreeSet<String> {
    let mut texts: Vec<_> =
        command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let mut files = BTreeSet::new();
    let ours = std::env::current_exe().ok();
    let is_ours = |file: &Path| file.canonicalize().ok() == ours;
    while files.len() < MOST_FILES
        && let Some(text) = texts.pop()
    {
        let words = text.split(|c: char| c.is_whitespace() || "\"'`;&|<>()=,".contains(c));
        for word in words.chain([&*text]).collect::<BTreeSet<_>>() {
            let on_path = on_path(word);
            // A script on `PATH` isn't read: the tools that it calls are not the user's program.
            if !files.contains(word) {
                texts.extend(script_in(word));
            }
            let found = [Some(PathBuf::from(word)), on_path].into_iter().flatten();
            let found = found.filter(|file| is_stored(file) && !is_ours(file));
            files.extend(found.filter_map(|file| file.into_os_string().into_string().ok()));
        }
    }
    files
}

/// Whether it is an ordinary file, and none of the kernel's, which change by themselves.
fn is_stored(file: &Path) -> bool {
    file.is_file() && !["/proc", "/sys", "/dev"].iter().any(|it| file.starts_with(it))
}

fn is_a_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0)
}

fn on_path(word: &str) -> Option<PathBuf> {
    if word.is_empty() || word.contains('/') {
        return None;
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(word)).find(|it| is_a_program(it))
}

/// A shell or batch script's lines, without its comments.
fn script_in(file: &str) -> Option<String> {
    if !is_stored(file.as_ref()) {
        return None;
    }
    let mut text = String::new();
    File::open(file).ok()?.take(LONGEST_SCRIPT).read_to_string(&mut text).ok()?;
    let is_for_a_shell =
        text.lines().next().is_some_and(|it| it.starts_with("#!") && it.contains("sh"));
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    (is_for_a_shell || [".sh", ".bash", ".sbatch", ".slurm"].iter().any(|it| file.ends_with(it)))
        .then(|| lines.collect::<Vec<_>>().join("\n"))
}
