//! Splits a log's rows by the columns that tell devices, hosts or events apart.

use anyhow::{Result, bail, ensure};

use super::LogOptions;
use super::choice::Choice;
use super::evidence::{Evidence, Verdict};
use super::labels::{Hint, Labels};
use super::polls::Polls;
use super::rows::Rows;
use crate::output::{listed, some_of};
use crate::table::{Heading, Tool, quoted};

/// The rows of one device, host or event: those that have the same labels.
#[derive(Default)]
pub struct Device {
    /// From each column that splits the rows. There are none in a log of one device.
    pub labels: Vec<Label>,
    /// In the file's order.
    pub rows: Vec<u32>,
}

/// A device's cell in one of the columns that tell devices apart.
#[derive(Clone)]
pub struct Label {
    pub cell: String,
    /// With the heading, where the cell is only a number: `gpu 3`.
    pub name: String,
    pub heading: String,
    column: usize,
}

impl Label {
    fn new(heading: &str, cell: String, column: usize, tool: &Tool) -> Self {
        let noun = match Heading::parse(heading).words.first() {
            _ if tool.hardware == "gpu" && heading.len() < 10 => "gpu".to_owned(),
            Some(word) if word.contains(char::is_alphabetic) => word.clone(),
            _ => "device".to_owned(),
        };
        let name =
            if cell.parse::<u64>().is_ok() { format!("{noun} {cell}") } else { cell.clone() };
        Self { cell, name, heading: heading.to_owned(), column }
    }
}

/// Splits the rows by each column that tells devices apart, and then by their order in each poll.
pub fn split(
    rows: &Rows,
    choice: &Choice,
    options: &LogOptions,
    tool: &Tool,
    notes: &mut Vec<String>,
) -> Result<Vec<Device>> {
    let mut devices =
        vec![Device { labels: Vec::new(), rows: (0..rows.lines.len() as u32).collect() }];
    let is_whole = |labels: &&Labels| labels.of_rows.len() == rows.lines.len();
    if let Some(labels) = rows.labels.iter().find(|it| it.hint == Hint::Given && !is_whole(it)) {
        bail!("column {} has too many different values to name devices", quoted(&labels.heading));
    }
    let mut open: Vec<_> =
        rows.labels.iter().filter(is_whole).filter(|it| it.names.len() > 1).collect();
    // Of an index and a UUID, the index makes the better name.
    open.sort_by_key(|it| (it.hint, it.names.iter().map(String::len).max()));
    let mut used = Vec::new();
    while let Some(at) = next_to_split(rows, &devices, &open, options)? {
        let labels = open.remove(at);
        devices = split_by(devices, labels, rows, tool)?;
        used.push(quoted(&labels.heading));
    }
    if !used.is_empty() {
        let count = devices.iter().filter(|device| device.rows.len() > 1).count();
        notes.push(format!("The rows are split by {} into {count} devices.", listed(used)));
    }
    let mut devices = split_by_turns(devices, rows, choice, options, tool, notes)?;
    devices.iter_mut().for_each(|device| device.labels.sort_by_key(|label| label.column));
    keep_wanted(&mut devices, choice, options, notes)?;
    Ok(devices)
}

/// The index in `open` of the next column that tells devices apart. If there is none, a column that
/// is unclear is an error.
fn next_to_split(
    rows: &Rows,
    devices: &[Device],
    open: &[&Labels],
    options: &LogOptions,
) -> Result<Option<usize>> {
    let mut unclear = None;
    for (at, labels) in open.iter().enumerate() {
        match Evidence::new(rows, devices.iter().map(|it| &*it.rows), labels).verdict(labels) {
            Verdict::Splits => return Ok(Some(at)),
            Verdict::Unclear => unclear = unclear.or(Some(labels)),
            Verdict::Keeps => {}
        }
    }
    let Some(labels) = unclear else { return Ok(None) };
    let option = options.device_option();
    bail!(
        "the values {} of column {} take turns, and could be devices or the states of one: give \
         {option} {} to add them up, or {option} none",
        some_of(labels.names.iter().map(|name| quoted(name))),
        quoted(&labels.heading),
        labels.index + 1
    )
}

fn split_by(
    devices: Vec<Device>,
    labels: &Labels,
    rows: &Rows,
    tool: &Tool,
) -> Result<Vec<Device>> {
    let mut parts = Vec::new();
    for device in devices {
        for own in labels.group(&device.rows).into_values() {
            let cell = labels.of(own[0]);
            if cell.is_empty() {
                let Some(&row) = own.iter().find(|&&row| rows.has_reading(row)) else { continue };
                let (line, heading) = (rows.lines[row as usize], quoted(&labels.heading));
                bail!("line {line}, column {heading}: the cell names no device: fill it in");
            }
            let label = Label::new(&labels.heading, cell.to_owned(), labels.index, tool);
            parts.push(Device { labels: [&device.labels[..], &[label]].concat(), rows: own });
        }
    }
    Ok(parts)
}

/// Where no column names the devices, each poll may still have a row for each of them.
fn split_by_turns(
    devices: Vec<Device>,
    rows: &Rows,
    choice: &Choice,
    options: &LogOptions,
    tool: &Tool,
    notes: &mut Vec<String>,
) -> Result<Vec<Device>> {
    if options.has_device("none") {
        return Ok(devices);
    }
    let (is_asked, option) = (options.has_device("order"), options.device_option());
    // A loop's own times may be whole seconds, which several polls then share.
    let is_tools_own =
        |label: &str| label.eq_ignore_ascii_case("timestamp") || label.parse::<usize>().is_ok();
    let polls_in_turn = tool.polls_devices_in_turn
        && choice.time.as_ref().is_some_and(|it| is_tools_own(&it.column.label));
    let (mut parts, mut most) = (Vec::new(), 0);
    for device in devices {
        let is_index =
            |label: &Label| tool.devices.contains(&&*Heading::parse(&label.heading).name());
        let takes_turns = is_asked || (polls_in_turn && !device.labels.iter().any(is_index));
        let polls =
            if choice.time.is_some() { Polls::find(&device.rows, rows, takes_turns) } else { None };
        match polls {
            Some(polls) if takes_turns => {
                most = most.max(polls.size);
                parts.extend(polls.turns().into_iter().enumerate().map(|(turn, rows)| {
                    let label = Label::new("device", turn.to_string(), usize::MAX, tool);
                    Device { labels: [&device.labels[..], &[label]].concat(), rows }
                }));
            }
            Some(polls) if polls.are_of_devices(rows) => bail!(
                "from line {} on the rows come {} at a time, as if for several devices: give \
                 {option} COL for the column that names them, {option} order to add them up by their \
                 turns, or {option} none if they are one meter's",
                rows.lines[device.rows[0] as usize],
                polls.size
            ),
            _ => parts.push(device),
        }
    }
    ensure!(
        !is_asked || most > 0,
        "the rows don't come a fixed number at a time, so their order tells no devices apart"
    );
    if most > 0 {
        notes.push(format!(
            "The rows come {most} at a time, and are taken as {most} devices in turn."
        ));
    }
    Ok(parts)
}

/// Keeps the devices that `--only` names or else, where a log has several quantities, those of the
/// one that is read.
fn keep_wanted(
    devices: &mut Vec<Device>,
    choice: &Choice,
    options: &LogOptions,
    notes: &mut Vec<String>,
) -> Result<()> {
    // People type `gpu1` for `gpu 1`.
    let is_same =
        |one: &str, other: &str| one.replace(' ', "").eq_ignore_ascii_case(&other.replace(' ', ""));
    let is_called = |device: &Device, name: &String| {
        let names = device.labels.iter().flat_map(|label| [&label.cell, &label.name]);
        names.chain([&device.name()]).any(|it| is_same(it, name))
    };
    for name in &options.only {
        let all = some_of(devices.iter().map(|device| quoted(&device.name())));
        let known = if devices.len() > 1 { format!("only {all}") } else { "and only one".into() };
        ensure!(
            devices.iter().any(|it| is_called(it, name)),
            "the log has no device {}, {known}",
            quoted(name)
        );
    }
    if !options.only.is_empty() {
        devices.retain(|device| options.only.iter().any(|name| is_called(device, name)));
        return Ok(());
    }
    let column = &choice.values[0];
    let is_said = |text: &str| super::choice::names_quantity(text, choice.kind);
    if devices.len() == 1 || is_said(&column.label) || !column.is_unit_assumed {
        return Ok(());
    }
    let is_wanted = |device: &Device| device.labels.iter().any(|label| is_said(&label.cell));
    let others: Vec<_> =
        devices.iter().filter(|it| !is_wanted(it)).map(|it| quoted(&it.name())).collect();
    if others.len() < devices.len() && !others.is_empty() {
        notes.push(format!("Left out as other quantities: {}.", some_of(others)));
        devices.retain(is_wanted);
    }
    Ok(())
}

impl Device {
    /// Whether its one label names a host. Slurm logs a node once for each step on it, so a host's
    /// rows may go back in time.
    pub fn is_a_host(&self) -> bool {
        let is_host = |label: &Label| {
            ["node", "host"].iter().any(|it| label.heading.to_lowercase().contains(it))
        };
        matches!(&self.labels[..], [label] if is_host(label))
    }

    pub fn name(&self) -> String {
        self.labels.iter().map(|label| &*label.name).collect::<Vec<_>>().join(" ")
    }
}
