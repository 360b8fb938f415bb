//! The `power` PMU, which a site may open to users while `energy_uj` stays closed.

use std::path::Path;

use super::zone::{Socket, USUAL_STEP_MICROJOULES, Zone, ZoneKind};
use crate::backend::candidate::{ChannelCandidate, MICRO};
use crate::backend::sysfs::{constant, label, os_error};
use crate::host::perf_event::{GuardedEvent, PerfEvent};
use crate::host::thread::MaskedTraps;
use crate::sensor::{ChannelReader, Quantity, Raw, ReadError};
use crate::settings::Config;

pub const FOLDER: &str = "/sys/bus/event_source/devices/power";

/// Each event's name, its kind of zone, and the stem of its domains' names.
const EVENTS: [(&str, ZoneKind, &str); 5] = [
    ("energy-pkg", ZoneKind::Package, "package"),
    ("energy-cores", ZoneKind::Core, "core"),
    ("energy-gpu", ZoneKind::Uncore, "uncore"),
    ("energy-ram", ZoneKind::Dram, "dram"),
    ("energy-psys", ZoneKind::Psys, "psys"),
];

/// The kernel extends the 32-bit register by a signed difference, so 2^31 steps of 2^-16 J that go
/// unread make it step backwards. Its own timer is too slow for a package above 200 W.
const UNREAD_LIMIT_MICROJOULES: u64 = 32_768_000_000;

/// An event's scale is kept with this many binary places, which hold 2^-32 J exactly.
const FRACTION_BITS: u32 = 40;
const MOST_CPUS: usize = 256;

pub fn cure(is_only_route: bool) -> String {
    format!(
        "{} to open perf events instead:\n  sysctl kernel.perf_event_paranoid=0\n\
         and to keep that setting in /etc/sysctl.d/70-pmlib.conf.",
        if is_only_route { "Powercap is absent, so ask an administrator" } else { "Or ask them" }
    )
}

pub fn zones(config: &Config) -> Vec<Zone> {
    let pmu = config.path(FOLDER);
    let Some(pmu_type) = constant(pmu.join("type")).and_then(|it| it.try_into().ok()) else {
        return Vec::new();
    };
    let cpus = label(pmu.join("cpumask")).and_then(|list| parse_cpus(&list)).unwrap_or_default();
    let sockets = sockets(config, &cpus);
    let mut zones = Vec::new();
    for (event, kind, stem) in EVENTS {
        let path = pmu.join("events").join(event);
        let Some((code, scale)) = describe(&path) else { continue };
        // Every CPU shows the one platform counter.
        let copies = if kind == ZoneKind::Psys { 1 } else { cpus.len() };
        for (&cpu, &socket) in cpus.iter().zip(&sockets).take(copies) {
            let origin = format!("{} on CPU {cpu}", path.display());
            let reader = open(pmu_type, code, cpu).map(|file| EventReader { file, scale });
            let energy = ChannelCandidate::new(Quantity::Energy, MICRO, origin, reader)
                .in_steps_of(USUAL_STEP_MICROJOULES)
                .read_within(UNREAD_LIMIT_MICROJOULES);
            let name = if kind == ZoneKind::Psys { stem.to_owned() } else { socket.name(stem) };
            zones.push(Zone { name, kind, socket, energy, cap: None });
        }
    }
    // Older kernels list events that AMD processors lack.
    if zones.iter().any(|zone| zone.kind == ZoneKind::Package && zone.energy.reader.is_ok()) {
        zones.retain(|zone| zone.kind == ZoneKind::Package || zone.energy.reader.is_ok());
    }
    zones
}

/// From `0,64` or `0-1`.
fn parse_cpus(list: &str) -> Option<Vec<u32>> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    let ranges = list.split(',').map(range).collect::<Option<Vec<_>>>()?;
    Some(ranges.into_iter().flatten().take(MOST_CPUS).collect())
}

/// The PMU lists one CPU for each package, or for each die where a package has several.
fn sockets(config: &Config, cpus: &[u32]) -> Vec<Socket> {
    let package = |(order, cpu)| {
        let file = format!("/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id");
        constant(config.path(&file)).unwrap_or(order as u64) as u32
    };
    let packages: Vec<_> = cpus.iter().enumerate().map(package).collect();
    let socket = |(order, &package): (usize, &u32)| {
        let dies = |among: &[u32]| among.iter().filter(|&&other| other == package).count() as u32;
        Socket { package, die: (dies(&packages) > 1).then(|| dies(&packages[..order])) }
    };
    packages.iter().enumerate().map(socket).collect()
}

/// An event's code, and its microjoules per count in fixed point.
fn describe(event: &Path) -> Option<(u64, u64)> {
    let code = u64::from_str_radix(label(event)?.strip_prefix("event=0x")?, 16).ok()?;
    if label(event.with_extension("unit")).is_some_and(|unit| unit != "Joules") {
        return None;
    }
    let _masked = MaskedTraps::new();
    let joules: f64 = label(event.with_extension("scale"))?.parse().ok()?;
    // `black_box` keeps the compiler from moving the arithmetic to where traps are unmasked.
    let scale = std::hint::black_box((joules * 1e6 * (1_u64 << FRACTION_BITS) as f64) as u64);
    (scale > 0 && scale < u64::MAX).then_some((code, scale))
}

/// Opens a plain counting event, since the PMU refuses sampling and every `exclude_*` flag.
fn open(pmu_type: u32, code: u64, cpu: u32) -> Result<GuardedEvent, ReadError> {
    let opened = PerfEvent { pmu_type, code, ..PerfEvent::default() }.open(Some(cpu));
    // A container's filter says EPERM where the kernel says EACCES.
    opened.and_then(GuardedEvent::new).map_err(|error| match os_error(error) {
        ReadError::Os(libc::EPERM) => ReadError::Os(libc::EACCES),
        error => error,
    })
}

/// Reads an open event, in microjoules.
struct EventReader {
    file: GuardedEvent,
    /// Microjoules per count, with `FRACTION_BITS` binary places.
    scale: u64,
}

impl ChannelReader for EventReader {
    fn read(&self) -> Result<Raw, ReadError> {
        let mut bytes = [0; 8];
        if self.file.read(&mut bytes).map_err(os_error)? != bytes.len() {
            return Err(ReadError::Empty);
        }
        let scaled = u128::from(u64::from_ne_bytes(bytes)) * u128::from(self.scale);
        Ok(Raw { count: (scaled >> FRACTION_BITS) as u64, stamp_us: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mask_is_a_list_of_cpus_and_not_bits() {
        assert_eq!(parse_cpus("0,64"), Some(vec![0, 64]));
        assert_eq!(parse_cpus("0-1,10"), Some(vec![0, 1, 10]));
        assert_eq!(parse_cpus("0-4294967295").map(|cpus| cpus.len()), Some(MOST_CPUS));
        assert_eq!(parse_cpus("ff"), None);
    }

    #[test]
    fn the_kernels_scale_is_kept_exactly() {
        let folder = tempfile::tempdir().unwrap();
        let event = folder.path().join("energy-pkg");
        std::fs::write(&event, "event=0x02\n").unwrap();
        std::fs::write(event.with_extension("scale"), "2.3283064365386962890625e-10\n").unwrap();
        assert_eq!(describe(&event), Some((2, 1_000_000 << (FRACTION_BITS - 32))));
    }
}
