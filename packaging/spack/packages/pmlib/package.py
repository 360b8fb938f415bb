# UNTESTED: this recipe has never been run by Spack.
#
# Spack's recipes take their vocabulary from a star import, and from names that it adds later.
# mypy: disable-error-code="import-not-found, name-defined, misc"
from pathlib import Path

from spack.package import *


class Pmlib(Package):
    """Measures the energy of a Linux node, and of a program's phases."""

    # The clone that holds this recipe.
    git = Path(__file__).resolve().parents[4].as_uri()

    license("MIT OR Apache-2.0")  # type: ignore[call-arg]

    version("main", branch="main")

    variant("fortran", default=True, description="Compile the Fortran module")
    variant("mpi", default=True, description="Build the MPI layer")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("binutils+ld", type="build")
    depends_on("gmake", type="build")
    depends_on("rust@1.88:", type="build")
    depends_on("mpi@3:", when="+mpi")

    requires("platform=linux")

    def install(self, spec: Spec, prefix: Prefix) -> None:
        make(
            "install",
            f"PREFIX={prefix}",
            f"CARGO_HOME={self.stage.path}/cargo",
            f"FC={spack_fc if spec.satisfies('+fortran') else 'none'}",
            f"MPICC={spec['mpi'].mpicc if spec.satisfies('+mpi') else 'none'}",
        )
