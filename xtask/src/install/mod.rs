//! One file for each part of the installed tree.

mod adapters;
mod command;
mod fortran;
mod library;
mod mpi;
mod plugin;

use crate::tool::Result;
use crate::tree::{Tree, VERSION, source};

pub fn all(tree: &Tree) -> Result {
    tree.build(&["pmlib-ffi", "pmlib-cli", "pmlib-adapters"])?;
    library::install(tree)?;
    plugin::install(tree)?;
    adapters::install(tree)?;
    fortran::install(tree)?;
    mpi::install(tree)?;
    command::install(tree)?;
    let module = include_str!("../../../packaging/modulefile").replace("@VERSION@", VERSION);
    tree.write(&format!("share/modulefiles/pmlib/{VERSION}"), &module)?;
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        tree.copy(&source(licence), &format!("share/doc/pmlib/{licence}"))?;
    }
    println!("Installed pmlib under {}", tree.root.display());
    Ok(())
}
