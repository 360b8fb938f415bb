//! `--from` and `--to`: the part of a run that a report is on.

use anyhow::{Result, bail};
use pmlib_core::internal::recording::{Moment, WindowEnds};
use pmlib_core::internal::settings::parse_duration;
use pmlib_core::internal::time::{Nanos, SECOND};

#[derive(clap::Args)]
#[group(conflicts_with_all = ["all_runs", "watch", "counters"])]
pub struct WindowOptions {
    /// Leave out what came before this time, such as 30s, or before a region's call, such as step:3
    #[arg(long, value_name = "T", value_parser = moment)]
    from: Option<Moment>,
    /// Leave out what came after this time, or after the end of this call
    #[arg(long, value_name = "T", value_parser = moment)]
    to: Option<Moment>,
}

impl WindowOptions {
    pub fn ends(&self) -> Result<WindowEnds> {
        if let (Some(Moment::After(from)), Some(Moment::After(to))) = (&self.from, &self.to)
            && from >= to
        {
            bail!("--to must be later than --from; both count from the run's start");
        }
        Ok(WindowEnds { from: self.from.clone(), to: self.to.clone() })
    }
}

fn moment(text: &str) -> Result<Moment> {
    let text = text.trim();
    let duration = parse_duration(text).or_else(|| parse_duration(&format!("{text}s")));
    if let Some(time) = duration.or_else(|| clock_time(text)) {
        return Ok(Moment::After(time));
    }
    match text.rsplit_once(':').map(|(region, number)| (region.trim(), number.trim().parse())) {
        Some((region, Ok(number @ 1..))) if !region.is_empty() => {
            Ok(Moment::Call { region: region.to_owned(), number })
        }
        Some(_) => bail!("give a call as a region and a number from 1, such as step:3"),
        None => bail!(
            "give a time from the run's start, such as 30s, or a region's call, such as step:3"
        ),
    }
}

/// `MM:SS` or `HH:MM:SS`, as schedulers write times.
fn clock_time(text: &str) -> Option<Nanos> {
    let parts: Vec<u32> = text.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let seconds = parts
        .iter()
        .fold(0, |sum: Nanos, &part| sum.saturating_mul(60).saturating_add(part.into()));
    (2..=3).contains(&parts.len()).then(|| seconds.saturating_mul(SECOND))
}
