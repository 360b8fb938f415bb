//! Makes several copies of the library in one process act as one: a program may link the static
//! library, and its plugin the shared one. The copy that measures first leaves a table of its calls
//! in a named mapping, and the others find that in `/proc/self/maps` and pass their calls on to it.

use std::ffi::{CStr, c_char, c_int, c_ulonglong};
use std::fs;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use pmlib_core::internal::session::is_disabled;

use crate::adapter::annotate_here;
use crate::mpi::{job_finish, job_start, pm_internal_ranks};
use crate::region::{self, pm_figures};
use crate::status::{error_message, say_formatted};
use crate::{measure, python, range};

/// Any change to `Calls` needs a new name.
const NAME: &CStr = c"pmlib-calls-2";

type Query = unsafe extern "C" fn(*const c_char, *mut pm_figures, bool) -> c_int;

/// None of them is an export, which the linker might take from the other copy.
#[repr(C)]
pub(crate) struct Calls {
    pub mark: unsafe extern "C" fn(region::Mark, *const u8, usize) -> c_int,
    pub begin_range: extern "C" fn(range::Name, &mut c_ulonglong) -> c_int,
    pub end_range: extern "C" fn(c_ulonglong, range::Name) -> c_int,
    pub annotate: extern "C" fn(c_int) -> c_int,
    pub finish: extern "C" fn() -> c_int,
    pub query: Query,
    pub measure: unsafe extern "C" fn(c_ulonglong, measure::Request) -> c_int,
    pub python: unsafe extern "C" fn(python::Call) -> c_int,
    pub job_start: extern "C" fn(&pm_internal_ranks) -> c_int,
    pub job_finish: extern "C" fn(&pm_internal_ranks) -> c_int,
    error_message: extern "C" fn() -> *const c_char,
}

static OWN: Calls = Calls {
    mark: region::mark_here,
    begin_range: range::begin_here,
    end_range: range::end_here,
    annotate: annotate_here,
    finish: region::finish_here,
    query: region::query_here,
    measure: measure::answer_here,
    python: python::call_here,
    job_start,
    job_finish,
    error_message,
};

/// Makes a call in whichever copy measures, and leaves any message in this one.
#[inline]
pub(crate) fn in_first_copy(call: impl FnOnce(&Calls) -> c_int) -> c_int {
    static FIRST: AtomicPtr<Calls> = AtomicPtr::new(ptr::null_mut());
    if FIRST.load(Acquire).is_null() {
        let found = crate::guard::guard(|| {
            Ok(if is_disabled() { &raw const OWN } else { find().unwrap_or_else(announce) })
        });
        FIRST.store(found.unwrap_or(&OWN).cast_mut(), Release);
    }
    // SAFETY: it is some copy's static table, and no copy is ever unloaded.
    let first = unsafe { &*FIRST.load(Acquire) };
    let status = call(first);
    if status < 0 && !ptr::eq(first, &OWN) {
        // SAFETY: the message is a C string that lives until this thread's next call.
        say_formatted(unsafe { CStr::from_ptr((first.error_message)()) }.to_string_lossy());
    }
    status
}

fn find() -> Option<*const Calls> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let (maps, name) =
        (String::from_utf8_lossy(&maps), format!(" /memfd:{} ", NAME.to_str().ok()?));
    let line = maps.lines().find(|line| line.contains(&name) && line.contains(" r--p "))?;
    let address = usize::from_str_radix(line.split('-').next()?, 16).ok()?;
    // SAFETY: `announce` made the mapping read-only once it held the table's address.
    Some(unsafe { ptr::with_exposed_provenance::<*const Calls>(address).read() })
}

/// Where that fails, each copy measures for itself.
fn announce() -> *const Calls {
    let (size, own) = (size_of::<usize>(), &raw const OWN);
    // SAFETY: the file and the mapping are new, and the mapping is written within its size.
    unsafe {
        let file = libc::syscall(libc::SYS_memfd_create, NAME.as_ptr(), libc::MFD_CLOEXEC) as c_int;
        // Growing a file past the limit would raise SIGXFSZ in the host.
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
        if file >= 0 && limit.rlim_cur >= size as _ && libc::ftruncate(file, size as _) == 0 {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let page = libc::mmap(ptr::null_mut(), size, access, libc::MAP_PRIVATE, file, 0);
            if page != libc::MAP_FAILED {
                page.cast::<*const Calls>().write(own);
                libc::mprotect(page, size, libc::PROT_READ);
            }
        }
        libc::close(file);
    }
    own
}
