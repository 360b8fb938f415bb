//! The Score-P metric plugin. `libpmlib_plugin.so` only passes Score-P's first call on to it.

mod abi;
mod history;
mod metric;
mod sampling;

use std::ffi::{c_char, c_int};
use std::sync::{Arc, Mutex, PoisonError};

use pmlib_core::Settings;
use pmlib_core::internal::host::{MaskedTraps, PerProcess};
use pmlib_core::internal::sensors::Node;
use pmlib_core::internal::time::Nanos;

use crate::argument::text;
use crate::guard::guard;
use abi::{Clock, Info, Pair, Properties, for_c};
use metric::Metric;
use sampling::{Measured, Sampling};

/// What the plugin keeps between Score-P's calls.
#[derive(Default)]
struct Plugin {
    clock: Option<Clock>,
    node: Option<Arc<Node>>,
    interval: Option<Nanos>,
    metrics: Vec<Metric>,
    sampling: Option<Sampling>,
    measured: Option<Measured>,
}

impl Plugin {
    fn stop(&mut self) {
        if let Some(sampling) = self.sampling.take() {
            self.measured = Some(sampling.stop());
        }
    }
}

/// A forked child has none of our threads, and so starts with nothing.
static PLUGIN: PerProcess<Mutex<Plugin>> = PerProcess::new();

fn with_plugin<T>(work: impl FnOnce(&mut Plugin) -> Option<T>) -> Option<T> {
    let guarded = guard(|| {
        let _masked = MaskedTraps::new();
        let plugin = PLUGIN.get_or_init(Mutex::default);
        Ok(work(&mut plugin.lock().unwrap_or_else(PoisonError::into_inner)))
    });
    guarded.ok().flatten()
}

/// For `libpmlib_plugin.so` alone, so it is in no header.
#[unsafe(no_mangle)]
extern "C" fn pm_internal_scorep_info() -> Info {
    Info {
        plugin_version: 1,
        run_per: abi::PER_HOST,
        sync: abi::ASYNCHRONOUS,
        delta_t: u64::MAX,
        initialize,
        finalize,
        get_event_info,
        add_counter,
        unused: [0; 2],
        set_clock_function,
        get_all_values,
        synchronize,
        reserved: [0; 92],
    }
}

extern "C" fn set_clock_function(clock: Option<Clock>) {
    with_plugin(|plugin| {
        plugin.clock = clock;
        Some(())
    });
}

/// Every rank calls it, so it starts no sampler. Score-P warns of a failure, and goes on.
extern "C" fn initialize() -> i32 {
    let found = with_plugin(|plugin| {
        let config = Settings::from_env().ok()?.config;
        let node = plugin.node.insert(Arc::new(Node::discover(&config)));
        (plugin.metrics, plugin.interval) = (Metric::all_of(node), config.interval);
        (!plugin.metrics.is_empty()).then_some(0)
    });
    found.unwrap_or(-1)
}

/// Score-P aborts the program on a null, so a token that names nothing gets an empty list.
unsafe extern "C" fn get_event_info(token: *const c_char) -> *mut Properties {
    let chosen = with_plugin(|plugin| {
        // SAFETY: Score-P passes a C string.
        let token = unsafe { text(token) }.ok()?;
        let chosen = plugin.metrics.iter().filter(|metric| metric.is_chosen_by(token));
        Some(chosen.map(Metric::properties).collect::<Vec<_>>())
    });
    for_c(&chosen.unwrap_or_default())
}

unsafe extern "C" fn add_counter(name: *const c_char) -> i32 {
    let id = with_plugin(|plugin| {
        // SAFETY: Score-P passes a C string.
        let name = unsafe { text(name) }.ok()?;
        plugin.metrics.iter().position(|metric| metric.is_called(name))?.try_into().ok()
    });
    id.unwrap_or(-1)
}

/// Starts or stops sampling. Score-P makes one process on each host responsible for that, under MPI
/// from `MPI_Init` on.
extern "C" fn synchronize(is_responsible: bool, mode: c_int) {
    with_plugin(|plugin| {
        if mode == abi::SYNCHRONIZE_END {
            plugin.stop();
        } else if is_responsible && plugin.sampling.is_none() && plugin.measured.is_none() {
            plugin.sampling =
                Sampling::start(plugin.node.clone()?, plugin.interval, plugin.clock?).ok();
        }
        Some(())
    });
}

unsafe extern "C" fn get_all_values(id: i32, out: *mut *mut Pair) -> u64 {
    let count = with_plugin(|plugin| {
        plugin.stop();
        let metric = plugin.metrics.get(usize::try_from(id).ok()?)?;
        let pairs = plugin.measured.as_ref()?.values(metric);
        if pairs.is_empty() || out.is_null() {
            return None;
        }
        let copy = for_c(&pairs);
        // SAFETY: Score-P passes room for a pointer.
        unsafe { out.write(copy) };
        (!copy.is_null()).then_some(pairs.len() as u64)
    });
    count.unwrap_or(0)
}

/// Score-P unloads the plugin straight after it.
extern "C" fn finalize() {
    with_plugin(|plugin| std::mem::take(plugin).sampling.map(Sampling::stop));
}
