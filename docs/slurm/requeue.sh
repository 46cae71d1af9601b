#!/usr/bin/env bash
# Runs a config in as many Slurm jobs as it takes:
#
#   sbatch requeue.sh CONFIG DIRECTORY [more options for mdmini run]
#
# Slurm sends SIGUSR1 two minutes before the time limit. mdmini writes a checkpoint and exits
# with 5, and the job is requeued. MDMINI names the executable if it is not on PATH.
#
#SBATCH --job-name=mdmini
#SBATCH --ntasks=1
#SBATCH --gres=gpu:1
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

config=${1:?usage: sbatch requeue.sh CONFIG DIRECTORY [OPTION...]}
directory=${2:?usage: sbatch requeue.sh CONFIG DIRECTORY [OPTION...]}
shift 2

get_record_value() { sed -En "s/^ \"$1\": \"?([^\",]*).*/\1/p" "$directory/record.json"; }

srun "${MDMINI:-mdmini}" run "$config" --out "$directory" --resume "$@"
status=$?
((status == 5)) || exit "$status"

# scancel sends SIGTERM, and a cancelled job must not be requeued.
case $(get_record_value stopped_by) in
  SIGUSR1 | integrate.max_seconds) ;;
  *) exit "$status" ;;
esac
if [[ $(get_record_value last_step) == "$(get_record_value first_step)" ]]; then
  echo "not requeued: the time limit was reached before the first step" >&2
  exit "$status"
fi
scontrol requeue "$SLURM_JOB_ID"
