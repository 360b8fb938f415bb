//! `pmlib import`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::builder::NonEmptyStringValueParser;
use pmlib_core::internal::recording::{Run, summarise};
use pmlib_core::internal::time::{seconds, unix_now};
use serde_json::json;

use crate::output::number::{self, significant};
use crate::output::{JsonOption, Supplement, Table, escaped};
use crate::recordings::Recordings;
use crate::study::align::{Alignment, align};
use crate::study::meter_log::{self, Log};
use crate::study::meter_recording::{self, Checksummed, LogSource};
use crate::study::recorded;
use crate::table::{self, DateOrder, Limits, UNIX_TIMES};

/// Turn a meter's or another tool's log of power or energy into a recording
///
/// Every report and export then works on it. It knows the output of nvidia-smi, turbostat,
/// perf stat -I, tegrastats, ipmitool, PTDaemon and Power Gadget. COL is a column's name, or its number from 1.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib import pdu.csv -o pdu
  pmlib import nvidia-smi.csv -o gpus --only 2 --only 3
  pmlib import pdu.csv -o pdu --power 'Outlet 1' --power 'Outlet 2' --align-to energy")]
pub struct Args {
    /// The log; - is standard input
    table: PathBuf,
    /// The folder for the recording
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Find the meter's clock offset against this recording, and compare the two energies
    #[arg(long, value_name = "DIR")]
    align_to: Option<PathBuf>,
    /// Which run of that recording [default: the latest]
    #[arg(long, value_name = "ID", requires = "align_to")]
    run: Option<String>,
    /// What reports call the meter
    #[arg(long, default_value = "meter", value_parser = NonEmptyStringValueParser::new())]
    name: String,
    #[command(flatten)]
    log_options: meter_log::LogOptions,
    #[command(flatten)]
    json: JsonOption,
    #[command(flatten)]
    options: table::Options,
    /// Whether 01/02/2026 starts with the day or the month
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The zone of dates that name none [default: this machine's]
    #[arg(long, value_name = "ZONE", value_parser = table::time_zone, allow_hyphen_values = true)]
    time_zone: Option<jiff::tz::TimeZone>,
}

pub fn run(args: Args) -> Result<()> {
    let options =
        table::Options { date_order: args.date_order, time_zone: args.time_zone, ..args.options };
    let mut checksum = crc32fast::Hasher::new();
    let mut log = table::read_file(&args.table, Limits::LOG, |bytes| {
        meter_log::read(Checksummed(bytes, &mut checksum), &args.log_options, &options)
    })?;
    let start = log.start();
    let mut unix_start = if UNIX_TIMES.contains(&start) { start } else { seconds(unix_now()) };
    let mut aligned = None;
    if let Some(folder) = &args.align_to {
        let reference = Recordings { folders: vec![folder.clone()], run: args.run }.open()?;
        let alignment = align_to(&mut log, &reference, folder)?;
        unix_start = seconds(reference.unix_start) + start + alignment.offset;
        aligned = Some(alignment);
    }
    let file_name = args.table.file_name().unwrap_or_default().to_string_lossy();
    let file_checksum = checksum.finalize();
    let source = LogSource { name: &args.name, file_name: &file_name, file_checksum, unix_start };
    let files = meter_recording::write(&log, &source, &args.output)?;

    // Read back, so that what is shown is what every later report will show.
    let report = summarise(&Recordings { folders: files, run: None }.open()?)?.report();
    let next = format!(
        "The recording is in {0}. `pmlib report {0} --html FILE` draws it.",
        args.output.display()
    );
    let alignment = aligned.map(|it| {
        json!({
            "within_seconds": it.within,
            "gain": it.line.slope,
            "baseline_watts": it.line.intercept,
            "correlation": it.line.correlation,
            "common_seconds": it.common_seconds,
            "meter_joules": it.meter_joules,
            "reference_joules": it.reference_joules,
        })
    });
    let supplements = [
        Supplement {
            key: "alignment",
            json: json!(alignment),
            text: aligned.map(describe).unwrap_or_default(),
        },
        Supplement {
            key: "offset_seconds",
            json: json!(aligned.map(|it| it.offset)),
            text: format!("{}\n", escaped(&next)),
        },
    ];
    args.json.emit_report(&report, &supplements)
}

fn align_to(log: &mut Log, reference: &Run, folder: &Path) -> Result<Alignment> {
    let report = summarise(reference)?.report();
    let context = || format!("can't align the log to {}", folder.display());
    recorded::check_has_energy(&report).with_context(context)?;
    let alignment = align(&log.total(), &recorded::trace_of(reference)?);
    let cure = "record a few bursts of unequal length while the meter logs, as `pmlib probe -o DIR` \
                does, or import the log unaligned";
    let alignment =
        alignment.map_err(|refusal| anyhow!("{refusal}: {cure}")).with_context(context)?;
    log.notes.push(format!(
        "Aligned to the {}run {}. The two measure the same energy: don't add them.",
        if report.simulated { "simulated " } else { "" },
        reference.id
    ));
    Ok(alignment)
}

fn describe(alignment: Alignment) -> String {
    let Alignment { offset, within, line, common_seconds, meter_joules, reference_joules } =
        alignment;
    let heading = format!("in the {} that both cover", number::seconds(common_seconds));
    let mut table = Table::new(&[heading.as_str(), ">energy", ">mean power"]);
    for (name, joules) in [("the meter", meter_joules), ("the recording", reference_joules)] {
        table.row([
            name.to_owned(),
            number::joules(joules),
            number::watts(joules / common_seconds),
        ]);
    }
    format!(
        "{table}The meter's energy is {} against the recording's.\n\
         Its power is {} times the recording's, {:+.1} W (correlation {:.3}).\n\
         Its times count from the recording's start once {offset:+.3} s is added, to within {}.\n",
        number::change(meter_joules / reference_joules),
        significant(line.slope, 3),
        line.intercept,
        line.correlation,
        number::seconds(within)
    )
}
