//! The C library, its headers, and the files by which build systems find them.

use crate::seal::seal;
use crate::tool::Result;
use crate::tree::{Tree, VERSION, source};

/// As `pmlib-ffi/build.rs` sets it.
const SONAME: &str = "libpmlib.so.0";

pub fn install(tree: &Tree) -> Result {
    let shared = tree.built("libpmlib.so");
    let file = format!("libpmlib.so.{VERSION}");
    tree.copy(&shared, &format!("lib/{file}"))?;
    tree.link(&format!("lib/{SONAME}"), &file)?;
    tree.link("lib/libpmlib.so", SONAME)?;
    tree.copy(&seal(&tree.built("libpmlib.a"), &shared, &tree.scratch)?, "lib/libpmlib.a")?;

    for header in ["include/pm_lib.h", "include/pm_lib.hpp"] {
        tree.copy(&source(header), header)?;
    }
    tree.template("lib/pkgconfig/pmlib.pc")?;
    tree.template("lib/cmake/pmlib/target-pmlib.cmake")?;
    tree.template("lib/cmake/pmlib/pmlibConfig.cmake")?;
    tree.template("lib/cmake/pmlib/pmlibConfigVersion.cmake")
}
