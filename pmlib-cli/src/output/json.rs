//! `--json FILE`, which every command that gives figures takes.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use pmlib_core::internal::Report;
use serde::Serialize;

/// Add it to a command's `Args` with `#[command(flatten)]`.
#[derive(clap::Args, Debug, Clone, Default)]
pub struct JsonOption {
    /// Write the figures as JSON; - is standard output, in the table's place
    #[arg(long = "json", id = "json", value_name = "FILE")]
    pub path: Option<PathBuf>,
}

impl JsonOption {
    pub fn takes_stdout(&self) -> bool {
        self.path.as_ref().is_some_and(|path| path.as_os_str() == "-")
    }

    /// Prints the table unless JSON takes its place, and writes the JSON if it was asked for.
    pub fn emit(&self, figures: &impl Serialize, table: impl FnOnce() -> String) -> Result<()> {
        // Either may fail, and the other must still keep the figures.
        let printed = if self.takes_stdout() { Ok(()) } else { super::print(table()) };
        self.write_text(&serde_json::to_string_pretty(figures)?).and(printed)
    }

    /// The same for a job's report.
    pub fn emit_report(&self, report: &Report) -> Result<()> {
        let printed = if self.takes_stdout() { Ok(()) } else { super::print(report.to_table()) };
        self.path.as_ref().map_or(Ok(()), |_| self.write_text(&report.to_json())).and(printed)
    }

    /// Writes text that is already JSON, if JSON was asked for.
    pub fn write_text(&self, json: &str) -> Result<()> {
        let text = format!("{}\n", json.trim_end());
        match &self.path {
            None => Ok(()),
            Some(_) if self.takes_stdout() => super::print(text),
            Some(path) => super::write_file(path, |file| Ok(file.write_all(text.as_bytes())?)),
        }
    }
}
