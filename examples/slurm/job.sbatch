#!/bin/bash
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=2
#SBATCH --time=10
# Measures ./app with no change to it. On a real cluster add --exclusive: the sensors cover whole
# nodes, and so would count other jobs too.

# Every node must see this folder.
energy=energy-$SLURM_JOB_ID

srun pmlib run -o "$energy" -- ./app
status=$?

pmlib report "$energy" --json "$energy.json"
exit $status
