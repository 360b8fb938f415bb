//! ThreadSanitizer sees the C library's calls that we make, but not our atomics and locks, and so
//! would report races that aren't there. Where it is in the process, it is told to look away.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

type Annotation = unsafe extern "C" fn(*const c_char, c_int);

/// In the sanitizer's runtime, the calls for reads cover writes too.
static BEGIN: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static END: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// Call it when the library is loaded.
pub fn find_sanitizer() {
    // SAFETY: the name is closed text.
    let find = |name: &CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    if !find(c"__tsan_init").is_null() {
        END.store(find(c"AnnotateIgnoreReadsEnd"), Relaxed);
        BEGIN.store(find(c"AnnotateIgnoreReadsBegin"), Relaxed);
    }
    // SAFETY: it only clears the failed search's message, which the host would take for its own.
    unsafe { libc::dlerror() };
}

#[inline]
fn call(annotation: &AtomicPtr<c_void>) {
    // SAFETY: it is null, or the sanitizer's function of that type, which takes a file and a line.
    unsafe {
        let found =
            std::mem::transmute::<*mut c_void, Option<Annotation>>(annotation.load(Relaxed));
        found.inspect(|annotate| annotate(c"pmlib".as_ptr(), 0));
    }
}

/// This thread's accesses are not checked for races until it is dropped.
pub struct Unchecked(());

impl Unchecked {
    #[inline]
    #[allow(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        call(&BEGIN);
        Self(())
    }
}

impl Drop for Unchecked {
    #[inline]
    fn drop(&mut self) {
        call(&END);
    }
}
