//! The table of known hwmon drivers, and what each one's meters measure.

use super::acpi;
use super::gpu_metrics::GpuModel;
use super::meters::ASLEEP;
use crate::backend::candidate::ceiling;
use crate::backend::chip::Chip;
use crate::backend::total::{Claim, Component, Place, TotalRole};
use crate::clock::{MILLISECOND, Nanos};
use crate::dynamics::Dynamics;
use crate::sensor::Part::{Accelerator, Cpu, Memory};
use crate::sensor::ReadError;

/// What is known about one hwmon driver's meters.
pub struct Driver {
    /// The chip's `name`. A final `*` matches any ending.
    pub name: &'static str,
    pub description: &'static str,
    /// How often its values change, unless the chip has a `powerN_average_interval`.
    pub period: Nanos,
    /// This and `longest_lag` are as in `SensorCandidate`.
    pub counter_dynamics: Option<Dynamics>,
    pub longest_lag: Option<Nanos>,
    /// What a meter measures. `None` leaves it out.
    pub meaning: fn(&ChipContext, label: &str) -> Option<Meaning>,
    /// The kernel extends its energy register only when it is read, so it must be read at least
    /// once in this many microjoules.
    pub read_within: Option<u64>,
    /// It says 0 W where it has no value.
    pub zero_is_unknown: bool,
    /// Errors that a healthy device gives for a while.
    pub is_transient: fn(ReadError) -> bool,
}

/// For a driver that is not in `DRIVERS`, and the defaults of those that are.
pub const UNKNOWN: Driver = Driver {
    name: "*",
    description: "unknown driver",
    period: 100 * MILLISECOND,
    counter_dynamics: None,
    longest_lag: None,
    meaning: unknown,
    read_within: None,
    zero_is_unknown: false,
    is_transient: |_| false,
};

const INTEL_GPU: Driver = Driver {
    description: "Intel GPU",
    meaning: intel_gpu,
    read_within: Some(262_144_000_000),
    is_transient: |error| error == ASLEEP,
    ..UNKNOWN
};

const AMD_ENERGY: Driver = Driver {
    description: "AMD energy counters",
    period: MILLISECOND,
    counter_dynamics: Some(Dynamics::of_register()),
    meaning: amd_energy,
    ..UNKNOWN
};

pub const DRIVERS: &[Driver] = &[
    Driver {
        name: "ibmpowernv",
        description: "IBM POWER OCC",
        period: 40 * MILLISECOND,
        meaning: power_occ,
        ..UNKNOWN
    },
    Driver {
        name: "power_meter",
        description: "ACPI power meter",
        meaning: acpi::meter,
        zero_is_unknown: true,
        ..UNKNOWN
    },
    Driver {
        name: "amdgpu",
        description: "AMD GPU",
        meaning: amd_gpu,
        // An MI250X's power lags by 1.6 s in a recording of a Frontier node, an MI300A's by 0.1 s.
        longest_lag: Some(2500 * MILLISECOND),
        // It is being reset, or is asleep.
        is_transient: |error| matches!(error, ReadError::Os(libc::EPERM | libc::EBUSY) | ASLEEP),
        ..UNKNOWN
    },
    Driver { name: "i915", ..INTEL_GPU },
    Driver { name: "i915_gt*", ..INTEL_GPU },
    Driver { name: "xe", ..INTEL_GPU },
    Driver { name: "amd_energy", ..AMD_ENERGY },
    Driver { name: "zenergy", ..AMD_ENERGY },
    Driver { name: "apm_xgene", description: "Ampere SoC", meaning: ampere, ..UNKNOWN },
    Driver { name: "amd_hsmp_hwmon", description: "AMD HSMP", meaning: amd_hsmp, ..UNKNOWN },
    Driver { name: "ina238", description: "INA238", meaning: ina238, ..UNKNOWN },
];

/// The domain that one meter measures. The fields are those of `DomainCandidate`.
pub struct Meaning {
    pub name: String,
    pub claim: Claim,
    pub ceiling_watts: u64,
    pub never_idle: bool,
}

impl Meaning {
    pub fn new(name: String, claim: Claim, ceiling_watts: u64) -> Option<Self> {
        let never_idle =
            claim.has_known_scope() && claim.place.is_node_or_module() || claim.part == Some(Cpu);
        Some(Self { name, claim, ceiling_watts, never_idle })
    }

    /// A GPU draws power unless it sleeps, and then it isn't read.
    fn of_gpu(name: String, claim: Claim) -> Option<Self> {
        Some(Self { name, claim, ceiling_watts: ceiling::GPU, never_idle: true })
    }
}

/// The chip whose meters are being named, and its position among the node's chips.
pub struct ChipContext<'a> {
    pub chip: &'a Chip,
    /// The chips that come before it.
    pub earlier: &'a [Chip],
    /// The number of the GPU that it measures.
    pub gpu: Option<u32>,
}

impl ChipContext<'_> {
    /// For a driver that registers one chip for each socket, in order.
    fn socket(&self) -> u32 {
        self.earlier.iter().filter(|other| other.name == self.chip.name).count() as u32
    }
}

/// `chip-0-vdd` for `Chip 0 Vdd`.
pub fn slug(label: &str) -> String {
    label.split_whitespace().collect::<Vec<_>>().join("-").to_lowercase()
}

fn unknown(context: &ChipContext, label: &str) -> Option<Meaning> {
    Meaning::new(slug(&format!("{} {label}", context.chip.name)), Claim::listed(), ceiling::NODE)
}

fn power_occ(context: &ChipContext, label: &str) -> Option<Meaning> {
    let occ = |name, place, part| {
        Meaning::new(name, Claim::new(place, part).with_role(TotalRole::Controller), ceiling::NODE)
    };
    let words: Vec<_> = label.split_whitespace().collect();
    let (chip, what) = match words[..] {
        ["System"] => return occ("node".into(), Place::NODE, None),
        ["Chip", chip, ref what @ ..] => (chip.parse().ok(), what),
        _ => (None, &[][..]),
    };
    let (place, part) = match (chip, what) {
        (Some(chip), []) => (Place::unit(Cpu, chip), Some(Cpu)),
        (Some(chip), [rail @ ("Vdd" | "Vdn")]) => (Place::unit(Cpu, chip).named(rail), None),
        (Some(chip), ["Memory"]) => (Place::unit(Memory, chip), Some(Memory)),
        (Some(_), ["GPU"]) => {
            (Place::of(Component::All(Accelerator)).named(label), Some(Accelerator))
        }
        (Some(_), ["Fan" | "IO" | "Storage"]) => (Place::NODE.named(label), None),
        // APSS channels overlap the rest.
        _ => return unknown(context, label),
    };
    occ(slug(label), place, part)
}

/// Whether an AMD GPU shares its socket, and so its meter, with the processor's cores.
pub fn is_apu(chip: &Chip) -> bool {
    let has_north_bridge = || chip.label("in1_label").is_some_and(|rail| rail == "vddnb");
    chip.name == "amdgpu" && (has_north_bridge() || GpuModel::of(chip) == Some(GpuModel::Mi300A))
}

fn amd_gpu(context: &ChipContext, _: &str) -> Option<Meaning> {
    let (chip, number) = (context.chip, context.gpu?);
    let claim = if is_apu(chip) {
        // Its meter is the whole socket's. An MI300A's is sure to have both cores and GPU, and so
        // comes before RAPL. A small APU's counts only where no other reads the socket.
        let socket = context.earlier.iter().filter(|other| is_apu(other)).count() as u32;
        let rank = if GpuModel::of(chip).is_some() { -1 } else { 3 };
        Claim::new(Place::unit(Cpu, socket), None).with_rank(rank)
    } else {
        Claim::new(Place::unit(Accelerator, number), Some(Accelerator))
    };
    Meaning::of_gpu(format!("gpu{number}"), claim)
}

/// An i915 device holds its tiles, which are chips of their own; an xe card holds its package.
fn intel_gpu(context: &ChipContext, label: &str) -> Option<Meaning> {
    let (tile, number) = (context.chip.name.strip_prefix("i915_"), context.gpu?);
    let (mut name, mut place) = (format!("gpu{number}"), Place::unit(Accelerator, number));
    let is_package = ["pkg", "energy2", "power2"].contains(&label);
    if let Some(inner) = tile.or(is_package.then_some("pkg")) {
        (name, place) = (format!("{name}-{inner}"), place.named(inner));
    }
    Meaning::of_gpu(name, Claim::new(place, Some(Accelerator)))
}

/// The RAPL registers again. Its hundreds of cores are left out: reading one interrupts that core.
fn amd_energy(_: &ChipContext, label: &str) -> Option<Meaning> {
    let socket = label.strip_prefix("Esocket")?.parse().ok()?;
    let claim = Claim::new(Place::unit(Cpu, socket), Some(Cpu)).with_rank(1);
    Meaning::new(format!("socket-{socket}"), claim, ceiling::SOCKET)
}

fn ampere(context: &ChipContext, label: &str) -> Option<Meaning> {
    let socket = context.socket();
    let (name, claim) = match label {
        "CPU power" => ("cpu", Claim::new(Place::unit(Cpu, socket), Some(Cpu))),
        "IO power" => ("io", Claim::new(Place::NODE.named(&format!("io-{socket}")), None)),
        _ => return unknown(context, label),
    };
    Meaning::new(format!("{name}-{socket}"), claim, ceiling::SOCKET)
}

fn amd_hsmp(context: &ChipContext, _: &str) -> Option<Meaning> {
    let socket = context.socket();
    let claim = Claim::new(Place::unit(Cpu, socket), Some(Cpu)).with_rank(2);
    Meaning::new(format!("hsmp-{socket}"), claim, ceiling::SOCKET)
}

/// On Jetson Thor, VIN feeds the module and its carrier.
fn ina238(context: &ChipContext, label: &str) -> Option<Meaning> {
    match label {
        "VIN" => Meaning::new(label.into(), Claim::new(Place::NODE, None), ceiling::RAIL),
        _ => unknown(context, label),
    }
}
