"""Builds the library and the command for the wheel, with the same script as `make dist`."""

# mypy: disable-error-code="import-not-found, misc"
from __future__ import annotations

import importlib.util
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGING = Path(__file__).parent
SONAME = "libpmlib.so.0"
# These go into the environment's own share.
SHARED = ["share/man", "share/bash-completion", "share/fish", "share/zsh"]


def processor() -> str:
    """The processor that the wheel is for, by Python's name for it."""
    triple = os.environ.get("CARGO_BUILD_TARGET") or platform.machine()
    return triple.split("-")[0].replace("powerpc", "ppc")


def needs_zig() -> bool:
    """Whether only Zig can link for glibc 2.28 here, and the user has chosen no other way."""
    if os.environ.get("ZIG") or processor() not in ("x86_64", "aarch64"):
        return False
    library, release = platform.libc_ver()
    is_newer = library == "glibc" and [int(it) for it in release.split(".")[:2]] > [2, 28]
    return is_newer or processor() != platform.machine()


def find_zig() -> str:
    # It is absent where pip was told to install nothing for the build.
    package = importlib.util.find_spec("ziglang") if needs_zig() else None
    if package and package.origin:
        return str(Path(package.origin).with_name("zig"))
    return os.environ.get("ZIG") or "none"


def platform_tag(tree: Path) -> str:
    """The plain `linux` tag promises nothing about another machine."""
    too_new = subprocess.check_output([PACKAGING / "too-new", tree])
    return f"{'linux' if too_new else 'manylinux_2_28'}_{processor()}"


def keep_one_library(lib: Path) -> None:
    """A wheel can't hold links, and a process must not load two copies of the library."""
    (lib / SONAME).resolve().replace(lib / SONAME)
    (lib / "libpmlib.so").unlink()
    (lib / "libpmlib.so").write_text(f"/* A linker script, for -lpmlib. */\nINPUT({SONAME})\n")
    (lib / "libpmlib.a").unlink()


class NativeParts(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return (PACKAGING / "zig.txt").read_text().splitlines()[-1:] if needs_zig() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        tree, prefix = Path(self.scratch.name, "tree"), Path(self.scratch.name, "prefix")
        profile = os.environ.get("PMLIB_BUILD_PROFILE") or "release"
        # Compiled modules and the MPI layer would tie the wheel to one compiler and one MPI.
        settings = {**os.environ, "ZIG": find_zig(), "FC": "none", "MPICC": "none"}
        if subprocess.call([PACKAGING / "stage", tree, profile], env=settings):
            raise SystemExit("pmlib could not be built; the cause is above.")
        build_data.update(pure_python=False, tag=f"py3-none-{platform_tag(tree)}")

        keep_one_library(tree / "lib")
        shutil.rmtree(tree / "share/modulefiles")
        for part in SHARED:
            os.renames(tree / part, prefix / part)
        # The command itself goes on the PATH, since Python in front of it would change a job's signals.
        # The package keeps a copy, for a Python whose environment is not activated.
        build_data["shared_scripts"][str(tree / "bin/pmlib")] = "pmlib"
        build_data["shared_data"][str(prefix / "share")] = "share"
        build_data["force_include"][str(tree)] = "pm_lib/_native"
        if version == "editable":
            # The module then runs from the checkout, and looks for the library beside itself.
            in_checkout = Path(self.root, "python/pm_lib/_native")
            shutil.rmtree(in_checkout, ignore_errors=True)
            shutil.copytree(tree, in_checkout)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
