//! Whether a column of energy agrees with the power and the time beside it.

use super::column::Column;
use super::heading::Heading;
use super::message::quoted;
use super::unit::Unit;
use crate::output::number::significant;

/// Two figures of the same hardware differ by less than this factor.
const SAME_HARDWARE: f64 = 2.0;
/// Figures of a whole and of its part differ by less than this factor. The smallest mistake in a
/// unit, minutes for seconds, is larger.
const OTHER_HARDWARE: f64 = 30.0;

/// A column of energy and one of power, to be checked against each other.
pub struct Agreement<'a> {
    pub energy: &'a Column,
    pub power: &'a Column,
}

impl Agreement<'_> {
    /// Whether the two headings name the same hardware, as `gpu_energy` and `gpu_power` do.
    pub fn is_of_same_hardware(&self) -> bool {
        let [energy, power] = [self.energy, self.power].map(|it| Heading::parse(&it.label));
        energy.subject() == power.subject()
    }

    /// Whether the two agree. `ratio` is the energy over the power times the time.
    pub fn allows(&self, ratio: f64) -> bool {
        let most = if self.is_of_same_hardware() { SAME_HARDWARE } else { OTHER_HARDWARE };
        (1.0 / most..=most).contains(&ratio)
    }

    /// The same for one row, which may stray further than a column does.
    pub fn allows_once(ratio: f64) -> bool {
        (1.0 / OTHER_HARDWARE..=OTHER_HARDWARE).contains(&ratio)
    }

    pub fn contradiction(&self, ratio: f64) -> String {
        let (energy, power) = (quoted(&self.energy.label), quoted(&self.power.label));
        let (factor, way) = if ratio < 1.0 { (1.0 / ratio, "less") } else { (ratio, "more") };
        format!(
            "the energy in column {energy} contradicts the power in {power}: it is {} times {way} \
             than power times time",
            significant(factor, 2)
        )
    }

    /// Suggests the unit for the doubted column that would bring the two closest.
    pub fn cure(&self, ratio: f64, doubts_power: bool) -> String {
        let (column, needed, units) = if doubts_power {
            (self.power, ratio, &["uW", "mW", "W", "kW", "MW"][..])
        } else {
            (
                self.energy,
                1.0 / ratio,
                &["uJ", "mJ", "J", "kJ", "MJ", "mWh", "Wh", "kWh", "MWh"][..],
            )
        };
        let needed = needed * column.size_of_unit();
        let distance =
            |name: &str| Unit::named(name).map_or(0.0, |it| (it.factor / needed).ln().abs());
        let closest = units.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        format!(
            "check the units of all three, and {} or with its true unit",
            column.unit_cure(closest.map_or(&[], std::slice::from_ref))
        )
    }
}
