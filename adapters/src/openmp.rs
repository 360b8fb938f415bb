//! OpenMP's parallel regions, through OMPT. Both events come on the thread that meets the construct.

use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::regions::{self, Annotation, Label};
use crate::source_line;

const PARALLEL_BEGIN: c_int = 3;
const PARALLEL_END: c_int = 4;

type Data = *mut c_void;
type SetCallback = extern "C" fn(c_int, *const ()) -> c_int;
type LookUp = extern "C" fn(*const c_char) -> Option<SetCallback>;

/// OMPT's `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialise: extern "C" fn(LookUp, c_int, Data) -> c_int,
    finalise: extern "C" fn(Data),
    data: u64,
}

extern "C" fn begin(
    _task: Data,
    _frame: Data,
    _team: Data,
    _threads: c_uint,
    _flags: c_int,
    caller: usize,
) {
    let name = |_: &[u8]| source_line::of_call(caller);
    regions::push(0, Label { annotation: Annotation::OpenMp, key: &caller.to_ne_bytes(), name });
}

extern "C" fn end(_team: Data, _task: Data, _flags: c_int, _caller: usize) {
    regions::pop(0);
}

extern "C" fn initialise(look_up: LookUp, _device: c_int, _tool: Data) -> c_int {
    let Some(set) = look_up(c"ompt_set_callback".as_ptr()) else { return 0 };
    set(PARALLEL_BEGIN, begin as *const ());
    set(PARALLEL_END, end as *const ());
    1
}

extern "C" fn finalise(_tool: Data) {}

/// The runtime finds this by its name. The result is mutable, since the runtime may write to
/// `data`.
#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool(_version: c_uint, _runtime: *const c_char) -> *mut Tool {
    static mut TOOL: Tool = Tool { initialise, finalise, data: 0 };
    &raw mut TOOL
}
