//! `--pue`, `--price` and `--carbon`: what the energy cost, by the user's own assumptions.

use pmlib_core::Coverage;
use pmlib_core::internal::report::Report;
use pmlib_core::region::Flags;
use serde_json::json;

use super::number::{or_unknown, significant};
use super::{Supplement, Table};
use crate::arguments::not_negative;

/// None has a default: they differ severalfold between sites.
#[derive(clap::Args, Debug, Clone, Copy)]
pub struct Assumptions {
    /// The facility's energy over that of its computers, such as 1.2
    #[arg(long, value_name = "X", value_parser = pue, allow_negative_numbers = true)]
    pue: Option<f64>,
    /// The price of a kWh, in any currency
    #[arg(long, value_name = "PER_KWH", value_parser = not_negative, allow_negative_numbers = true)]
    price: Option<f64>,
    /// The grid's carbon intensity, in grams of CO2 per kWh
    #[arg(long, value_name = "G_PER_KWH", value_parser = not_negative, allow_negative_numbers = true)]
    carbon: Option<f64>,
}

fn pue(text: &str) -> Result<f64, String> {
    let pue = not_negative(text).ok().filter(|&pue| pue >= 1.0);
    pue.ok_or_else(|| "expected a number that is 1 or more, such as 1.2".to_owned())
}

impl Assumptions {
    /// Nothing, unless an option was given.
    pub fn supplements(self, report: &Report) -> Vec<Supplement> {
        let Self { pue, price, carbon } = self;
        if pue.or(price).or(carbon).is_none() {
            return Vec::new();
        }
        let kwh = report.kwh();
        let drawn = kwh.map(|kwh| kwh * pue.unwrap_or(1.0));
        let cost = |price: f64| drawn.map(|kwh| kwh * price);
        let kilograms = |grams: f64| drawn.map(|kwh| kwh * grams / 1e3);
        let figures = [
            pue.map(|pue| ("facility_kwh", "facility, kWh", drawn, format!("a PUE of {pue}"))),
            price.map(|price| ("cost", "cost", cost(price), format!("{price} per kWh"))),
            carbon.map(|it| ("co2_kg", "CO2, kg", kilograms(it), format!("{it} g of CO2 per kWh"))),
        ];

        let shown = |value| or_unknown(value, |value| significant(value, 4));
        let mut table = Table::new(&["footprint", ">amount", "assuming"]);
        table.row(["energy, kWh", &shown(kwh), ""]);
        let mut supplements = Vec::new();
        for (key, name, value, assumption) in figures.into_iter().flatten() {
            table.row([name, &shown(value), &assumption]);
            supplements.push(Supplement { key, json: json!(value), text: String::new() });
        }
        let caveats = self.caveats(report);
        supplements.push(Supplement {
            key: "assumptions",
            json: json!({"pue": pue, "price_per_kwh": price, "carbon_g_per_kwh": carbon, "notes": caveats}),
            text: format!("{table}{}\n", caveats.join("\n")),
        });
        supplements
    }

    /// What the figures leave out, or have too much of.
    fn caveats(self, report: &Report) -> Vec<&'static str> {
        let has = |flags| report.energy.flags.has(flags);
        let is_parts = report.nodes.iter().any(|node| node.coverage == Some(Coverage::Parts));
        let all = [
            (report.simulated, "These figures are simulated, not measured."),
            (
                self.pue.is_none(),
                "Without --pue, cooling and the facility's other overheads are left out.",
            ),
            (is_parts, "Only parts of the nodes were measured, so the true figures are higher."),
            (
                has(Flags::INCOMPLETE | Flags::PARTIAL),
                "Some of the energy is missing, so the true figures are higher.",
            ),
            (
                has(Flags::CROWDED),
                "The figures include the energy of others' work on crowded nodes.",
            ),
            (true, "The network, storage and the making of the hardware are left out."),
        ];
        all.into_iter().filter_map(|(holds, text)| holds.then_some(text)).collect()
    }
}
