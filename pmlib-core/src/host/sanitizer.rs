//! Sanitizers see the C library's calls that we make, but not our atomics, locks or heap. So they
//! would report races and leaks that aren't there. Where one is in the process, it is told to pass
//! over what we do.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// A symbol of LeakSanitizer, which is also a part of AddressSanitizer.
const LEAK_CHECK: &CStr = c"__lsan_do_leak_check";

/// For each: a symbol that shows that it is there, and its calls to stop and to resume checking.
/// ThreadSanitizer's calls for reads cover writes too.
const SANITIZERS: [[&CStr; 3]; 2] = [
    [c"__tsan_init", c"AnnotateIgnoreReadsBegin", c"AnnotateIgnoreReadsEnd"],
    [LEAK_CHECK, c"__lsan_disable", c"__lsan_enable"],
];

/// The calls of the sanitizer that was found. A process can't have both.
static STOP: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static RESUME: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static CHECKS_LEAKS: AtomicBool = AtomicBool::new(false);

/// Call it when the library is loaded.
pub fn find_sanitizer() {
    // SAFETY: the name is NUL-terminated.
    let find = |name: &CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    if let Some([sign, stop, resume]) = SANITIZERS.iter().find(|it| !find(it[0]).is_null()) {
        CHECKS_LEAKS.store(*sign == LEAK_CHECK, Relaxed);
        RESUME.store(find(resume), Relaxed);
        STOP.store(find(stop), Relaxed);
    }
    // SAFETY: it only clears a failed search's message, which the host would take for its own.
    unsafe { libc::dlerror() };
}

/// Whether a forked child may find `malloc` locked for ever. AddressSanitizer and LeakSanitizer
/// replace it, and in some versions, such as GCC 12's, don't hold its locks during a fork.
pub fn forks_may_break_malloc() -> bool {
    CHECKS_LEAKS.load(Relaxed)
}

#[inline]
fn call(function: &AtomicPtr<c_void>) {
    type Function = Option<unsafe extern "C" fn(*const c_char, c_int)>;
    // SAFETY: it is null, or a C function that takes a file and a line, or ignores them.
    unsafe {
        let found = std::mem::transmute::<*mut c_void, Function>(function.load(Relaxed));
        found.inspect(|function| function(c"pmlib".as_ptr(), 0));
    }
}

/// Keeps sanitizers from checking this thread until dropped.
pub struct Unchecked(());

impl Unchecked {
    #[inline]
    #[allow(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        call(&STOP);
        Self(())
    }
}

impl Drop for Unchecked {
    #[inline]
    fn drop(&mut self) {
        call(&RESUME);
    }
}
