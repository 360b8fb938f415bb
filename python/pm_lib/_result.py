"""A report as data, and recordings."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from . import _display
from ._library import NATIVE, Error


class Result:
    """A report, from `measure` or `load`. A number that is not known is None."""

    __module__ = "pm_lib"

    def __init__(self, report: dict[str, Any]) -> None:
        self._report: dict[str, Any] | None = report

    @property
    def report(self) -> dict[str, Any]:
        """All of it, with the keys of `pmlib report --json`."""
        return self._report or {}

    @property
    def joules(self) -> float | None:
        """The total. Look at `flags` too: it may lack some of the time or of the sensors."""
        joules: float | None = self.report["energy"]["joules"]
        return joules

    @property
    def flags(self) -> list[str]:
        """The total's, such as "incomplete", and "simulated" if it is no measurement."""
        return _flags(self.report, self.report["energy"])

    @property
    def seconds(self) -> float:
        return float(self.report["seconds"])

    @property
    def watts(self) -> float | None:
        """The mean power."""
        watts: float | None = self.report["mean_watts"]
        return watts

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each region, which `pandas.DataFrame` takes as it is."""
        regions = self.report["regions"]
        units = dict.fromkeys(unit for region in regions for unit in region["work"])
        return [
            _row(self.report, region) | {f"work_{it}": region["work"].get(it) for it in units}
            for region in regions
        ]

    def _is_known(self) -> bool:
        return True

    def __repr__(self) -> str:
        if not self._is_known():
            return "<pm_lib.Measurement with no figures yet>"
        return _display.as_text(self.report)

    def _repr_html_(self) -> str | None:
        return _display.as_html(self.report) if self._is_known() else None


def _flags(report: dict[str, Any], energy: dict[str, Any]) -> list[str]:
    return list(energy["flags"]) + ["simulated"] * report["simulated"]


def _row(report: dict[str, Any], region: dict[str, Any]) -> dict[str, Any]:
    """Older reports lack some of the keys."""
    energy = region["energy"]
    return {
        **{key: region[key] for key in ("path", "calls", "seconds")},
        **{key: energy.get(key) for key in ("joules", "likely_low", "likely_high", "low", "high")},
        "self_seconds": region.get("self_seconds"),
        "self_joules": region.get("self_energy", {}).get("joules"),
        "node_watts": region.get("node_watts"),
        "flags": " ".join(_flags(report, energy)),
    }


def load(*paths: str | os.PathLike[str], run: str | None = None) -> Result:
    """Reads a JSON report, or the recordings in one or more folders as `pmlib report` does.

    `run` chooses another run than a folder's latest, by its id.
    """
    places = [os.fspath(path) for path in paths]
    if len(places) == 1 and run is None and places[0].lower().endswith(".json"):
        return Result(_read_json(places[0]))

    import subprocess

    bundled = os.path.join(NATIVE, "bin", "pmlib")
    command = [bundled if os.path.exists(bundled) else "pmlib", "report", "--json", "-"]
    command += [f"--run={run}"] if run else []
    try:
        done = subprocess.run([*command, "--", *places], capture_output=True, check=False)
    except OSError as error:
        raise Error(f"cannot run `pmlib report`: {error}. Reinstall pmlib-energy") from None
    said = done.stderr.decode(errors="replace")
    if done.returncode:
        raise Error(said.strip())
    # Pass on the command's notes, such as which of a folder's runs it took.
    sys.stderr.write(said)
    return Result(json.loads(done.stdout))


def _read_json(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            report = json.load(file)
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {error}") from None
    if not (isinstance(report, dict) and {"energy", "regions", "simulated"} <= report.keys()):
        raise Error(f"{path} is not a report; make one with `pmlib report --json`")
    return report
