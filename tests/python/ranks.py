"""Each rank measures twice, and prints the job's figures. Rank 0 also saves the second report."""

import json
import sys
import time

import pm_lib
from mpi4py import MPI

world = MPI.COMM_WORLD
for name in "first", "second":
    with pm_lib.measure(comm=world) as run, pm_lib.region(name):
        time.sleep(1.5)
    sys.stdout.write(f"{world.rank} calls {run.rows[0]['calls']}\n")
assert len(set(world.allgather(run.joules))) == 1
if world.rank == 0:
    with open("report.json", "w") as file:
        json.dump(run.report, file)
