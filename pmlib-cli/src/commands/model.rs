//! `pmlib model fit` and `pmlib model predict`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::arguments::{not_negative, positive};
use crate::output::number::{self, Scale, significant};
use crate::output::{self, JsonOption, Table};
use crate::study::findings::{Drawing, Findings, Outputs};
use crate::study::model::{self, Inputs, LeftOutError, Model, Policy, Prediction};
use crate::study::plots;
use crate::table::{self, Limits};

const EXAMPLES: &str = "\
Examples:
  pmlib model fit kernels.csv --reference 2.3 -o node.model
  pmlib run --counters -- ./app
  pmlib model predict node.model --gips 41 --gbs 30 --cpi 0.9 --tpi 0.011 --seconds 600";

/// A fit whose worst left-out error is above this many percent is called poor.
const POOR_FIT: f64 = 10.0;

/// Predict power and run time at every clock from one run, and choose a clock
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

/// The subcommands of `pmlib model`.
#[derive(clap::Subcommand)]
enum Action {
    Fit(Fit),
    Predict(Predict),
}

/// Fit the model to kernels that were measured at every clock
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
struct Fit {
    /// A table with the columns kernel, ghz, gips, gbs, cpi, tpi and watts
    table: PathBuf,
    /// The clock at which programs will be measured
    #[arg(long, value_name = "GHZ", value_parser = positive)]
    reference: f64,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    json: JsonOption,
    #[command(flatten)]
    options: table::Options,
}

/// Predict a program's time, power and energy at each of a model's clocks
///
/// `pmlib run --counters` at the model's reference clock gives all five inputs.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
struct Predict {
    /// A file from `pmlib model fit`
    model: PathBuf,
    /// Billions of instructions per second
    #[arg(long, value_name = "X", value_parser = positive)]
    gips: f64,
    /// Memory traffic in GB/s
    #[arg(long, value_name = "X", value_parser = not_negative)]
    gbs: f64,
    /// Cycles per instruction
    #[arg(long, value_name = "X", value_parser = positive)]
    cpi: f64,
    /// Memory transactions per instruction
    #[arg(long, value_name = "X", value_parser = not_negative)]
    tpi: f64,
    /// Run time at the reference clock
    #[arg(long, value_name = "X", value_parser = positive)]
    seconds: f64,
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    outputs: Outputs,
}

pub fn run(args: Args) -> Result<()> {
    match args.action {
        Action::Fit(args) => fit(args),
        Action::Predict(args) => predict(args),
    }
}

fn fit(args: Fit) -> Result<()> {
    let (model, mut notes) = table::read_file(&args.table, Limits::RESULTS, |bytes| {
        let kernels = model::read_kernels(bytes, args.reference, &args.options)?;
        Ok((model::fit(&kernels)?, kernels.notes))
    })?;
    output::write_file(&args.output, |file| Ok(serde_json::to_writer_pretty(file, &model)?))?;

    let mut table =
        Table::new(&["GHz", ">kernels", ">power error", ">worst", ">time error", ">worst"]);
    let cells = |error: Option<LeftOutError>| {
        [error.map(|it| it.mean_percent), error.map(|it| it.worst_percent)]
            .map(|percent| number::or_unknown(percent, |percent| number::percent(percent / 100.0)))
    };
    for clock in &model.clocks {
        let names = [clock.ghz.to_string(), clock.kernels.to_string()];
        table.row([names, cells(clock.power_error), cells(clock.time_error)].concat());
    }
    notes.push(accuracy(&model));
    let advice = match model.worst_errors() {
        [Some(power), Some(time)] if power.max(time) <= POOR_FIT => {
            format!("use the model on programs measured at {} GHz", model.reference_ghz)
        }
        _ => "add kernels, or measure them again, before you rely on the model".to_owned(),
    };
    let mut figures = serde_json::to_value(&model)?;
    figures["notes"] = json!(notes);
    let recommendation = format!("Recommendation: {advice}.");
    let findings = Findings { tables: vec![table], notes, recommendation };
    args.json.emit(&figures, || findings.to_string())
}

fn accuracy(model: &Model) -> String {
    match model.worst_errors() {
        [Some(power), Some(time)] => format!(
            "The model's leave-one-out error is at worst {power:.1}% in power and {time:.1}% in time."
        ),
        _ => "The model's leave-one-out error is unknown: the fit hangs on a single kernel.".into(),
    }
}

fn predict(args: Predict) -> Result<()> {
    let model = table::read_whole(&args.model, Model::from_json)?;
    let inputs = Inputs { gips: args.gips, gbs: args.gbs, cpi: args.cpi, tpi: args.tpi };
    let warnings = model.extrapolations(inputs);
    warnings.iter().for_each(output::warning);
    let rows = model.predict(inputs, args.seconds)?;
    let least = |cost: fn(&Prediction) -> f64| {
        rows.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).map_or(f64::NAN, |row| row.ghz)
    };
    let (energy, edp) = (least(|row| row.joules), least(|row| row.edp));
    let (policy, reason) = args.policy.choose(&rows)?;

    let notes = vec![
        accuracy(&model),
        format!("Least energy: {energy} GHz."),
        format!("Best energy-delay product (EDP): {edp} GHz."),
        format!("Policy: {}; {reason}.", policy.map_or("none".into(), |ghz| format!("{ghz} GHz"))),
    ];
    let advice = match policy {
        Some(ghz) if ghz == energy => format!("run at {ghz} GHz"),
        Some(ghz) => format!("run at {ghz} GHz, or at {energy} GHz if only energy counts"),
        None => format!("run at {edp} GHz, which has the best balance of time and energy"),
    };
    let doubt = if warnings.is_empty() { "" } else { " Check it by a run: it is extrapolated." };
    let figures = json!({
        "rows": rows,
        "choice": {"policy": policy, "energy": energy, "edp": edp},
        "notes": warnings,
    });
    let recommendation = format!("Recommendation: {advice}.{doubt}");
    let findings = Findings { tables: vec![prediction_table(&rows)], notes, recommendation };
    args.outputs.emit(&figures, &findings, || Drawing {
        warnings,
        ..Drawing::new("Predicted time and energy by clock", [plots::of_predictions(&rows)])
    })
}

fn prediction_table(rows: &[Prediction]) -> Table {
    let scale = Scale::of(rows.first().map_or(1.0, |row| row.joules));
    let energy = format!(">energy {}J", scale.prefix);
    let mut table = Table::new(&["GHz", ">time s", ">power W", &energy, ">EDP J s"]);
    for row in rows {
        let figures = [row.seconds, row.watts, row.joules / scale.factor, row.edp];
        table.row([row.ghz.to_string()].into_iter().chain(figures.map(|it| significant(it, 4))));
    }
    table
}
