//! `DIR... [--run ID]`: which recorded run a command works on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use pmlib_core::internal::recording::{Run, runs_in};

use crate::output;

/// How the id of an external meter's run starts.
pub const IMPORTED: &str = "import-";
const MOST_RUNS_LISTED: usize = 10;

/// Add it to a command's `Args` with `#[command(flatten)]`.
#[derive(clap::Args, Debug, Clone)]
pub struct Recordings {
    /// Folders of recordings, or single files; several are merged
    #[arg(value_name = "DIR", required = true)]
    pub folders: Vec<PathBuf>,
    /// The run to take, by its id or a unique start of it, instead of each folder's latest
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
}

impl Recordings {
    /// The folders' runs as one. Says on standard error if a folder has others.
    pub fn open(&self) -> Result<Run> {
        let mut folders = Vec::new();
        for folder in &self.folders {
            folders.push((folder, runs_in(folder)?));
        }
        let chosen = match &self.run {
            Some(wanted) => named(wanted, folders.into_iter().flat_map(|it| it.1).collect())?,
            None => latest(folders),
        };
        let merged = merge(&chosen)?;
        warn_of_different_runs(&chosen);
        Ok(merged)
    }
}

/// The runs as one, unless that would count some energy twice.
pub fn merge(runs: &[Run]) -> Result<Run> {
    let imported = runs.iter().filter(|run| run.id.starts_with(IMPORTED)).count();
    ensure!(
        imported == 0 || imported == runs.len(),
        "an imported meter can't be merged with a job's own recording: their energy would count \
         twice. Keep them in separate folders and give them one at a time, or compare them with \
         `pmlib import --align-to`"
    );
    let mut runs = runs.iter().cloned();
    let mut merged = runs.next().context("no folder was given")?;
    runs.for_each(|run| merged.absorb(run));
    ensure!(
        imported < 2 || !merged.repeats_a_log_series(),
        "some of these imports hold the same readings of one log, which would count twice: import \
         the log once, with all the devices and columns that you want"
    );
    Ok(merged)
}

/// One folder's latest run may be an older job's, whose energy would then count unnoticed.
fn warn_of_different_runs(chosen: &[Run]) {
    let ids: BTreeSet<_> = chosen.iter().map(|run| &run.id).collect();
    if ids.len() > 1 {
        output::warning(format_args!(
            "adding up {} different runs as one job: {}. --run ID takes only one",
            ids.len(),
            output::some_of(ids)
        ));
    }
}

fn latest(folders: Vec<(&PathBuf, Vec<Run>)>) -> Vec<Run> {
    let crowded: Vec<_> = folders.iter().filter(|(_, runs)| runs.len() > 1).collect();
    if let Some((folder, runs)) = crowded.first() {
        let likewise = match crowded.len() - 1 {
            0 => String::new(),
            more => format!(" (as in {more} more of the folders)"),
        };
        output::note(format_args!(
            "{} holds {} runs; taking the latest{likewise}. --run ID chooses another:{}",
            folder.display(),
            runs.len(),
            listing(runs)
        ));
    }
    folders.into_iter().filter_map(|(_, mut runs)| runs.pop()).collect()
}

fn named(wanted: &str, mut runs: Vec<Run>) -> Result<Vec<Run>> {
    runs.sort_by_key(|run| run.unix_start);
    let is_exact = runs.iter().any(|run| run.id == wanted);
    let (found, others): (Vec<_>, Vec<_>) = runs
        .into_iter()
        .partition(|run| if is_exact { run.id == wanted } else { run.id.starts_with(wanted) });
    let Some(first) = found.first() else {
        bail!("there is no run {wanted}; give --run one of these:{}", listing(&others));
    };
    if found.iter().any(|run| run.id != first.id) {
        bail!("several runs start with {wanted}; give --run one of these:{}", listing(&found));
    }
    Ok(found)
}

/// A line for each run, the latest first.
fn listing(runs: &[Run]) -> String {
    let line = |run: &Run| {
        let start = output::local_time(run.unix_start, "%F %T");
        let nodes = match run.node_count() {
            1 => "1 node".to_owned(),
            count => format!("{count} nodes"),
        };
        let (id, program) = (output::escaped(&run.id), output::escaped(&run.program));
        format!("\n{id}  {start}  {program} on {nodes}")
    };
    let mut text: String = runs.iter().rev().take(MOST_RUNS_LISTED).map(line).collect();
    if runs.len() > MOST_RUNS_LISTED {
        let more = runs.len() - MOST_RUNS_LISTED;
        text += &format!("\nand {more} earlier, whose ids start their files' names");
    }
    text
}
