//! `pmlib doctor`

use std::fmt::Write;

use anyhow::Result;
use pmlib_core::Coverage;
use pmlib_core::internal::sensors::{FindingKind, Node, REAL_BACKENDS};
use pmlib_core::internal::settings::{Config, GpuChoice};
use pmlib_core::internal::time::seconds;
use pmlib_core::{Backend, Settings};
use serde::Serialize;

use crate::inspect::{Total, sharing};
use crate::output::{JsonOption, Style, escaped, listed, number};

/// Say what can be measured here, why the rest can't, and where figures could mislead
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib doctor                 on this machine
  srun -N1 pmlib doctor        on a compute node, as a job sees it")]
pub struct Args {
    #[command(flatten)]
    json: JsonOption,
}

/// All that `doctor` says. Its fields are the keys of the JSON.
#[derive(Serialize)]
struct Diagnosis {
    #[serde(flatten)]
    total: Total,
    sources: Vec<BackendStatus>,
    warnings: Vec<Advice>,
}

/// What one backend can read here, and why not more.
#[derive(Serialize)]
struct BackendStatus {
    backend: &'static str,
    /// `readable`, `partly readable`, `unreadable`, `absent` or `not chosen`.
    status: &'static str,
    sensors: Vec<SensorSummary>,
    problems: Vec<Advice>,
}

/// A sensor that can be read.
#[derive(Serialize)]
struct SensorSummary {
    description: String,
    period_seconds: f64,
    domains: Vec<String>,
}

/// A problem or a warning, and what to do about it.
#[derive(Serialize)]
struct Advice {
    message: String,
    cure: Option<String>,
}

impl Advice {
    fn new(message: impl Into<String>, cure: &str) -> Self {
        Self { message: message.into(), cure: Some(cure.to_owned()) }
    }
}

pub fn run(args: Args) -> Result<()> {
    let config = Settings::from_env()?.config;
    let node = Node::discover(&config);
    let backends = REAL_BACKENDS.iter().copied().chain(node.is_simulated().then_some(Backend::Sim));
    let diagnosis = Diagnosis {
        total: Total::of(&node, &config),
        sources: backends.map(|backend| source(&node, backend)).collect(),
        warnings: warnings(&node, &config),
    };
    args.json.emit(&diagnosis, || describe(&diagnosis))
}

fn source(node: &Node, backend: Backend) -> BackendStatus {
    let sensors: Vec<_> = (node.sensors.iter())
        .filter(|sensor| sensor.backend == backend && !sensor.domains.is_empty())
        .map(|sensor| SensorSummary {
            description: sensor.description.clone(),
            period_seconds: seconds(sensor.period),
            domains: sensor.domains.iter().map(|domain| domain.name.clone()).collect(),
        })
        .collect();
    let findings = || {
        node.findings.iter().filter(|it| it.backend == backend && it.kind != FindingKind::Caveat)
    };
    let has = |kind| findings().any(|finding| finding.kind == kind);
    let status = match (sensors.is_empty(), has(FindingKind::Unreadable)) {
        (false, false) => "readable",
        (false, true) => "partly readable",
        (true, true) => "unreadable",
        (true, false) if has(FindingKind::Absent) => "absent",
        (true, false) => "not chosen",
    };
    let problems = findings()
        .map(|it| Advice { message: it.message.clone(), cure: it.cure.clone() })
        .collect();
    BackendStatus { backend: backend.name(), status, sensors, problems }
}

fn warnings(node: &Node, config: &Config) -> Vec<Advice> {
    let caveats = node.findings.iter().filter(|finding| finding.kind == FindingKind::Caveat);
    let mut warnings: Vec<_> =
        caveats.map(|it| Advice { message: it.message.clone(), cure: it.cure.clone() }).collect();
    if node.coverage.is_none() {
        return warnings;
    }
    if node.coverage == Some(Coverage::Parts) {
        warnings.push(Advice::new(
            "the total is only a sum of parts, and leaves out the rest of the node, such as its \
             network cards, fans and supply losses",
            "Don't compare it with whole-node figures, and name its parts when you publish it.",
        ));
    }
    let signs = sharing::signs();
    if !signs.is_empty() {
        warnings.push(Advice::new(
            format!("the node may be shared: {}", listed(signs)),
            "The sensors count every job's energy. Ask for whole nodes: sbatch --exclusive.",
        ));
    }
    warnings.extend(foreign_gpus(node, config));
    warnings
}

/// GPUs that are measured although `CUDA_VISIBLE_DEVICES` or its like hides them from the job.
fn foreign_gpus(node: &Node, config: &Config) -> Option<Advice> {
    let gpus = |node: &Node| -> Vec<String> {
        let domains = node.sensors.iter().filter_map(|sensor| sensor.domains.first());
        domains.map(|domain| domain.name.clone()).filter(|name| name.starts_with("gpu")).collect()
    };
    let as_visible = |name: &str| match name {
        "PMLIB_GPUS" => Some("visible".into()),
        _ => std::env::var_os(name),
    };
    let visible = Config::from_lookup(as_visible).ok()?.gpus;
    let mut foreign = gpus(node);
    if visible == GpuChoice::All || foreign.is_empty() {
        return None;
    }
    let own = Node::discover(&Config { gpus: visible, ..config.clone() });
    if config.gpus == GpuChoice::All
        && let Some(finding) = own.unclear_gpu_choice()
    {
        let message = format!("some GPUs may not be this job's: {}", finding.message);
        return Some(Advice::new(message, "Name the job's GPUs by UUID in PMLIB_GPUS."));
    }
    foreign.retain(|gpu| !gpus(&own).contains(gpu));
    if foreign.is_empty() {
        return None;
    }
    let what = "GPUs that are not this job's (not in CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES) are measured";
    let cure = "Set PMLIB_GPUS=visible to leave them out. A whole-node sensor still counts them.";
    Some(Advice::new(format!("{what}: {}", listed(foreign)), cure))
}

fn describe(diagnosis: &Diagnosis) -> String {
    let stdout = std::io::stdout();
    let mut text = String::new();
    let advise = |text: &mut String, lead: &str, advice: &Advice| {
        let _ = writeln!(text, "{lead}{}", escaped(&advice.message));
        for line in advice.cure.iter().flat_map(|cure| cure.lines()) {
            let _ = writeln!(text, "    {}", escaped(line));
        }
    };
    for source in &diagnosis.sources {
        let style = match source.status {
            "readable" => Style::Green,
            "partly readable" => Style::Yellow,
            "unreadable" => Style::Red,
            _ => Style::Bold,
        };
        let _ = writeln!(text, "{}: {}", source.backend, style.on(&stdout, source.status));
        for SensorSummary { description, period_seconds, domains } in &source.sensors {
            let period = number::seconds(*period_seconds);
            let line = format!("{description}, every {period}: {}", domains.join(", "));
            let _ = writeln!(text, "  {}", escaped(&line));
        }
        source.problems.iter().for_each(|problem| advise(&mut text, "  ", problem));
    }
    let _ = write!(text, "\n{}", diagnosis.total.describe());
    if diagnosis.total.coverage.is_none() {
        text += "To try pmlib all the same, PMLIB_BACKENDS=sim gives a simulated node.\n";
    }
    let lead = format!("\n{} ", Style::Yellow.on(&stdout, "warning:"));
    diagnosis.warnings.iter().for_each(|warning| advise(&mut text, &lead, warning));
    text
}
