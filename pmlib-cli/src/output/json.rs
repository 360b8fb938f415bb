//! `--json FILE`, which every command that gives figures takes.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use pmlib_core::internal::host::{FILE_TIMEOUT, in_background};
use pmlib_core::internal::report::Report;
use serde::Serialize;

/// Add it to a command's `Args` with `#[command(flatten)]`.
#[derive(clap::Args, Debug, Clone, Default)]
pub struct JsonOption {
    /// Write the figures as JSON; - is standard output, in the table's place
    #[arg(long = "json", id = "json", value_name = "FILE")]
    pub path: Option<PathBuf>,
}

/// What an option adds to a job's report: a member of its JSON, and text under its table.
pub struct Supplement {
    pub key: &'static str,
    pub json: serde_json::Value,
    pub text: String,
}

impl Supplement {
    pub fn table(report: &Report, supplements: &[Self]) -> String {
        let texts = supplements.iter().map(|it| &it.text).filter(|text| !text.is_empty());
        texts.fold(report.to_table(), |table, text| table + "\n" + text)
    }
}

impl JsonOption {
    pub fn takes_stdout(&self) -> bool {
        self.path.as_ref().is_some_and(|path| path.as_os_str() == "-")
    }

    /// Prints the table unless JSON takes its place, and writes the JSON if it was asked for.
    pub fn emit(&self, figures: &impl Serialize, table: impl FnOnce() -> String) -> Result<()> {
        // Either may fail, and the other must still keep the figures.
        let printed = self.print_table(table);
        self.write(|| Ok(serde_json::to_string_pretty(figures)? + "\n")).and(printed)
    }

    /// The same for a job's report.
    pub fn emit_report(&self, report: &Report, supplements: &[Supplement]) -> Result<()> {
        let printed = self.print_table(|| Supplement::table(report, supplements));
        self.write_report(report, supplements).and(printed)
    }

    /// Writes a job's report, if JSON was asked for.
    pub fn write_report(&self, report: &Report, supplements: &[Supplement]) -> Result<()> {
        let extra = supplements.iter().map(|it| (it.key, it.json.to_string()));
        self.write(|| Ok(report.to_json_with(extra)))
    }

    fn print_table(&self, table: impl FnOnce() -> String) -> Result<()> {
        if self.takes_stdout() { Ok(()) } else { super::print(table()) }
    }

    fn write(&self, json: impl FnOnce() -> Result<String>) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let text = json()?;
        if self.takes_stdout() {
            return super::print(text);
        }
        let owned = path.clone();
        let write =
            move || Ok(super::write_file(&owned, |file| Ok(file.write_all(text.as_bytes())?)));
        in_background(FILE_TIMEOUT, write)
            .with_context(|| format!("can't write {}", path.display()))?
    }
}
