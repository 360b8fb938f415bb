//! Background threads that the host program never notices.

use std::any::Any;
use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit, size_of, zeroed};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::fork::PerProcess;
use super::helper_count::{self, Frozen, OtherThreads};
use super::lock;
use super::sanitizer::{Unchecked, forks_may_break_malloc};

const HELPERS_STACK_BYTES: usize = 2 << 20;

/// A thread of ours. If this is dropped, it runs on. It is not one of `std`'s, which keep some of
/// their state on the host's heap.
pub struct Helper(libc::pthread_t);

impl Helper {
    fn start(stack_bytes: usize, work: Box<dyn FnOnce() + Send>) -> io::Result<Self> {
        extern "C" fn run(work: *mut c_void) -> *mut c_void {
            // SAFETY: it is the box that `start` gave up.
            unsafe { Box::<Box<dyn FnOnce() + Send>>::from_raw(work.cast())() };
            std::ptr::null_mut()
        }
        let work = Box::into_raw(Box::new(work));
        // SAFETY: the attributes are plain data, which the first call fills in, and glibc's
        // function has that type. The box is the new thread's, or ours again if there is none.
        unsafe {
            let (mut attributes, mut thread) = (zeroed(), zeroed());
            libc::pthread_attr_init(&mut attributes);
            // The host's thread-local data comes out of every stack, and may be megabytes.
            type Least = Option<unsafe extern "C" fn(*const libc::pthread_attr_t) -> usize>;
            let least = libc::dlsym(libc::RTLD_DEFAULT, c"__pthread_get_minstack".as_ptr());
            let least =
                std::mem::transmute::<*mut c_void, Least>(least).map_or(0, |it| it(&attributes));
            libc::pthread_attr_setstacksize(&mut attributes, least + stack_bytes);
            let error = libc::pthread_create(&mut thread, &attributes, run, work.cast());
            libc::pthread_attr_destroy(&mut attributes);
            if error != 0 {
                drop(Box::from_raw(work));
                return Err(io::Error::from_raw_os_error(error));
            }
            Ok(Self(thread))
        }
    }

    pub fn join(self) {
        // SAFETY: the thread has been neither joined nor detached.
        unsafe { libc::pthread_join(ManuallyDrop::new(self).0, std::ptr::null_mut()) };
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { libc::pthread_detach(self.0) };
    }
}

/// Starts a thread that takes no signals, raises no floating-point traps, isn't tied to its
/// creator's core and doesn't keep the process alive. A panic ends only the thread, and is noted.
/// Its name must start with `pmlib-`.
pub fn spawn_helper(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<Helper> {
    // While the host's thread that started a helper lives, so does the process. Only its end calls
    // for a watcher.
    static CREATORS: PerProcess<Option<ExitKey>> = PerProcess::new();
    if !is_a_helper() {
        CREATORS.get_or_init(|| ExitKey::new(at_a_creators_end)).inspect(ExitKey::arm);
    }
    if forks_may_break_malloc() {
        freeze_helpers_during_forks();
    }
    spawn_unwatched(name, HELPERS_STACK_BYTES, work)
}

/// Keeps helpers out of `malloc` while the host forks. They call it mostly as they start and end.
///
/// Handlers run before those that were registered earlier, so these helpers can still use our heap.
fn freeze_helpers_during_forks() {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    thread_local! {
        // With no destructor, since registering one takes the dynamic loader's lock.
        static FROZEN: Cell<Option<ManuallyDrop<Frozen>>> = const { Cell::new(None) };
    }
    extern "C" fn freeze() {
        let _guards = (NoCancelling::new(), Unchecked::new());
        let _ = catch_unwind(|| FROZEN.set(helper_count::freeze().map(ManuallyDrop::new)));
    }
    extern "C" fn thaw() {
        drop(FROZEN.take().map(ManuallyDrop::into_inner));
    }
    if !IS_REGISTERED.swap(true, Relaxed) {
        // SAFETY: the library is never unloaded.
        unsafe { libc::pthread_atfork(Some(freeze), Some(thaw), Some(thaw)) };
    }
}

fn spawn_unwatched(
    name: &str,
    stack_bytes: usize,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<Helper> {
    let (name, _blocked) = (CString::new(name)?, BlockedSignals::all());
    helper_count::enter(|| {
        Helper::start(
            stack_bytes,
            Box::new(move || {
                let (_masked, _unchecked) = (MaskedTraps::new(), Unchecked::new());
                IS_HELPER.set(true);
                // SAFETY: the name is NUL-terminated.
                unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
                widen_affinity();
                let _ = catch_unwind(AssertUnwindSafe(work)).map_err(note_panic);
                helper_count::leave();
            }),
        )
    })
}

/// Starts the watcher. The host's exit handlers may run on that, so it gets the stack and signals
/// of a host thread.
extern "C" fn at_a_creators_end(_: *mut c_void) {
    let _ = catch_unwind(|| {
        if helper_count::needs_a_watcher() {
            let blocked = BlockedSignals::all();
            let hosts_signals = blocked.0;
            let watch = move || watch(hosts_signals);
            if spawn_unwatched("pmlib-watcher", usual_stack_bytes(), watch).is_err() {
                helper_count::lose_the_watcher();
            }
        }
    });
}

/// The watcher: it ends the process once only helpers are left, and ends itself once none are.
fn watch(hosts_signals: libc::sigset_t) {
    loop {
        match helper_count::other_threads() {
            OtherThreads::NoHelpers => return,
            OtherThreads::OnlyHelpers => break,
            OtherThreads::HelpersAndHost => std::thread::sleep(Duration::from_millis(500)),
        }
    }
    drop(BlockedSignals(hosts_signals));
    // SAFETY: the C library would have made this call, had the helpers not been there.
    unsafe { libc::exit(0) }
}

fn usual_stack_bytes() -> usize {
    // SAFETY: the attributes are plain data, which the first call fills in.
    unsafe {
        let (mut attributes, mut bytes) = (zeroed(), 0);
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_getstacksize(&attributes, &mut bytes);
        libc::pthread_attr_destroy(&mut attributes);
        bytes.max(8 << 20)
    }
}

/// Calls a function at the end of each thread that has armed it. Unlike a thread-local's
/// destructor, it runs for a main thread's `pthread_exit` and not for the thread that calls `exit`.
#[derive(Clone, Copy)]
pub struct ExitKey(libc::pthread_key_t);

impl ExitKey {
    pub fn new(at_thread_exit: extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: `key` is writable, and the library is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_exit)) } == 0)
            .then_some(Self(key))
    }

    pub fn arm(&self) {
        // SAFETY: the key is valid. Its value only has to be other than null.
        unsafe { libc::pthread_setspecific(self.0, std::ptr::dangling()) };
    }
}

/// What a user is told of a panic that was caught.
#[cold]
pub fn explain_panic(panic: Box<dyn Any + Send>) -> String {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let reason = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
    format!("a fault in pmlib; please report: {reason}")
}

fn first_panic() -> &'static Mutex<Option<String>> {
    static FIRST: PerProcess<Mutex<Option<String>>> = PerProcess::new();
    FIRST.get_or_init(Mutex::default)
}

/// Explains a helper's panic, and keeps that for the report, since there may be no caller to tell.
pub fn note_panic(panic: Box<dyn Any + Send>) -> String {
    let message = explain_panic(panic);
    lock(first_panic()).get_or_insert_with(|| message.clone());
    message
}

/// The first panic in any of this process's helpers.
pub fn helpers_panic() -> Option<String> {
    lock(first_panic()).clone()
}

thread_local! {
    static IS_HELPER: Cell<bool> = const { Cell::new(false) };
}

/// Whether this is one of our threads, for which the host never waits without a time limit.
pub fn is_a_helper() -> bool {
    IS_HELPER.get()
}

/// Blocks signals on this thread until dropped. A thread started meanwhile inherits that.
pub struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub fn all() -> Self {
        // SAFETY: both sets are plain data, which the calls fill in.
        unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
            Self(before)
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set came from `pthread_sigmask`.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}

unsafe extern "C" {
    fn pthread_setcancelstate(state: libc::c_int, before: *mut libc::c_int) -> libc::c_int;
}

/// Puts off a `pthread_cancel` of this thread until dropped. In Rust code it would abort the process.
pub struct NoCancelling(libc::c_int);

impl NoCancelling {
    #[inline]
    #[allow(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        const DISABLE: libc::c_int = 1;
        let mut before = 0;
        // SAFETY: `before` is writable.
        unsafe { pthread_setcancelstate(DISABLE, &mut before) };
        Self(before)
    }
}

impl Drop for NoCancelling {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the state came from the same call, and is writable.
        unsafe { pthread_setcancelstate(self.0, &mut self.0) };
    }
}

/// Room for `fenv_t` on any processor.
#[repr(C, align(16))]
struct FloatEnvironment([u8; 128]);

#[link(name = "m")]
unsafe extern "C" {
    fn feholdexcept(saved: *mut FloatEnvironment) -> libc::c_int;
    fn fesetenv(saved: *const FloatEnvironment) -> libc::c_int;
}

/// Masks floating-point traps on this thread until dropped, then restores its traps and flags.
pub struct MaskedTraps(MaybeUninit<FloatEnvironment>);

impl MaskedTraps {
    #[allow(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        let mut saved = MaybeUninit::uninit();
        // SAFETY: `saved` is writable and larger than `fenv_t`.
        unsafe { feholdexcept(saved.as_mut_ptr()) };
        Self(saved)
    }
}

impl Drop for MaskedTraps {
    fn drop(&mut self) {
        // SAFETY: `feholdexcept` filled in the environment.
        unsafe { fesetenv(self.0.as_ptr()) };
    }
}

/// Asks for every core. The kernel cuts that down to the job's cpuset.
fn widen_affinity() {
    let every_core = [u64::MAX; 128];
    // SAFETY: the size is that of the mask, which is only read.
    unsafe { libc::sched_setaffinity(0, size_of::<[u64; 128]>(), every_core.as_ptr().cast()) };
}
