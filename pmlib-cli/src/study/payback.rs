//! When saved electricity makes up for lost machine time (Hart et al., 2014).
//!
//! A setting that takes R times as long needs R times the machine for the same work. Over Y years
//! that costs R + E x C x Y machine prices, against 1 + C x Y without it.

use std::fmt;

use crate::output::number;

/// When a setting is the cheaper one, counting machine time and electricity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Payback {
    /// Better in time or energy, and worse in neither.
    AtOnce,
    /// Slower, with less energy: cheaper after this many years.
    After(f64),
    /// Faster, with more energy: cheaper from the start, for this many years.
    Until(f64),
    Never,
}

impl Payback {
    pub fn of(runtime_ratio: f64, energy_ratio: f64, cost_ratio: f64) -> Self {
        let years = || (runtime_ratio - 1.0) / (1.0 - energy_ratio) / cost_ratio;
        if runtime_ratio >= 1.0 && energy_ratio >= 1.0 {
            Self::Never
        } else if runtime_ratio <= 1.0 && energy_ratio <= 1.0 {
            Self::AtOnce
        } else if runtime_ratio < 1.0 {
            if years().is_finite() { Self::Until(years()) } else { Self::AtOnce }
        } else if years().is_finite() {
            Self::After(years())
        } else {
            Self::Never
        }
    }

    /// When the setting starts to be the cheaper one.
    pub fn years(self) -> Option<f64> {
        match self {
            Self::AtOnce | Self::Until(_) => Some(0.0),
            Self::After(years) => Some(years),
            Self::Never => None,
        }
    }

    /// When it stops being the cheaper one.
    pub fn until_years(self) -> Option<f64> {
        if let Self::Until(years) = self { Some(years) } else { None }
    }
}

impl fmt::Display for Payback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::AtOnce => f.write_str("at once"),
            Self::After(years) => f.write_str(&number::years(years)),
            Self::Until(years) => write!(f, "at once, for {}", number::years(years)),
            Self::Never => f.write_str("never"),
        }
    }
}

/// What the same work costs over a machine's life, in machine prices.
pub fn lifetime_cost(runtime_ratio: f64, energy_ratio: f64, cost_ratio: f64, years: f64) -> f64 {
    runtime_ratio + energy_ratio * cost_ratio * years
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_agrees_with_the_two_lifetime_costs() {
        let ratios = [0.5, 0.93, 1.0, 1.04, 1.7];
        for (r, e) in ratios.into_iter().flat_map(|r| ratios.map(|e| (r, e))) {
            let payback = Payback::of(r, e, 0.05);
            for life in [0.1, 3.0, 12.0, 900.0] {
                let cheaper = lifetime_cost(r, e, 0.05, life) < lifetime_cost(1.0, 1.0, 0.05, life);
                let said = payback.years().is_some_and(|from| from < life)
                    && payback.until_years().is_none_or(|until| life < until);
                assert_eq!(said, cheaper, "R {r}, E {e}, {life} years");
            }
        }
    }
}
