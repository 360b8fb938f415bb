//! `pmlib report`

use std::path::PathBuf;

use anyhow::Result;
use pmlib_core::internal::summarise;

use crate::output::JsonOption;
use crate::page;
use crate::recordings::Recordings;
use crate::study::counters::Totals;
use crate::study::idle::Baseline;

/// Report on recordings, also those of a killed job, and merge their nodes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib report energy                       the latest run in the folder
  pmlib report energy --html energy.html    its power over time, as a page
  pmlib report energy --run job-4711.0      an earlier one
  pmlib report rack1 rack2 --json job.json  several folders as one job")]
pub struct Args {
    #[command(flatten)]
    recordings: Recordings,
    /// Split the energy into idle and dynamic parts, by a file from `pmlib idle --json`
    #[arg(long, value_name = "FILE")]
    idle: Option<PathBuf>,
    /// Give the inputs for `pmlib model predict`, from a recording by `pmlib run --counters`
    #[arg(long)]
    counters: bool,
    #[command(flatten)]
    json: JsonOption,
    /// Also write a page with the tables and power over time, which opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let run = args.recordings.open()?;
    let report = summarise(&run)?.report();
    let mut supplements = Vec::new();
    if let Some(path) = &args.idle {
        supplements.push(Baseline::read(path)?.split(&report)?.supplement());
    }
    if args.counters {
        supplements.push(Totals::recorded(&run)?.supplement());
    }
    // Either may fail, and the other must still keep the figures.
    let emitted = args.json.emit_report(&report, &supplements);
    args.html.map_or(Ok(()), |path| page::timeline(&run, &report)?.write(&path)).and(emitted)
}
