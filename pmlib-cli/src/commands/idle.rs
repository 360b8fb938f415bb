//! `pmlib idle`

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::arguments::duration;
use crate::output::number::{self, or_unknown, significant};
use crate::output::{JsonOption, Progress, Table};
use crate::study::idle::{Baseline, Level};
use crate::study::note_lines;
use crate::study::watch::{Watch, measurable_node};

/// A node whose cores were busy for more than this share of the time wasn't idle.
const QUIET: f64 = 0.05;

/// Measure what each domain of this node draws when it does nothing
#[derive(clap::Args)]
#[command(after_help = "\
Example, which splits a job's energy into its idle and dynamic parts:
  pmlib idle --json idle.json
  pmlib report energy --idle idle.json")]
pub struct Args {
    /// How long to measure
    #[arg(long, visible_alias = "seconds", value_name = "TIME", default_value = "10s", value_parser = duration)]
    duration: Duration,
    #[command(flatten)]
    json: JsonOption,
}

pub fn run(args: Args) -> Result<()> {
    measurable_node()?;
    let (watch, before) = (Watch::start(None, "pmlib idle")?, processor_ticks());
    let (started, mut progress) = (Instant::now(), Progress::default());
    while let Some(left) = args.duration.checked_sub(started.elapsed()) {
        progress
            .update("measuring the idle node", started.elapsed().div_duration_f64(args.duration));
        std::thread::sleep(left.min(Duration::from_secs(1)));
    }
    drop(progress);
    let busy =
        before.zip(processor_ticks()).map(|(from, to)| 1.0 - (to.1 - from.1) / (to.0 - from.0));
    let mut baseline = Baseline::of(&watch.finish()?);
    let watts = baseline
        .total
        .watts
        .context("the node's total was not resolved: give a longer --duration")?;

    baseline.busy_share = busy.filter(|&share| share > QUIET);
    let busy = baseline.busy_share.map(number::percent);
    baseline.notes.extend(
        busy.iter().map(|share| format!("The node was not idle: its cores were {share} busy.")),
    );
    let advice = match (busy, &args.json.path) {
        (Some(_), _) => "measure again on a node that runs nothing else".to_owned(),
        (None, path) => format!(
            "take {} as this node's baseline. `pmlib report DIR --idle {}` splits a job's energy by it{}",
            number::watts(watts),
            path.as_ref().map_or("FILE".into(), |path| path.to_string_lossy()),
            if path.is_some() { "" } else { ", once --json FILE has saved it" }
        ),
    };
    args.json.emit(&baseline, || {
        format!(
            "{}\n{}\nRecommendation: {advice}.\n",
            table(&baseline),
            note_lines(&baseline.notes)
        )
    })
}

fn table(baseline: &Baseline) -> Table {
    let mut table = Table::new(&["domain", "inside", ">idle W", ">low", ">high"]);
    let domains = baseline.domains.iter().map(|it| (&*it.name, it.inside.as_deref(), it.level));
    for (name, inside, Level { watts, low_watts, high_watts }) in
        domains.chain([("total", None, baseline.total)])
    {
        let figures =
            [watts, low_watts, high_watts].map(|it| or_unknown(it, |watts| significant(watts, 4)));
        table.row([name, inside.unwrap_or(""), &figures[0], &figures[1], &figures[2]]);
    }
    table
}

/// All of the cores' time since boot, and the part of it that they spent idle or waiting.
fn processor_ticks() -> Option<(f64, f64)> {
    let stat = std::fs::read_to_string("/proc/stat").ok()?;
    let words = stat.lines().next()?.split_whitespace().skip(1).take(7);
    let ticks: Vec<f64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    Some((ticks.iter().sum(), ticks.get(3)? + ticks.get(4)?))
}
