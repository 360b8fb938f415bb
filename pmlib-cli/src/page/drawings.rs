//! The options of `pmlib report` that draw a run.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pmlib_core::internal::recording::Run;
use pmlib_core::internal::report::Report;

use super::{figure, timeline};
use crate::output::write_file;

#[derive(clap::Args)]
pub struct Drawings {
    /// Also write a page with the tables and power over time, which opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also draw energy by region and power over time, as vector graphics for a paper
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl Drawings {
    /// `report` is that of `run`.
    pub fn write(&self, run: &Run, report: &Report) -> Result<()> {
        let page = |path: &Path| timeline(run, report, report.window)?.write(path);
        let svg = |path: &Path| {
            let text = figure(run, report, report.window)?;
            write_file(path, |file| Ok(file.write_all(text.as_bytes())?))
        };
        // If one fails, the other is still written.
        self.html.as_deref().map_or(Ok(()), page).and(self.svg.as_deref().map_or(Ok(()), svg))
    }
}
