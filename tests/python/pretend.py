"""The pretend node that the tests run on: 100 W when idle, and 300 W at a load of 1."""

import os
import subprocess
import sys
import time
import unittest


def draw(watts, seconds):
    """Returns the true joules."""
    with open(os.environ["PMLIB_SYSROOT"] + "/load", "w") as load:
        load.write(f"{(watts - 100) / 200}\n")
    start = time.monotonic()
    time.sleep(seconds)
    return watts * (time.monotonic() - start)


def python(code, imports=True, **variables):
    """Runs `code` in a process of its own, on the simulated node unless `variables` differ."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PMLIB_")}
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", "import pm_lib\n" * imports + code],
        env={**kept, "PMLIB_BACKENDS": "sim", **variables},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done


def regions(run):
    return {row["path"]: row for row in run.rows}


def calls(run):
    return {row["path"]: row["calls"] for row in run.rows}


class Case(unittest.TestCase):
    def assert_near(self, value, truth, percent=12):
        self.assertIsNotNone(value)
        self.assertAlmostEqual(value / truth, 1, delta=percent / 100)
