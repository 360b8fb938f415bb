"""The energy of a Linux node, and of a program's phases.

    import pm_lib

    with pm_lib.measure() as run:
        with pm_lib.region("train"):
            pm_lib.add_work("sample", 512)
    print(run.joules)

A number that is not known is None, never 0. The PMLIB_* variables apply as they do to C.
"""

from ._counters import Reading, read, read_all
from ._library import Error
from ._measure import Measurement, finish, measure
from ._regions import Region, add_work, region
from ._result import Result, load

__all__ = [
    "Error",
    "Measurement",
    "Reading",
    "Region",
    "Result",
    "add_work",
    "finish",
    "load",
    "measure",
    "read",
    "read_all",
    "region",
]
