//! Describes the process and the conditions that it runs under.

use std::sync::Arc;
use std::time::Duration;

use crate::annotations::Annotations;
use crate::backend::label;
use crate::host::identity::{allowed_cores, boot_id, host_name, program_name};
use crate::host::procfs::{arguments, pid_namespace};
use crate::host::timed_thread::in_background;
use crate::launch::Launch;
use crate::node::{Finding, FindingKind, Node};
use crate::process::{Header, Role};
use crate::sensor::Quantity;
use crate::settings::Config;

/// Who is measuring, and on whose behalf.
#[derive(Debug, Clone, Default)]
pub struct Purpose {
    pub role: Role,
    pub launch: Launch,
    /// The measured program's name, if it isn't this one.
    pub program: Option<String>,
    /// Its command line, if that isn't this process's.
    pub command: Vec<String>,
    /// The same in the ranks of one MPI communicator, and otherwise 0.
    pub team: u64,
    pub annotations: Annotations,
}

/// For the power caps and the frequency settings, which a report can do without.
const TIMEOUT: Duration = Duration::from_secs(1);
/// Each process records its command, so a long one is cut.
const LONGEST_COMMAND: usize = 1000;
const FREQUENCY_FILES: [&str; 5] = [
    "scaling_driver",
    "scaling_governor",
    "scaling_min_freq",
    "scaling_max_freq",
    "scaling_setspeed",
];

/// The header, but for the streams, the group and the start. `token` names the run of a plain
/// command.
pub fn describe(node: &Arc<Node>, config: &Config, purpose: Purpose, token: u64) -> Header {
    let (own_node, own_config, cores) = (node.clone(), config.clone(), allowed_cores());
    let read = move || Ok((power_caps(&own_node), cpu_frequency(&own_config, &cores)));
    let (power_caps, cpu_frequency) = in_background(TIMEOUT, read).unwrap_or_default();
    let command = if purpose.role == Role::Instrumented { arguments() } else { purpose.command };
    Header {
        command: shell_line(&command),
        pid_namespace: pid_namespace(),
        run: purpose.launch.run.clone().unwrap_or_else(|| purpose.launch.name_run(token)),
        host: host_name(),
        boot: boot_id(),
        pid: std::process::id().into(),
        rank: purpose.launch.rank,
        extent: purpose.launch.extent,
        role: purpose.role,
        annotations: purpose.annotations,
        program: purpose.program.unwrap_or_else(program_name),
        sysroot: config.sysroot.as_ref().map(|root| root.display().to_string()),
        simulated: node.is_simulated(),
        coverage: node.coverage,
        partial: node.partial,
        power_caps,
        cpu_frequency,
        notes: notes(node),
        ..Header::default()
    }
}

fn shell_line(words: &[String]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=/.,:@%".contains(c);
    let quoted = |word: &String| {
        if !word.is_empty() && word.chars().all(is_plain) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    let line = words.iter().map(quoted).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST_COMMAND) {
        Some((at, _)) => format!("{}...", &line[..at]),
        None => line,
    }
}

fn notes(node: &Node) -> Vec<String> {
    let of_kind =
        |kind| node.findings.iter().filter(move |finding: &&Finding| finding.kind == kind);
    let unreadable = of_kind(FindingKind::Unreadable)
        .map(|it| format!("{}; `pmlib doctor` shows the cure", it.message));
    let mut notes: Vec<_> = unreadable
        .take(4)
        .chain(of_kind(FindingKind::Caveat).map(|it| it.message.clone()))
        .collect();
    if node.coverage.is_none() {
        let tried: String = of_kind(FindingKind::Absent)
            .map(|it| format!("{}: {}; ", it.backend, it.message))
            .collect();
        notes.insert(
            0,
            format!(
                "no energy could be measured. {tried}PMLIB_BACKENDS=sim gives a simulated node"
            ),
        );
    }
    notes
}

fn power_caps(node: &Node) -> Vec<(String, f64)> {
    let caps = node
        .sensors
        .iter()
        .flat_map(|sensor| &sensor.channels)
        .filter(|it| it.quantity == Quantity::PowerCap);
    let watts = caps.filter_map(|cap| {
        Some((
            cap.name.clone(),
            cap.reader.read().ok()?.count as f64 * cap.micros_per_count as f64 / 1e6,
        ))
    });
    watts.filter(|&(_, watts)| watts > 0.0).collect()
}

/// The settings of our first and last core only: reading hundreds would delay the job's start.
fn cpu_frequency(config: &Config, cores: &[usize]) -> Vec<(String, String)> {
    let folder = |core: &usize| config.path(&format!("/sys/devices/system/cpu/cpu{core}/cpufreq"));
    let mut folders: Vec<_> = [cores.first(), cores.last()]
        .into_iter()
        .flatten()
        .map(folder)
        .filter(|it| it.is_dir())
        .collect();
    if folders.is_empty() {
        folders.push(folder(&0));
    }
    let setting = |file: &str| {
        let texts = folders.iter().filter_map(|folder| label(folder.join(file)));
        let mut values: Vec<_> = texts.filter(|text| !text.starts_with('<')).collect();
        values.dedup();
        (!values.is_empty()).then(|| (file.to_owned(), values.join(" and ")))
    };
    FREQUENCY_FILES.into_iter().filter_map(setting).collect()
}
