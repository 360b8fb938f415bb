//! CodeCarbon's `emissions.csv`: a row for each run, with all energies in kWh.

use super::{ANY, Tool, run_together};

pub const TOOL: Tool = Tool {
    name: "CodeCarbon",
    recognises: |line| {
        ["emissions", "energyconsumed"].iter().all(|name| run_together(line).contains(name))
    },
    energy: &["energyconsumed"],
    energy_unit: "kWh",
    setting: "projectname",
    bookkeeping: &["emissions"],
    hardware: "parts",
    ..ANY
};
