//! Finds the node's sensors, with one backend for each family.
//!
//! A backend describes what it finds as candidates (`candidate`). The `survey` reads each channel
//! once and keeps those that work, and `total` chooses the domains that add up to the node.

mod candidate;
mod chip;
mod cray;
mod gpu_choice;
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

use std::io::ErrorKind::TimedOut;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::group::Group;
use crate::host::lock;
use crate::host::timed_thread::in_background_while;
use crate::node::{Coverage, FindingKind, Node};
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

/// How long a backend may take to find its sensors. A GPU's driver may have to wake it first.
const TIMEOUT: Duration = Duration::from_secs(3);
const NVML_TIMEOUT: Duration = Duration::from_secs(12);

impl Node {
    /// Finds and opens the sensors on a helper thread. A backend that hangs is left out, and the
    /// search starts again. After a second hang, all backends are left out.
    pub fn discover(config: &Config) -> Self {
        Self::discover_in(config, None)
    }

    /// The same for a sampler, which reads a GPU only if no other process of its `group` does.
    pub(crate) fn discover_in(config: &Config, group: Option<Arc<Group>>) -> Self {
        let mut hung = Vec::new();
        loop {
            let (own_config, skipped, group) = (config.clone(), hung.clone(), group.clone());
            // The backend that is running, and since when.
            let current = Arc::new(Mutex::new((Backend::Sim, Instant::now())));
            let shared = current.clone();
            // The wait lasts while this value changes, which is until a backend is out of time.
            let progress = || {
                let (backend, since) = *lock(&current);
                let limit = if backend == Backend::Nvml { NVML_TIMEOUT } else { TIMEOUT };
                since.elapsed().min(limit).as_nanos() as u64
            };
            let found = in_background_while(TIMEOUT / 8, progress, move || {
                let on_start = |backend| *lock(&shared) = (backend, Instant::now());
                Ok(Self::survey(&own_config, group, &skipped, on_start))
            });
            let why = match found {
                Ok(node) => return node,
                Err(why) if why.kind() == TimedOut => "they did not answer in time".to_owned(),
                Err(why) => why.to_string(),
            };
            hung.push((lock(&current).0, why));
            if hung.len() == 2 {
                let no_backends = Config { backends: Some(Vec::new()), ..config.clone() };
                return Self::survey(&no_backends, None, &hung, |_| {});
            }
        }
    }

    /// The same on this thread, with no time limit.
    pub(crate) fn discover_here(config: &Config) -> Self {
        Self::survey(config, None, &[], |_| {})
    }

    /// Runs the chosen backends, and calls `on_start` before each. Those that have `failed` are
    /// left out, each for the reason given.
    fn survey(
        config: &Config,
        group: Option<Arc<Group>>,
        failed: &[(Backend, String)],
        on_start: impl Fn(Backend),
    ) -> Self {
        let named = config.backends.as_deref().unwrap_or(REAL_BACKENDS);
        // Simulated and real figures never mix.
        let chosen = if named.contains(&Backend::Sim) { &[Backend::Sim] } else { named };
        let mut survey = Survey::new(group);
        for (backend, discover) in BACKENDS {
            survey.backend = *backend;
            if let Some((_, why)) = failed.iter().find(|it| it.0 == *backend) {
                let cure = "Have the driver checked, or leave it out of PMLIB_BACKENDS.".to_owned();
                let message = format!("the sensors of {backend} were left out: {why}");
                survey.note(FindingKind::Unreadable, message, Some(cure));
            } else if chosen.contains(backend) {
                on_start(*backend);
                discover(config, &mut survey);
            }
        }
        if chosen.len() < named.len() {
            survey.caveat("PMLIB_BACKENDS names sim, so its other backends are not read".into());
        }
        survey.apply_probed(&config.probed);
        survey.add_to_total(&config.add_to_total);
        let node = survey.finish();
        // Only a sensor for the whole node is sure to cover what the failed backends would measure.
        let lacks_some = !failed.is_empty() && node.coverage == Some(Coverage::Parts);
        Self { partial: node.partial || lacks_some, ..node }
    }
}
