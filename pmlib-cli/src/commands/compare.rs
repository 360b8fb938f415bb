//! `pmlib compare`

use std::path::PathBuf;

use anyhow::Result;

use crate::study::comparison::{self, Costs, RunColumns};
use crate::study::findings::Outputs;
use crate::study::plots;
use crate::table::{self, Limits};

/// Find the best setting by time, energy and EDP in a table of runs from elsewhere
///
/// Rows with the same value are repeats. COL is a column's name, or its number from 1.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib compare runs.csv
  pmlib compare runs.csv --value Cores --time Elapsed --energy 'Node [Wh]' --json -")]
pub struct Args {
    /// A table with a row for each run; - is standard input
    table: PathBuf,
    #[command(flatten)]
    columns: RunColumns,
    #[command(flatten)]
    costs: Costs,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    options: table::Options,
}

pub fn run(args: Args) -> Result<()> {
    let comparison = table::read_file(&args.table, Limits::RESULTS, |bytes| {
        comparison::read(bytes, &args.columns, &args.options, args.costs)
    })?;
    args.outputs
        .emit(&comparison.to_json(), &comparison.findings(), || plots::of_comparison(&comparison))
}
