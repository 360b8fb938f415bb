//! `pmlib report`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use pmlib_core::internal::{Order, View, summarise_within};

use crate::output::JsonOption;
use crate::page;
use crate::recordings::Recordings;
use crate::study::counters::Totals;
use crate::study::idle::Baseline;
use crate::window::WindowOptions;

/// Report on recordings, also those of a killed job, and merge their nodes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib report energy                       the latest run in the folder
  pmlib report energy --html energy.html    its power over time, as a page
  pmlib report energy --flat --sort own     where the energy went, by name
  pmlib report energy --run job-4711.0      an earlier one
  pmlib report rack1 rack2 --json job.json  several folders as one job")]
pub struct Args {
    #[command(flatten)]
    recordings: Recordings,
    #[command(flatten)]
    window: WindowOptions,
    #[command(flatten)]
    view: ViewOptions,
    /// Split the energy into idle and dynamic parts, by a file from `pmlib idle --json`
    #[arg(long, value_name = "FILE")]
    idle: Option<PathBuf>,
    /// Give the inputs for `pmlib model predict`, from a recording by `pmlib run --counters`
    #[arg(long)]
    counters: bool,
    #[command(flatten)]
    json: JsonOption,
    #[command(flatten)]
    drawings: page::Drawings,
}

#[derive(clap::Args)]
struct ViewOptions {
    /// Order the regions under each parent
    #[arg(long, value_name = "BY", default_value = "first-call", ignore_case = true)]
    sort: Sort,
    /// Add up the regions that have one name, wherever they were called
    #[arg(long)]
    flat: bool,
    /// Count regions that nest deeper than this with their parents
    #[arg(long, value_name = "N")]
    depth: Option<NonZeroUsize>,
    /// Show about this many regions in the table: those with most energy, and their parents
    #[arg(long, value_name = "N", default_value_t = View::default().rows)]
    top: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    FirstCall,
    Energy,
    Own,
    Time,
    Calls,
    Name,
}

impl ViewOptions {
    fn view(&self) -> View {
        let order = match self.sort {
            Sort::FirstCall => Order::FirstCall,
            Sort::Energy => Order::Energy,
            Sort::Own => Order::OwnEnergy,
            Sort::Time => Order::Time,
            Sort::Calls => Order::Calls,
            Sort::Name => Order::Name,
        };
        View { order, is_flat: self.flat, depth: self.depth.map(NonZeroUsize::get), rows: self.top }
    }
}

pub fn run(args: Args) -> Result<()> {
    let run = args.recordings.open()?;
    let report = summarise_within(&run, &args.window.limits()?)?.0.report_as(args.view.view());
    let mut supplements = Vec::new();
    if let Some(path) = &args.idle {
        supplements.push(Baseline::read(path)?.split(&report)?.supplement());
    }
    if args.counters {
        supplements.push(Totals::recorded(&run)?.supplement());
    }
    // Either may fail, and the other must still keep the figures.
    let emitted = args.json.emit_report(&report, &supplements);
    args.drawings.write(&run, &report).and(emitted)
}
