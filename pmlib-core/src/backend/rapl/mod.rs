//! RAPL, Intel's and AMD's processor counters: through powercap, or else through perf events.

mod perf;
mod powercap;
mod zone;

use super::candidate::{ChannelCandidate, DomainCandidate, SensorCandidate, ceiling, udev_rule};
use super::survey::Survey;
use super::sysfs::label;
use super::total::{Claim, Component, Place, TotalRole};
use crate::clock::MILLISECOND;
use crate::dynamics::Dynamics;
use crate::sensor::Part;
use crate::settings::Config;
use zone::{Zone, ZoneKind};

pub fn discover(config: &Config, survey: &mut Survey) {
    let are_readable =
        |zones: &[Zone]| !zones.is_empty() && zones.iter().all(|zone| zone.energy.reader.is_ok());
    let mut zones = powercap::zones(config, survey);
    let mut is_perf = false;
    let mut cures = vec![];
    if !zones.is_empty() {
        cures.push(udev_rule("powercap", "KERNEL==\"intel-rapl:*\"", &["energy_uj"]));
    }
    if !are_readable(&zones) {
        let events = perf::zones(config);
        if !events.is_empty() {
            cures.push(perf::cure(zones.is_empty()));
        }
        if are_readable(&events) || zones.is_empty() {
            (zones, is_perf) = (events, true);
        }
    }
    if zones.is_empty() {
        return survey.absent(format!(
            "there is no intel-rapl zone in {} and no event in {}",
            config.path(powercap::FOLDER).display(),
            config.path(perf::FOLDER).display()
        ));
    }
    cures.push(
        "RAPL is closed by default because it can serve as a side channel (CVE-2020-8694), which \
         matters where users share a node."
            .into(),
    );

    let vendor = Vendor::of(config);
    zones.sort_by_key(|zone| (zone.kind >= ZoneKind::Psys, zone.socket, zone.kind));
    merge_mirrored_dies(&mut zones, vendor);
    let reads_core =
        zones.iter().any(|zone| zone.kind == ZoneKind::Core && zone.energy.reader.is_ok());
    if vendor == Some(Vendor::Amd) && reads_core {
        survey.caveat("on AMD processors a RAPL core zone is one core, not all of them".into());
    }
    for zone in zones.iter().filter(|zone| zone.kind == ZoneKind::Unknown) {
        let name = &zone.name;
        if zone.energy.reader.is_ok() {
            survey.caveat(format!("the RAPL zone {name} is not known, and stays out of the total"));
        } else {
            // Containers mask the zones, names and all, and leave only the links to them.
            survey.note_missing(Place::of(Component::All(Part::Cpu)));
        }
    }
    let route = if is_perf { "perf events" } else { "powercap" };
    let mut sensor = SensorCandidate::new("rapl".into(), format!("RAPL ({route})"), MILLISECOND);
    sensor.counter_dynamics = Some(Dynamics::of_register());
    sensor.access = Some(cures.join("\n"));
    sensor.counts_from_open = is_perf;
    sensor.domains = zones.into_iter().map(domain).collect();
    survey.add(sensor);
}

fn domain(zone: Zone) -> DomainCandidate {
    let package = zone.socket.place(Part::Cpu);
    let claim = match zone.kind {
        ZoneKind::Package => Claim::new(package, Some(Part::Cpu)),
        ZoneKind::Core => Claim::new(package.named("core"), None),
        ZoneKind::Uncore => Claim::new(package.named("uncore"), None),
        // Powercap shows it under the package, but the package's counter leaves it out.
        ZoneKind::Dram => Claim::new(zone.socket.place(Part::Memory), Some(Part::Memory)),
        // It can read below the package, so an ACPI meter is the better last resort.
        ZoneKind::Psys => Claim::new(Place::of(Component::Platform), None)
            .with_role(TotalRole::LastResort)
            .with_rank(1),
        ZoneKind::Unknown => Claim::listed(),
    };
    DomainCandidate {
        name: zone.name,
        claim,
        ceiling_watts: if zone.kind == ZoneKind::Psys { ceiling::MODULE } else { ceiling::SOCKET },
        never_idle: matches!(zone.kind, ZoneKind::Package | ZoneKind::Psys),
        channels: [zone.energy].into_iter().chain(zone.cap).collect(),
    }
}

/// The processor's maker. Hygon counts as AMD.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Vendor {
    Intel,
    Amd,
}

impl Vendor {
    /// From `modalias`, since `/proc/cpuinfo` takes milliseconds to read on a large node.
    fn of(config: &Config) -> Option<Self> {
        let alias = label(config.path("/sys/devices/system/cpu/modalias"))?;
        match alias.strip_prefix("cpu:type:x86,ven")?.get(..4)? {
            "0000" => Some(Self::Intel),
            "0002" | "0009" => Some(Self::Amd),
            _ => None,
        }
    }
}

/// Intel's dies have a counter each, but on older kernels each AMD die repeats its package's.
/// Such dies become views of one place, of which only one is counted.
fn merge_mirrored_dies(zones: &mut [Zone], vendor: Option<Vendor>) {
    let dies = || zones.iter().filter(|it| it.kind == ZoneKind::Package && it.socket.die.is_some());
    let repeats_earlier_die = |zone: &&Zone| {
        dies().any(|other| {
            other.socket.package == zone.socket.package
                && other.socket < zone.socket
                && is_one_counter(&other.energy, &zone.energy)
        })
    };
    let mirrored: Vec<_> = dies()
        .filter(|zone| {
            vendor.map_or_else(|| repeats_earlier_die(zone), |vendor| vendor == Vendor::Amd)
        })
        .map(|zone| zone.socket.package)
        .collect();
    for zone in zones.iter_mut().filter(|zone| mirrored.contains(&zone.socket.package)) {
        // Each die's core zone is another core, so those stay apart.
        if zone.kind != ZoneKind::Core {
            zone.socket.die = None;
        }
    }
}

/// Whether `second`, read between two readings of `first`, lies between them.
fn is_one_counter(first: &ChannelCandidate, second: &ChannelCandidate) -> bool {
    // A wrap or a failed read can spoil one try.
    (0..3).any(|_| match (first.read(), second.read(), first.read()) {
        (Ok(before), Ok(between), Ok(after)) => (before..=after).contains(&between),
        _ => false,
    })
}
