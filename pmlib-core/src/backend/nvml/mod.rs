//! NVIDIA GPUs, each a sensor of its own, so that a slow or lost one delays no other.

mod choice;
mod library;

use nvml_wrapper::Device;
use nvml_wrapper::enums::device::DeviceArchitecture::{Ada, Ampere, Blackwell, Hopper, Pascal};
use nvml_wrapper::error::NvmlError;

use super::candidate::{Candidate, MILLI, Proposal, Source, ceiling};
use super::survey::Survey;
use super::total::{Claim, Piece, Place, Role};
use crate::clock::{MILLISECOND, Nanos, SECOND};
use crate::host::thread::MaskedTraps;
use crate::node::FindingKind::{Absent, Unreadable};
use crate::sensor::{Part, Probe, Quantity};
use crate::settings::{Config, GpuChoice};
use choice::{Identity, choose, names_a_mig_instance};
use library::{Call, LoadError, NOT_SUPPORTED, Query, read_error};

const GPU_SCOPE: u32 = 0;
const MODULE_SCOPE: u32 = 1;
const fn mean_power(scope: u32) -> Call {
    Call::Field { id: 185, scope }
}
const fn instant_power(scope: u32) -> Call {
    Call::Field { id: 186, scope }
}

/// The ways to ask for each value, best first.
const ENERGY: &[Call] = &[Call::Energy, Call::Field { id: 83, scope: GPU_SCOPE }];
const POWER: &[Call] = &[Call::Power, instant_power(GPU_SCOPE), mean_power(GPU_SCOPE)];
const MODULE_POWER: &[Call] = &[mean_power(MODULE_SCOPE), instant_power(MODULE_SCOPE)];

const ACCESS: &str =
    "Ask the scheduler for the GPU, or an administrator for access to /dev/nvidia*.";

pub fn discover(config: &Config, survey: &mut Survey) {
    let is_named = config.backends.is_some();
    if config.sysroot.is_some() && !is_named && !config.path("/nvml").exists() {
        return survey.absent("NVML is not loaded under PMLIB_SYSROOT unless it is named".into());
    }
    let _masked = MaskedTraps::new();
    let counted = library::load()
        .and_then(|nvml| Ok((nvml, nvml.device_count().map_err(LoadError::Driver)?)));
    let (nvml, count) = match counted {
        Ok((_, 0)) => return survey.absent("the NVIDIA driver shows no GPU".into()),
        Ok(counted) => counted,
        Err(error) => return explain(error, survey),
    };
    survey.gpus = count;

    let (mut devices, mut gpus) = (Vec::new(), Vec::new());
    for index in 0..count {
        let device = nvml.device_by_index(index);
        if matches!(device, Err(NvmlError::NoPermission)) {
            // Another job's GPU, which this job's total is right to leave out.
            survey.note(
                Unreadable,
                format!("no permission to use GPU {index}"),
                Some(ACCESS.into()),
            );
            continue;
        }
        gpus.push(identify(index, device.as_ref().ok(), &config.gpus));
        devices.push(device);
    }
    let chosen = choose(&config.gpus, &gpus)
        .inspect_err(|why| survey.caveat(format!("{why}, so all GPUs are measured")));
    if chosen.as_ref().is_ok_and(Vec::is_empty) && !gpus.is_empty() {
        survey.caveat("CUDA_VISIBLE_DEVICES names no GPU, so none is measured".into());
    }
    for (gpu, device) in gpus.iter().zip(devices) {
        match device {
            _ if chosen.as_ref().is_ok_and(|chosen| !chosen.contains(&gpu.index)) => {}
            Ok(device) => add(gpu, &device, survey),
            Err(error) => {
                let message = format!("cannot use GPU {}: {}", gpu.index, read_error(&error));
                survey.note(Unreadable, message, None);
                survey.miss(Place::unit(Part::Accelerator, gpu.index));
            }
        }
    }
}

fn explain(error: LoadError, survey: &mut Survey) {
    let (message, cure) = match error {
        LoadError::Driver(NvmlError::LibloadingError(_)) => {
            return survey.absent("the NVIDIA driver's libnvidia-ml.so.1 was not found".into());
        }
        LoadError::Driver(NvmlError::DriverNotLoaded) => {
            return survey.absent("libnvidia-ml.so.1 is there, but no NVIDIA driver runs".into());
        }
        LoadError::Forked => (
            "NVML cannot be used in a process that was forked after it started".to_owned(),
            "Measure in the parent, or fork before the first pmlib call.",
        ),
        LoadError::Driver(error) => (
            format!("NVML did not start: {error}"),
            match error {
                NvmlError::NoPermission | NvmlError::OperatingSystem => ACCESS,
                NvmlError::LibRmVersionMismatch => {
                    "The library and the kernel's driver differ in version. Take other copies of \
                     libnvidia-ml.so.1 off LD_LIBRARY_PATH, or ask an administrator to reload the driver."
                }
                _ => "If nvidia-smi fails too, tell an administrator.",
            },
        ),
    };
    survey.note(Unreadable, message, Some(cure.into()));
    survey.miss(Place::of(Piece::All(Part::Accelerator)));
}

fn identify(index: u32, device: Option<&Device>, choice: &GpuChoice) -> Identity {
    let Some(device) = device else { return Identity { index, ..Identity::default() } };
    let instances =
        if names_a_mig_instance(choice) { device.mig_device_count().ok() } else { None };
    Identity {
        index,
        uuid: device.uuid().ok(),
        model: device.name().unwrap_or_else(|_| "NVIDIA GPU".into()),
        pci_address: device.pci_info().ok().map(|pci| pci.bus_id),
        mig_uuids: (0..instances.unwrap_or(0))
            .flat_map(|instance| device.mig_device_by_index(instance)?.uuid())
            .collect(),
    }
}

fn add(gpu: &Identity, device: &Device<'static>, survey: &mut Survey) {
    let (index, name) = (gpu.index, format!("gpu{}", gpu.index));
    let source = |quantity, calls: &[Call]| {
        let supported = |&call: &Call| {
            let query = Query::new(device, call);
            let origin = format!("{} of GPU {index}", call.name());
            (query.read() != Err(NOT_SUPPORTED))
                .then(|| Source::new(quantity, MILLI, origin, Ok(query)))
        };
        calls.iter().find_map(supported)
    };
    let power = |calls| source(Quantity::Power, calls).map(|it| it.at_most(ceiling::MODULE));
    let (mut energy, gpu_power) = (source(Quantity::Energy, ENERGY), power(POWER));
    let (period, averaging) = timing(device, &gpu.model, energy.is_some());
    let id = format!("nvml:{}", gpu.uuid.as_ref().or(gpu.pci_address.as_ref()).unwrap_or(&name));
    let mut proposal = Proposal::new(id, gpu.model.clone(), period);
    (proposal.averaging, proposal.access) = (averaging, Some(ACCESS.into()));
    // Power is a plain mean, of a quarter of the period on an A100 (Yang et al., arXiv 2312.02741).
    // Whether the counter sums those, and how late it is, is not known.
    proposal.longest_lag = Some(period);

    let is = |models: &[&str]| models.iter().any(|model| gpu.model.contains(model));
    let mut claim = Claim::new(Place::unit(Part::Accelerator, index), Some(Part::Accelerator));
    if is(&["nvgpu", "Orin", "Thor", "Tegra"]) {
        // A Jetson's rails already hold its GPU.
        claim = Claim::new(Place::of(Piece::Board).named("gpu"), None).with_role(Role::LastResort);
    } else if is(&["GH200"]) {
        // Here the energy counter covers the whole module, while plain power is the GPU's alone.
        let module = module_of(gpu, 1);
        claim.place = module.child(Piece::Number(index));
        proposal.candidates.push(Candidate {
            name: format!("{name}-module"),
            claim: Claim::new(module, None).with_rank(1),
            ceiling_watts: ceiling::MODULE,
            never_idle: true,
            sources: energy.take().into_iter().chain(power(MODULE_POWER)).collect(),
        });
    } else if is(&["GB200", "GB300"]) || power(MODULE_POWER).is_some_and(|it| it.read().is_ok()) {
        claim.place = module_of(gpu, 2).child(Piece::Number(index));
        survey.caveat(format!("on {} NVML's energy may include the module's CPU", gpu.model));
    }
    let mut sources: Vec<_> = energy.into_iter().chain(gpu_power).collect();
    if !sources.is_empty() {
        sources.extend(source(Quantity::PowerCap, &[Call::Limit]).filter(|it| it.read().is_ok()));
    } else if proposal.candidates.iter().all(|module| module.sources.is_empty()) {
        let kind = if claim.has_known_scope() { Unreadable } else { Absent };
        let message = format!("GPU {index} ({}) reports neither energy nor power", gpu.model);
        survey.note(kind, message, None);
    }
    let ceiling_watts = ceiling::GPU;
    proposal.candidates.push(Candidate { name, claim, ceiling_watts, never_idle: true, sources });
    survey.add(proposal);
}

/// The module of a GPU that shares its Grace socket with `per_socket - 1` others.
///
/// A scheduler renumbers a job's GPUs from 0, so the PCI domain comes first: each socket has 16,
/// and its last GPU is in number 9 of them. A virtual machine may have other addresses.
fn module_of(gpu: &Identity, per_socket: u32) -> Place {
    let domain = |address: &String| u32::from_str_radix(address.split(':').next()?, 16).ok();
    let is_graces = |domain: &u32| (10 - per_socket..10).contains(&(domain % 16));
    let domain = gpu.pci_address.as_ref().and_then(domain).filter(is_graces);
    Place::of(Piece::Superchip(domain.map_or(gpu.index / per_socket, |domain| domain / 16)))
}

/// The update period, and the time over which `nvmlDeviceGetPowerUsage` is a mean.
fn timing(device: &Device, model: &str, has_counter: bool) -> (Nanos, Nanos) {
    const USUAL: Nanos = 100 * MILLISECOND;
    let is_ga100 = model.split([' ', '-']).any(|word| ["A100", "A800", "A30"].contains(&word));
    match device.architecture() {
        Ok(Pascal) if !has_counter => (20 * MILLISECOND, 20 * MILLISECOND),
        // An architecture that the wrapper can't name is a newer one.
        Ok(Ampere | Ada | Hopper | Blackwell) | Err(NvmlError::UnexpectedVariant(_))
            if !is_ga100 =>
        {
            (USUAL, SECOND)
        }
        _ => (USUAL, USUAL),
    }
}
