//! Cray XC and HPE Cray EX: `/sys/cray/pm_counters`, which the node's controller fills in.

use std::collections::BTreeSet;
use std::path::Path;

use super::candidate::{
    ChannelCandidate, DomainCandidate, SensorCandidate, WHOLE, ceiling, suffix,
};
use super::survey::Survey;
use super::sysfs::{constant, numbered};
use super::total::{Claim, Component, Place, TotalRole};
use crate::clock::{MILLISECOND, Nanos, SECOND};
use crate::dynamics::Dynamics;
use crate::sensor::{Part, Quantity, ReadError};
use crate::settings::Config;

/// The quantities that a domain may have a file for, each with the unit letter that ends its value.
const FILES: [(Quantity, u8); 4] = [
    (Quantity::Energy, b'J'),
    (Quantity::Power, b'W'),
    (Quantity::PowerCap, b'W'),
    (Quantity::Temperature, b'C'),
];

/// On MI300A nodes these have an `_energy` file, but they describe capping and are no hardware.
const NOT_DOMAINS: [&str; 2] = ["capped", "overshoot"];

/// How old a value may be when it shows. This is from a recording of a Frontier node, whose values
/// were 100 ms old on average. XC nodes have a latency of no stated size (Hart et al., 2014), and
/// get the same.
const GREATEST_AGE: Nanos = 400 * MILLISECOND;

pub fn discover(config: &Config, survey: &mut Survey) {
    let folder = config.path("/sys/cray/pm_counters");
    let files = survey.list(&folder);
    if files.is_empty() {
        return survey.absent(format!("there are no counters in {}", folder.display()));
    }
    let scan_hz = constant(folder.join("raw_scan_hz")).filter(|hz| (1..=1_000).contains(hz));
    let period = SECOND / scan_hz.unwrap_or(10);
    let mut sensor = SensorCandidate::new("cray".into(), "Cray pm_counters".into(), period);
    let dynamics = Dynamics::of_firmware_counter(period, GREATEST_AGE.max(2 * period));
    sensor.counter_dynamics = Some(Dynamics { may_have_own_clock: true, ..dynamics });
    sensor.access = Some(format!("Ask an administrator for: chmod a+r {}/*", folder.display()));
    sensor.is_transient = |error| {
        use libc::{EAGAIN, EBUSY, EINTR, EIO};
        matches!(
            error,
            ReadError::Empty | ReadError::Garbled | ReadError::Os(EAGAIN | EBUSY | EINTR | EIO)
        )
    };

    let part_names: BTreeSet<_> = files.iter().filter_map(|file| domain_name_in(file)).collect();
    for name in ["node"].into_iter().chain(part_names) {
        sensor.domains.push(domain(&folder, &files, name));
    }
    for name in ["freshness", "startup", "generation"] {
        if files.iter().any(|file| file == name) {
            let channel = ChannelCandidate::file(Quantity::Count, WHOLE, &folder.join(name), None);
            sensor.other_channels.push((name, channel));
        }
    }
    let is_working_freshness = |(name, channel): &(&str, ChannelCandidate)| {
        *name == "freshness" && channel.read().err().is_none_or(sensor.is_transient)
    };
    if !sensor.other_channels.iter().any(is_working_freshness) {
        survey.caveat(format!(
            "without {}, values that are read together may belong to different updates",
            folder.join("freshness").display()
        ));
    }
    survey.add(sensor);
}

/// `accel0` for `accel0_power_cap`.
fn domain_name_in(file: &str) -> Option<&str> {
    let stem = |(quantity, _)| file.strip_suffix(suffix(quantity))?.strip_suffix('_');
    FILES.into_iter().find_map(stem).filter(|name| !NOT_DOMAINS.contains(name))
}

fn domain(folder: &Path, files: &[String], name: &str) -> DomainCandidate {
    let prefix = if name == "node" { String::new() } else { format!("{name}_") };
    let channel = |(quantity, unit)| {
        let file = format!("{prefix}{}", suffix(quantity));
        files
            .contains(&file)
            .then(|| ChannelCandidate::file(quantity, WHOLE, &folder.join(file), Some(unit)))
    };
    let channels: Vec<_> = FILES.into_iter().filter_map(channel).collect();
    // The files of an empty accelerator slot stay at zero.
    let is_empty_slot = || {
        let mut meters = channels.iter().filter(|channel| channel.quantity != Quantity::PowerCap);
        meters.any(|channel| channel.read() == Ok(0))
    };
    DomainCandidate {
        name: name.to_owned(),
        claim: claim(name),
        ceiling_watts: ceiling_watts(name),
        never_idle: name == "node" || !is_empty_slot(),
        channels,
    }
}

fn claim(name: &str) -> Claim {
    let parts = [("cpu", Part::Cpu), ("memory", Part::Memory), ("accel", Part::Accelerator)];
    let claim = match parts.into_iter().find(|(stem, _)| name.starts_with(stem)) {
        _ if name == "node" => Claim::new(Place::NODE, None),
        Some((stem, part)) if name == stem => {
            Claim::new(Place::of(Component::All(part)), Some(part))
        }
        // By name, because `accel1` need not be the driver's GPU 1.
        Some((stem, part)) if numbered(name, stem, "").is_some() => {
            Claim::new(Place::of(Component::All(part)).named(name), Some(part))
        }
        _ => return Claim::listed(),
    };
    claim.with_role(TotalRole::Controller)
}

fn ceiling_watts(name: &str) -> u64 {
    let is_one_device = name.ends_with(|last: char| last.is_ascii_digit());
    if is_one_device { ceiling::MODULE } else { ceiling::NODE }
}
