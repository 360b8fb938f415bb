//! Opens a user's file, and refuses one that is too large.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// How large a table may be, and whether it is a log, which may lose a few rows.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    mebibytes: u64,
    lines: usize,
    pub(super) is_log: bool,
}

impl Limits {
    /// For tables of runs or kernels.
    pub const RESULTS: Self = Self { mebibytes: 8, lines: 100_000, is_log: false };
    /// For a meter's log.
    pub const LOG: Self = Self { mebibytes: 1024, lines: 10_000_000, is_log: true };

    pub(super) fn check(self, bytes: u64, lines: usize) -> Result<()> {
        let Self { mebibytes, lines: most, .. } = self;
        ensure!(
            bytes <= mebibytes << 20 && lines <= most,
            "the table is over the limit of {mebibytes} MiB or {most} lines: split it or thin it out"
        );
        Ok(())
    }
}

/// Runs `read` on a file's bytes, or standard input's for `-`, and names the file in any failure.
pub fn read_file<T>(
    path: &Path,
    limits: Limits,
    read: impl FnOnce(&mut dyn Read) -> Result<T>,
) -> Result<T> {
    if path.as_os_str() == "-" {
        return read(&mut std::io::stdin().lock()).context("standard input");
    }
    let attempt = || {
        let mut file = File::open(path)?;
        limits.check(file.metadata()?.len(), 0)?;
        read(&mut file)
    };
    attempt().with_context(|| path.display().to_string())
}

/// All of a small file that is no table, such as a model, for `parse`.
pub fn read_whole<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    const MEBIBYTES: u64 = 8;
    read_file(path, Limits { mebibytes: u64::MAX >> 20, ..Limits::RESULTS }, |file| {
        let mut bytes = Vec::new();
        let length = file.take((MEBIBYTES << 20) + 1).read_to_end(&mut bytes)? as u64;
        ensure!(
            length <= MEBIBYTES << 20,
            "it is over the limit of {MEBIBYTES} MiB: is it the right file?"
        );
        parse(&bytes)
    })
}
