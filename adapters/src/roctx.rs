//! ROCTx: pushes and ranges. It is preloaded, and passes each call on, so that rocprof still works.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute_copy;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::names;
use crate::regions::{self, Annotation, Label, bytes};

/// ROCTx's libraries by name. `RTLD_NEXT` doesn't find one that was loaded with `RTLD_LOCAL`, as
/// Python loads them.
const LIBRARIES: [&CStr; 4] = [
    c"librocprofiler-sdk-roctx.so.1",
    c"librocprofiler-sdk-roctx.so.0",
    c"libroctx64.so.4",
    c"libroctx64.so",
];

/// Our open ranges, by the id that the program has.
static RANGES: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// ROCTx's own function of this `name`, which is looked up once.
///
/// # Safety
/// `F` is the type of the function of this name.
unsafe fn next<F: Copy>(found: &OnceLock<Option<F>>, name: &CStr) -> Option<F> {
    // SAFETY: the names are C strings, nothing new is loaded, and the caller knows the type.
    let find = || unsafe {
        let loaded = LIBRARIES
            .iter()
            .map(|it| libc::dlopen(it.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD));
        let libraries = [libc::RTLD_NEXT].into_iter().chain(loaded.filter(|it| !it.is_null()));
        let address = libraries.map(|it| libc::dlsym(it, name.as_ptr())).find(|it| !it.is_null());
        libc::dlerror();
        address.map(|address| transmute_copy::<*mut c_void, F>(&address))
    };
    *found.get_or_init(|| regions::guarded(find))
}

/// # Safety
/// `text` is null or a C string.
unsafe fn label<'a>(text: *const c_char) -> Label<'a, impl FnOnce(&[u8]) -> Vec<u8>> {
    // SAFETY: the caller promises that.
    let key = names::without_call_details(unsafe { bytes(text) });
    Label { annotation: Annotation::Roctx, key, name: names::of_label }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangePushA(text: *const c_char) -> c_int {
    static NEXT: OnceLock<Option<unsafe extern "C" fn(*const c_char) -> c_int>> = OnceLock::new();
    // SAFETY: the type is this function's, and the caller passes a C string.
    unsafe {
        let theirs = next(&NEXT, c"roctxRangePushA").map(|next| next(text));
        let depth = regions::push(0, label(text));
        theirs.unwrap_or(depth)
    }
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangePop() -> c_int {
    static NEXT: OnceLock<Option<extern "C" fn() -> c_int>> = OnceLock::new();
    let depth = regions::pop(0);
    // SAFETY: the type is this function's.
    unsafe { next(&NEXT, c"roctxRangePop") }.map_or(depth, |next| next())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangeStartA(text: *const c_char) -> u64 {
    static NEXT: OnceLock<Option<unsafe extern "C" fn(*const c_char) -> u64>> = OnceLock::new();
    // SAFETY: the type is this function's, and the caller passes a C string.
    let (theirs, ours) = unsafe {
        (next(&NEXT, c"roctxRangeStartA").map(|next| next(text)), regions::begin_range(label(text)))
    };
    // The program gets ROCTx's id unless that is in use, since with no profiler all may be alike.
    // Otherwise it gets the complement of ours.
    let mut ranges = RANGES.lock().unwrap_or_else(PoisonError::into_inner);
    let id = theirs.filter(|id| !ranges.contains_key(id)).unwrap_or(!ours);
    ranges.insert(id, ours);
    id
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStop(id: u64) {
    static NEXT: OnceLock<Option<extern "C" fn(u64)>> = OnceLock::new();
    let ours = RANGES.lock().unwrap_or_else(PoisonError::into_inner).remove(&id).unwrap_or(0);
    regions::end_range(ours);
    let is_roctx_id = id != !ours;
    // SAFETY: the type is this function's.
    let next = unsafe { next(&NEXT, c"roctxRangeStop") };
    if let Some(next) = next
        && is_roctx_id
    {
        next(id);
    }
}
