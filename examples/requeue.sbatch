#!/usr/bin/env bash
# Trains over as many allocations as it takes. Its arguments are those of `lockstep train`:
#
#   sbatch requeue.sbatch job.toml
#
# It runs $LOCKSTEP if that is set, or else tools/lockstep in a checkout that has built it, or else
# the lockstep on PATH, or else the one with which this script was installed.
#
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Five minutes before the limit, this script gets the signal. The tasks then save, and exit 75.
#SBATCH --signal=B:USR1@300

about_job() { squeue --noheader --jobs="$SLURM_JOB_ID" --format="$1"; }

lockstep=${LOCKSTEP:-$(type -P tools/lockstep || type -P lockstep)}
: "${lockstep:=$(dirname "$(about_job %o)")/../bin/lockstep}"

warned=false
trap 'warned=true; kill -USR1 "$step"' USR1
# On scancel the tasks save too, and Slurm would end the job early if this script died first.
trap : TERM
srun --mpi=pmix "$lockstep" train "$@" &
step=$!
while kill -0 "$step" 2>/dev/null; do wait "$step"; done
wait "$step"
status=$?

case $status in
0 | 2) requeue=false ;;
# 138 is SIGUSR1 to a task that was still being loaded.
75 | 138) requeue=true ;;
*) requeue=$warned ;;
esac
# A cancelled job must stay so.
if $requeue && [[ $(about_job %T) != @(COMPLETING|CANCELLED) ]]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
