"""What a `with` block costs, beside an empty one and beside Zeus's window, if that is installed."""
from __future__ import annotations

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pm_lib

BATCH = 2000
ROUNDS = 50


class Empty:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass


def empty_blocks() -> None:
    for _ in range(BATCH):
        with Empty():
            pass


def regions() -> None:
    for _ in range(BATCH):
        with pm_lib.region("step"):
            pass


def zeus_windows(root: Path) -> Callable[[], None] | None:
    """On a RAPL zone of plain files, with no GPU to wait for."""
    zone = root / "intel-rapl:0"
    zone.mkdir()
    for name, text in ("name", "package-0"), ("energy_uj", "1"), ("max_energy_range_uj", "9" * 12):
        (zone / name).write_text(text)
    try:
        import zeus.device.cpu.rapl  # type: ignore[import-not-found,import-untyped,unused-ignore]
        import zeus.monitor  # type: ignore[import-not-found,import-untyped,unused-ignore]
    except ImportError:
        return None
    zeus.device.cpu.rapl.RAPL_DIR = str(root)
    monitor = zeus.monitor.ZeusMonitor(gpu_indices=[])

    def windows() -> None:
        for _ in range(BATCH):
            monitor.begin_window("step", sync_execution=False)
            monitor.end_window("step", sync_execution=False)

    return windows


def main() -> None:
    os.environ["PMLIB_BACKENDS"] = "sim"
    with tempfile.TemporaryDirectory() as root:
        loops = {"an empty with block": empty_blocks, "with pm_lib.region": regions}
        if windows := zeus_windows(Path(root)):
            loops["a window of Zeus"] = windows
        best = dict.fromkeys(loops, float("inf"))
        for _ in range(ROUNDS):
            for name, loop in loops.items():
                start = time.perf_counter()
                loop()
                best[name] = min(best[name], (time.perf_counter() - start) / BATCH)
    print(f"Python {sys.version.split()[0]}, best of {ROUNDS} batches")
    for name, seconds in best.items():
        print(f"  {name:22} {seconds * 1e6:8.2f} us {seconds / min(best.values()):8.1f} baselines")
    if not windows:
        print("  Zeus is left out: `pip install zeus` to compare with it.")


if __name__ == "__main__":
    main()
