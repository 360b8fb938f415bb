//! The driver's library, loaded at run time, and the calls that read a GPU.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings::nvmlFieldValue_t;

use crate::host::fork::{PerProcess, fork_count, watch_forks};
use crate::host::lock;
use crate::host::thread::{BlockedSignals, MaskedTraps};
use crate::sensor::{ChannelReader, Raw, ReadError};

pub const NOT_SUPPORTED: ReadError = ReadError::Driver("the GPU does not support it");
const FORKED: ReadError = ReadError::Driver("NVML cannot be used in a forked child");

const NOBODY: u64 = u64::MAX;
/// The fork count of the process that started the library.
static STARTED_BY: AtomicU64 = AtomicU64::new(NOBODY);
/// It is never shut down: a reader may be in use until exit, and a child must not drop it.
static LIBRARY: AtomicPtr<Nvml> = AtomicPtr::new(ptr::null_mut());

/// Why NVML could not be started.
pub enum LoadError {
    /// An ancestor started it before forking this process.
    Forked,
    Driver(NvmlError),
}

pub fn load() -> Result<&'static Nvml, LoadError> {
    static ONE_AT_A_TIME: PerProcess<Mutex<()>> = PerProcess::new();
    let forks = watch_forks();
    let _turn = lock(ONE_AT_A_TIME.get_or_init(Mutex::default));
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
pub enum NvmlCall {
    Energy,
    Power,
    Limit,
    Field { id: u32, scope: u32 },
}

impl NvmlCall {
    pub fn name(self) -> String {
        match self {
            Self::Energy => "nvmlDeviceGetTotalEnergyConsumption".into(),
            Self::Power => "nvmlDeviceGetPowerUsage".into(),
            Self::Limit => "nvmlDeviceGetEnforcedPowerLimit".into(),
            Self::Field { id, scope } => format!("nvmlDeviceGetFieldValues({id}, scope {scope})"),
        }
    }
}

/// A GPU that is opened when it is first needed.
pub struct GpuHandle {
    pub index: u32,
    /// If it is given, a GPU that has this index but another UUID is refused.
    uuid: Option<String>,
    forks: u64,
    device: OnceLock<Result<Device<'static>, ReadError>>,
}

impl GpuHandle {
    pub fn new(index: u32, uuid: Option<String>) -> Arc<Self> {
        Arc::new(Self { index, uuid, forks: watch_forks(), device: OnceLock::new() })
    }

    pub fn device(&self) -> Result<&Device<'static>, ReadError> {
        if fork_count() != self.forks {
            return Err(FORKED);
        }
        self.device.get_or_init(|| self.open()).as_ref().map_err(|error| *error)
    }

    fn open(&self) -> Result<Device<'static>, ReadError> {
        let nvml = load().map_err(|error| match error {
            LoadError::Forked => FORKED,
            LoadError::Driver(error) => read_error(&error),
        })?;
        let device = nvml.device_by_index(self.index).map_err(|error| read_error(&error))?;
        let is_same = self.uuid.is_none() || device.uuid().ok() == self.uuid;
        is_same.then_some(device).ok_or(ReadError::Driver("this process sees other GPUs"))
    }
}

/// Reads one value of one GPU.
pub struct QueryReader {
    pub handle: Arc<GpuHandle>,
    pub call: NvmlCall,
    /// The answer for as long as the GPU isn't open here.
    pub remembered: Option<u64>,
}

impl QueryReader {
    /// Reads a field directly, since `nvml_wrapper`'s own call allocates and knows only scope 0.
    fn field(device: &Device, id: u32, scope: u32) -> Result<u64, NvmlError> {
        const UNSIGNED_INT: u32 = 1;
        const UNSIGNED_LONG: u32 = 2;
        const UNSIGNED_LONG_LONG: u32 = 3;
        let library = device.nvml().lib();
        let get = library.nvmlDeviceGetFieldValues.as_ref().or(Err(NvmlError::NotSupported))?;
        // SAFETY: the struct is plain numbers, for which zero is valid. The call fills in the one
        // that it is given, and `valueType` says which member of the union it wrote.
        unsafe {
            let mut field = nvmlFieldValue_t { fieldId: id, scopeId: scope, ..std::mem::zeroed() };
            nvml_try(get(device.handle(), 1, &mut field))?;
            nvml_try(field.nvmlReturn)?;
            match field.valueType {
                UNSIGNED_INT => Ok(field.value.uiVal.into()),
                UNSIGNED_LONG | UNSIGNED_LONG_LONG => Ok(field.value.ullVal),
                _ => Err(NvmlError::NotSupported),
            }
        }
    }
}

impl ChannelReader for QueryReader {
    fn read(&self) -> Result<Raw, ReadError> {
        if let Some(count) = self.remembered
            && self.handle.device.get().is_none()
        {
            return Ok(Raw { count, stamp_us: None });
        }
        // The driver may use floating point, on which the host program may trap.
        let _masked = MaskedTraps::new();
        let device = self.handle.device()?;
        let count = match self.call {
            NvmlCall::Energy => device.total_energy_consumption(),
            NvmlCall::Power => device.power_usage().map(u64::from),
            NvmlCall::Limit => device.enforced_power_limit().map(u64::from),
            NvmlCall::Field { id, scope } => Self::field(device, id, scope),
        };
        Ok(Raw { count: count.map_err(|error| read_error(&error))?, stamp_us: None })
    }
}

fn read_error(error: &NvmlError) -> ReadError {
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
