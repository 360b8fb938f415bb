//! Asks the driver which GPUs there are, and what each chosen one reports. One process of a node
//! does that for all, so the answers are plain data.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use nvml_wrapper::Device;
use nvml_wrapper::enums::device::DeviceArchitecture::{Ada, Ampere, Blackwell, Hopper, Pascal};
use nvml_wrapper::error::NvmlError;

use super::library::{self, GpuHandle, LoadError, NOT_SUPPORTED, NvmlCall, QueryReader};
use super::{ACCESS, channel};
use crate::backend::gpu_choice::{
    GpuIdentity, choose_by_cuda, choose_listed, names_a_mig_instance,
};
use crate::backend::hwmon;
use crate::backend::survey::Survey;
use crate::clock::{self, MILLISECOND, Nanos, SECOND, back_off};
use crate::host::lock;
use crate::host::timed_thread::TimedThread;
use crate::node::Finding;
use crate::node::FindingKind::Unreadable;
use crate::sensor::{Backend, Quantity, ReadError};
use crate::settings::{Config, GpuChoice};
use crate::wire::wire_struct;

/// A GPU is left out if it hasn't answered within `TIMEOUT` of the start, or within
/// `TIMEOUT_AFTER_OTHERS` of the latest answer from another GPU.
const TIMEOUT: Nanos = 10 * SECOND;
const TIMEOUT_AFTER_OTHERS: Nanos = 2 * SECOND;
const HUNG: ReadError = ReadError::Driver("it did not answer in time");

const GPU_SCOPE: u32 = 0;
const MODULE_SCOPE: u32 = 1;
const fn mean_power(scope: u32) -> NvmlCall {
    NvmlCall::Field { id: 185, scope }
}
const fn instant_power(scope: u32) -> NvmlCall {
    NvmlCall::Field { id: 186, scope }
}

/// The calls that may give each value, best first.
pub const ENERGY: &[NvmlCall] = &[NvmlCall::Energy, NvmlCall::Field { id: 83, scope: GPU_SCOPE }];
pub const POWER: &[NvmlCall] = &[NvmlCall::Power, instant_power(GPU_SCOPE), mean_power(GPU_SCOPE)];
pub const MODULE_POWER: &[NvmlCall] = &[mean_power(MODULE_SCOPE), instant_power(MODULE_SCOPE)];

/// What NVML shows of the node's GPUs, in a form that can be sent to the group's other processes.
#[derive(Default)]
pub struct Inventory {
    pub count: u32,
    /// All that this user may open. Of one that wasn't opened, only the index is known.
    pub identities: Vec<GpuIdentity>,
    pub chosen: Vec<Gpu>,
    /// The indices of chosen GPUs that can't be used.
    pub lost: Vec<u32>,
    /// There may be GPUs, but NVML did not start.
    pub has_failed: bool,
    pub findings: Vec<Finding>,
}
wire_struct!(Inventory { count, identities, chosen, lost, has_failed, findings });

/// A GPU that is to be measured, and what it can report.
pub struct Gpu {
    pub identity: GpuIdentity,
    /// The first call that works for each value, as an index into `ENERGY`, `POWER` and
    /// `MODULE_POWER`.
    pub energy: Option<usize>,
    pub power: Option<usize>,
    pub module_power: Option<usize>,
    pub limit_mw: Option<u64>,
    pub period: Nanos,
    /// The time over which `nvmlDeviceGetPowerUsage` is a mean.
    pub averaging: Nanos,
}
wire_struct!(Gpu { identity, energy, power, module_power, limit_mw, period, averaging });

impl Inventory {
    pub fn take(config: &Config) -> Self {
        let (mut inventory, mut notes) = (Self::default(), Survey::new(None));
        notes.backend = Backend::Nvml;
        let deadline = clock::now() + TIMEOUT;
        match library::load().and_then(|nvml| nvml.device_count().map_err(LoadError::Driver)) {
            Ok(0) => notes.absent("the NVIDIA driver shows no GPU".into()),
            Ok(count) => {
                inventory.count = count;
                let chosen = inventory.choose(config, deadline, &mut notes);
                inventory.inspect(chosen, deadline, &mut notes);
            }
            Err(error) => inventory.has_failed = note_load_error(error, &mut notes),
        }
        Self { findings: notes.findings, ..inventory }
    }

    /// Identifies the GPUs, and returns those that `PMLIB_GPUS` selects. Taking a GPU's handle
    /// starts it up, so if they are chosen by number, no other is opened.
    fn choose(&mut self, config: &Config, deadline: Nanos, notes: &mut Survey) -> Vec<GpuIdentity> {
        let unopened = |index| GpuIdentity { index, ..GpuIdentity::default() };
        let mut all: Vec<_> = (0..self.count).map(unopened).collect();
        let listed = if let GpuChoice::Listed(items) = &config.gpus { Some(items) } else { None };
        // The list may name AMD's and Intel's GPUs too.
        let others =
            if listed.is_some() { hwmon::gpu_identities(config, self.count) } else { Vec::new() };
        let by_list = |gpus: &[GpuIdentity], items| choose_listed(items, &[gpus, &others].concat());
        let by_number = listed.and_then(|items| by_list(&all, items).ok());
        let is_wanted = |index: &u32| by_number.as_ref().is_none_or(|it| it.contains(index));
        let wanted: Vec<_> = (0..self.count).filter(is_wanted).collect();

        let with_mig = names_a_mig_instance(&config.gpus);
        let answers = ask_each(&wanted, deadline, move |&index| identify(index, with_mig));
        let mut errors = Vec::new();
        for (&index, answer) in wanted.iter().zip(answers) {
            match answer.unwrap_or(Err(HUNG)) {
                Ok(identity) => all[index as usize] = identity,
                Err(error) => errors.push((index, error)),
            }
        }
        // Another job's GPU, which this job's total is right to leave out.
        for (index, _) in errors.extract_if(.., |it| it.1 == ReadError::Os(libc::EACCES)) {
            notes.note(
                Unreadable,
                format!("no permission to use GPU {index}"),
                Some(ACCESS.into()),
            );
            all.retain(|gpu| gpu.index != index);
        }

        let chosen = match &config.gpus {
            GpuChoice::Listed(items) => Some(by_number.map_or_else(|| by_list(&all, items), Ok)),
            GpuChoice::Visible(visible) => choose_by_cuda(visible, &all),
            GpuChoice::All => None,
        };
        let chosen = chosen.and_then(|chosen| notes.follow_choice(chosen));
        if chosen.as_ref().is_some_and(Vec::is_empty) && !all.is_empty() {
            notes.caveat("CUDA_VISIBLE_DEVICES names no GPU, so none is measured".into());
        }
        self.identities = all.clone();
        all.retain(|gpu| chosen.as_ref().is_none_or(|chosen| chosen.contains(&gpu.index)));
        for (index, error) in errors {
            if let Some(position) = all.iter().position(|gpu| gpu.index == index) {
                all.remove(position);
                self.lose(index, error, notes);
            }
        }
        all
    }

    /// Finds out what each `chosen` GPU can report.
    fn inspect(&mut self, chosen: Vec<GpuIdentity>, deadline: Nanos, notes: &mut Survey) {
        let answers = ask_each(&chosen, deadline, try_calls);
        for (identity, answer) in chosen.iter().zip(answers) {
            match answer.unwrap_or(Err(HUNG)) {
                Ok((gpu, failures)) => {
                    notes.note_failures(failures, Some(ACCESS));
                    self.chosen.push(gpu);
                }
                Err(error) => self.lose(identity.index, error, notes),
            }
        }
    }

    fn lose(&mut self, index: u32, error: ReadError, notes: &mut Survey) {
        notes.note(Unreadable, format!("cannot use GPU {index}: {error}"), None);
        self.lost.push(index);
    }
}

/// Asks about each GPU on a thread of its own, so that one that hangs delays no other. The answer
/// is `None` for a GPU that ran out of time.
fn ask_each<G: Clone + Send + 'static, T: Send + 'static>(
    gpus: &[G],
    deadline: Nanos,
    ask: impl Fn(&G) -> T + Clone + Send + 'static,
) -> Vec<Option<T>> {
    let deadline = deadline.max(clock::now() + TIMEOUT_AFTER_OTHERS / 4);
    let answers: Vec<_> = gpus.iter().map(|_| None).collect();
    let (state, asked) = (Arc::new(Mutex::new((answers, deadline))), clock::now());
    let start = |(place, gpu): (usize, &G)| {
        let (state, gpu, ask) = (state.clone(), gpu.clone(), ask.clone());
        let work = move || {
            let answer = ask(&gpu);
            let (answers, until) = &mut *lock(&state);
            answers[place] = Some(answer);
            *until = deadline.min(clock::now() + TIMEOUT_AFTER_OTHERS);
        };
        let thread = TimedThread::start("pmlib-io", work.clone()).ok();
        if thread.is_none() {
            work();
        }
        thread
    };
    let threads: Vec<_> = gpus.iter().enumerate().map(start).collect();
    let is_waiting = |(answers, until): &(Vec<Option<T>>, Nanos)| {
        answers.iter().any(Option::is_none) && clock::now() < *until
    };
    while is_waiting(&lock(&state)) {
        back_off(clock::now() - asked);
    }
    let answers: Vec<_> = lock(&state).0.iter_mut().map(Option::take).collect();
    for (thread, answer) in threads.into_iter().zip(&answers) {
        if let (Some(thread), Some(_)) = (thread, answer) {
            let _ = thread.finish(Duration::from_secs(1));
        }
    }
    answers
}

/// Notes why NVML did not start. Returns whether there may be GPUs all the same.
fn note_load_error(error: LoadError, notes: &mut Survey) -> bool {
    let (message, cure) = match error {
        LoadError::Driver(NvmlError::LibloadingError(_)) => {
            notes.absent("the NVIDIA driver's libnvidia-ml.so.1 was not found".into());
            return false;
        }
        LoadError::Driver(NvmlError::DriverNotLoaded) => {
            notes.absent("libnvidia-ml.so.1 is there, but no NVIDIA driver runs".into());
            return false;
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
    notes.note(Unreadable, message, Some(cure.into()));
    true
}

fn identify(index: u32, with_mig: bool) -> Result<GpuIdentity, ReadError> {
    let handle = GpuHandle::new(index, None);
    let device = handle.device()?;
    let instances = if with_mig { device.mig_device_count().unwrap_or(0) } else { 0 };
    Ok(GpuIdentity {
        index,
        uuid: device.uuid().ok(),
        model: device.name().unwrap_or_else(|_| "NVIDIA GPU".into()),
        pci_address: device.pci_info().ok().map(|pci| pci.bus_id),
        other_uuids: (0..instances)
            .flat_map(|instance| device.mig_device_by_index(instance)?.uuid())
            .collect(),
    })
}

/// Finds the calls that work on a GPU. Where none gives its energy or its power, it also returns
/// the first that is supported but fails, with the error.
fn try_calls(identity: &GpuIdentity) -> Result<(Gpu, Vec<(String, ReadError)>), ReadError> {
    let handle = GpuHandle::new(identity.index, None);
    let device = handle.device()?;
    let query = |call| QueryReader { handle: handle.clone(), call, remembered: None };
    let mut failures = Vec::new();
    let mut first_working = |quantity, calls: &[NvmlCall], reports_failure: bool| {
        let mut first_failure = None;
        for (index, &call) in calls.iter().enumerate() {
            let channel = channel(query(call), quantity);
            match channel.read_twice() {
                Ok(_) => return Some(index),
                Err(NOT_SUPPORTED) => {}
                Err(error) => first_failure = first_failure.or(Some((channel.origin, error))),
            }
        }
        if reports_failure {
            failures.extend(first_failure);
        }
        None
    };
    let energy = first_working(Quantity::Energy, ENERGY, true);
    let power = first_working(Quantity::Power, POWER, true);
    let module_power = first_working(Quantity::Power, MODULE_POWER, false);
    let limit_mw = channel(query(NvmlCall::Limit), Quantity::PowerCap).read().ok();
    let (period, averaging) = timing(device, &identity.model, energy.is_some());
    let identity = identity.clone();
    Ok((Gpu { identity, energy, power, module_power, limit_mw, period, averaging }, failures))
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
