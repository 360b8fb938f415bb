//! Power and run time at other clocks, from one run at a reference clock (Auweter and Brochard).

mod fit;
mod kernels;
mod policy;

use anyhow::{Context, Result, ensure};
pub use fit::fit;
pub use kernels::read_kernels;
pub use policy::Policy;
use serde::{Deserialize, Serialize};

use crate::output::number::significant;

/// The version of the model file that is written. Every earlier one stays readable.
const FORMAT: u64 = 1;

/// What a program does at the reference clock.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub gips: f64,
    pub gbs: f64,
    pub cpi: f64,
    pub tpi: f64,
}

impl Inputs {
    pub const NAMES: [&str; 4] = ["gips", "gbs", "cpi", "tpi"];

    fn to_array(self) -> [f64; 4] {
        [self.gips, self.gbs, self.cpi, self.tpi]
    }

    fn from_fn(input: impl FnMut(usize) -> f64) -> Self {
        let [gips, gbs, cpi, tpi] = std::array::from_fn(input);
        Self { gips, gbs, cpi, tpi }
    }
}

/// A node's fitted model. Its fields are the keys of the model file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub format: u64,
    pub reference_ghz: f64,
    /// The range of the kernels' inputs.
    pub lowest: Inputs,
    pub highest: Inputs,
    /// From the slowest to the fastest.
    pub clocks: Vec<ClockFit>,
}

/// The model's coefficients at one clock, and their errors.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClockFit {
    pub ghz: f64,
    pub kernels: usize,
    /// A, B and C in `watts = A gips + B gbs + C`.
    pub watts: [f64; 3],
    /// D, E and F in `cpi = D cpi + E tpi + F`.
    pub cpi: [f64; 3],
    /// `None` where the rest of the kernels give no fit once one is left out.
    pub power_error: Option<LeftOutError>,
    pub time_error: Option<LeftOutError>,
}

/// How far a kernel's prediction is off when the fit leaves that kernel out.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LeftOutError {
    pub mean_percent: f64,
    pub worst_percent: f64,
}

/// A program's predicted figures at one clock.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Prediction {
    pub ghz: f64,
    pub seconds: f64,
    pub watts: f64,
    pub joules: f64,
    pub edp: f64,
}

/// Clocks are told apart to the kilohertz, whatever unit they were written in.
fn round_ghz(ghz: f64) -> f64 {
    (ghz * 1e6).round() / 1e6
}

impl Model {
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        const NO_MODEL: &str = "this is no model file: make one with `pmlib model fit`";
        #[derive(Deserialize)]
        struct Version {
            format: u64,
        }
        let Version { format } = serde_json::from_slice(bytes).context(NO_MODEL)?;
        ensure!(
            format <= FORMAT,
            "the model has format {format}, and this pmlib reads up to format {FORMAT}: \
             use a newer pmlib, or fit the model again"
        );
        let model: Self = serde_json::from_slice(bytes).context(NO_MODEL)?;
        let sound = format > 0
            && model.clocks.first().is_some_and(|clock| clock.ghz > 0.0)
            && model.clocks.windows(2).all(|pair| pair[0].ghz < pair[1].ghz)
            && model.reference_ghz > 0.0;
        ensure!(sound, "the model is damaged: fit it again with `pmlib model fit`");
        Ok(model)
    }

    /// For a program that took `seconds` at the reference clock.
    pub fn predict(&self, inputs: Inputs, seconds: f64) -> Result<Vec<Prediction>> {
        let at = |clock: &ClockFit| {
            let ([a, b, c], [d, e, f], ghz) = (clock.watts, clock.cpi, clock.ghz);
            let watts = a * inputs.gips + b * inputs.gbs + c;
            let cpi = d * inputs.cpi + e * inputs.tpi + f;
            let seconds = seconds * cpi / inputs.cpi * self.reference_ghz / ghz;
            let (joules, edp) = (watts * seconds, watts * seconds * seconds);
            ensure!(
                watts > 0.0 && cpi > 0.0 && edp.is_normal(),
                "at {ghz} GHz the model gives an impossible power or time for these inputs: \
                 check them, or fit the model to kernels more like this program"
            );
            Ok(Prediction { ghz, seconds, watts, joules, edp })
        };
        self.clocks.iter().map(at).collect()
    }

    /// A warning for each input that lies outside the kernels' range.
    pub fn extrapolations(&self, inputs: Inputs) -> Vec<String> {
        let [values, lowest, highest] = [inputs, self.lowest, self.highest].map(Inputs::to_array);
        let outside = (0..4).filter(|&at| !(lowest[at]..=highest[at]).contains(&values[at]));
        let warning = |at: usize| {
            let [value, low, high] = [values, lowest, highest].map(|all| significant(all[at], 3));
            format!(
                "{} {value} is outside the range that was fitted, {low} to {high}: \
                 the error may be far larger than the model's",
                Inputs::NAMES[at]
            )
        };
        outside.map(warning).collect()
    }

    /// The worst left-out errors of power and time over all clocks, in percent.
    pub fn worst_errors(&self) -> [Option<f64>; 2] {
        let worst = |error: fn(&ClockFit) -> Option<LeftOutError>| {
            let mut errors = self.clocks.iter().map(error);
            errors.try_fold(0.0, |worst: f64, error| Some(worst.max(error?.worst_percent)))
        };
        [worst(|clock| clock.power_error), worst(|clock| clock.time_error)]
    }
}
