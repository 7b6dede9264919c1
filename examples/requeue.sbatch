#!/usr/bin/env bash
# Trains over as many allocations as it takes. From the checkout, once tools/lockstep has built:
#
#   sbatch examples/requeue.sbatch job.toml
#
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Five minutes before the limit, the tasks get this signal, save, and exit 75.
#SBATCH --signal=USR1@300

srun --mpi=pmix "${LOCKSTEP:-tools/lockstep}" train "$@"
status=$?
if ((status == 75)); then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
