//! Finds each family's sensors.
//!
//! A backend proposes domains (`candidate`), the `survey` tries and names them, and `total`
//! settles which of them add up to the node.

mod candidate;
mod chip;
mod cray;
mod hwmon;
mod ina3221;
mod nvml;
mod rapl;
mod sim;
mod survey;
mod sysfs;
mod text;
mod total;

pub use sysfs::label;
pub use text::{parse_reading, parse_signed};

use crate::node::Node;
use crate::sensor::{Backend, REAL_BACKENDS};
use crate::settings::Config;
use survey::Survey;

type Discover = fn(&Config, &mut Survey);

/// Where two backends show the same hardware equally well, the earlier one is used.
const BACKENDS: &[(Backend, Discover)] = &[
    (Backend::Cray, cray::discover),
    (Backend::Rapl, rapl::discover),
    (Backend::Nvml, nvml::discover),
    (Backend::Ina3221, ina3221::discover),
    (Backend::Hwmon, hwmon::discover),
    (Backend::Sim, sim::discover),
];

impl Node {
    /// Finds and opens the sensors. It starts no thread of its own.
    pub fn discover(config: &Config) -> Self {
        let named = config.backends.as_deref().unwrap_or(REAL_BACKENDS);
        // Simulated and real figures never mix.
        let chosen = if named.contains(&Backend::Sim) { &[Backend::Sim] } else { named };
        let mut survey = Survey::new();
        for (backend, discover) in BACKENDS.iter().filter(|(backend, _)| chosen.contains(backend)) {
            survey.backend = *backend;
            discover(config, &mut survey);
        }
        if chosen.len() < named.len() {
            survey.caveat("PMLIB_BACKENDS names sim, so its other backends are not read".into());
        }
        survey.apply_probed(&config.probed);
        survey.finish()
    }
}
