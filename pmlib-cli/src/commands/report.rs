//! `pmlib report`

use anyhow::Result;
use pmlib_core::internal::summarise;

use crate::output::JsonOption;
use crate::recordings::Recordings;

/// Report on recordings, also those of a killed job, and merge their nodes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib report energy                       the latest run in the folder
  pmlib report energy --run job-4711.0      an earlier one
  pmlib report rack1 rack2 --json job.json  several folders as one job")]
pub struct Args {
    #[command(flatten)]
    recordings: Recordings,
    #[command(flatten)]
    json: JsonOption,
}

pub fn run(args: Args) -> Result<()> {
    let run = args.recordings.open()?;
    let report = summarise(&run)?.report();
    args.json.emit_report(&report)
}
