//! Names a place in the program by its function and line, from the program's own files.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use addr2line::Loader;

use crate::names;

/// One file's symbols and debugging information, if they could be loaded.
struct Symbols(Option<Loader>);

// SAFETY: a loader shares nothing, and is used only under the lock.
unsafe impl Send for Symbols {}

/// Such as `solve (heat.c:57)`, or without debugging information `solve+0x1a3`, or without symbols
/// `heat+0x11a3`. It is the same in all processes.
pub fn of_call(return_address: usize) -> Vec<u8> {
    static FILES: Mutex<BTreeMap<PathBuf, Symbols>> = Mutex::new(BTreeMap::new());
    // A return address may belong to the next line, so the byte before it is looked up.
    let Some((path, address)) = place_in_file(return_address.wrapping_sub(1)) else {
        return b"parallel region".into();
    };
    let mut files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
    let Symbols(loader) =
        files.entry(path.clone()).or_insert_with(|| Symbols(Loader::new(&path).ok()));
    let named =
        loader.as_ref().and_then(|it| by_line(it, address).or_else(|| by_symbol(it, address)));
    let by_file =
        || format!("{}+{address:#x}", file_name(&path.canonicalize().unwrap_or_default()));
    names::shortened(&named.unwrap_or_else(by_file))
}

fn by_line(loader: &Loader, address: u64) -> Option<String> {
    let frame = loader.find_frames(address).ok()?.next().ok()??;
    let (function, location) = (frame.function?, frame.location?);
    let (file, line) = (file_name(Path::new(location.file?)), location.line?);
    Some(format!("{} ({file}:{line})", names::of_function(&function.raw_name().ok()?)))
}

fn by_symbol(loader: &Loader, address: u64) -> Option<String> {
    let symbol = loader.find_symbol_info(address)?;
    Some(format!("{}+{:#x}", names::of_function(symbol.name()), address - symbol.address()))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

/// The file that `address` was loaded from, and the address that it has there.
fn place_in_file(address: usize) -> Option<(PathBuf, u64)> {
    type Search = (u64, Option<(PathBuf, u64)>);
    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a library with its path and segments, and `search` is ours.
        let (info, (address, found), name, segments) = unsafe {
            let segments = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (&*info, &mut *search.cast::<Search>(), CStr::from_ptr((*info).dlpi_name), segments)
        };
        let own = address.wrapping_sub(info.dlpi_addr);
        let mut loaded = segments.iter().filter(|it| it.p_type == libc::PT_LOAD);
        if loaded.any(|it| own.wrapping_sub(it.p_vaddr) < it.p_memsz) {
            let name = if name.is_empty() { c"/proc/self/exe" } else { name };
            *found = Some((OsStr::from_bytes(name.to_bytes()).into(), own));
        }
        found.is_some().into()
    }
    let mut search: Search = (address as u64, None);
    // SAFETY: `visit` takes `search` for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
