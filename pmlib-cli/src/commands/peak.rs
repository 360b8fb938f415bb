//! `pmlib peak`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use pmlib_core::internal::{host_name, summarise};
use pmlib_core::region::Flags;
use serde::Serialize;
use serde_json::json;

use crate::arguments::{duration, not_negative, percent};
use crate::output::number::{self, or_unknown};
use crate::output::{self, JsonOption, Progress, Table};
use crate::recordings::Recordings;
use crate::study::launch::{Ending, Launcher, THIS_NODE};
use crate::study::plots::{self, Findings, HtmlOption};
use crate::study::power::{Power, Rise, WINDOW, stop_point};
use crate::study::recorded::{Measured, check_has_energy, power_of};
use crate::study::workspace::{self, Workspace};
use crate::study::{SIMULATED, note_lines, with_verdict};

/// Find a job's peak power, and how little of a run is enough to find it on other core counts
///
/// DIR holds a whole run on all cores. Peak power is the largest mean over 0.1 s, summed over nodes. The stop point is where the peak
/// so far first comes within the inaccuracy of the sampled part's peak. With --cores, the command
/// is run at each count and stopped at that share of its expected run time.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib peak energy --sample 40 --inaccuracy 3
  pmlib peak energy --sample 40 --inaccuracy 3 --cores 32=10min,16=19min -- ./app --threads {}")]
pub struct Args {
    #[command(flatten)]
    recordings: Recordings,
    /// The share of the run to look at, in percent
    #[arg(long, value_name = "K", default_value = "100", value_parser = percent)]
    sample: f64,
    /// By how many percent the peak at the stop point may fall short
    #[arg(long, value_name = "A", default_value = "3", value_parser = inaccuracy)]
    inaccuracy: f64,
    /// Other core counts, each with its expected run time
    #[arg(long, value_name = "N=TIME", value_delimiter = ',', value_parser = cores, requires = "command")]
    cores: Vec<(String, Duration)>,
    /// Also make each run in full, and show the shortened run's error
    #[arg(long, requires = "cores")]
    check: bool,
    /// The folder for these runs [default: pmlib-peak-N]
    #[arg(short, long, value_name = "DIR", requires = "cores")]
    output: Option<PathBuf>,
    #[command(flatten)]
    json: JsonOption,
    #[command(flatten)]
    html: HtmlOption,
    /// The command, with {} for the core count
    #[arg(last = true, value_name = "CMD", requires = "cores")]
    command: Vec<OsString>,
}

fn inaccuracy(text: &str) -> Result<f64, String> {
    let value = not_negative(text.trim_end_matches('%')).ok().filter(|&value| value <= 100.0);
    value.ok_or_else(|| "expected a percentage from 0 to 100".to_owned())
}

fn cores(text: &str) -> Result<(String, Duration), String> {
    let (count, time) =
        text.split_once('=').ok_or("expected a count and a run time, such as 16=90s")?;
    Ok((count.trim().to_owned(), duration(time)?))
}

#[derive(Serialize)]
struct ShortRun {
    cores: String,
    expected_seconds: f64,
    seconds: Option<f64>,
    saved_seconds: Option<f64>,
    peak_watts: Option<f64>,
    full_peak_watts: Option<f64>,
    /// The shortened run's peak against the full run's.
    error_percent: Option<f64>,
}

pub fn run(args: Args) -> Result<()> {
    let run = args.recordings.open()?;
    let report = summarise(&run)?.report();
    check_has_energy(&report)?;
    let power = power_of(&run, report.seconds)?;
    let rises = power.rises(args.sample);
    let (Some(&sampled), Some(stop), Some(whole)) =
        (rises.last(), stop_point(&rises, args.inaccuracy), power.peak())
    else {
        bail!(
            "the first {}% of a run of {} is too short for the sensor to show a peak: give a larger --sample",
            args.sample,
            number::seconds(report.seconds)
        );
    };

    let mut notes = Vec::new();
    notes.extend(report.simulated.then(|| SIMULATED.to_owned()));
    if report.energy.flags.has(Flags::INCOMPLETE | Flags::PARTIAL) {
        notes.push("Part of the run was not measured, so the true peak may be higher.".to_owned());
    }
    if power.spacing() > 1.5 * WINDOW {
        notes.push(format!(
            "The samples are {} apart, so a shorter peak is flattened.",
            number::seconds(power.spacing())
        ));
    }
    let runs = if args.cores.is_empty() {
        Vec::new()
    } else {
        shortened_runs(&args, &power, stop, &mut notes)?
    };
    let figures = json!({
        "simulated": report.simulated,
        "seconds": report.seconds,
        "peak_watts": sampled.watts,
        "stop_percent": stop.percent,
        "stop_watts": stop.watts,
        "whole_run_peak_watts": whole.watts,
        "runs": runs,
        "notes": notes,
    });
    let parts = [
        ("to the stop point".to_owned(), stop),
        (format!("first {}%", args.sample), sampled),
        ("whole run".to_owned(), whole),
    ];
    let verdict =
        format!("{}\n{}\n", note_lines(&notes), recommendation(&args, stop, sampled, whole));
    let mut tables = vec![parts_table(&parts, whole)];
    tables.extend((!runs.is_empty()).then(|| runs_table(&runs)));
    args.json.emit(&figures, || with_verdict(&tables, &verdict))?;
    let title = format!("Peak power of {}", report.program);
    args.html.write(|| Findings {
        title,
        plots: vec![plots::of_power(&power, stop, sampled)],
        tables,
        verdict,
    })?;
    ensure!(
        runs.is_empty() || runs.iter().any(|run| run.peak_watts.is_some()),
        "no shortened run gave a peak.\n{}",
        notes.join("\n")
    );
    Ok(())
}

fn shortened_runs(
    args: &Args,
    power: &Power,
    stop: Rise,
    notes: &mut Vec<String>,
) -> Result<Vec<ShortRun>> {
    let launcher = Launcher::new(&args.command)?;
    let workspace = Workspace::open("peak", args.output.as_deref(), &args.command)?;
    let mut runs = Vec::new();
    for (cores, expected) in &args.cores {
        let mut measure = |kind: &str, limit: Option<Duration>| -> Result<Option<(f64, f64)>> {
            let (folder, length) = (workspace.run_folder(cores, kind), limit.unwrap_or(*expected));
            output::note(format_args!(
                "{kind} run on {cores} cores, for about {}",
                number::seconds(length.as_secs_f64())
            ));
            workspace::clear(&folder)?;
            let (started, mut progress) = (Instant::now(), Progress::default());
            let tick = || {
                progress.redraw(
                    format_args!("of the {kind} run"),
                    started.elapsed().div_duration_f64(length),
                )
            };
            let found = match launcher.run(cores, &folder, limit, tick)? {
                Ending::Failed(how) => Err(anyhow::anyhow!(how)),
                Ending::Succeeded | Ending::Stopped => seconds_and_peak(&folder),
            };
            let failure = |error: &anyhow::Error| {
                format!(
                    "The {kind} run on {cores} cores failed: {error:#}. See {}.",
                    folder.display()
                )
            };
            Ok(found.inspect_err(|error| notes.push(failure(error))).ok())
        };
        // The sensor needs a whole sample of the last phase, and the sampler a few to learn their timing.
        let sample = Duration::from_secs_f64(power.spacing().max(WINDOW));
        let limit = (expected.mul_f64(stop.percent / 100.0) + 2 * sample).max(10 * sample);
        let short = measure("shortened", Some(limit))?;
        let full_peak_watts =
            if args.check { measure("full", None)?.map(|(_, watts)| watts) } else { None };
        let (seconds, peak_watts) = short.unzip();
        runs.push(ShortRun {
            cores: cores.clone(),
            expected_seconds: expected.as_secs_f64(),
            seconds,
            saved_seconds: seconds.map(|seconds| (expected.as_secs_f64() - seconds).max(0.0)),
            peak_watts,
            full_peak_watts,
            error_percent: peak_watts
                .zip(full_peak_watts)
                .map(|(short, full)| (short / full - 1.0) * 100.0),
        });
    }
    workspace::mark_finished(&workspace.folder)?;
    notes.push(format!("The runs are in {}.", workspace.folder.display()));
    Ok(runs)
}

fn seconds_and_peak(folder: &Path) -> Result<(f64, f64)> {
    let mut measured = Measured::read(folder)?;
    // A program that is stopped loses the end of its own recording, where the peak is.
    if measured.report.energy.flags.has(Flags::INCOMPLETE) {
        let is_here = matches!(&measured.report.nodes[..], [node] if node.host == host_name());
        ensure!(is_here, "its recording is incomplete; start the program with `pmlib run --`");
        measured = Measured::read(&folder.join(THIS_NODE))?;
    }
    let Measured { run, report, .. } = measured;
    check_has_energy(&report)?;
    let measured = report.nodes.iter().filter(|node| node.energy.covered_seconds > 0.0).count();
    ensure!(
        measured == report.node_count,
        "{measured} of {} nodes were measured",
        report.node_count
    );
    let peak = power_of(&run, report.seconds)?.peak().context("it was too short to show a peak")?;
    Ok((report.seconds, peak.watts))
}

fn parts_table(parts: &[(String, Rise)], whole: Rise) -> Table {
    let mut table = Table::new(&["part of the run", ">peak", ">reached at", ">against whole run"]);
    for (name, rise) in parts {
        let (at, error) =
            (number::percent(rise.percent / 100.0), number::change(rise.watts / whole.watts));
        table.row([name, &number::watts(rise.watts), &at, &error]);
    }
    table
}

fn runs_table(runs: &[ShortRun]) -> Table {
    let mut table =
        Table::new(&["cores", ">ran for", ">time saved", ">peak", ">full run's peak", ">error"]);
    for run in runs {
        let saved = |saved| {
            format!(
                "{} ({})",
                number::seconds(saved),
                number::percent(saved / run.expected_seconds)
            )
        };
        table.row([
            run.cores.clone(),
            or_unknown(run.seconds, number::seconds),
            or_unknown(run.saved_seconds, saved),
            or_unknown(run.peak_watts, number::watts),
            or_unknown(run.full_peak_watts, number::watts),
            or_unknown(run.error_percent, |percent| number::change(1.0 + percent / 100.0)),
        ]);
    }
    table
}

fn recommendation(args: &Args, stop: Rise, sampled: Rise, whole: Rise) -> String {
    let budget = format!("Recommendation: allow {} for this job.", number::watts(whole.watts));
    if (1.0 - sampled.watts / whole.watts) * 100.0 > args.inaccuracy {
        let needed = whole.percent.ceil();
        return format!(
            "{budget} Its peak comes after the part that was sampled: give --sample {needed} or more."
        );
    }
    format!("{budget} On other core counts, profile the first {:.1}% of the run.", stop.percent)
}
