//! The adapters: a library for each runtime, which exports only the names that the runtime looks for.

use std::fs;

use crate::tool::{self, Result};
use crate::tree::{Tree, source};

/// Each Rust adapter's name, and the prefix of its exports. They are all in one archive.
const IN_RUST: [(&str, &str); 4] = [
    ("kokkos", "kokkosp_"),
    ("nvtx", "InitializeInjectionNvtx2"),
    ("openmp", "ompt_start_tool"),
    ("roctx", "roctx"),
];

pub fn install(tree: &Tree) -> Result {
    let archive = tree.built("libpmlib_adapters.a");
    for (name, exports) in IN_RUST {
        let script = tree.scratch.join(format!("{name}.map"));
        fs::write(&script, format!("{{ global: {exports}*; local: *; }};\n"))
            .map_err(|it| it.to_string())?;
        let script = format!("-Wl,--version-script={}", script.display());
        let archive = archive.display().to_string();
        let whole = ["-Wl,--whole-archive", &archive, "-Wl,--no-whole-archive"];
        link(tree, name, &[&[&script, "-Wl,--gc-sections,--strip-all"][..], &whole].concat())?;
    }
    link(
        tree,
        "mpi",
        &["-std=c99", "-fexceptions", &source("adapters/mpi.c").display().to_string()],
    )
}

fn link(tree: &Tree, adapter: &str, inputs: &[&str]) -> Result {
    let name = format!("libpmlib_adapter_{adapter}.so");
    let library = tree.scratch.join(&name);
    tool::run(
        tool::named_by("CC", "cc")
            // `nodelete`, since runtimes unload their tools while threads that used them live on.
            .args(["-O2", "-fPIC", "-shared", "-Wl,-rpath,$ORIGIN,-z,nodelete", "-o"])
            .arg(&library)
            .args(inputs)
            .arg(tree.built("libpmlib.so"))
            .args(["-lpthread", "-ldl"]),
    )?;
    tree.copy(&library, &format!("lib/{name}"))
}
