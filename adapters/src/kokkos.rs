//! Kokkos Tools: regions, kernels and sections. Kokkos finds these functions by their names.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use crate::names;
use crate::regions::{self, Annotation, Label, bytes};

/// Whether Kokkos waits for its devices at each region. One that never asks for the tool's settings
/// always does.
static FENCES: AtomicBool = AtomicBool::new(true);
/// By id: each section's name, and its range while it runs or else 0.
static SECTIONS: Mutex<Vec<(Vec<u8>, u64)>> = Mutex::new(Vec::new());

#[inline]
fn label(key: &[u8]) -> Label<'_, impl FnOnce(&[u8]) -> Vec<u8>> {
    let annotation =
        if FENCES.load(Relaxed) { Annotation::Kokkos } else { Annotation::KokkosUnfenced };
    Label { annotation, key, name: names::of_kokkos_kernel }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_init_library(_order: c_int, _version: u64, _devices: u32, _: *mut c_void) {
    regions::start();
}

/// The first setting asks for fences.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(count: u32, settings: Option<&mut bool>) {
    if let Some(fences) = settings
        && count > 0
    {
        *fences = regions::pm_internal_wants_fences() == 1;
        FENCES.store(*fences, Relaxed);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: Kokkos passes a C string.
    regions::push(0, label(unsafe { bytes(name) }));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    regions::pop(0);
}

macro_rules! kernels {
    ($($begin:ident $end:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(name: *const c_char, _device: u32, _id: *mut u64) {
            // SAFETY: Kokkos passes a C string.
            regions::push(0, label(unsafe { bytes(name) }));
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(_id: u64) {
            regions::pop(0);
        }
    )*};
}

kernels! {
    kokkosp_begin_parallel_for kokkosp_end_parallel_for
    kokkosp_begin_parallel_reduce kokkosp_end_parallel_reduce
    kokkosp_begin_parallel_scan kokkosp_end_parallel_scan
}

fn with_sections(work: impl FnOnce(&mut Vec<(Vec<u8>, u64)>)) {
    regions::guarded(|| work(&mut SECTIONS.lock().unwrap_or_else(PoisonError::into_inner)));
}

/// Sections of one name share an id, so that making one at every step costs no memory.
#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_create_profile_section(name: *const c_char, id: &mut u32) {
    // SAFETY: Kokkos passes a C string.
    let name = unsafe { bytes(name) };
    with_sections(|sections| {
        let known = sections.iter().position(|(known, _)| known == name);
        *id = known.unwrap_or(sections.len()) as u32;
        if known.is_none() {
            sections.push((name.to_vec(), 0));
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_start_profile_section(id: u32) {
    with_sections(|sections| {
        if let Some((name, range @ 0)) = sections.get_mut(id as usize) {
            *range = regions::begin_range(label(name));
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_stop_profile_section(id: u32) {
    with_sections(|sections| {
        if let Some((_, range)) = sections.get_mut(id as usize) {
            regions::end_range(std::mem::take(range));
        }
    });
}
