//! The table of known hwmon drivers, and what each one's meters measure.

use crate::backend::candidate::ceiling;
use crate::backend::chip::Chip;
use crate::backend::total::{Claim, Piece, Place, Role};
use crate::clock::{MILLISECOND, Nanos};
use crate::dynamics::Dynamics;
use crate::sensor::Part::{Accelerator, Cpu, Memory};
use crate::sensor::ReadError;

pub const ASLEEP: ReadError = ReadError::Driver("the device is asleep");

pub struct Driver {
    /// The chip's `name`. A final `*` matches any ending.
    pub name: &'static str,
    pub description: &'static str,
    /// Unless the chip has a `powerN_average_interval`.
    pub period: Nanos,
    /// Of its counters and of its power readings, where more is known than is assumed.
    pub counter_dynamics: Option<Dynamics>,
    pub longest_lag: Option<Nanos>,
    /// What a meter measures. `None` leaves it out.
    pub meaning: fn(&mut Context, label: &str) -> Option<Meaning>,
    /// The kernel widens its energy register only when read, at least once in this many microjoules.
    pub read_within: Option<u64>,
    /// It says 0 W where it has no value.
    pub zero_is_unknown: bool,
    /// Errors that a healthy device gives for a while.
    pub may_pass: fn(ReadError) -> bool,
}

pub const UNKNOWN: Driver = Driver {
    name: "*",
    description: "unknown driver",
    period: 100 * MILLISECOND,
    counter_dynamics: None,
    longest_lag: None,
    meaning: unknown,
    read_within: None,
    zero_is_unknown: false,
    may_pass: |_| false,
};

const INTEL_GPU: Driver =
    Driver { description: "Intel GPU", read_within: Some(262_144_000_000), ..UNKNOWN };

pub const DRIVERS: &[Driver] = &[
    Driver { name: "ibmpowernv", description: "IBM POWER OCC", meaning: power_occ, ..UNKNOWN },
    Driver {
        name: "power_meter",
        description: "ACPI power meter",
        meaning: acpi_meter,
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
        may_pass: |error| matches!(error, ReadError::Os(libc::EPERM | libc::EBUSY) | ASLEEP),
        ..UNKNOWN
    },
    Driver { name: "i915", meaning: intel_gpu, ..INTEL_GPU },
    Driver { name: "i915_gt*", meaning: intel_gpu, ..INTEL_GPU },
    Driver { name: "xe", meaning: intel_gpu, ..INTEL_GPU },
    Driver {
        name: "amd_energy",
        description: "AMD energy counters",
        period: MILLISECOND,
        counter_dynamics: Some(Dynamics::of_register()),
        meaning: amd_energy,
        ..UNKNOWN
    },
    Driver { name: "amd_hsmp_hwmon", description: "AMD HSMP", meaning: amd_hsmp, ..UNKNOWN },
    Driver { name: "ina238", description: "INA238", meaning: ina238, ..UNKNOWN },
];

pub struct Meaning {
    pub name: String,
    pub claim: Claim,
    pub ceiling_watts: u64,
    pub never_idle: bool,
}

impl Meaning {
    fn new(name: String, claim: Claim, ceiling_watts: u64) -> Option<Self> {
        let never_idle =
            claim.has_known_scope() && claim.place.is_node_or_module() || claim.part == Some(Cpu);
        Some(Self { name, claim, ceiling_watts, never_idle })
    }
}

/// The chip whose meters are being named, among the others.
pub struct Context<'a> {
    pub chip: &'a Chip,
    pub earlier: &'a [Chip],
    pub numbers: &'a mut Numbers,
}

/// Numbers that the drivers don't give, handed out in the order of the chips.
pub struct Numbers {
    pub first_gpu: u32,
    /// The address of each GPU's chip.
    pub gpus: Vec<String>,
    pub apus: u32,
}

impl Context<'_> {
    fn gpu_number(&mut self, address: String) -> u32 {
        let gpus = &mut self.numbers.gpus;
        let order = gpus.iter().position(|known| *known == address).unwrap_or_else(|| {
            gpus.push(address);
            gpus.len() - 1
        });
        self.numbers.first_gpu + order as u32
    }
}

/// `chip-0-vdd` for `Chip 0 Vdd`.
fn slug(label: &str) -> String {
    label.split_whitespace().collect::<Vec<_>>().join("-").to_lowercase()
}

fn unknown(context: &mut Context, label: &str) -> Option<Meaning> {
    Meaning::new(slug(&format!("{} {label}", context.chip.name)), Claim::listed(), ceiling::NODE)
}

fn power_occ(context: &mut Context, label: &str) -> Option<Meaning> {
    let occ = |name, place, part| {
        Meaning::new(name, Claim::new(place, part).with_role(Role::Controller), ceiling::NODE)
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
        (Some(_), ["GPU"]) => (Place::of(Piece::All(Accelerator)).named(label), Some(Accelerator)),
        (Some(_), ["Fan" | "IO" | "Storage"]) => (Place::NODE.named(label), None),
        // APSS channels overlap the rest.
        _ => return unknown(context, label),
    };
    occ(slug(label), place, part)
}

/// On Grace there is one meter for each domain, with a label such as `Module Power Socket 0`.
fn acpi_meter(_: &mut Context, label: &str) -> Option<Meaning> {
    let grace = label.split_once(" Power Socket ").and_then(|(domain, socket)| {
        let module = Place::of(Piece::Superchip(socket.parse().ok()?));
        let claim = match domain {
            "Module" => Claim::new(module, None),
            "Grace" => Claim::new(module.named("grace"), None),
            "CPU" => Claim::new(module.named("grace").named("cpu"), Some(Cpu)),
            "SysIO" => Claim::new(module.named("grace").named("sysio"), None),
            _ => Claim::listed(),
        };
        Meaning::new(slug(&format!("{domain} {socket}")), claim, ceiling::MODULE)
    });
    let platform = Claim::new(Place::of(Piece::Platform), None).with_role(Role::LastResort);
    grace.or_else(|| Meaning::new("acpi".into(), platform, ceiling::NODE))
}

fn amd_gpu(context: &mut Context, _: &str) -> Option<Meaning> {
    const MI300A: &str = "0x74a0";
    let chip = context.chip;
    // A GPU with a second power limit shows its one meter again beside that.
    if context.numbers.gpus.contains(&chip.address()) {
        return None;
    }
    let number = context.gpu_number(chip.address());
    let is_apu = chip.label("in1_label").is_some_and(|rail| rail == "vddnb")
        || chip.label("device/device").is_some_and(|id| id == MI300A);
    let claim = if is_apu {
        // Its meter is the whole socket's, so it counts only where no other reads that.
        context.numbers.apus += 1;
        Claim::new(Place::unit(Cpu, context.numbers.apus - 1), None).with_rank(3)
    } else {
        Claim::new(Place::unit(Accelerator, number), Some(Accelerator))
    };
    Meaning::new(format!("gpu{number}"), claim, ceiling::GPU)
}

/// An i915 device holds its tiles, which are chips of their own; an xe card holds its package.
fn intel_gpu(context: &mut Context, label: &str) -> Option<Meaning> {
    let chip = context.chip;
    let tile = chip.name.strip_prefix("i915_");
    let device = match tile {
        Some(_) if chip.parent.is_none() => {
            let mut devices = context.earlier.iter().filter(|other| other.name == "i915");
            devices.next_back().map(Chip::address).unwrap_or_default()
        }
        _ => chip.address(),
    };
    let number = context.gpu_number(device);
    let (mut name, mut place) = (format!("gpu{number}"), Place::unit(Accelerator, number));
    if let Some(piece) = tile.or(["pkg", "energy2", "power2"].contains(&label).then_some("pkg")) {
        (name, place) = (format!("{name}-{piece}"), place.named(piece));
    }
    Meaning::new(name, Claim::new(place, Some(Accelerator)), ceiling::GPU)
}

/// The RAPL registers again. Its hundreds of cores are left out: reading one interrupts that core.
fn amd_energy(_: &mut Context, label: &str) -> Option<Meaning> {
    let socket = label.strip_prefix("Esocket")?.parse().ok()?;
    let claim = Claim::new(Place::unit(Cpu, socket), Some(Cpu)).with_rank(1);
    Meaning::new(format!("socket-{socket}"), claim, ceiling::SOCKET)
}

/// One chip for each socket, registered in order.
fn amd_hsmp(context: &mut Context, _: &str) -> Option<Meaning> {
    let socket = context.earlier.iter().filter(|other| other.name == context.chip.name).count();
    let claim = Claim::new(Place::unit(Cpu, socket as u32), Some(Cpu)).with_rank(2);
    Meaning::new(format!("hsmp-{socket}"), claim, ceiling::SOCKET)
}

/// On Jetson Thor, VIN feeds the module and its carrier.
fn ina238(context: &mut Context, label: &str) -> Option<Meaning> {
    match label {
        "VIN" => Meaning::new(label.into(), Claim::new(Place::NODE, None), ceiling::RAIL),
        _ => unknown(context, label),
    }
}
