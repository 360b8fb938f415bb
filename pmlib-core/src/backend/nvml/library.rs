//! The driver's library, loaded at run time, and the calls that read a GPU.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings::nvmlFieldValue_t;

use crate::host::fork::{fork_count, watch_forks};
use crate::host::thread::{BlockedSignals, MaskedTraps};
use crate::sensor::{Probe, Raw, ReadError};

pub const NOT_SUPPORTED: ReadError = ReadError::Driver("the GPU does not support it");
const FORKED: ReadError = ReadError::Driver("NVML cannot be used in a forked child");

const NOBODY: u64 = u64::MAX;
/// The fork count of the process that started the library.
static STARTED_BY: AtomicU64 = AtomicU64::new(NOBODY);
/// It is never shut down: a probe may be in use until exit, and a child must not drop it.
static LIBRARY: AtomicPtr<Nvml> = AtomicPtr::new(ptr::null_mut());

pub enum LoadError {
    Forked,
    Driver(NvmlError),
}

pub fn load() -> Result<&'static Nvml, LoadError> {
    let forks = watch_forks();
    // Set before loading, since a fork may catch the library half started.
    if STARTED_BY.compare_exchange(NOBODY, forks, SeqCst, SeqCst).is_err_and(|by| by != forks) {
        return Err(LoadError::Forked);
    }
    // SAFETY: the pointer is null or a leaked box.
    if let Some(nvml) = unsafe { LIBRARY.load(Acquire).as_ref() } {
        return Ok(nvml);
    }
    // The driver's threads inherit this thread's signal mask.
    let _blocked = BlockedSignals::all();
    let nvml = Nvml::init().map_err(|error| {
        STARTED_BY.store(NOBODY, SeqCst);
        LoadError::Driver(error)
    })?;
    let nvml: &'static Nvml = Box::leak(Box::new(nvml));
    STARTED_BY.store(forks, SeqCst);
    LIBRARY.store(ptr::from_ref(nvml).cast_mut(), Release);
    Ok(nvml)
}

/// One way to ask a GPU for a number of millijoules or milliwatts.
#[derive(Debug, Clone, Copy)]
pub enum Call {
    Energy,
    Power,
    Limit,
    Field { id: u32, scope: u32 },
}

impl Call {
    pub fn name(self) -> String {
        match self {
            Self::Energy => "nvmlDeviceGetTotalEnergyConsumption".into(),
            Self::Power => "nvmlDeviceGetPowerUsage".into(),
            Self::Limit => "nvmlDeviceGetEnforcedPowerLimit".into(),
            Self::Field { id, scope } => format!("nvmlDeviceGetFieldValues({id}, scope {scope})"),
        }
    }
}

pub struct Query {
    device: Device<'static>,
    call: Call,
    forks: u64,
}

impl Query {
    pub fn new(device: &Device<'static>, call: Call) -> Self {
        // SAFETY: the handle came from this library, which stays loaded.
        let device = unsafe { Device::new(device.handle(), device.nvml()) };
        Self { device, call, forks: fork_count() }
    }

    /// The wrapper's own call allocates, and knows only scope 0.
    fn field(&self, id: u32, scope: u32) -> Result<u64, NvmlError> {
        const UNSIGNED_INT: u32 = 1;
        const UNSIGNED_LONG: u32 = 2;
        const UNSIGNED_LONG_LONG: u32 = 3;
        let library = self.device.nvml().lib();
        let get = library.nvmlDeviceGetFieldValues.as_ref().or(Err(NvmlError::NotSupported))?;
        // SAFETY: the struct is plain numbers, for which zero is valid. The call fills in the one
        // that it is given, and `valueType` says which member of the union it wrote.
        unsafe {
            let mut field = nvmlFieldValue_t { fieldId: id, scopeId: scope, ..std::mem::zeroed() };
            nvml_try(get(self.device.handle(), 1, &mut field))?;
            nvml_try(field.nvmlReturn)?;
            match field.valueType {
                UNSIGNED_INT => Ok(field.value.uiVal.into()),
                UNSIGNED_LONG | UNSIGNED_LONG_LONG => Ok(field.value.ullVal),
                _ => Err(NvmlError::NotSupported),
            }
        }
    }
}

impl Probe for Query {
    fn read(&self) -> Result<Raw, ReadError> {
        if fork_count() != self.forks {
            return Err(FORKED);
        }
        // The driver's arithmetic is not ours to vouch for.
        let _masked = MaskedTraps::new();
        let count = match self.call {
            Call::Energy => self.device.total_energy_consumption(),
            Call::Power => self.device.power_usage().map(u64::from),
            Call::Limit => self.device.enforced_power_limit().map(u64::from),
            Call::Field { id, scope } => self.field(id, scope),
        };
        Ok(Raw { count: count.map_err(|error| read_error(&error))?, stamp_us: None })
    }
}

pub fn read_error(error: &NvmlError) -> ReadError {
    ReadError::Driver(match error {
        NvmlError::NotSupported
        | NvmlError::InvalidArg
        | NvmlError::FunctionNotFound
        | NvmlError::FailedToLoadSymbol(_) => return NOT_SUPPORTED,
        NvmlError::NoPermission => return ReadError::Os(libc::EACCES),
        NvmlError::GpuLost => "the GPU has fallen off the bus",
        NvmlError::ResetRequired => "the GPU needs a reset",
        NvmlError::DriverNotLoaded | NvmlError::Uninitialized => "the NVIDIA driver has stopped",
        _ => "the NVIDIA driver reported an error",
    })
}
