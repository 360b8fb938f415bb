//! `pmlib report`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use pmlib_core::internal::recording::{Run, summarise_within};
use pmlib_core::internal::report::{Order, View};
use pmlib_core::internal::time::seconds;

use crate::output::{Assumptions, JsonOption, RunList, watch};
use crate::recordings::Recordings;
use crate::study::counters::PerfTotals;
use crate::study::idle::Baseline;
use crate::window::WindowOptions;
use crate::{arguments, export, page};

/// Report on recordings, also those of a running or killed job, and merge their nodes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib report energy                       the latest run in the folder
  pmlib report energy --html energy.html    its power over time, as a page
  pmlib report energy --svg energy.svg      a figure for a paper
  pmlib report energy --flat --sort own     where the energy went, by name
  pmlib report energy --csv regions.csv     the regions, for a spreadsheet
  pmlib report energy --watch               a running job, until it ends
  pmlib report energy --from step:2         without the first step
  pmlib report energy --run job-4711.0      an earlier one
  pmlib report rack1 rack2 --json job.json  several folders as one job
  pmlib report energy --all-runs --pue 1.2 --price 0.25 --carbon 300")]
pub struct Args {
    #[command(flatten)]
    recordings: Recordings,
    /// Add up all runs in the folders, and list them
    #[arg(long, conflicts_with_all = ["run", "watch"])]
    all_runs: bool,
    /// Show a running job's recent power and its regions so far, this often, until it ends
    #[arg(long, value_name = "EVERY", value_parser = arguments::duration)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "2s")]
    watch: Option<Duration>,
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
    assumptions: Assumptions,
    #[command(flatten)]
    json: JsonOption,
    /// Write a row for each region as CSV; - is standard output, in the table's place
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// With --csv, also write a row for each node
    #[arg(long, requires = "csv")]
    nodes: bool,
    #[command(flatten)]
    drawings: page::Drawings,
}

/// The options that choose and order the regions shown.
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

/// The values of `--sort`: the core's `Order`, as clap needs it.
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
    let csv_takes_stdout = args.csv.as_ref().is_some_and(|path| path.as_os_str() == "-");
    ensure!(
        !(csv_takes_stdout && args.json.takes_stdout()),
        "--csv and --json can't both go to standard output: give one a file's name"
    );
    let ends = args.window.ends()?;
    let report_on = |run: &Run| {
        let (summary, window) = summarise_within(run, &ends)?;
        let mut report = summary.report_as(args.view.view());
        report.window = window.map(|it| (seconds(it.start), seconds(it.end)));
        Ok(report)
    };
    let list = if args.all_runs { Some(RunList::of(&args.recordings.folders)?) } else { None };
    let run = match (&list, args.watch) {
        (Some(list), _) => list.as_one()?,
        (_, Some(interval)) => {
            let stdout_is_taken = csv_takes_stdout || args.json.takes_stdout();
            watch::follow(&args.recordings, interval, stdout_is_taken, report_on)?.open()?
        }
        _ => args.recordings.open()?,
    };
    let mut report = report_on(&run)?;
    let mut supplements = Vec::from_iter(list.map(|it| it.supplement(&mut report)).transpose()?);
    if let Some(path) = &args.idle {
        supplements.push(Baseline::read(path)?.split(&report)?.supplement());
    }
    if args.counters {
        supplements.push(PerfTotals::recorded(&run)?.supplement());
    }
    supplements.extend(args.assumptions.supplements(&report));
    // If one output fails, the others are still written.
    let emitted = if csv_takes_stdout {
        args.json.write_report(&report, &supplements)
    } else {
        args.json.emit_report(&report, &supplements)
    };
    let tabled = args.csv.map_or(Ok(()), |path| export::regions::write(&report, args.nodes, &path));
    args.drawings.write(&run, &report).and(tabled).and(emitted)
}
