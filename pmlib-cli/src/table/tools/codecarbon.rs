//! CodeCarbon's `emissions.csv`: a row for each run, with all energies in kWh.

use super::{ANY, Tool, words_among};

pub const TOOL: Tool = Tool {
    name: "CodeCarbon",
    recognises: |line| words_among(line, &["emissions", "energy_consumed"]) == 2,
    energy: &["energyconsumed"],
    energy_unit: "kWh",
    setting: "projectname",
    bookkeeping: &["emissions"],
    hardware: "parts",
    ..ANY
};
