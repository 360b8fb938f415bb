//! NVIDIA GPUs, each a sensor of its own, so that a slow or lost one delays no other.

mod inventory;
mod library;

use std::path::PathBuf;

use super::candidate::{ChannelCandidate, DomainCandidate, MILLI, SensorCandidate, ceiling};
use super::gpu_choice::GpuIdentity;
use super::survey::Survey;
use super::sysfs::{list, numbered};
use super::total::{Claim, Component, Place, TotalRole};
use crate::clock::{Nanos, SECOND};
use crate::host::identity::digest;
use crate::host::may_open;
use crate::host::thread::MaskedTraps;
use crate::node::FindingKind::{Absent, Unreadable};
use crate::sensor::{Part, Quantity, Reads};
use crate::settings::Config;
use crate::wire::Wire;
use inventory::{ENERGY, Gpu, Inventory, MODULE_POWER, POWER};
use library::{GpuHandle, NvmlCall, QueryReader};

const ACCESS: &str =
    "Ask the scheduler for the GPU, or an administrator for access to /dev/nvidia*.";
/// How long to wait for another process's inventory: just within the limit on this backend's
/// discovery.
const TIMEOUT: Nanos = 11 * SECOND;

pub fn discover(config: &Config, survey: &mut Survey) {
    let is_named = config.backends.is_some();
    if config.sysroot.is_some() && !is_named && !config.path("/nvml").exists() {
        return survey.absent("NVML is not loaded under PMLIB_SYSROOT unless it is named".into());
    }
    let _masked = MaskedTraps::new();
    let devices = device_files(config);
    let Some((inventory, is_ours)) = shared_inventory(config, &devices, survey) else {
        let message = "the process that started NVML for this node did not answer in time";
        survey.note(Unreadable, message.into(), None);
        return survey.note_missing(Place::of(Component::All(Part::Accelerator)));
    };
    (survey.gpu_count, survey.gpus) = (inventory.count, inventory.identities);
    survey.findings.extend(inventory.findings);
    if inventory.has_failed {
        survey.note_missing(Place::of(Component::All(Part::Accelerator)));
    }
    inventory
        .lost
        .iter()
        .for_each(|&index| survey.note_missing(Place::unit(Part::Accelerator, index)));
    if inventory.chosen.is_empty() {
        return;
    }
    // Other ranks may poll the GPUs that this one doesn't, and may be unable to see.
    let driver_users = u64::from(inventory.count).max(devices.len() as u64);
    let reads = Reads { driver_users, may_lose_energy: true, starts_driver: !is_ours };
    inventory.chosen.iter().for_each(|gpu| add(gpu, reads, survey));
}

fn device_files(config: &Config) -> Vec<PathBuf> {
    let folder = config.path("/dev");
    let names = list(&folder).unwrap_or_default().into_iter();
    names
        .filter(|name| numbered(name, "nvidia", "").is_some())
        .map(|name| folder.join(name))
        .collect()
}

/// Starting NVML is slow, and the driver starts one process at a time, so processes that would see
/// the same GPUs share one inventory. Also returns whether this process took it.
fn shared_inventory(
    config: &Config,
    devices: &[PathBuf],
    survey: &Survey,
) -> Option<(Inventory, bool)> {
    let Some(group) = &survey.group else { return Some((Inventory::take(config), true)) };
    // A scheduler may confine each rank to other GPUs, which NVML then numbers from 0.
    let devices: Vec<_> = devices.iter().filter(|path| may_open(path)).collect();
    let search_path = crate::host::variable("LD_LIBRARY_PATH");
    let mut own = None;
    let take = || own.insert(Inventory::take(config)).to_bytes();
    let (bytes, is_ours) =
        group.once(digest((&config.gpus, devices, search_path)), TIMEOUT, take)?;
    Some((own.or_else(|| Inventory::from_bytes(&bytes).ok())?, is_ours))
}

fn channel(query: QueryReader, quantity: Quantity) -> ChannelCandidate {
    let origin = format!("{} of GPU {}", query.call.name(), query.handle.index);
    let channel = ChannelCandidate::new(quantity, MILLI, origin, Ok(query));
    match quantity {
        Quantity::Power => channel.at_most(ceiling::MODULE).never_idle_if(true),
        Quantity::Energy => channel.refusing_all_ones(),
        _ => channel,
    }
}

/// Makes one sensor of a GPU. A GH200's has a second domain for the whole module.
fn add(gpu: &Gpu, reads: Reads, survey: &mut Survey) {
    let GpuIdentity { index, uuid, model, pci_address, .. } = &gpu.identity;
    let (index, name) = (*index, format!("gpu{index}"));
    // Another process's GPU is checked to be the same one here, if it ever has to be read.
    let expected_uuid = if reads.starts_driver { uuid.clone() } else { None };
    let handle = GpuHandle::new(index, expected_uuid);
    if !reads.starts_driver {
        let _ = handle.device();
    }
    let query = |call, remembered| QueryReader { handle: handle.clone(), call, remembered };
    let limit =
        gpu.limit_mw.map(|it| channel(query(NvmlCall::Limit, Some(it)), Quantity::PowerCap));
    let channel = |quantity, calls: &[NvmlCall], working: Option<usize>| {
        Some(channel(query(*calls.get(working?)?, None), quantity))
    };
    let mut energy = channel(Quantity::Energy, ENERGY, gpu.energy);
    let id = format!("nvml:{}", uuid.as_ref().or(pci_address.as_ref()).unwrap_or(&name));
    let mut sensor = SensorCandidate::new(id, model.clone(), gpu.period);
    (sensor.averaging, sensor.reads, sensor.is_known_to_work) = (gpu.averaging, reads, true);
    // Power is a plain mean, of a quarter of the period on an A100 (Yang et al., arXiv 2312.02741).
    // Whether the counter sums those, and how late it is, is not known.
    sensor.longest_lag = Some(gpu.period);

    let is = |models: &[&str]| models.iter().any(|it| model.contains(it));
    let mut claim = Claim::new(Place::unit(Part::Accelerator, index), Some(Part::Accelerator));
    if is(&["nvgpu", "Orin", "Thor", "Tegra"]) {
        // A Jetson's rails already hold its GPU.
        claim = Claim::new(Place::of(Component::Board).named("gpu"), None)
            .with_role(TotalRole::LastResort);
    } else if is(&["GH200"]) {
        // Here the energy counter covers the whole module, while plain power is the GPU's alone.
        let module = module_of(&gpu.identity, 1);
        claim.place = module.child(Component::Number(index));
        let power = channel(Quantity::Power, MODULE_POWER, gpu.module_power);
        sensor.domains.push(DomainCandidate {
            name: format!("{name}-module"),
            claim: Claim::new(module, None).with_rank(1),
            ceiling_watts: ceiling::MODULE,
            never_idle: true,
            channels: energy.take().into_iter().chain(power).collect(),
        });
    } else if is(&["GB200", "GB300"]) || gpu.module_power.is_some() {
        claim.place = module_of(&gpu.identity, 2).child(Component::Number(index));
        survey.caveat(format!("on {model} NVML's energy may include the module's CPU"));
    }
    let mut channels: Vec<_> =
        energy.into_iter().chain(channel(Quantity::Power, POWER, gpu.power)).collect();
    if !channels.is_empty() {
        channels.extend(limit);
    } else if sensor.domains.iter().all(|module| module.channels.is_empty()) {
        let kind = if claim.has_known_scope() { Unreadable } else { Absent };
        survey.note(kind, format!("GPU {index} ({model}) reports neither energy nor power"), None);
    }
    let ceiling_watts = ceiling::GPU;
    sensor.domains.push(DomainCandidate { name, claim, ceiling_watts, never_idle: true, channels });
    survey.add(sensor);
}

/// The module of a GPU that shares its Grace socket with `per_socket - 1` others.
///
/// A scheduler renumbers a job's GPUs from 0, so the PCI domain comes first: each socket has 16,
/// and its last GPU is in number 9 of them. A virtual machine may have other addresses.
fn module_of(gpu: &GpuIdentity, per_socket: u32) -> Place {
    let domain = |address: &String| u32::from_str_radix(address.split(':').next()?, 16).ok();
    let is_graces = |domain: &u32| (10 - per_socket..10).contains(&(domain % 16));
    let domain = gpu.pci_address.as_ref().and_then(domain).filter(is_graces);
    Place::of(Component::Superchip(domain.map_or(gpu.index / per_socket, |domain| domain / 16)))
}
