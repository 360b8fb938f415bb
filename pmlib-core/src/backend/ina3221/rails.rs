//! What each Jetson rail feeds, by its label.

use crate::backend::total::{Claim, Component, Place};
use crate::sensor::Part::{self, Accelerator, Cpu, Memory};

/// A module's input, which holds all of its other rails.
const INPUTS: [&str; 2] = ["VDD_IN", "POM_5V_IN"];

/// Rails inside a module. One that feeds two kinds of part belongs to neither.
const RAILS: &[(&str, Option<Part>)] = &[
    ("CPU", Some(Cpu)),
    ("CV", None),
    ("GPU", Some(Accelerator)),
    ("POM_5V_CPU", Some(Cpu)),
    ("POM_5V_GPU", Some(Accelerator)),
    ("SOC", None),
    ("SYS5V", None),
    ("VDDRQ", Some(Memory)),
    ("VDD_3V8_WIFI", None),
    ("VDD_4V0_WIFI", None),
    ("VDD_5V0_DDR", Some(Memory)),
    ("VDD_CPU", Some(Cpu)),
    ("VDD_CPU_CV", None),
    ("VDD_CPU_GPU", None),
    ("VDD_CPU_GPU_CV", None),
    ("VDD_CPU_SOC_MSS", None),
    ("VDD_DDR", Some(Memory)),
    ("VDD_GPU", Some(Accelerator)),
    ("VDD_GPU_SOC", None),
    ("VDD_SOC", None),
    ("VDD_SYS_CPU", Some(Cpu)),
    ("VDD_SYS_DDR", Some(Memory)),
    ("VDD_SYS_GPU", Some(Accelerator)),
    ("VDD_SYS_SOC", None),
    ("VDD_WIFI", None),
    ("VIN_SYS_5V0", None),
];

/// Rails that another rail feeds: the label, its part, and the feeding rail.
const NESTED: [(&str, Option<Part>, &str); 1] = [("VDDQ_VDD2_1V8AO", Some(Memory), "VIN_SYS_5V0")];

/// A Jetson model that has no input rail, so that its total is a sum of rails.
struct SummedModel {
    /// Rails that identify it, because no other model has any of them.
    identified_by: &'static [&'static str],
    /// The rails that make its total.
    in_total: &'static [&'static str],
}

const AGX_XAVIER: &[&str] = &["GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"];
const SUMMED_MODELS: [SummedModel; 3] = [
    SummedModel { identified_by: AGX_XAVIER, in_total: AGX_XAVIER },
    // AGX Orin
    SummedModel {
        identified_by: &["VDD_GPU_SOC", "VDD_CPU_CV", "VDDQ_VDD2_1V8AO"],
        in_total: &["VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"],
    },
    // AGX Thor, whose input is on a chip that the hwmon backend reads
    SummedModel {
        identified_by: &["VDD_CPU_SOC_MSS"],
        in_total: &["VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"],
    },
];

fn module() -> Place {
    Place::of(Component::Board)
}

/// A carrier board's rails and unknown ones are only listed.
pub fn claim(label: &str) -> Claim {
    if INPUTS.contains(&label) {
        Claim::new(module(), None)
    } else if let Some((_, part)) = RAILS.iter().find(|rail| rail.0 == label) {
        Claim::new(module().named(label), *part)
    } else if let Some((_, part, feeder)) = NESTED.iter().find(|rail| rail.0 == label) {
        Claim::new(module().named(feeder).named(label), *part)
    } else {
        Claim::listed()
    }
}

/// The rails that make the total of the model that has these `labels`, with their names.
pub fn expected(labels: &[&str]) -> Vec<(&'static str, Place)> {
    let has_any = |wanted: &[&str]| wanted.iter().any(|label| labels.contains(label));
    match SUMMED_MODELS.iter().find(|sum| has_any(sum.identified_by)) {
        _ if has_any(&INPUTS) || !labels.iter().any(|it| claim(it).has_known_scope()) => vec![],
        Some(sum) => sum.in_total.iter().map(|&label| (label, module().named(label))).collect(),
        None => vec![(INPUTS[0], module())],
    }
}
