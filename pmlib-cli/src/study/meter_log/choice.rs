//! Which of a log's columns to read, and as what.

use anyhow::{Result, bail, ensure};

use super::labels::{Hint, Labels, hint, names_a_device};
use super::{LogOptions, ReadingKind};
use crate::table::{Column, Dimension, Heading, Reader, TimeColumn, Tool, Wanted, quoted};

/// Of the columns that might tell devices apart, the likeliest are kept in memory.
const MOST_LABEL_COLUMNS: usize = 8;

/// The columns to look for in a log, by their usual names or as the options give them.
pub struct WantedColumns {
    time: Wanted,
    /// Neither is empty.
    power: Vec<Wanted>,
    energy: Vec<Wanted>,
    devices: Vec<Wanted>,
}

impl WantedColumns {
    pub fn new(options: &LogOptions) -> Self {
        const TIME: &[&str] =
            &["time", "timestamp", "datetime", "date", "t", "ts", "epoch", "elapsed"];
        let each = |names, dimension, option, given: &[String]| -> Vec<Wanted> {
            let wanted = |at: usize| {
                Wanted::new(names, dimension).picked_by(option, given.get(at).map(|it| &**it))
            };
            (0..given.len().max(1)).map(wanted).collect()
        };
        let mut devices = each(&["device"], Dimension::Plain, "--device", &options.device);
        devices.retain(|it| it.given.as_ref().is_some_and(|it| it != "none" && it != "order"));
        Self {
            time: Wanted::new(TIME, Dimension::Time).picked_by("--time", options.time.as_deref()),
            power: each(&["power", "pwr"], Dimension::Power, "--power", &options.power),
            energy: each(&["energy"], Dimension::Energy, "--energy", &options.energy),
            devices,
        }
    }

    pub fn for_the_header(&self) -> [&Wanted; 3] {
        [&self.time, &self.power[0], &self.energy[0]]
    }
}

/// The columns that were found, and what kind of reading they hold.
pub struct Choice {
    /// `None` where an option gives the time between rows.
    pub time: Option<TimeColumn>,
    pub kind: ReadingKind,
    /// The columns of readings. There is at least one.
    pub values: Vec<Column>,
    /// Nothing says whether they are power or energy.
    pub is_unnamed: bool,
    /// The energy beside the first of them if that is power, or the reverse.
    pub counterpart: Option<Column>,
    /// The columns that might tell devices apart, until they are read.
    pub labels: Vec<Labels>,
    /// The times count from the start of the first row's interval.
    pub starts_at_zero: bool,
    pub notes: Vec<String>,
}

impl Choice {
    pub fn new(reader: &mut Reader, wanted: &WantedColumns, options: &LogOptions) -> Result<Self> {
        let time =
            if options.interval.is_some() { None } else { reader.time_column(&wanted.time)? };
        if time.is_none() && options.interval.is_none() {
            let (line, all) = (reader.header_line(), reader.labels(0..reader.width()));
            let cure = if options.time.is_some() { "" } else { "--time with its column, or " };
            bail!(
                "line {line}: there is no time in the columns {all}: give {cure}--interval with \
                 the time between rows"
            );
        }
        let times = time.iter().flat_map(|it| [Some(it.column.index), it.date_column]).flatten();
        let mut taken: Vec<usize> = times.collect();

        let tool = reader.tool();
        let has = |wanted: &Wanted| wanted.given.is_some() || !reader.candidates(wanted).is_empty();
        let (has_power, has_energy) = (has(&wanted.power[0]), has(&wanted.energy[0]));
        let kind = kind_to_read(options, tool, has_power, has_energy);
        let (own, other) = if kind.is_power() {
            (&wanted.power, &wanted.energy)
        } else {
            (&wanted.energy, &wanted.power)
        };
        let unnamed = if has_power || has_energy { None } else { only_numbers(reader, &taken) };
        let indices = match unnamed {
            Some(index) => vec![index],
            None => value_columns(reader, own)?,
        };
        let mut values = Vec::new();
        for index in indices {
            let label = quoted(&reader.label(index));
            ensure!(!taken.contains(&index), "column {label} is asked for twice: name it once");
            taken.push(index);
            values.push(reader.column(index, own[0].dimension)?);
        }

        let mut notes = Vec::new();
        let label = quoted(&values[0].label);
        let mut unused = reader.numbers_like(&own[0]);
        unused.retain(|index| !taken.contains(index));
        if own[0].given.is_none() && !unused.is_empty() {
            let unused = reader.labels(unused);
            notes.push(format!("The {} is taken from {label}, not {unused}.", own[0].names[0]));
        }
        if kind == ReadingKind::Power && has_energy && options.power.is_empty() {
            notes.push(format!(
                "Energy is summed from {label}; --energy takes the meter's own count."
            ));
        }
        let subject = reader.heading(values[0].index).subject();
        let others = reader.numbers_like(&other[0]).into_iter().filter(|it| !taken.contains(it));
        let counterpart = others
            .min_by_key(|&index| reader.heading(index).subject() != subject)
            .and_then(|index| reader.describe(index, other[0].dimension).ok());
        taken.extend(reader.numbers_like(&own[0]));
        taken.extend(reader.numbers_like(&other[0]));
        taken.extend(values.iter().filter_map(|column| column.unit_column));
        Ok(Self {
            time,
            kind,
            values,
            is_unnamed: unnamed.is_some() && !options.per_row && !options.hold,
            counterpart,
            labels: label_columns(reader, wanted, options, &taken)?,
            starts_at_zero: tool.starts_at_zero,
            notes,
        })
    }
}

/// The options decide. Without them power is read, unless there is only energy or the tool is known
/// for its energy column.
fn kind_to_read(
    options: &LogOptions,
    tool: &Tool,
    has_power: bool,
    has_energy: bool,
) -> ReadingKind {
    let asks_for_power = options.hold || !options.power.is_empty();
    let prefers_energy = has_energy && (!has_power || !tool.energy.is_empty());
    let is_energy =
        options.per_row || !options.energy.is_empty() || (prefers_energy && !asks_for_power);
    match (is_energy, options.per_row || tool.is_per_interval) {
        (true, true) => ReadingKind::EnergyPerRow,
        (true, false) => ReadingKind::EnergyTotal,
        _ if options.hold => ReadingKind::HeldPower,
        (false, true) => ReadingKind::MeanPower,
        (false, false) => ReadingKind::Power,
    }
}

/// Whether a heading or a label says that it is of the quantity that is read.
pub fn names_quantity(text: &str, kind: ReadingKind) -> bool {
    let all = WantedColumns::new(&LogOptions::default());
    let wanted = if kind.is_power() { &all.power[0] } else { &all.energy[0] };
    wanted.rank(&Heading::parse(text)) > 0
}

/// The one column of numbers beside the time, where no heading says that they are something else.
fn only_numbers(reader: &Reader, taken: &[usize]) -> Option<usize> {
    let free = |index: &usize| !taken.contains(index);
    if reader.width() == taken.len() + 1 {
        return (0..reader.width()).find(free);
    }
    let [only] = reader.columns_of_values().filter(free).collect::<Vec<_>>()[..] else {
        return None;
    };
    (!reader.has_header() || ["value", "state"].contains(&&*reader.heading(only).name()))
        .then_some(only)
}

fn value_columns(reader: &Reader, wanted: &[Wanted]) -> Result<Vec<usize>> {
    if wanted[0].given.is_none() {
        let all = reader.all_like(&wanted[0]);
        if !all.is_empty() && (reader.tool().columns_are_domains || are_numbered(reader, &all)) {
            return Ok(all);
        }
    }
    wanted.iter().map(|it| reader.require(it)).collect()
}

/// Whether the headings differ only in the number of a device, as `gpu0_w` and `gpu1_w` do.
fn are_numbered(reader: &Reader, columns: &[usize]) -> bool {
    let mut names: Vec<_> = columns.iter().map(|&index| reader.heading(index).name()).collect();
    let stem = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let is_one_kind = names.iter().all(|name| stem(name) == stem(&names[0]) && stem(name) != *name);
    // The number follows the word for the device, in the same word or as the next.
    let words = reader.heading(columns[0]).subject();
    let numbered = words.iter().position(|word| word.contains(|c: char| c.is_ascii_digit()));
    let mut up_to_it = words[..numbered.map_or(0, |at| at + 1)].iter().rev().map(|&it| stem(it));
    let kind = up_to_it.find(|word| !word.is_empty()).unwrap_or_default();
    names.sort();
    names.dedup();
    is_one_kind && names.len() == columns.len() && names_a_device(&kind)
}

fn label_columns(
    reader: &Reader,
    wanted: &WantedColumns,
    options: &LogOptions,
    taken: &[usize],
) -> Result<Vec<Labels>> {
    let labels = |(hint, index): (Hint, usize)| Labels::new(index, reader.label(index), hint);
    let given = wanted.devices.iter().map(|it| reader.require(it)).collect::<Result<Vec<_>>>()?;
    let taken = [taken, &given].concat();
    let hinted = (0..reader.width()).filter(|it| !taken.contains(it)).filter_map(|index| {
        match hint(reader.heading(index), reader.tool())? {
            hint if reader.could_name(index) => Some((hint, index)),
            // Outlet `1.2` looks like a measurement.
            Hint::Device => Some((Hint::Unknown, index)),
            _ => None,
        }
    });
    let mut hinted: Vec<_> = hinted.collect();
    let numeric: Vec<_> = reader.columns_of_values().collect();
    hinted.sort_by_key(|&(hint, index)| (hint, numeric.contains(&index)));
    hinted.truncate(if options.has_device("none") { 0 } else { MOST_LABEL_COLUMNS });
    Ok(given.into_iter().map(|index| (Hint::Given, index)).chain(hinted).map(labels).collect())
}
