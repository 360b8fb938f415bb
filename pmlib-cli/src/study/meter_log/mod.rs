//! A log of power or energy from a meter or another tool, as a trace for each of its domains.

mod choice;
mod cross_check;
mod devices;
mod ends;
mod evidence;
mod labels;
mod nesting;
mod polls;
mod readings;
mod remarks;
mod rows;
mod series;

use std::borrow::Cow;
use std::io::Read;
use std::time::Duration;

use anyhow::{Result, ensure};
use choice::Choice;
use nesting::Name;
use pmlib_core::Coverage;
use pmlib_core::internal::sensors::Part;
use remarks::Remarks;
use rows::Rows;
use series::Series;

use super::trace::EnergyTrace;
use crate::arguments::duration;
use crate::output::some_of;
use crate::table::{Limits, Options, Reader, quoted};

/// A limit, since finding what contains what takes time quadratic in the number of domains.
const MOST_DOMAINS: usize = 4096;
const PER_ROW_CURE: &str = "if each row holds the energy since the row before, give --per-row";

/// The options that say how to read a log. A column is given by its name, or its number from 1.
#[derive(clap::Args, Debug, Clone, Default)]
pub struct LogOptions {
    /// The column with the time: seconds, Unix times or dates
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// The time between a device's rows, in a log that has no times
    #[arg(long, value_name = "TIME", value_parser = duration, conflicts_with = "time")]
    interval: Option<Duration>,
    /// The column with the power; give it again to add another, such as a second outlet
    #[arg(long, value_name = "COL", conflicts_with = "energy")]
    power: Vec<String>,
    /// The column with the energy; give it again to add another
    #[arg(long, value_name = "COL")]
    energy: Vec<String>,
    /// A column that tells devices or hosts apart, `order` if they take turns, or `none`
    #[arg(long, value_name = "COL")]
    device: Vec<String>,
    /// Take only this device or host; give it again to add another
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// The energy is what was used since the row before, and not a running total
    #[arg(long, conflicts_with = "power")]
    per_row: bool,
    /// Each power holds until the next row, as in a log that is written only on a change
    #[arg(long, conflicts_with_all = ["energy", "per_row"])]
    hold: bool,
    /// The longest time between rows that is not a gap [default: 3.5 times the usual]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_gap: Option<Duration>,
}

impl LogOptions {
    fn has_device(&self, word: &str) -> bool {
        self.device.iter().any(|given| given == word)
    }

    /// How advice names a further value of `--device`.
    fn device_option(&self) -> &'static str {
        if self.device.is_empty() { "--device" } else { "the device option again, with" }
    }
}

/// What a log's readings are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadingKind {
    /// At the row's moment.
    Power,
    /// Until the next row.
    HeldPower,
    /// The mean since the row before.
    MeanPower,
    EnergyTotal,
    EnergyPerRow,
}

impl ReadingKind {
    fn is_power(self) -> bool {
        matches!(self, Self::Power | Self::HeldPower | Self::MeanPower)
    }
}

/// One device's readings in one column, summed to a trace, and their place in the total.
pub struct LogDomain {
    pub name: String,
    /// Its column's number and its device. Unlike `name`, it doesn't depend on what else was taken.
    pub origin: String,
    pub inside: Option<String>,
    pub in_total: bool,
    pub part: Option<Part>,
    /// On the table's own clock. All traces of a log start and end together.
    pub trace: EnergyTrace,
    /// The reading at each point of the trace, in a log of power. NaN where there is none.
    pub watts: Vec<f32>,
    /// What the last digit is worth, in a running total of energy.
    pub joules_resolution: f64,
}

/// A log as read and checked, ready to be written as a recording.
pub struct Log {
    pub kind: ReadingKind,
    /// At least one is in the total.
    pub domains: Vec<LogDomain>,
    pub coverage: Coverage,
    /// A device that belongs in the total has no readings.
    pub is_partial: bool,
    pub notes: Vec<String>,
}

impl Log {
    pub fn start(&self) -> f64 {
        self.domains[0].trace.start()
    }

    /// The sum of the domains in the total, at the times of the one with most readings.
    pub fn total(&self) -> Cow<'_, EnergyTrace> {
        let members = self.domains.iter().filter(|domain| domain.in_total);
        let traces: Vec<_> = members.map(|domain| &domain.trace).collect();
        if let [only] = traces[..] {
            return Cow::Borrowed(only);
        }
        let finest = traces.iter().map(|it| it.points()).max_by_key(|points| points.len());
        let mut total = EnergyTrace::default();
        total.push(self.start(), None);
        for pair in finest.unwrap_or_default().windows(2) {
            let joules = traces.iter().map(|it| it.joules(pair[0].seconds, pair[1].seconds)).sum();
            total.push(pair[1].seconds, joules);
        }
        Cow::Owned(total)
    }
}

pub fn read(bytes: impl Read, options: &LogOptions, table_options: &Options) -> Result<Log> {
    let wanted = choice::WantedColumns::new(options);
    let mut reader = Reader::new(bytes, Limits::LOG, table_options, &wanted.for_the_header())?;
    let mut choice = Choice::new(&mut reader, &wanted, options)?;
    let rows = Rows::read(&mut reader, &mut choice)?;
    let (tool, line) = (reader.tool(), reader.header_line());
    let mut notes = reader.notes();
    notes.append(&mut choice.notes);
    let devices = devices::split(&rows, &choice, options, tool, &mut notes)?;
    ensure!(
        devices.len() * choice.values.len() <= MOST_DOMAINS,
        "the log has more than {MOST_DOMAINS} domains: split it by host"
    );
    cross_check::check(&rows, &devices, &choice, options, &mut notes)?;

    let mut remarks = Remarks::default();
    let mut all = Vec::new();
    for device in &devices {
        for (at, column) in choice.values.iter().enumerate() {
            let name = Name::new(device, (choice.values.len() > 1).then_some(&column.label), tool);
            let series = Series::new(&rows, device, at, &choice, options, &mut remarks)?;
            all.push((name, series));
        }
    }
    let unit = rows.unit;
    drop((rows, devices));
    let (mut all, unread): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.1.is_a_log());
    ensure!(
        !all.is_empty(),
        "the table has readings at fewer than two times below line {line}: a log needs two or more"
    );
    ends::bring_together(all.iter_mut().map(|it| &mut it.1).collect(), choice.kind, &mut notes);

    let (names, series): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let span = ends::span(&series);
    let strays = reader.stray_lines();
    let mut domains = Vec::new();
    for series in series {
        series.check(&choice)?;
        let rules = series::Rules { kind: choice.kind, max_gap: options.max_gap, strays: &strays };
        domains.push(series.integrate(&rules, span, unit, &mut remarks));
    }
    remarks.into_notes(choice.kind, options, &domains, &mut notes)?;
    let coverage = nesting::arrange(&mut domains, &names, &choice, options, tool, &mut notes);

    // A line or two under a name of their own are a marker, not a device.
    let is_partial = unread.iter().any(|(lost, series)| {
        series.rows > 2 && !names.iter().any(|name| name.contains(lost, tool))
    });
    if !unread.is_empty() {
        let names = some_of(unread.iter().map(|it| quoted(&it.0.text)));
        notes.push(format!("Left out, with fewer than two readings: {names}."));
    }
    Ok(Log { kind: choice.kind, domains, coverage, is_partial, notes })
}
