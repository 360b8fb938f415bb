//! The options of `pmlib report` that draw a run.

use std::path::PathBuf;

use anyhow::Result;
use pmlib_core::internal::{Report, Run};

use super::timeline;

#[derive(clap::Args)]
pub struct Drawings {
    /// Also write a page with the tables and power over time, which opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Drawings {
    /// `report` is that of `run`.
    pub fn write(&self, run: &Run, report: &Report) -> Result<()> {
        self.html.as_ref().map_or(Ok(()), |path| timeline(run, report)?.write(path))
    }
}
