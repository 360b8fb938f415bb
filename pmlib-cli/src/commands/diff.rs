//! `pmlib diff`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::arguments::not_negative;
use crate::output::{self, JsonOption, some_of};
use crate::study::difference::{Change, Difference, Side};

/// Compare the energy of two versions of a job, and say which changes are real
///
/// The runs of one command in a folder are taken as repeats. A change is real if it is beyond both
/// the figures' intervals and the scatter between repeats.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pmlib diff before after                           two folders of recordings
  pmlib diff baseline.json energy --fail-above 5    as a check in CI

The status is 1 if the check fails, and 2 if the comparison can't be made.")]
pub struct Args {
    /// A folder of recordings, a JSON report, or a folder of those
    old: PathBuf,
    /// The same for the changed job
    new: PathBuf,
    /// Fail if the total's or a region's energy is measurably this much higher
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    #[arg(value_parser = |text: &str| not_negative(text.trim().trim_end_matches('%')))]
    fail_above: Option<f64>,
    #[command(flatten)]
    json: JsonOption,
}

/// The status is that of `diff` for text: 1 for a failed check, and 2 for an error.
pub fn run(args: Args) -> ExitCode {
    compare(&args).unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::from(2)
    })
}

fn compare(args: &Args) -> Result<ExitCode> {
    let difference = Difference::between(&Side::read(&args.old)?, &Side::read(&args.new)?)?;
    args.json.emit(&difference, || difference.to_text())?;
    let Some(limit) = args.fail_above else { return Ok(ExitCode::SUCCESS) };
    ensure!(
        !difference.has_unlike_totals,
        "the sides were measured by different sensors, so there can be no check: measure both on \
         one kind of node"
    );
    let above: Vec<_> =
        difference.all().filter(|it| it.is_above(limit)).map(Change::name).collect();
    if !above.is_empty() {
        output::note(format_args!("measurably more than {limit}% higher: {}", some_of(above)));
        return Ok(ExitCode::FAILURE);
    }
    ensure!(
        difference.total.significant.is_some() && difference.total.change_percent.is_some(),
        "the totals can't be compared, so the check can't pass: `pmlib report` on each side says \
         what is missing"
    );
    Ok(ExitCode::SUCCESS)
}
