//! The Fortran modules: always as source, and compiled where there is a compiler.

use std::process::Command;

use crate::seal::archive;
use crate::tool::{self, Result};
use crate::tree::{Tree, source};

/// Each comes after those that it uses.
const MODULES: [&str; 3] = ["pm_lib_c", "pm_lib_regions", "pm_lib"];

/// The same modules over calls that do nothing, to make one file that a project can keep.
const DISABLED: [&str; 4] = [
    include_str!("../../../fortran/pm_lib_c_disabled.f90"),
    include_str!("../../../fortran/pm_lib_regions.f90"),
    include_str!("../../../fortran/pm_lib.f90"),
    include_str!("../../../fortran/pm_mpi_lib_disabled.f90"),
];

pub fn compiler() -> Command {
    tool::named_by("FC", "gfortran")
}

pub fn install(tree: &Tree) -> Result {
    install_sources(tree, &MODULES)?;
    tree.write("share/pmlib/fortran/pm_lib_disabled.f90", &DISABLED.join("\n"))?;
    if !tool::is_present(&mut compiler()) {
        let name = compiler().get_program().display().to_string();
        println!("Leaving out the compiled Fortran module: {name} is not found. Set FC to add it.");
        return Ok(());
    }
    compile(tree, &MODULES, "libpmlib_fortran.a")?;
    tree.template("lib/pkgconfig/pmlib-fortran.pc")?;
    tree.template("lib/cmake/pmlib/target-fortran.cmake")
}

pub fn install_sources(tree: &Tree, modules: &[&str]) -> Result {
    modules.iter().try_for_each(|module| {
        let file = format!("fortran/{module}.f90");
        tree.copy(&source(&file), &format!("share/pmlib/{file}"))
    })
}

/// Installs the modules' `.mod` files, and their code as the archive `library`.
pub fn compile(tree: &Tree, modules: &[&str], library: &str) -> Result {
    let mut objects = Vec::new();
    for module in modules {
        // Compilers share no flag for where modules go, but all default to the working folder.
        tool::run(
            compiler()
                .current_dir(&tree.scratch)
                .args(tool::flags("FFLAGS", "-O2"))
                .args(["-fPIC", "-c"])
                .arg(source(&format!("fortran/{module}.f90"))),
        )?;
        objects.push(tree.scratch.join(format!("{module}.o")));
        // Cray's compiler writes the name in capitals, or keeps the module in the object file.
        for name in [format!("{module}.mod"), format!("{}.mod", module.to_uppercase())] {
            if tree.scratch.join(&name).exists() {
                tree.copy(&tree.scratch.join(&name), &format!("include/{name}"))?;
            }
        }
    }
    tree.copy(&archive(&tree.scratch.join(library), &objects)?, &format!("lib/{library}"))
}
