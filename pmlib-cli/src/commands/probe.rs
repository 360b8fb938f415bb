//! `pmlib probe`

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use pmlib_core::internal::sensors::{Limits, Probed, Sensor};
use pmlib_core::internal::time::seconds;
use serde_json::{Value, json};

use crate::arguments::duration;
use crate::output::number::{self, or_unknown};
use crate::output::{Table, listed};
use crate::page::Plot;
use crate::study::findings::{Drawing, Findings, Outputs, SIMULATED};
use crate::study::monitor::{NodeMonitor, measurable_node};
use crate::study::probe::{
    PolledSensor, RESOLVED, StepsSeen, Wave, find_responses, run_wave, update_period,
};

/// Find each sensor's real update period, delay and smoothing, and the shortest phase it resolves
///
/// It loads every core that it may use in bursts that get shorter, and then in random ones, for
/// about 50 s. Run it on a node that is otherwise idle.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib probe
  pmlib probe --longest 20s --shortest 5s -o bursts    then: pmlib import --align-to bursts")]
pub struct Args {
    /// The first phases' length, which is then halved again and again
    #[arg(long, value_name = "TIME", default_value = "1.6s", value_parser = duration)]
    longest: Duration,
    /// Stop before the phases get shorter than this
    #[arg(long, value_name = "TIME", default_value = "3ms", value_parser = duration)]
    shortest: Duration,
    /// Keep a recording of the bursts, to align an external meter's log to
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

/// The random phases last as long as the wave, but no longer than the greater of this many seconds
/// and `RANDOM_PHASES` times their longest phase.
const RANDOM_SECONDS: f64 = 25.0;
const RANDOM_PHASES: f64 = 60.0;
const UNTRIED: &str = "doesn't follow the load";

/// What the probe found out about one sensor.
struct SensorResult<'a> {
    sensor: &'a Sensor,
    domain: String,
    period: Option<f64>,
    /// It changed at most polls, so it may update faster still.
    outran_polls: bool,
    seen: StepsSeen,
    /// Its delay, window and lag, or why they are unknown.
    probed: Result<Probed, &'static str>,
}

impl<'a> SensorResult<'a> {
    fn of(sensor: &'a Sensor, polled: PolledSensor, wave: &Wave) -> Self {
        let period = update_period(&polled.changes);
        Self {
            sensor,
            period,
            outran_polls: polled.changes.len() * 10 > polled.polls * 8,
            seen: StepsSeen::of(&polled.trace, period.unwrap_or(seconds(sensor.period)), wave),
            domain: polled.domain,
            probed: Err(UNTRIED),
        }
    }

    fn to_json(&self, wave: &Wave) -> Value {
        let phases = wave.stages.iter().zip(&self.seen.shares);
        let phases = phases.map(|(stage, share)| json!({"seconds": stage.phase, "share": share}));
        let limits = |of: fn(&Probed) -> Limits| {
            let Limits { least, usual, most } = of(self.probed.as_ref().ok()?);
            Some(json!({"seconds": seconds(usual), "low": seconds(least), "high": seconds(most)}))
        };
        json!({
            "sensor": self.sensor.id,
            "domain": self.domain,
            "stated_period_seconds": seconds(self.sensor.period),
            "period_seconds": self.period,
            "may_be_faster": self.outran_polls,
            "delay": limits(|it| it.delay),
        "window": limits(|it| it.window),
        "lag": limits(|it| it.lag),
            "step_watts": self.seen.step_watts,
            "shortest_phase_seconds": self.seen.shortest_phase,
            "phases": phases.collect::<Vec<_>>(),
        })
    }

    /// A note on why its shortest phase, or else its response, is unknown.
    fn why_unknown(&self, wave: &Wave) -> Option<String> {
        let is_slow = !wave.shows_full_step(self.period.unwrap_or(seconds(self.sensor.period)));
        let cause = match self.seen {
            StepsSeen { shortest_phase: Some(_), .. } => self.probed.as_ref().err()?,
            StepsSeen { step_watts: None, .. } if !is_slow => {
                "doesn't follow the load: it measures something other than the processor, or the \
                 node is busy"
            }
            _ if is_slow => "is too slow for these phases: give a larger --longest",
            _ => "follows even the longest phases poorly: use an idle node, or a larger --longest",
        };
        Some(format!("{} {cause}.", self.domain))
    }
}

pub fn run(args: Args) -> Result<()> {
    ensure!(args.shortest >= Duration::from_millis(1), "--shortest must be 1ms or more");
    ensure!(args.longest >= args.shortest, "--longest must be at least as long as --shortest");
    let node = Arc::new(measurable_node()?);
    let wave = Wave::new(args.longest.as_secs_f64(), args.shortest.as_secs_f64());
    let monitor =
        args.output.map(|folder| NodeMonitor::start(Some(&folder), "pmlib probe")).transpose()?;
    let polled = run_wave(&wave, &node.sensors);
    let recorded = monitor.map(NodeMonitor::finish).transpose();
    let mut rows: Vec<_> = node
        .sensors
        .iter()
        .zip(polled)
        .map(|(sensor, it)| SensorResult::of(sensor, it, &wave))
        .collect();
    if rows.iter().any(|row| row.seen.step_watts.is_some()) {
        let longest = args.longest.as_secs_f64() / 4.0;
        let duration = wave.end.min(RANDOM_SECONDS.max(RANDOM_PHASES * longest));
        for (row, probed) in rows.iter_mut().zip(find_responses(node.clone(), longest, duration)) {
            row.probed = if row.seen.step_watts.is_some() { probed } else { Err(UNTRIED) };
        }
    }
    rows.retain(|row| !row.domain.is_empty());
    let found = rows.iter().filter_map(|row| Some(row.probed.as_ref().ok()?.to_string()));
    let setting = found.reduce(|all, next| format!("{all}, {next}"));

    let mut notes: Vec<_> = rows.iter().filter_map(|it| it.why_unknown(&wave)).collect();
    notes.push(format!(
        "A phase is resolved if {}% of the step from idle to busy is seen.",
        RESOLVED * 100.0
    ));
    notes.extend(node.is_simulated().then(|| SIMULATED.to_owned()));
    let figures = json!({
        "simulated": node.is_simulated(),
        "sensors": rows.iter().map(|it| it.to_json(&wave)).collect::<Vec<_>>(),
        "pmlib_probe": setting,
        "notes": notes,
    });
    let (tables, mut recommendation) = (tables(&rows, &wave), recommendation(&rows));
    if let Some(setting) = setting {
        recommendation += &format!(" For regular loops: export PMLIB_PROBE='{setting}'");
    }
    args.outputs.emit(&figures, &Findings { tables, notes, recommendation }, || {
        Drawing::new("What the sensors can follow", [plot(&rows, &wave)])
    })?;
    recorded.map(drop)
}

fn plot(rows: &[SensorResult], wave: &Wave) -> Plot {
    let plot = Plot::new("Share of the step from idle to busy that is seen", "Phase", "Percent")
        .categories(wave.stages.iter().map(|stage| number::seconds(stage.phase)))
        .starting_at_zero()
        .line("resolved", [0, wave.stages.len() - 1].map(|at| (at as f64, RESOLVED * 100.0)));
    rows.iter().fold(plot, |plot, it| {
        let shares = it.seen.shares.iter().enumerate();
        plot.line(&it.domain, shares.filter_map(|(at, &share)| Some((at as f64, share? * 100.0))))
    })
}

fn tables(rows: &[SensorResult], wave: &Wave) -> Vec<Table> {
    let mut sensors = Table::new(&[
        "sensor",
        "domain",
        ">stated period",
        ">real period",
        ">step",
        ">shortest phase",
    ]);
    for it in rows {
        let at_most = if it.outran_polls { "at most " } else { "" };
        sensors.row([
            it.sensor.description.clone(),
            it.domain.clone(),
            number::seconds(seconds(it.sensor.period)),
            or_unknown(it.period, |period| format!("{at_most}{}", number::seconds(period))),
            or_unknown(it.seen.step_watts, number::watts),
            or_unknown(it.seen.shortest_phase, number::seconds),
        ]);
    }
    let following: Vec<_> = rows.iter().filter(|it| it.seen.step_watts.is_some()).collect();
    if following.is_empty() {
        return vec![sensors];
    }
    let mut responses = Table::new(&["domain", ">delay", ">window", ">lag"]);
    for row in &following {
        let limits =
            row.probed.as_ref().map_or([None; 3], |it| [it.delay, it.window, it.lag].map(Some));
        let cell = |Limits { least, usual, most }: Limits| {
            let error = (usual - least).max(most - usual);
            format!("{:.1} +-{:.1} ms", 1e3 * seconds(usual), 1e3 * seconds(error))
        };
        responses
            .row([row.domain.clone()].into_iter().chain(limits.map(|it| or_unknown(it, cell))));
    }
    let names = following.iter().map(|it| format!(">step seen by {}", it.domain));
    let mut shares =
        Table::new(&[">phase".to_owned()].into_iter().chain(names).collect::<Vec<_>>());
    for (index, stage) in wave.stages.iter().enumerate() {
        let cells = following.iter().map(|it| or_unknown(it.seen.shares[index], number::percent));
        shares.row([number::seconds(stage.phase)].into_iter().chain(cells));
    }
    vec![sensors, responses, shares]
}

fn recommendation(rows: &[SensorResult]) -> String {
    let counted = rows.iter().filter(|it| it.sensor.domains.iter().any(|domain| domain.in_total));
    let Some(phase) = counted.clone().filter_map(|it| it.seen.shortest_phase).reduce(f64::max)
    else {
        return "No recommendation: no sensor in the node's total resolved a phase.".to_owned();
    };
    let untried = counted.filter(|it| it.seen.shortest_phase.is_none());
    let caveat = match &*listed(untried.map(|it| &it.domain)) {
        "" => String::new(),
        names => format!(" The total also has {names}, which may need longer."),
    };
    format!(
        "Recommendation: mark phases of {} or longer. Shorter ones need many calls.{caveat}",
        number::seconds(phase)
    )
}
