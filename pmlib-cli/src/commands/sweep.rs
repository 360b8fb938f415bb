//! `pmlib sweep`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;

use crate::output::{self, Progress, listed};
use crate::study::comparison::Costs;
use crate::study::findings::Outputs;
use crate::study::launch::{Ending, Launcher};
use crate::study::plots;
use crate::study::recorded::{MeasuredRun, check_has_energy};
use crate::study::sweep::{Subject, SweepRuns};
use crate::study::workspace::{self, Workspace};

/// Run a command at each value of a setting, and find the best by time, energy and EDP
///
/// {} in the command stands for the value. The figures come from the recordings that the command
/// makes, on whichever nodes, or else from this node. No system setting is changed. After an
/// interruption, the same call goes on where it stopped, unless a file that the command names has
/// changed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib sweep --values 1500000,2000000,2250000 -- srun --cpu-freq={} pmlib run -- ./app
  pmlib sweep --values 16,32,64 --region step/collide -- env OMP_NUM_THREADS={} ./app")]
pub struct Args {
    /// The values, with commas between them
    #[arg(
        long,
        value_name = "A,B,C",
        value_delimiter = ',',
        required = true,
        allow_hyphen_values = true
    )]
    values: Vec<String>,
    /// How often to run each value
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    #[command(flatten)]
    subject: Subject,
    /// The folder for the runs, on a file system that the jobs' nodes share [default: pmlib-sweep-N]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    costs: Costs,
    #[command(flatten)]
    outputs: Outputs,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<()> {
    let values: Vec<&str> = args.values.iter().map(|value| value.trim()).collect();
    for (index, value) in values.iter().enumerate() {
        ensure!(!value.is_empty(), "--values has an empty value: remove the extra comma");
        ensure!(!values[..index].contains(value), "--values has {value} twice: use --repeat");
    }
    let launcher = Launcher::new(&args.command)?;
    let mut workspace = Workspace::open("sweep", args.output.as_deref(), &args.command)?;
    let place = workspace.folder.display().to_string();
    let mut runs = SweepRuns::new(&args.subject);
    run_all(&args, &values, &launcher, &mut workspace, &mut runs).map_err(|error| {
        anyhow!("{error:#}. The finished runs are kept in {place}, and the sweep goes on from them")
    })?;
    workspace::mark_finished(&workspace.folder)?;

    let Some(mut comparison) = runs.compare(&values, args.costs) else {
        bail!("no run gave figures.\n{}", runs.failure_notes().join("\n"));
    };
    comparison.notes.push(format!("The runs are in {place}; -o {place} uses them again."));
    let mut figures = comparison.to_json();
    figures["simulated"] = json!(runs.is_simulated());
    figures["region"] = json!(args.subject.region);
    figures["failed"] = json!(runs.failures);
    figures["folder"] = json!(workspace.folder.to_string_lossy());
    args.outputs.emit(&figures, &comparison.findings(), || plots::of_comparison(&comparison))
}

/// Runs every value once before it repeats any, so that a machine that warms up or gets busy
/// affects all values alike.
fn run_all(
    args: &Args,
    values: &[&str],
    launcher: &Launcher,
    workspace: &mut Workspace,
    runs: &mut SweepRuns,
) -> Result<()> {
    let plan =
        (1..=args.repeat).flat_map(|repeat| values.iter().map(move |&value| (value, repeat)));
    let plan: Vec<_> = plan
        .map(|(value, repeat)| (value, repeat, workspace.run_folder(value, &repeat.to_string())))
        .collect();
    let kept = plan.iter().filter(|(.., folder)| workspace::is_finished(folder)).count();
    if kept > 0 {
        output::note(format_args!(
            "{kept} of {} runs are already in {}",
            plan.len(),
            workspace.folder.display()
        ));
    }
    let mut is_first = true;
    for (index, (value, repeat, folder)) in plan.iter().enumerate() {
        if !workspace::is_finished(folder) {
            output::note(format_args!(
                "run {} of {}: {value}, repeat {repeat}",
                index + 1,
                plan.len()
            ));
            workspace::clear(folder)?;
            let (mut progress, done) = (Progress::default(), index as f64 / plan.len() as f64);
            let on_poll = || progress.redraw(format_args!("running {value}"), done);
            let ending =
                workspace.with_same_inputs(value, || launcher.run(value, folder, None, on_poll))?;
            drop(progress);
            if let Ending::Failed(how) = ending {
                runs.fail(value, *repeat, folder, how);
                continue;
            }
        }
        let measured = MeasuredRun::read(folder);
        if let Ok(measured) = &measured {
            // A run with missing energy stays unfinished, so a later sweep here repeats it.
            if measured.check_is_whole().is_ok() {
                workspace::mark_finished(folder)?;
            }
            if is_first {
                is_first = false;
                check_first(measured, &args.subject).context("after the first run")?;
            }
        }
        runs.add(value, *repeat, folder, measured);
    }
    Ok(())
}

/// Stops a sweep whose first run shows that none will give figures, which spares hours.
fn check_first(measured: &MeasuredRun, subject: &Subject) -> Result<()> {
    check_has_energy(&measured.report)?;
    let paths = || measured.report.regions.iter().map(|region| &region.path);
    match &subject.region {
        Some(path) if paths().next().is_none() => {
            bail!("the command marks no region `{path}`, nor any other: leave out --region")
        }
        Some(path) if !paths().any(|found| found == path) => {
            bail!("there is no region `{path}`: give --region one of {}", listed(paths().take(20)))
        }
        _ => Ok(()),
    }
}
