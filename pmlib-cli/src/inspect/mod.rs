//! Looking at the node without measuring a job: what `list` and `doctor` share.

pub mod sharing;

use pmlib_core::Coverage;
use pmlib_core::internal::report::coverage_name;
use pmlib_core::internal::sensors::Node;
use pmlib_core::internal::settings::Config;
use serde::Serialize;

use crate::output::escaped;

/// What the node's total is made of.
#[derive(Serialize)]
pub struct Total {
    pub simulated: bool,
    pub sysroot: Option<String>,
    /// `node` or `parts`; `None` where there is no total.
    pub coverage: Option<&'static str>,
    #[serde(skip)]
    is_whole_node: bool,
    pub partial: bool,
    #[serde(rename = "total")]
    pub domains: Vec<String>,
}

impl Total {
    pub fn of(node: &Node, config: &Config) -> Self {
        let domains = node.sensors.iter().flat_map(|sensor| &sensor.domains);
        Self {
            simulated: node.is_simulated(),
            sysroot: config.sysroot.as_ref().map(|root| root.display().to_string()),
            coverage: node.coverage.map(coverage_name),
            is_whole_node: node.coverage == Some(Coverage::Node),
            partial: node.partial,
            domains: domains.filter(|it| it.in_total).map(|it| it.name.clone()).collect(),
        }
    }

    /// One or two whole lines.
    pub fn describe(&self) -> String {
        let sum = self.domains.join(" + ");
        let kind = if self.simulated { "simulated total" } else { "total" };
        let partial = if self.partial { " It is partial: a sensor could not be read." } else { "" };
        let total = match self.coverage {
            Some(_) if self.is_whole_node => {
                format!("The {kind} is {sum}: the whole node or module.{partial}")
            }
            Some(_) => format!("The {kind} is {sum}: a sum of parts.{partial}"),
            None => "There is no total: no job's energy can be measured here.".to_owned(),
        };
        let root = self.sysroot.iter().map(|root| format!("PMLIB_SYSROOT is {root}."));
        [total].into_iter().chain(root).map(|line| format!("{}\n", escaped(&line))).collect()
    }
}
