"""Plays schedules whose true energy is known on pretend sensors, and judges pmlib's figure for each region."""
from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

HERE = Path(__file__).resolve().parent
IDLE_WATTS, BUSY_WATTS = 100, 300
SETTLING = 1.0  # seconds in a region that isn't judged, while the processes start
Step = tuple[str, float, float]  # region, load, milliseconds
Schedule = Callable[[Random], list[list[Step]]]  # the steps of each worker


@dataclass
class Trial:
    sensor: Path
    name: str
    schedule: Schedule
    within: float | None = None  # percent. Without it a refusal will do
    workers: str = "threads"
    may_refuse: bool = False  # `within` then holds only for a figure that is given


def loop(seconds: float, cycle: Callable[[Random, float], list[Step]], workers: int = 1) -> Schedule:
    """Each worker repeats `cycle` on its own, which is told the fraction of the run that has passed."""
    def steps(random: Random) -> Iterator[Step]:
        passed = 0.0
        while passed < seconds * 1e3 - 1:
            for step in cycle(random, passed / seconds / 1e3):
                passed += step[2]
                yield step
    return lambda random: [list(steps(random)) for _ in range(workers)]


def steady(jitter: float, *steps: Step) -> Callable[[Random, float], list[Step]]:
    return lambda random, _: [(name, load, ms * random.uniform(1 - jitter, 1 + jitter)) for name, load, ms in steps]


def with_barrier(seconds: float, cycle: Callable[[Random, float], list[Step]], workers: int) -> Schedule:
    """After each cycle the workers are in `wait` until the slowest is done."""
    def schedule(random: Random) -> list[list[Step]]:
        plans: list[list[Step]] = [[] for _ in range(workers)]
        passed = 0.0
        while passed < seconds * 1e3:
            cycles = [cycle(random, passed / seconds / 1e3) for _ in plans]
            lengths = [sum(step[2] for step in steps) for steps in cycles]
            for plan, steps, length in zip(plans, cycles, lengths):
                plan += [*steps, ("wait", 0, max(lengths) - length + 1)]
            passed += max(lengths) + 1
        return plans
    return schedule


def build(folder: Path) -> Path:
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "pmlib"], text=True).split()
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run(["cc", "-O2", *strict, "-pthread", HERE / "play.c", "-o", folder / "play", *flags], check=True)
    return folder / "play"


def play(player: Path, sensor: Path, plans: list[list[Step]], workers: str, start: float) -> tuple[dict, list[list[str]]]:
    """Gives the report, and the steps as they were played. Threads report from pm_finish, ranks through `pmlib run`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = [folder / f"plan{number}" for number in range(len(plans))]
        for file, plan in zip(files, plans):
            due, lines = start, [f"start 0 {start}"]
            for name, load, ms in plan:
                due += ms / 1e3
                lines.append(f"{name} {load} {due}")
            file.write_text("\n".join(lines))
        # The limits are for default settings, whatever the developer's own are.
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PMLIB_", "CUDA_"))}
        env["FAKENODE_LOG"] = f"{folder}/log"
        if workers == "ranks":
            wrapper = ["pmlib", "run", "--json", f"{folder}/report.json", "--"]
        else:
            wrapper = ["env", f"PMLIB_RUN={folder.name}", f"PMLIB_REPORT={folder}/report.json"]
        command = [HERE.parent / "fakenode/fakenode", sensor, *wrapper, player, workers, *files]
        played = subprocess.run(command, env=env, check=False, capture_output=True, text=True, timeout=300)
        if played.returncode:
            raise RuntimeError(f"playing on {sensor.name} ended with status {played.returncode}:\n{played.stderr}")
        return json.loads((folder / "report.json").read_text()), [line.split() for line in played.stdout.splitlines()]


def likely(energy: dict) -> tuple[float, float]:
    """The interval that the report shows as +-. A figure with none is taken to claim 10 %."""
    for low, high in (("likely_low", "likely_high"), ("fit_low", "fit_high"), ("low", "high")):
        if energy.get(low) is not None and energy.get(high) is not None:
            return energy[low], energy[high]
    return energy["joules"] * 0.9, energy["joules"] * 1.1


def misses(truth: float, low: float | None, high: float | None, slack: float) -> bool:
    return (low or 0) > truth * (1 + slack) or high is not None and high < truth * (1 - slack)


def judge(player: Path, trial: Trial, seed: int) -> list[tuple[str, str]]:
    """Each region's verdict: WRONG, SHORT of what the trial asks, refused, or right."""
    random = Random(f"{seed} {trial.sensor.stem} {trial.name}")
    plans = trial.schedule(random)
    report, steps = play(player, trial.sensor, plans, trial.workers, SETTLING + random.random() / 10)
    truths: dict[str, float] = defaultdict(float)
    for name, load, begin, end in steps:
        truths[name] += (float(end) - float(begin)) * (IDLE_WATTS + float(load) * (BUSY_WATTS - IDLE_WATTS)) / len(plans)
    verdicts = []
    for region in report["regions"]:
        path, energy = region["path"], region["energy"]
        if path.startswith("start"):
            continue
        truth, joules = truths.pop(path), energy["joules"]
        error = None if joules is None else (joules / truth - 1) * 100
        if misses(truth, energy["low"], energy["high"], 0.02):
            verdict = "WRONG"
        elif error is None:
            verdict = "SHORT" if trial.within and not trial.may_refuse else "refused"
        elif misses(truth, *likely(energy), 0.05):
            verdict = "WRONG"
        else:
            verdict = "SHORT" if trial.within and abs(error) > trial.within else "right"
        verdicts.append((verdict, f"{path} " + ("-" if error is None else f"{error:+.0f}%")))
    return verdicts + [("WRONG", f"{path} missing") for path in truths if not path.startswith("start")]


def run(trials: list[Trial], seed: int) -> bool:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(int(os.environ.get("JOBS") or 6)) as pool:
        player = build(Path(scratch))
        results = list(pool.map(lambda trial: judge(player, trial, seed), trials))
    for trial, verdicts in zip(trials, results):
        figures = ", ".join(text + (f" {verdict}" if verdict.isupper() else "") for verdict, text in verdicts)
        print(f"{trial.sensor.stem:14}{trial.name:16}{figures}")
    kinds = [verdict for verdicts in results for verdict, _ in verdicts]
    print(", ".join(f"{kinds.count(kind)} {kind}" for kind in ("right", "refused", "SHORT", "WRONG")) + f" of {len(kinds)} figures")
    return not {"SHORT", "WRONG"} & set(kinds)
