//! Writes the C header and the Fortran interfaces from pmlib-ffi's source.
//! With `--check` it writes nothing, and fails if the committed files have drifted.

mod disabled;
mod fortran;

use std::error::Error;
use std::fs;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    let check = std::env::args().any(|argument| argument == "--check");
    let ffi = Path::new(env!("CARGO_MANIFEST_DIR"));
    let bindings = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(ffi.join("cbindgen.toml"))?)
        .with_src(ffi.join("src/lib.rs"))
        .generate()?;
    let mut header = Vec::new();
    bindings.write(&mut header);

    for (name, text) in [
        ("include/pm_lib.h", disabled::add_to_header(&String::from_utf8(header)?, &bindings)?),
        ("fortran/pm_lib_c.f90", fortran::module(&bindings)?),
        ("fortran/pm_lib_c_disabled.f90", fortran::disabled_module(&bindings)?),
    ] {
        let path = ffi.join("..").join(name);
        if fs::read_to_string(&path).is_ok_and(|committed| committed == text) {
            continue;
        }
        if check {
            return Err(format!("{name} differs from the source: run `make generate`").into());
        }
        fs::write(path, text)?;
        println!("Wrote {name}");
    }
    Ok(())
}
