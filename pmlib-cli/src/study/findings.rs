//! What a study found, as text, as JSON and as a page.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::output::{JsonOption, Table, escaped};
use crate::page::{Page, Plot};

pub const SIMULATED: &str = "The figures are simulated from this machine's CPU load, not measured.";

/// A study's result as people read it: tables, notes and a recommendation.
pub struct Findings {
    pub tables: Vec<Table>,
    /// A line each.
    pub notes: Vec<String>,
    pub recommendation: String,
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tables.iter().try_for_each(|table| writeln!(f, "{table}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{}", escaped(note)))?;
        let space = if self.notes.is_empty() { "" } else { "\n" };
        writeln!(f, "{space}{}", escaped(&self.recommendation))
    }
}

/// What a page shows besides the findings.
pub struct Drawing {
    pub title: String,
    pub warnings: Vec<String>,
    pub plots: Vec<Plot>,
}

impl Drawing {
    pub fn new(title: impl Into<String>, plots: impl Into<Vec<Plot>>) -> Self {
        Self { title: title.into(), warnings: Vec::new(), plots: plots.into() }
    }

    fn page(&self, findings: &Findings) -> Result<Page> {
        let mut page = Page::new(&self.title);
        let (simulated, notes): (Vec<_>, Vec<_>) =
            findings.notes.iter().partition(|note| *note == SIMULATED);
        for warning in simulated.into_iter().chain(&self.warnings) {
            page.warning(warning);
        }
        page.paragraph(&findings.recommendation);
        for plot in &self.plots {
            page.plot(plot)?;
        }
        for table in &findings.tables {
            page.table(table);
        }
        for note in notes {
            page.note(note);
        }
        Ok(page)
    }
}

/// The options `--json` and `--html`. Flatten it into the `Args` of a study that has plots.
#[derive(clap::Args, Debug, Clone)]
pub struct Outputs {
    #[command(flatten)]
    json: JsonOption,
    /// Also write a page with plots, which opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Outputs {
    pub fn emit(
        &self,
        figures: &impl Serialize,
        findings: &Findings,
        draw: impl FnOnce() -> Drawing,
    ) -> Result<()> {
        // If one output fails, the other is still written.
        let emitted = self.json.emit(figures, || findings.to_string());
        if let Some(path) = &self.html {
            draw().page(findings)?.write(path)?;
        }
        emitted
    }
}
