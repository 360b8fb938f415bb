//! RAPL through files such as `/sys/class/powercap/intel-rapl:0:1/energy_uj`.
//!
//! The numbers in a zone's folder name are only its order of registration, in hexadecimal. They
//! give a subzone's parent, and the file `name` gives everything else.

use std::path::{Path, PathBuf};

use super::zone::{Socket, USUAL_STEP_MICROJOULES, Zone, ZoneKind};
use crate::backend::candidate::{ChannelCandidate, MICRO, WHOLE, ceiling};
use crate::backend::survey::Survey;
use crate::backend::sysfs::{Attribute, constant, label, list};
use crate::sensor::Quantity;
use crate::settings::Config;

pub const FOLDER: &str = "/sys/class/powercap";

/// A zone that has been identified by its folder and its `name` file, but not opened.
struct ZoneFolder {
    folder: PathBuf,
    name: String,
    kind: ZoneKind,
    socket: Socket,
}

pub fn zones(config: &Config, survey: &mut Survey) -> Vec<Zone> {
    let class = config.path(FOLDER);
    zone_folders(&class, &survey.list(&class)).into_iter().map(|zone| open(&class, zone)).collect()
}

fn zone_folders(class: &Path, folders: &[String]) -> Vec<ZoneFolder> {
    // `intel-rapl` itself has no counter, and `intel-rapl-mmio:0` is the package again.
    let named: Vec<_> = (folders.iter().filter(|folder| folder.starts_with("intel-rapl:")))
        .map(|folder| (folder.as_str(), label(class.join(folder).join("name")).unwrap_or_default()))
        .collect();
    let identify = |(folder, name): &(&str, String)| {
        let parent = folder.rsplit_once(':').map(|(parent, _)| parent);
        let parent = named.iter().find(|(other, _)| Some(*other) == parent);
        let (kind, socket) = match (name.as_str(), socket_of(parent.map_or(name, |it| &it.1))) {
            (_, Some(socket)) if parent.is_none() => (ZoneKind::Package, Some(socket)),
            ("core", Some(socket)) => (ZoneKind::Core, Some(socket)),
            ("uncore", Some(socket)) => (ZoneKind::Uncore, Some(socket)),
            ("dram", Some(socket)) => (ZoneKind::Dram, Some(socket)),
            (name, _) if name.starts_with("psys") => (ZoneKind::Psys, None),
            _ => (ZoneKind::Unknown, None),
        };
        let name = match socket {
            Some(socket) if kind != ZoneKind::Package => socket.name(name),
            _ if name.is_empty() => (*folder).to_owned(),
            _ => name.clone(),
        };
        let socket = socket.unwrap_or(Socket { package: 0, die: None });
        ZoneFolder { folder: class.join(folder), name, kind, socket }
    };
    named.iter().map(identify).collect()
}

/// From `package-0` or `package-0-die-1`.
fn socket_of(name: &str) -> Option<Socket> {
    let numbers = name.strip_prefix("package-")?;
    Some(match numbers.split_once("-die-") {
        Some((package, die)) => {
            Socket { package: package.parse().ok()?, die: Some(die.parse().ok()?) }
        }
        None => Socket { package: numbers.parse().ok()?, die: None },
    })
}

fn open(class: &Path, ZoneFolder { folder, name, kind, socket }: ZoneFolder) -> Zone {
    let channel = |quantity, file: &'static str| {
        let (class, name, path) = (class.to_owned(), name.clone(), folder.join(file));
        // A package's zones go with its last CPU, and may come back under other numbers.
        let finder = Box::new(move || {
            let zones = zone_folders(&class, &list(&class).unwrap_or_default()).into_iter();
            zones.filter(|zone| zone.name == name).map(|zone| zone.folder.join(file)).collect()
        });
        let attribute = Attribute::open(&path, None).map(|it| it.found_again_by(finder));
        ChannelCandidate::new(quantity, MICRO, path.display(), attribute)
    };
    let mut energy = channel(Quantity::Energy, "energy_uj").in_steps_of(USUAL_STEP_MICROJOULES);
    // The register has 32 bits, and the range is its largest value: it wraps one step later.
    if let Some(largest) = constant(folder.join("max_energy_range_uj")).filter(|&range| range > 0) {
        let steps = u64::from(u32::MAX);
        energy.modulus = largest.checked_add((largest.saturating_add(steps / 2) / steps).max(1));
        energy.resolution_micros = largest.div_ceil(steps);
    }
    // Limits may be off, absent, 0, or nonsense such as 4090 W.
    let is_limited = kind == ZoneKind::Package && constant(folder.join("enabled")) == Some(1);
    let cap = if is_limited {
        let cap = channel(Quantity::PowerCap, "constraint_0_power_limit_uw");
        let is_plausible =
            cap.read().is_ok_and(|limit| (1..ceiling::SOCKET * WHOLE).contains(&limit));
        is_plausible.then_some(cap)
    } else {
        None
    };
    Zone { name, kind, socket, energy, cap }
}
