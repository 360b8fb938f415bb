"""Prints what the installed module measures, and where it was installed."""

import json
import time

import pm_lib

with pm_lib.measure() as run, pm_lib.region("train"):
    pm_lib.add_work("sample", 512)
    time.sleep(0.5)
print(json.dumps({"file": pm_lib.__file__, "joules": run.joules, "report": run.report}))
