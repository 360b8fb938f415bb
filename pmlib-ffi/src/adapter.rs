//! What the adapters in `adapters/` call. These exports are not for users.

use std::ffi::{c_char, c_int};

use pmlib_core::internal::session::{StackDepth, begin_quickly, is_disabled, start};
use pmlib_core::internal::settings::{Annotations, Config};

use crate::argument;
use crate::copies::in_first_copy;
use crate::guard::guard_status;
use crate::region::{Mark, mark};
use crate::status::PM_OK;

/// `pm_begin_n` for a caller that never misses an end, so that a name within itself is recursion.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pm_internal_begin(name: *const c_char, length: usize) -> c_int {
    // SAFETY: the caller passes `length` bytes.
    let (name, depth) = (unsafe { argument::array(name.cast(), length) }, StackDepth::ALWAYS_ENDED);
    mark(name, |name| begin_quickly(name, depth), Mark::Begin(depth))
}

/// Starts measuring, and says that the annotations with these `bits`, if any, give regions.
#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_annotate(bits: c_int) -> c_int {
    in_first_copy(|first| (first.annotate)(bits))
}

pub(crate) extern "C" fn annotate_here(bits: c_int) -> c_int {
    guard_status(|| {
        Annotations::note_given(bits as u64);
        Ok(if is_disabled() { PM_OK } else { start(None).map(|_| PM_OK)? })
    })
}

/// 1 if Kokkos is to wait for its devices at each region, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn pm_internal_wants_fences() -> c_int {
    let skips = || Config::of_only(&["PMLIB_KOKKOS_FENCE"]).skips_kokkos_fences;
    guard_status(|| Ok((!is_disabled() && !skips()).into()))
}
