//! Files are written beside their place and moved there at the end, so a failure changes nothing.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::CREATOR;
use crate::output::spare_recordings;

/// A hidden folder for files that are being written. Dropping it removes what is left in it.
pub struct Draft(TempDir);

impl Draft {
    pub fn beside(path: &Path) -> Result<Self> {
        let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let made = tempfile::Builder::new().prefix(".pmlib-export-").tempdir_in(folder);
        // The error's own text would name a hidden folder that the user never asked for.
        let draft = Self(made.map_err(|error| io::Error::from(error.kind()))?);
        ["new", "old"].iter().try_for_each(|part| fs::create_dir(draft.scratch().join(part)))?;
        Ok(draft)
    }

    /// A folder for temporary files, on the disk that the user chose: a node's `/tmp` is often
    /// memory.
    pub fn scratch(&self) -> &Path {
        self.0.path()
    }

    /// Where to write what will become `target`.
    pub fn path(&self, target: &Path) -> PathBuf {
        self.scratch().join("new").join(target.file_name().unwrap_or_default())
    }

    pub fn write(&self, target: &Path, write: impl FnOnce(&mut Out) -> Result<()>) -> Result<()> {
        ensure!(!target.is_dir(), "{} is a folder", target.display());
        let file = File::create(self.path(target))?;
        buffered(file.try_clone()?, write)?;
        // Network file systems may tell of a full disk only now.
        Ok(file.sync_data()?)
    }

    /// Moves all of them into place, or none.
    pub fn commit(self, targets: &[PathBuf]) -> Result<()> {
        let mut moves = Vec::new();
        for (number, target) in targets.iter().enumerate() {
            if target.symlink_metadata().is_ok() {
                moves.push((target.clone(), self.scratch().join(format!("old/{number}"))));
            }
            moves.push((self.path(target), target.clone()));
        }
        for (done, (from, to)) in moves.iter().enumerate() {
            let Err(error) = fs::rename(from, to) else { continue };
            if moves[..done].iter().rev().try_for_each(|(from, to)| fs::rename(to, from)).is_err() {
                bail!("{error}; the earlier files are in {}", self.0.keep().join("old").display());
            }
            return Err(error.into());
        }
        Ok(())
    }
}

/// Where a format writes: a file, a pipe or standard output.
pub type Out = BufWriter<Box<dyn Write>>;

fn buffered(to: impl Write + 'static, write: impl FnOnce(&mut Out) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, Box::new(to) as Box<dyn Write>);
    write(&mut out)?;
    Ok(out.flush()?)
}

/// Writes a format that is one file: to `path`, to a pipe or device, or with `-` to standard output.
/// `write` also gets a scratch folder.
pub fn write_one(path: &Path, write: impl FnOnce(&mut Out, &Path) -> Result<()>) -> Result<()> {
    let directly = if path == Path::new("-") {
        buffered(io::stdout(), |out| write(out, &std::env::temp_dir()))
    } else if is_a_stream(path) {
        buffered(File::options().append(true).open(path)?, |out| write(out, &std::env::temp_dir()))
    } else {
        spare_recordings(path)?;
        let path = path.canonicalize().unwrap_or(path.to_owned());
        let draft = Draft::beside(&path)?;
        draft.write(&path, |out| write(out, draft.scratch()))?;
        return draft.commit(&[path]);
    };
    let has_no_reader = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
    };
    directly.or_else(|error| if has_no_reader(&error) { Ok(()) } else { Err(error) })
}

fn is_a_stream(path: &Path) -> bool {
    // These lead to a plain file where the shell has redirected them.
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|name| path.starts_with(name))
        || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Refuses to overwrite another tool's trace, which can't be made again. `targets` are an export of
/// ours if the file `marked` has our name in it.
pub fn refuse_unless_ours(targets: &[PathBuf], marked: &Path) -> Result<()> {
    let Some(found) = targets.iter().find(|target| target.exists()) else { return Ok(()) };
    let mut opening = Vec::new();
    if marked.is_file() {
        File::open(marked)
            .and_then(|file| file.take(64 << 20).read_to_end(&mut opening))
            .with_context(|| format!("can't read {}", marked.display()))?;
    }
    ensure!(
        String::from_utf8_lossy(&opening).contains(CREATOR),
        "{} is there and is not an export of pmlib's; choose another name with -o",
        found.display()
    );
    Ok(())
}
