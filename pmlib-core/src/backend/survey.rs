//! Turns the backends' candidates into the node's sensors: tries each channel, makes names unique,
//! and notes what failed.

use std::path::Path;
use std::sync::Arc;

use super::candidate::{ChannelCandidate, DomainCandidate, SensorCandidate, TOO_LITTLE, suffix};
use super::gpu_choice::GpuIdentity;
use super::total::{Claim, Place, TotalRole, choose_total};
use crate::group::Group;
use crate::node::{ALL_GPUS_INSTEAD, Finding, FindingKind, Node};
use crate::probed::Probed;
use crate::sensor::{
    Backend, Channel, Domain, FreshnessChannels, MAX_DOMAINS, Part, Quantity, ReadError, Sensor,
};

/// The sensors and findings that the backends have given so far. `finish` makes a `Node` of them.
pub struct Survey {
    /// The backend that is running, to which new sensors and findings belong.
    pub backend: Backend,
    /// How many GPU numbers are taken, so that two makers' GPUs never share one.
    pub gpu_count: u32,
    /// NVIDIA's GPUs, which `PMLIB_GPUS` may name beside those of later backends.
    pub gpus: Vec<GpuIdentity>,
    /// The processes that may share what is slow to find.
    pub group: Option<Arc<Group>>,
    sensors: Vec<Sensor>,
    /// One for each domain of each sensor, in order.
    claims: Vec<Claim>,
    /// Hardware that is there but wasn't read.
    missing: Vec<Place>,
    pub findings: Vec<Finding>,
}

/// The origins that failed, with their errors.
type Failures = Vec<(String, ReadError)>;

impl Survey {
    pub fn new(group: Option<Arc<Group>>) -> Self {
        Self {
            backend: Backend::Sim,
            gpu_count: 0,
            gpus: Vec::new(),
            group,
            sensors: Vec::new(),
            claims: Vec::new(),
            missing: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn note(&mut self, kind: FindingKind, message: String, cure: Option<String>) {
        if !self.findings.iter().any(|finding| finding.message == message) {
            self.findings.push(Finding { backend: self.backend, kind, message, cure });
        }
    }

    pub fn absent(&mut self, message: String) {
        self.note(FindingKind::Absent, message, None);
    }

    pub fn caveat(&mut self, message: String) {
        self.note(FindingKind::Caveat, message, None);
    }

    /// Gives sensors the responses that `PMLIB_PROBE` states for them.
    pub fn apply_probed(&mut self, all: &[Probed]) {
        for probed in all {
            let mut sensors = self.sensors.iter_mut().filter(|it| probed.is_of(&it.id)).peekable();
            if sensors.peek().is_none() {
                self.caveat(format!("PMLIB_PROBE names {}, which is no sensor here; run `pmlib probe` on such a node", probed.sensor));
            } else {
                sensors.for_each(|sensor| sensor.dynamics = probed.apply_to(sensor.dynamics));
            }
        }
    }

    /// The numbers of the `chosen` GPUs. If the choice can't be followed, it notes why and gives
    /// `None`, which means all.
    pub fn follow_choice(&mut self, chosen: Result<Vec<u32>, String>) -> Option<Vec<u32>> {
        chosen.inspect_err(|why| self.caveat(format!("{why}{ALL_GPUS_INSTEAD}"))).ok()
    }

    /// Puts the domains that the user `names` in the total, unless they are known to overlap it.
    pub fn add_to_total(&mut self, names: &[String]) {
        let domains: Vec<_> =
            self.sensors.iter().flat_map(|it| &it.domains).map(|it| it.name.clone()).collect();
        for name in names {
            let name = name.to_lowercase();
            let stem = name.strip_suffix("_energy").or(name.strip_suffix("_power"));
            let is_it =
                |domain: &String| [Some(&*name), stem].contains(&Some(&*domain.to_lowercase()));
            let Some(index) = domains.iter().position(is_it) else {
                self.caveat(format!(
                    "PMLIB_ADD_TO_TOTAL names {name}, which `pmlib list` does not show here"
                ));
                continue;
            };
            let (claim, domain) = (&self.claims[index], &domains[index]);
            let has_processor = self.claims.iter().any(|it| it.part == Some(Part::Cpu));
            let overlaps = choose_total(&self.claims, &[]).standings[index].inside.is_some()
                || self.claims.iter().any(|it| it.role == TotalRole::Controller)
                || claim.role == TotalRole::LastResort && has_processor;
            if overlaps {
                self.caveat(format!(
                    "{domain} is not added to the total, which has some or all of it already; \
                     PMLIB_BACKENDS can leave the other sensors out"
                ));
            } else if !claim.has_known_scope() {
                self.claims[index] = Claim::new(Place::NODE.named(domain), None);
                self.caveat(format!(
                    "{domain} is in the total by PMLIB_ADD_TO_TOTAL; pmlib can't tell whether it overlaps the rest"
                ));
            }
        }
    }

    /// Records hardware that is there but wasn't read. Unless it is covered, the total is partial.
    pub fn note_missing(&mut self, place: Place) {
        self.missing.push(place);
    }

    /// The names in `folder`. A folder that is there but can't be listed is a finding.
    pub fn list(&mut self, folder: &Path) -> Vec<String> {
        super::sysfs::list(folder).unwrap_or_else(|error| {
            if !matches!(error, ReadError::Os(libc::ENOENT | libc::ENOTDIR)) {
                let cure = format!("Ask an administrator for: chmod a+rx {}", folder.display());
                self.note_failures(vec![(folder.display().to_string(), error)], Some(&cure));
            }
            Vec::new()
        })
    }

    /// Keeps the channels that can be read. Each is tried, since drivers fail at `read` and not at
    /// `open`.
    pub fn add(&mut self, mut candidate: SensorCandidate) {
        let mut failures = Failures::new();
        let SensorCandidate { is_transient, is_known_to_work, .. } = candidate;
        let mut is_kept = |channel: &ChannelCandidate| {
            if is_known_to_work {
                return true;
            }
            let Err(error) = channel.read_twice() else { return true };
            failures.push((channel.origin.clone(), error));
            channel.reader.is_ok() && is_transient(error)
        };
        candidate.other_channels.retain(|(_, channel)| is_kept(channel));
        candidate.domains.retain_mut(|domain| {
            domain.channels.retain(&mut is_kept);
            if !has_energy_or_power(domain) && domain.claim.has_known_scope() {
                self.missing.push(domain.claim.place.clone());
            }
            !domain.channels.is_empty()
        });
        self.note_failures(failures, candidate.access.as_deref());

        // A candidate with more than `MAX_DOMAINS` domains becomes several sensors.
        while candidate.domains.iter().any(has_energy_or_power) {
            self.add_sensor(&mut candidate);
        }
    }

    /// Makes a sensor of the candidate's first `MAX_DOMAINS` domains, and removes those from it.
    fn add_sensor(&mut self, candidate: &mut SensorCandidate) {
        let mut channels = candidate.domains.iter().take(MAX_DOMAINS).flat_map(|it| &it.channels);
        let has_counter = channels.any(|channel| channel.quantity == Quantity::Energy);
        let mut sensor = Sensor {
            id: unique_name(&candidate.id, |id| self.sensors.iter().any(|sensor| sensor.id == id)),
            backend: self.backend,
            description: candidate.description.clone(),
            period: candidate.period,
            averaging: candidate.averaging,
            dynamics: candidate.dynamics(has_counter),
            power_dynamics: candidate.dynamics(false),
            rated_watts: candidate.rated_watts,
            reads: candidate.reads,
            freshness_channels: None,
            counts_from_open: candidate.counts_from_open,
            domains: Vec::new(),
            channels: Vec::new(),
        };
        for domain in candidate.domains.drain(..candidate.domains.len().min(MAX_DOMAINS)) {
            self.add_domain(&mut sensor, domain);
        }
        for (name, channel) in candidate.other_channels.drain(..) {
            add_channel(&mut sensor, name.to_owned(), None, channel);
        }
        let index = |name| sensor.channels.iter().position(|channel| channel.name == name);
        sensor.freshness_channels = index("freshness")
            .map(|freshness| FreshnessChannels { freshness, startup: index("startup") });
        self.sensors.push(sensor);
    }

    /// Adds its channels. It becomes a domain only if one of them is energy or power.
    fn add_domain(&mut self, sensor: &mut Sensor, domain: DomainCandidate) {
        let is_domain = has_energy_or_power(&domain);
        let domains = || self.sensors.iter().chain([&*sensor]).flat_map(|sensor| &sensor.domains);
        let name = unique_name(&domain.name, |name| domains().any(|domain| domain.name == name));
        let (mut energy, mut power) = (None, None);
        for channel in domain.channels {
            let index = Some(sensor.channels.len());
            let suffix = suffix(channel.quantity);
            match channel.quantity {
                Quantity::Energy => energy = index,
                Quantity::Power => power = index,
                _ => {}
            }
            add_channel(
                sensor,
                format!("{name}_{suffix}"),
                is_domain.then(|| name.clone()),
                channel,
            );
        }
        if is_domain {
            self.claims.push(domain.claim);
            sensor.domains.push(Domain {
                name,
                inside: None,
                in_total: false,
                part: None,
                ceiling_watts: domain.ceiling_watts,
                never_idle: domain.never_idle,
                energy,
                power,
            });
        }
    }

    /// Notes one finding for each error, however many files share it. `access` is the cure for
    /// denied permission.
    pub fn note_failures(&mut self, mut failures: Failures, access: Option<&str>) {
        while let Some((origin, error)) = failures.first().cloned() {
            let before = failures.len();
            failures.retain(|failure| failure.1 != error);
            let what = match before - failures.len() - 1 {
                0 => origin,
                others => format!("{origin} and {others} more"),
            };
            let (message, cure) = match error {
                ReadError::Os(libc::EACCES) => (format!("no permission to read {what}"), access),
                _ => (format!("cannot read {what}: {error}"), cure_for(error)),
            };
            self.note(FindingKind::Unreadable, message, cure.map(str::to_owned));
        }
    }

    pub fn finish(mut self) -> Node {
        let total = choose_total(&self.claims, &self.missing);
        let owners: Vec<_> = (self.sensors.iter())
            .flat_map(|it| it.domains.iter().map(|domain| (domain.name.clone(), it.backend)))
            .collect();
        let domains = self.sensors.iter_mut().flat_map(|sensor| &mut sensor.domains);
        for (domain, standing) in domains.zip(total.standings) {
            domain.inside = standing.inside.map(|index| owners[index].0.clone());
            domain.in_total = standing.in_total;
            domain.part = standing.part;
        }
        if let Some((name, backend)) = total.last_resort.map(|index| &owners[index]) {
            self.backend = *backend;
            self.caveat(format!(
                "the total is {name}, for want of a better sensor; what it covers is its maker's choice"
            ));
        } else if let (None, Some((name, backend))) = (total.coverage, owners.first()) {
            self.backend = *backend;
            self.caveat(format!(
                "there is no total, because pmlib does not know what sensors such as {name} cover; \
                 PMLIB_ADD_TO_TOTAL can name those that make it up"
            ));
        }
        let Self { sensors, findings, .. } = self;
        Node { sensors, coverage: total.coverage, partial: total.partial, findings }
    }
}

/// `wanted`, or else `wanted.2` and so on.
fn unique_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut copy) = (wanted.to_owned(), 1);
    while is_taken(&name) {
        copy += 1;
        name = format!("{wanted}.{copy}");
    }
    name
}

fn has_energy_or_power(domain: &DomainCandidate) -> bool {
    let mut quantities = domain.channels.iter().map(|channel| channel.quantity);
    quantities.any(|quantity| matches!(quantity, Quantity::Energy | Quantity::Power))
}

fn add_channel(
    sensor: &mut Sensor,
    name: String,
    domain: Option<String>,
    channel: ChannelCandidate,
) {
    let ChannelCandidate { quantity, micros_per_count, resolution_micros, modulus, origin, reader } =
        channel;
    sensor.channels.extend(reader.map(|reader| Channel {
        name,
        domain,
        quantity,
        micros_per_count,
        resolution_micros,
        modulus,
        origin,
        reader,
    }));
}

fn cure_for(error: ReadError) -> Option<&'static str> {
    Some(match error {
        ReadError::Os(libc::EMFILE) => "Raise the limit on open files: ulimit -n",
        ReadError::Os(libc::ENOENT) => {
            "A container may be masking it. Measure from outside the container, with `pmlib run`."
        }
        ReadError::Os(libc::ENODATA) => {
            "The channel is disabled, or the firmware has no value. Where it has an _enable file, \
             ask an administrator to write 1 to that."
        }
        ReadError::Os(libc::EINVAL | libc::EIO) => {
            "The driver could not reach the hardware. If that lasts, ask an administrator to look \
             at the kernel's log."
        }
        ReadError::Implausible | TOO_LITTLE => {
            "The firmware reports no real value. Ask an administrator whether power monitoring is \
             switched on in the BIOS or BMC."
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sensor::{ChannelReader, Raw};

    struct Constant;

    impl ChannelReader for Constant {
        fn read(&self) -> Result<Raw, ReadError> {
            Ok(Raw { count: 1, stamp_us: None })
        }
    }

    #[test]
    fn domains_beyond_one_sensors_limit_are_read_and_need_no_caveat() {
        let mut candidate = SensorCandidate::new("many".into(), "many".into(), 1_000_000);
        candidate.domains.extend((0..=MAX_DOMAINS).map(|number| DomainCandidate {
            name: format!("meter{number}"),
            claim: Claim::listed(),
            ceiling_watts: 100,
            never_idle: false,
            channels: vec![ChannelCandidate::new(Quantity::Energy, 1, "test", Ok(Constant))],
        }));
        let mut survey = Survey::new(None);
        survey.add(candidate);
        let domains: Vec<_> = survey.sensors.iter().map(|it| it.domains.len()).collect();
        assert_eq!((domains, survey.findings.len()), (vec![MAX_DOMAINS, 1], 0));
    }
}
