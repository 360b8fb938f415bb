//! All that can be measured on this node, and why the rest can't.

use crate::sensor::{Backend, Sensor};
use crate::wire::{wire_enum, wire_struct};

/// How much of the node its total covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// A sensor for the whole node or module.
    Node,
    /// A sum such as packages, DRAM and GPUs, which leaves out the rest of the node.
    Parts,
}

/// How much a finding matters to the figures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FindingKind {
    /// The node has no such sensor.
    Absent,
    /// A sensor is there, but can't be read.
    Unreadable,
    /// The figures could mislead. Reports repeat it.
    Caveat,
}

/// Something learnt while looking for sensors that a user should be able to find out.
#[derive(Debug, Clone)]
pub struct Finding {
    pub backend: Backend,
    pub kind: FindingKind,
    /// One line that names the file and the cause.
    pub message: String,
    /// What to do or to ask an administrator for. It may have several lines.
    pub cure: Option<String>,
}
wire_struct!(Finding { backend, kind, message, cure });
wire_enum!(FindingKind { Absent = 0, Unreadable = 1, Caveat = 2 });
wire_enum!(Backend { Cray = 0, Rapl = 1, Nvml = 2, Ina3221 = 3, Hwmon = 4, Sim = 5 });

/// Ends the caveat that `PMLIB_GPUS` could not be followed.
pub(crate) const ALL_GPUS_INSTEAD: &str = ", so all GPUs are measured";

/// The node's open sensors, what their total covers, and what was learnt while finding them.
pub struct Node {
    pub sensors: Vec<Sensor>,
    /// `None` where no domain is in the total.
    pub coverage: Option<Coverage>,
    /// Something that should be in the total could not be read.
    pub partial: bool,
    pub findings: Vec<Finding>,
}

impl Node {
    /// Says why the chosen GPUs could not be told from the others, if they could not.
    pub fn unclear_gpu_choice(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.message.ends_with(ALL_GPUS_INSTEAD))
    }

    pub fn is_simulated(&self) -> bool {
        self.sensors.iter().any(|sensor| sensor.backend == Backend::Sim)
    }
}
