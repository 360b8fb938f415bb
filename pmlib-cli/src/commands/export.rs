//! `pmlib export`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::export::paraver::extrae::Original;
use crate::export::plan::{Align, Plan};
use crate::export::{csv, otf2, paraver, perfetto};
use crate::output;
use crate::recordings::Recordings;

/// Write a recording's power, energy and region calls for a spreadsheet or a trace viewer
///
/// A recording has region calls if the program ran with PMLIB_TRACE=1.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib export energy --format csv -o power.csv
  pmlib export energy --format perfetto -o trace.json
  pmlib export energy --format otf2 -o vampir
  pmlib export energy --format paraver --extrae app.prv -o app-power")]
pub struct Args {
    #[command(flatten)]
    recordings: Recordings,
    /// What to write
    #[arg(long, value_enum, ignore_case = true)]
    format: Format,
    /// Where to write it; for csv and perfetto, - is standard output
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// With paraver: write a copy of this Extrae trace of the same run, with power added
    #[arg(long, value_name = "TRACE.prv", conflicts_with = "align")]
    extrae: Option<PathBuf>,
    /// How to line up several nodes [default: clock, unless they then never all run at once]
    #[arg(long, value_enum, ignore_case = true, value_name = "HOW")]
    align: Option<Align>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A table in PATH
    Csv,
    /// JSON in PATH, for Perfetto and Chrome
    Perfetto,
    /// PATH/traces.otf2, for Vampir
    Otf2,
    /// PATH.prv, PATH.pcf and PATH.row
    Paraver,
}

pub fn run(args: Args) -> Result<()> {
    let (format, path) = (args.format, &args.output);
    ensure!(args.extrae.is_none() || format == Format::Paraver, "--extrae needs --format paraver");
    ensure!(
        path.as_os_str() != "-" || matches!(format, Format::Csv | Format::Perfetto),
        "this format is several files, so it can't go to standard output; give -o a name"
    );
    let run = args.recordings.open()?;
    // An Extrae trace has lined up its nodes itself.
    let align = if args.extrae.is_some() { Some(Align::Start) } else { args.align };
    let mut plan = Plan::of(&run, align)?;
    let original = args.extrae.map(|trace| Original::of(&trace, &mut plan)).transpose()?;
    let written = match (format, original) {
        (_, Some(original)) => original.write_with_power(&plan, path),
        (Format::Csv, _) => csv::write(&plan, path).map(|()| path.clone()),
        (Format::Perfetto, _) => perfetto::write(&plan, path).map(|()| path.clone()),
        (Format::Otf2, _) => otf2::write(&plan, path),
        (Format::Paraver, _) => paraver::write(&plan, path),
    };
    let written = written.with_context(|| format!("can't write {}", path.display()))?;
    plan.notes.iter().for_each(output::note);
    if written.as_os_str() != "-" {
        let simulated = if plan.simulated { ", with simulated figures" } else { "" };
        output::note(format_args!("wrote {}{simulated}", written.display()));
    }
    Ok(())
}
