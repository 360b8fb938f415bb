//! Runs from a user's table.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, bail};

use super::figure_columns::FigureColumns;
use super::{Comparison, Costs, RunFigures};
use crate::table::{Dimension, Limits, Options, Reader, TableRow, Wanted, quoted};

/// The options that pick a table's columns, each by its name or its number from 1.
#[derive(clap::Args, Debug, Clone, Default)]
pub struct RunColumns {
    /// The column with the setting [default: the only other one that varies]
    #[arg(long, value_name = "COL")]
    value: Option<String>,
    /// The column with the run time
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// The column with the energy
    #[arg(long, value_name = "COL")]
    energy: Option<String>,
    /// The column with the mean power, where there is no energy
    #[arg(long, value_name = "COL", conflicts_with = "energy")]
    power: Option<String>,
    /// A column with the work done, such as flop or sites
    #[arg(long, value_name = "COL")]
    work: Option<String>,
}

const TIME: &[&str] = &["time", "runtime", "elapsed", "elapsedtime", "duration", "walltime"];
/// Columns that vary without being the setting.
const BOOKKEEPING: &[&str] = &[
    "repeat",
    "rep",
    "repetition",
    "run",
    "trial",
    "id",
    "jobid",
    "edp",
    "note",
    "notes",
    "comment",
    "comments",
    "date",
    "timestamp",
];

pub fn read(
    bytes: impl Read,
    columns: &RunColumns,
    options: &Options,
    costs: Costs,
) -> Result<Comparison> {
    let wanted = |names, dimension, option, given: &Option<String>| {
        Wanted::new(names, dimension).picked_by(option, given.as_deref())
    };
    let value = wanted(&["value", "setting"], Dimension::Plain, "--value", &columns.value);
    let time = wanted(TIME, Dimension::Time, "--time", &columns.time);
    let energy = wanted(&["energy"], Dimension::Energy, "--energy", &columns.energy);
    let power = wanted(&["power"], Dimension::Power, "--power", &columns.power);
    let work = wanted(&["work"], Dimension::Plain, "--work", &columns.work);
    let mut reader =
        Reader::new(bytes, Limits::RESULTS, options, &[&value, &time, &energy, &power])?;

    let seconds = reader.require(&time)?;
    let seconds = reader.column(seconds, Dimension::Time)?;
    let found = if columns.power.is_some() { None } else { reader.find(&energy)? };
    let from_power = found.is_none();
    let used = match found {
        Some(index) => reader.column(index, Dimension::Energy)?,
        None => {
            let index = reader.find(&power)?.ok_or_else(|| reader.missing(&energy))?;
            reader.column(index, Dimension::Power)?
        }
    };
    let done =
        reader.find(&work)?.map(|index| reader.column(index, Dimension::Plain)).transpose()?;
    let named = reader.find(&value)?;

    let powers = if from_power { Vec::new() } else { reader.numbers_like(&power) };
    let powers = powers.into_iter().filter_map(|it| reader.describe(it, Dimension::Power).ok());
    let powers: Vec<_> = powers.collect();

    let rows = std::iter::from_fn(|| reader.next_row().transpose()).collect::<Result<Vec<_>>>()?;
    let figure_columns = FigureColumns { seconds: &seconds, used: &used, from_power };
    let rows = figure_columns.runs_among(rows, &mut reader)?;
    let setting = match named {
        Some(index) => index,
        None => {
            let taken = [Some(&seconds), Some(&used), done.as_ref()];
            let taken: Vec<_> = taken.iter().flatten().map(|column| column.index).collect();
            only_varying(&reader, &rows, &free_columns(&reader, &taken))?
                .ok_or_else(|| reader.missing(&value))?
        }
    };
    let doubt =
        figure_columns.check_against(powers.iter().filter(|it| it.index != setting), &rows)?;

    let label = reader.label(setting);
    let mut spellings = HashMap::new();
    let mut runs = Vec::new();
    for row in &rows {
        let (time, joules) = figure_columns.of(row)?;
        let text =
            seconds.setting(row, setting).with_context(|| no_setting(row, setting, &label))?;
        runs.push(RunFigures {
            value: spellings.entry(text.to_lowercase()).or_insert(text).clone(),
            seconds: time,
            joules,
            joules_margin: 0.0,
            work: done.as_ref().map(|column| column.positive(row)).transpose()?,
        });
    }
    let mut comparison = Comparison::new(&label, &runs, costs)
        .with_context(|| format!("the table has no runs. {}", reader.notes().join(" ")))?;
    comparison.work_unit = done.map(|column| column.label);
    comparison.notes = reader.notes();
    comparison.notes.extend(doubt);
    if let Some(row) = comparison.rows.iter().find(|row| (reader.tool().is_shortened)(&row.value)) {
        let value = quoted(&row.value);
        comparison.notes.push(format!("Values such as {value} were shortened, so several settings may count as one: widen the column."));
    }
    if from_power {
        comparison.notes.push(format!("Energy is {} times the run time.", quoted(&used.label)));
    }
    Ok(comparison)
}

fn no_setting(row: &TableRow, index: usize, label: &str) -> String {
    let (line, label) = (row.line, quoted(label));
    let cell = match row.cell(index) {
        "" => "an empty cell".to_owned(),
        cell => quoted(cell),
    };
    format!("line {line}, column {label}: {cell} is no setting: correct the row or remove it")
}

/// The columns that could hold the setting: not `taken`, and neither bookkeeping nor a measurement.
fn free_columns(reader: &Reader, taken: &[usize]) -> Vec<usize> {
    let others = [
        Wanted::new(BOOKKEEPING, Dimension::Plain),
        Wanted::new(reader.tool().bookkeeping, Dimension::Plain),
        Wanted::new(TIME, Dimension::Time),
        Wanted::new(&["energy"], Dimension::Energy),
        Wanted::new(&["power"], Dimension::Power),
    ];
    let is_free = |index: &usize| {
        !taken.contains(index) && !others.iter().any(|it| reader.resembles(*index, it))
    };
    (0..reader.width()).filter(is_free).collect()
}

/// The setting's column among `free`: the tool's own if it varies, or else the only one that does.
/// If none varies, it is the first.
fn only_varying(reader: &Reader, rows: &[TableRow], free: &[usize]) -> Result<Option<usize>> {
    let varies = |&index: &usize| {
        rows.windows(2).any(|pair| !pair[0].name(index).eq_ignore_ascii_case(&pair[1].name(index)))
    };
    let names_runs = |index: &usize| {
        !reader.tool().setting.is_empty() && reader.heading(*index).name() == reader.tool().setting
    };
    if let Some(index) = free.iter().copied().find(names_runs).filter(varies) {
        return Ok(Some(index));
    }
    match free.iter().copied().filter(varies).collect::<Vec<_>>()[..] {
        [] => Ok(free.first().copied()),
        [only] => Ok(Some(only)),
        ref several => bail!(
            "line {}: the setting could be in the columns {}: give --value with one of them",
            reader.header_line(),
            reader.labels(several.iter().copied())
        ),
    }
}
