//! Asks the program's OpenMP runtime, if it has one, where the calling thread is. Every runtime has
//! these two calls, so nothing is intercepted.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

static GET_LEVEL: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static GET_ANCESTOR: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// How many parallel regions enclose this thread.
#[inline(always)]
pub fn level() -> usize {
    type Function = Option<extern "C" fn() -> c_int>;
    // SAFETY: it is null, or `omp_get_level` in a library that stays loaded.
    let call = unsafe { transmute::<*mut c_void, Function>(GET_LEVEL.load(Acquire)) };
    call.map_or(0, |call| call().max(0) as usize)
}

/// The number that this thread, or its ancestor, has in the team at `level`.
pub fn thread_number(level: usize) -> u64 {
    type Function = Option<extern "C" fn(c_int) -> c_int>;
    // SAFETY: it is null, or `omp_get_ancestor_thread_num` in a library that stays loaded.
    let call = unsafe { transmute::<*mut c_void, Function>(GET_ANCESTOR.load(Relaxed)) };
    call.map_or(0, |call| call(level as c_int).max(0) as u64)
}

/// Finds the runtime that the program is linked with. Call it when the library is loaded.
pub fn find_linked_runtime() {
    use_runtime_in(libc::RTLD_DEFAULT);
}

/// Finds one that has been loaded since, as by a Python module. No worker may call it: it takes the
/// loader's lock, which the worker's own team may be holding.
pub fn find_loaded_runtime() {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader passes a library with its path, and `out` is `found` below.
        let (path, found) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *out.cast::<Option<CString>>()) };
        let name = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if ["libgomp", "libomp.", "libomp-", "libiomp"]
            .iter()
            .any(|it| name.starts_with(it.as_bytes()))
        {
            *found = Some(path.to_owned());
        }
        found.is_some().into()
    }
    if GET_LEVEL.load(Relaxed).is_null() {
        let mut found = None::<CString>;
        // SAFETY: `visit` takes `found` for what it is.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
        if let Some(path) = found {
            use_runtime_in(keep_loaded(path.as_ptr()));
        }
    }
}

fn keep_loaded(path: *const libc::c_char) -> *mut c_void {
    // SAFETY: the path is the loader's own, and nothing new is loaded.
    unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) }
}

fn use_runtime_in(library: *mut c_void) {
    let mut owner = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: the names are NUL-terminated, and `owner` is read only once it is filled in.
    unsafe {
        let [level, ancestor] = [c"omp_get_level", c"omp_get_ancestor_thread_num"]
            .map(|name| libc::dlsym(library, name.as_ptr()));
        if !level.is_null() && !ancestor.is_null() && libc::dladdr(level, owner.as_mut_ptr()) != 0 {
            keep_loaded(owner.assume_init().dli_fname);
            GET_ANCESTOR.store(ancestor, Relaxed);
            GET_LEVEL.store(level, Release);
        }
        // The host would take a failed search's message for its own.
        libc::dlerror();
    }
}
