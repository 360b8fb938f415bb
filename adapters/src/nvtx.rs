//! NVTX 3: pushes and ranges, in any domain. Each library that uses NVTX has tables of its own, and
//! asks this one to fill them.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::sync::{Mutex, PoisonError};

use libc::wchar_t;

use crate::names;
use crate::regions::{self, Annotation, Label, bytes};

/// NVTX's ids for its export table of callbacks, and for two modules in that table.
const CALLBACKS: u32 = 1;
const CORE: c_int = 1;
const DOMAINS: c_int = 5;

/// NVTX's `NvtxExportTableCallbacks`, which gives each module's table of handlers.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: unsafe extern "C" fn(c_int, &mut *const *mut *const (), &mut c_uint) -> c_int,
}

/// NVTX's `nvtxEventAttributes_t`, of which only the message is used.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    colour_and_payload: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

/// A region's name, in any of the forms that NVTX passes. Our handles for registered strings and
/// for domains are pointers to C strings.
trait Message: Copy {
    /// # Safety
    /// It is null, or as NVTX's headers declare it.
    unsafe fn read_text<T>(self, then: impl FnOnce(&[u8]) -> T) -> T;
}

impl Message for *const c_char {
    unsafe fn read_text<T>(self, then: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: it is null or a C string.
        then(unsafe { bytes(self) })
    }
}

impl Message for *const wchar_t {
    unsafe fn read_text<T>(self, then: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: it is null, or is read up to its terminating 0.
        let units = (0..).map_while(|at| (!self.is_null()).then(|| unsafe { *self.add(at) }));
        let letters =
            units.take_while(|&unit| unit != 0).filter_map(|unit| char::from_u32(unit as _));
        then(letters.collect::<String>().as_bytes())
    }
}

impl Message for Option<&Attributes> {
    unsafe fn read_text<T>(self, then: impl FnOnce(&[u8]) -> T) -> T {
        let whole = self.filter(|it| usize::from(it.size) >= size_of::<Attributes>());
        // SAFETY: its type says what the message is: 1 is text, 2 wide text and 3 a handle.
        unsafe {
            match whole.map(|it| (it.message_type, it.message)) {
                Some((1 | 3, text)) => text.cast::<c_char>().read_text(then),
                Some((2, wide)) => wide.cast::<wchar_t>().read_text(then),
                _ => then(b""),
            }
        }
    }
}

fn label(text: &[u8]) -> Label<'_, impl FnOnce(&[u8]) -> Vec<u8>> {
    Label {
        annotation: Annotation::Nvtx,
        key: names::without_call_details(text),
        name: names::of_label,
    }
}

unsafe extern "C" fn push_in<M: Message>(domain: usize, message: M) -> c_int {
    // SAFETY: NVTX passes what its headers declare.
    unsafe { message.read_text(|text| regions::push(domain, label(text))) }
}

unsafe extern "C" fn push<M: Message>(message: M) -> c_int {
    // SAFETY: as above.
    unsafe { push_in(0, message) }
}

extern "C" fn pop_in(domain: usize) -> c_int {
    regions::pop(domain)
}

extern "C" fn pop() -> c_int {
    regions::pop(0)
}

unsafe extern "C" fn start<M: Message>(message: M) -> u64 {
    // SAFETY: as above.
    unsafe { message.read_text(|text| regions::begin_range(label(text))) }
}

unsafe extern "C" fn start_in(_domain: usize, message: Option<&Attributes>) -> u64 {
    // SAFETY: as above.
    unsafe { start(message) }
}

extern "C" fn end(range: u64) {
    regions::end_range(range);
}

extern "C" fn end_in(_domain: usize, range: u64) {
    regions::end_range(range);
}

/// The same text always gets the same handle.
unsafe extern "C" fn handle<M: Message>(message: M) -> usize {
    static KNOWN: Mutex<BTreeSet<CString>> = Mutex::new(BTreeSet::new());
    let intern = |text: &[u8]| {
        let text = CString::new(names::without_call_details(text)).unwrap_or_default();
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert(text.clone());
        known.get(&text).map_or(0, |kept| kept.as_ptr().expose_provenance())
    };
    // SAFETY: as above.
    regions::guarded(|| unsafe { message.read_text(intern) })
}

unsafe extern "C" fn handle_in<M: Message>(_domain: usize, message: M) -> usize {
    // SAFETY: as above.
    unsafe { handle(message) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: Option<extern "C" fn(u32) -> Option<&'static Callbacks>>,
) -> c_int {
    type Text = *const c_char;
    type Wide = *const wchar_t;
    type Ex<'a> = Option<&'a Attributes>;
    // Each handler's module, and its index in that module's table.
    let handlers = [
        (CORE, 4, start::<Ex> as *const ()),
        (CORE, 5, start::<Text> as _),
        (CORE, 6, start::<Wide> as _),
        (CORE, 7, end as _),
        (CORE, 8, push::<Ex> as _),
        (CORE, 9, push::<Text> as _),
        (CORE, 10, push::<Wide> as _),
        (CORE, 11, pop as _),
        (DOMAINS, 2, start_in as _),
        (DOMAINS, 3, end_in as _),
        (DOMAINS, 4, push_in::<Ex> as _),
        (DOMAINS, 5, pop_in as _),
        (DOMAINS, 10, handle_in::<Text> as _),
        (DOMAINS, 11, handle_in::<Wide> as _),
        (DOMAINS, 12, handle::<Text> as _),
        (DOMAINS, 13, handle::<Wide> as _),
    ];
    let callbacks = export_table.and_then(|table| table(CALLBACKS));
    let Some(callbacks) = callbacks.filter(|it| it.size >= size_of::<Callbacks>()) else {
        return 0;
    };
    for (module, index, handler) in handlers {
        let (mut table, mut count) = (std::ptr::null(), 0);
        // SAFETY: the table has `count` entries, and each is null or points to a handler's slot.
        unsafe {
            if (callbacks.module_table)(module, &mut table, &mut count) != 0 && index < count {
                let slot = table.add(index as usize).read();
                if !slot.is_null() {
                    *slot = handler;
                }
            }
        }
    }
    1
}
