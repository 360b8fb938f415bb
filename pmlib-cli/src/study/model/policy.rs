//! SuperMUC's rule: a faster clock only for programs that gain enough from it.

use anyhow::{Result, bail};

use super::{Prediction, round_ghz};
use crate::arguments::{not_negative, positive};
use crate::output::listed;

const USUAL_GHZ: f64 = 2.3;
/// SuperMUC's faster clocks in GHz, each with the percent of run time that it must save.
const STEPS: [(f64, f64); 2] = [(2.5, 5.0), (2.7, 12.0)];

/// The options that replace SuperMUC's clocks and thresholds.
#[derive(clap::Args, Debug, Clone, Default)]
pub struct Policy {
    /// The policy's usual clock [default: 2.3]
    #[arg(long, value_name = "GHZ", value_parser = positive)]
    base: Option<f64>,
    /// Allow this clock if it cuts run time by this much against the usual one [default: 2.5=5,2.7=12]
    #[arg(long, value_name = "GHZ=PERCENT", value_delimiter = ',', value_parser = threshold)]
    threshold: Vec<(f64, f64)>,
}

fn threshold(text: &str) -> Result<(f64, f64), String> {
    let (ghz, percent) =
        text.split_once('=').ok_or("expected a clock and a gain, such as 2.5=5")?;
    Ok((positive(ghz)?, not_negative(percent.trim_end_matches('%'))?))
}

impl Policy {
    /// The clock, and the reason in words. There is no clock if SuperMUC's own settings were left
    /// in place for a model without its usual clock.
    pub fn choose(&self, rows: &[Prediction]) -> Result<(Option<f64>, String)> {
        let at = |ghz: f64| rows.iter().find(|row| row.ghz == round_ghz(ghz));
        let mut asked = self.base.iter().chain(self.threshold.iter().map(|(ghz, _)| ghz));
        if let Some(ghz) = asked.find(|&&ghz| at(ghz).is_none()) {
            let clocks = listed(rows.iter().map(|row| row.ghz));
            bail!("the model has no clock of {ghz} GHz: choose from {clocks}");
        }
        let Some(base) = at(self.base.unwrap_or(USUAL_GHZ)) else {
            let more = if self.threshold.is_empty() { " and --threshold" } else { "" };
            let reason = format!("the model has no clock of {USUAL_GHZ} GHz; give --base{more}");
            return Ok((None, reason));
        };
        let steps = if self.threshold.is_empty() { &STEPS[..] } else { &self.threshold };
        let gain = |row: &Prediction| (1.0 - row.seconds / base.seconds) * 100.0;
        let earned = steps.iter().filter_map(|&(ghz, needed)| {
            // Exactly the threshold is enough, rounding aside.
            at(ghz).filter(|row| gain(row) >= needed - 1e-9).map(|row| (row, needed))
        });
        Ok(match earned.max_by(|a, b| a.0.ghz.total_cmp(&b.0.ghz)) {
            Some((row, needed)) => {
                let (gain, base) = (gain(row), base.ghz);
                let reason = format!(
                    "it cuts run time by {gain:.1}% against {base} GHz, and {needed}% is needed"
                );
                (Some(row.ghz), reason)
            }
            None => {
                let clocks =
                    listed(steps.iter().map(|(ghz, needed)| format!("{needed}% at {ghz} GHz")));
                (
                    Some(base.ghz),
                    format!("no clock of the model reaches the gains needed, {clocks}"),
                )
            }
        })
    }
}
