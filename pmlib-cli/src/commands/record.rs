//! `pmlib record`

use std::path::PathBuf;

use anyhow::{Context, Result};
use pmlib_core::Settings;
use pmlib_core::internal::host::unique_number;
use pmlib_core::internal::recording::Role;
use pmlib_core::internal::session::{Purpose, Session};
use pmlib_core::internal::settings::Launch;

use crate::output::{self, JsonOption};
use crate::wrapper::{self, Signals};

/// Record this node's power until a signal comes, as a monitor for a prolog and epilog
///
/// SIGTERM, SIGINT, SIGHUP, SIGUSR1 or SIGUSR2 ends it, with status 0 and this node's report. The
/// monitors of one scheduler job form one run, as do any that have the same PMLIB_RUN.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  pmlib record -o energy &
  ./app
  kill $!; wait $!
  pmlib report energy")]
pub struct Args {
    /// The folder for the recording
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    json: JsonOption,
}

pub fn run(args: Args) -> Result<()> {
    let signals = Signals::ending_a_monitor().block();
    let mut config = Settings::from_env()?.config;
    let mut launch = Launch::from_env();
    let of_the_job = launch.job.as_ref().map(|job| format!("job-{job}"));
    let run = launch.run.take().or(of_the_job).unwrap_or_else(|| launch.name_run(unique_number()));
    config.output = Some(wrapper::claim(&args.output, &run).with_context(|| {
        format!("can't record in {}; give -o another folder", args.output.display())
    })?);
    launch.run = Some(run.clone());

    let purpose = Purpose { role: Role::Monitor, launch: launch.clone(), ..Purpose::default() };
    let session = Session::start(&config, purpose);
    if session.header().coverage.is_none() {
        output::warning("no energy can be measured on this node; `pmlib doctor` says why");
    }
    signals.wait();
    wrapper::end_at_a_signal(wrapper::Status::Exited(1));
    let outcome = session.finish().context("the monitor had already finished")?;

    if !launch.has_peers {
        args.json.emit_report(
            &wrapper::report_on_node(&outcome, config.output.as_deref(), false),
            &[],
        )?;
    } else if launch.rank == Some(0) {
        wrapper::point_to_report(&args.output, args.json.path.as_deref());
    }
    outcome.recording_fault.map_or(Ok(()), |fault| Err(anyhow::anyhow!(fault)))
}
