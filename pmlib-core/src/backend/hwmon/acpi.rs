//! What an ACPI power meter measures, by its label.

use super::drivers::{ChipContext, Meaning, slug};
use crate::backend::candidate::ceiling;
use crate::backend::total::{Claim, Component, Place, TotalRole};
use crate::sensor::Part::{Cpu, Memory};

/// NVIDIA's firmware has a meter for each domain of each socket. The labels are such as
/// `Module Power Socket 0`, or in newer firmware `CPU Rail Power in uW socket 0`.
pub fn meter(_: &ChipContext, label: &str) -> Option<Meaning> {
    let label = label.to_lowercase();
    let of_socket = label.rsplit_once(" socket ").and_then(|(it, n)| Some((it, n.parse().ok()?)));
    let Some((what, socket)) = of_socket else {
        let platform =
            Claim::new(Place::of(Component::Platform), None).with_role(TotalRole::LastResort);
        return Meaning::new("acpi".into(), platform, ceiling::NODE);
    };
    // Meters without "power" in their label count energy, or how often the clock was throttled.
    let domain = what.split_once("power")?.0.trim();
    let module = Place::of(Component::Superchip(socket));
    // The processor with its memory, but without the module's GPUs.
    let processor = module.named("grace");
    let rail = domain.strip_suffix(" input").unwrap_or(domain);
    let claim = match rail {
        "module" => Claim::new(module, None),
        "grace" | "total" => Claim::new(processor, None),
        "cpu" | "cpu rail" => Claim::new(processor.named("cpu"), Some(Cpu)),
        "sysio" | "soc rail" => Claim::new(processor.named("sysio"), None),
        "dram" | "dram rail" => Claim::new(processor.named("dram"), Some(Memory)),
        _ => Claim::listed(),
    };
    // Where a rail has two meters, the one at its input has the regulator's loss too.
    let rank = if rail == domain { 0 } else { -1 };
    Meaning::new(slug(&format!("{domain} {socket}")), claim.with_rank(rank), ceiling::MODULE)
}
