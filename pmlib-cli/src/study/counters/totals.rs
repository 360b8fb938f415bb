//! The processor's counts over a run, as the inputs of the frequency model.

use std::collections::HashMap;

use anyhow::Result;
use pmlib_core::internal::recording::{Event, NodeRecording, Run, SeriesKind};
use pmlib_core::internal::time::seconds;
use serde_json::{Value, json};

use crate::output::Supplement;
use crate::output::number::significant;
use crate::study::model::Inputs;

/// The names of the three counts' series in a recording.
pub(super) const NAMES: [&str; 3] = ["instructions", "cycles", "memory transactions"];

/// A run's processor counts and length, with a note on what is missing or scaled.
#[derive(Debug, Clone, PartialEq)]
pub struct PerfTotals {
    pub(super) instructions: Option<f64>,
    pub(super) cycles: Option<f64>,
    pub(super) transactions: Option<f64>,
    pub(super) seconds: Option<f64>,
    pub(super) note: Option<String>,
}

impl PerfTotals {
    /// The mean over the nodes of a run whose ranks each had `pmlib run --counters`.
    pub fn recorded(run: &Run) -> Result<Self> {
        let mut nodes = Vec::new();
        for node in run.nodes() {
            let node = node?;
            nodes.push((counts_of(&node)?, seconds(node.span().length())));
        }
        // A node that didn't count must not pass for one that counted nothing.
        nodes.retain(|(counts, _)| *counts != [None; 3]);
        let (counted, all) = (nodes.len(), run.node_count());
        let mean = |sum: Option<f64>| if counted > 0 { Some(sum? / counted as f64) } else { None };
        let means = [0, 1, 2].map(|at| mean(nodes.iter().map(|(counts, _)| counts[at]).sum()));
        let note = if means.contains(&None) {
            let lack = "The recording lacks processor counters: they need `pmlib run --counters`, \
                        on a machine that offers them.";
            Some(lack.to_owned())
        } else {
            (counted < all)
                .then(|| format!("Only {counted} of {all} nodes have processor counters."))
        };
        let [instructions, cycles, transactions] = means;
        let seconds = mean(Some(nodes.iter().map(|(_, seconds)| seconds).sum()));
        Ok(Self { instructions, cycles, transactions, seconds, note })
    }

    /// The model's inputs, in the order of `Inputs::NAMES`.
    fn rates(&self) -> [Option<f64>; 4] {
        let per_instruction = |count: Option<f64>| Some(count? / self.instructions?);
        let billions_per_second = |count: Option<f64>| Some(count? / self.seconds? / 1e9);
        [
            billions_per_second(self.instructions),
            billions_per_second(self.transactions.map(|count| count * cache_line_bytes())),
            per_instruction(self.cycles),
            per_instruction(self.transactions),
        ]
        .map(|rate| rate.filter(|rate| rate.is_finite()))
    }

    /// Drops the counts, which would be taken for the whole node's, and says how to get those.
    pub fn of_one_rank(self) -> Self {
        let cure =
            "For the counters of all ranks, give -o DIR and use `pmlib report DIR --counters`.";
        let note = self.note.or(Some(cure.to_owned()));
        Self { instructions: None, cycles: None, transactions: None, note, ..self }
    }

    pub fn supplement(&self) -> Supplement {
        Supplement { key: "counters", json: self.to_json(), text: self.to_text() }
    }

    fn to_json(&self) -> Value {
        let [gips, gbs, cpi, tpi] = self.rates();
        json!({
            "instructions": self.instructions, "cycles": self.cycles,
            "memory_transactions": self.transactions, "seconds": self.seconds,
            "gips": gips, "gbs": gbs, "cpi": cpi, "tpi": tpi, "note": self.note,
        })
    }

    /// The options for `pmlib model predict`, and why any is missing.
    fn to_text(&self) -> String {
        let known = Inputs::NAMES.iter().zip(self.rates());
        let options: String = known
            .filter_map(|(name, rate)| Some(format!("--{name} {} ", significant(rate?, 4))))
            .collect();
        let mut text = String::new();
        if !options.is_empty()
            && let Some(seconds) = self.seconds
        {
            let seconds = significant(seconds, 4);
            text += &format!("For pmlib model predict: {options}--seconds {seconds}\n");
        }
        text.extend(self.note.iter().map(|note| format!("{note}\n")));
        text
    }
}

/// The sums over a node's processes.
fn counts_of(node: &NodeRecording) -> Result<[Option<f64>; 3]> {
    let mut last = HashMap::new();
    node.replay(|event| {
        if let Event::Series { process, series } = event
            && series.kind == SeriesKind::Processor
            && let Some(at) = NAMES.iter().position(|name| *name == series.name)
        {
            last.extend(series.points.last().map(|&(_, total)| ((process, at), total)));
        }
    })?;
    let mut sums = [None; 3];
    for ((_, at), total) in last {
        *sums[at].get_or_insert(0.0) += total;
    }
    Ok(sums)
}

fn cache_line_bytes() -> f64 {
    let path = "/sys/devices/system/cpu/cpu0/cache/index0/coherency_line_size";
    let size = std::fs::read_to_string(path).ok().and_then(|text| text.trim().parse().ok());
    size.filter(|&bytes| bytes > 0.0).unwrap_or(64.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_give_the_models_inputs() {
        let [instructions, cycles, transactions] = [80e9, 40e9, 1e9].map(Some);
        let totals =
            PerfTotals { instructions, cycles, transactions, seconds: Some(2.0), note: None };
        assert_eq!(totals.rates(), [40.0, cache_line_bytes() / 2.0, 0.5, 0.0125].map(Some));
    }
}
