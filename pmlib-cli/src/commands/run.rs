//! `pmlib run`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use pmlib_core::internal::host::{FILE_TIMEOUT, in_background};
use pmlib_core::internal::settings::Launch;

use crate::output::{self, JsonOption, Supplement};
use crate::study::counters::{PROCESSOR, PerfCounters};
use crate::wrapper::{Measured, Wrapper, annotation_names};

/// Run a command and report its energy, with the regions of any instrumented process under it
///
/// The report goes to standard error. Arguments, input, output, signals and the exit status pass
/// through. Under srun or mpirun, give -o a folder that all nodes share and use `pmlib report`.
#[derive(clap::Args)]
#[command(mut_arg("json", |json| json.help("Also write the figures as JSON; - is standard output")))]
#[command(after_help = "\
Examples:
  pmlib run -- ./app input.dat
  pmlib run -o energy --json energy.json -- ./app    keep the recording and the figures
  pmlib run --regions openmp,mpi -- ./app            regions with no source change
  srun pmlib run -o energy -- ./app                  many nodes; then: pmlib report energy

The status is the command's: 128 + N after signal N, 127 if it isn't found, 126 if it can't run.")]
pub struct Args {
    /// Keep the recording in this folder [default: PMLIB_OUTPUT, or else keep none]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Make regions of what these runtimes annotate, with no change to the program
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = annotation_names())]
    #[arg(ignore_case = true)]
    regions: Vec<String>,
    /// Also count instructions, cycles and memory transactions, for `pmlib model predict`
    #[arg(long)]
    counters: bool,
    #[command(flatten)]
    json: JsonOption,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Nothing that goes wrong with the measuring changes the job's status.
pub fn run(args: Args) -> ExitCode {
    let wrapper =
        Wrapper::start(&args.command, args.output, args.json.path.is_some(), &args.regions);
    let (status, totals) = if args.counters {
        let session = wrapper.session();
        let record = |series: &_| session.record_series(series);
        let (status, totals) = PerfCounters::open(PROCESSOR).follow(record, || wrapper.run_job());
        (status, Some(totals))
    } else {
        (wrapper.run_job(), None)
    };
    // One rank's counts are not its node's.
    let is_a_rank = args.counters && Launch::from_env().has_peers;
    let supplement = totals.map(|it| if is_a_rank { it.of_one_rank() } else { it }.supplement());
    // A panic here prints its message, and must not replace the job's status.
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        if let Some(measured) = wrapper.finish() {
            show(&measured, &args.json, supplement.as_slice());
        }
    }));
    ExitCode::from(status.code())
}

fn show(measured: &Measured, json: &JsonOption, supplements: &[Supplement]) {
    let written = json.write_report(&measured.report, supplements);
    let table = measured.wants_table.then(|| Supplement::table(&measured.report, supplements));
    // Standard error may be a pipe that nobody reads any more.
    let _ = in_background(FILE_TIMEOUT, move || {
        table.into_iter().for_each(output::print_stderr);
        written.err().iter().for_each(output::error);
        Ok(())
    });
}
