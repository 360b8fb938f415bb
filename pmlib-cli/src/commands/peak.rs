//! `pmlib peak`

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pmlib_core::internal::power::Peak;
use pmlib_core::internal::recording::summarise;
use pmlib_core::internal::report::Report;
use pmlib_core::internal::time::seconds;
use pmlib_core::region::Flags;
use serde_json::json;

use crate::arguments::{duration, not_negative, percent};
use crate::output::Table;
use crate::output::number::{self, or_unknown};
use crate::recordings::Recordings;
use crate::study::findings::{Drawing, Findings, Outputs, SIMULATED};
use crate::study::plots;
use crate::study::power::{PowerHistory, PowerPoint, stop_point};
use crate::study::recorded::check_has_energy;
use crate::study::short_runs::{Profiler, ShortRun};

/// Find a job's peak power, and how little of a run is enough to find it on other core counts
///
/// DIR holds a whole run on all cores. Peak power is the largest mean over 0.1 s, summed over
/// nodes, as in the report. The stop point is where the peak so far first comes within the inaccuracy
/// of the sampled part's peak. With --cores, the command is run at each count and stopped at that share of its
/// expected run time.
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
    outputs: Outputs,
    /// The command, with {} for the core count
    #[arg(last = true, value_name = "CMD", requires = "cores")]
    command: Vec<OsString>,
}

fn inaccuracy(text: &str) -> Result<f64, String> {
    let value = not_negative(text.trim_end_matches('%')).ok().filter(|&value| value <= 100.0);
    value.ok_or_else(|| "expected a percentage from 0 to 100".to_owned())
}

fn cores(text: &str) -> Result<(String, Duration), String> {
    let pair = text.split_once('=').filter(|(count, _)| !count.trim().is_empty());
    let (count, time) = pair.ok_or("expected a count and a run time, such as 16=90s")?;
    Ok((count.trim().to_owned(), duration(time)?))
}

pub fn run(args: Args) -> Result<()> {
    let run = args.recordings.open()?;
    let report = summarise(&run)?.report();
    check_has_energy(&report)?;
    let peak = report.peak.with_context(|| {
        format!(
            "a run of {} is too short, or has too many gaps, to show a peak: record a longer run",
            number::seconds(report.seconds)
        )
    })?;
    let power = PowerHistory::of(&run, peak, report.seconds)?;
    let rises = power.rises(args.sample);
    let (Some(&sampled), Some(stop), Some(&whole)) =
        (rises.last(), stop_point(rises, args.inaccuracy), power.rises(100.0).last())
    else {
        bail!(
            "the first {}% of a run of {} is too short, or has too many gaps, to show a peak: \
             give a larger --sample, or record a longer run",
            args.sample,
            number::seconds(report.seconds)
        );
    };

    let mut notes = caveats(&report, peak, power.spacing);
    let (mut runs, mut simulated) = (Vec::new(), report.simulated);
    if !args.cores.is_empty() {
        let mut profiler = Profiler::new(&args.command, args.output.as_deref(), power.spacing)?;
        for (cores, expected) in &args.cores {
            runs.push(profiler.run(cores, *expected, stop.percent, args.check)?);
        }
        simulated |= profiler.simulated;
        notes.extend(profiler.finish()?);
    }
    notes.extend(simulated.then(|| SIMULATED.to_owned()));
    let figures = json!({
        "simulated": simulated,
        "seconds": report.seconds,
        "peak_watts": sampled.watts,
        "peak_window_seconds": seconds(peak.window),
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
    let mut tables = vec![parts_table(&parts, whole)];
    if !runs.is_empty() {
        tables.push(runs_table(&runs));
    }
    let recommendation = recommendation(&args, stop, sampled, whole);
    let findings = Findings { tables, notes, recommendation };
    args.outputs.emit(&figures, &findings, || {
        let title = format!("Peak power of {}", report.program);
        Drawing::new(title, [plots::of_power(&power, stop, sampled)])
    })?;
    ensure!(
        runs.is_empty() || runs.iter().any(|run| run.peak_watts.is_some()),
        "no shortened run gave a peak: the notes say why"
    );
    Ok(())
}

/// Why the true peak may be higher than the one found. `spacing` is in seconds.
fn caveats(report: &Report, peak: Peak, spacing: f64) -> Vec<String> {
    let mut notes = Vec::new();
    if report.energy.flags.has(Flags::INCOMPLETE | Flags::PARTIAL) {
        notes.push("Part of the run was not measured, so the true peak may be higher.".to_owned());
    }
    if let Some(window) = peak.longer_window() {
        notes.push(format!("Each peak is a mean over {window}, so a shorter one is flattened."));
    }
    if spacing > 1.5 * seconds(peak.window) {
        let spacing = number::seconds(spacing);
        notes.push(format!("The samples are {spacing} apart, so a shorter peak is flattened."));
    }
    notes
}

fn parts_table(parts: &[(String, PowerPoint)], whole: PowerPoint) -> Table {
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

fn recommendation(args: &Args, stop: PowerPoint, sampled: PowerPoint, whole: PowerPoint) -> String {
    let budget = format!("Recommendation: allow {} for this job.", number::watts(whole.watts));
    if (1.0 - sampled.watts / whole.watts) * 100.0 > args.inaccuracy {
        let needed = whole.percent.ceil();
        return format!(
            "{budget} Its peak comes after the part that was sampled: give --sample {needed} or more."
        );
    }
    format!("{budget} On other core counts, profile the first {:.1}% of the run.", stop.percent)
}
