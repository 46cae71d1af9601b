#!/usr/bin/env bash
# Benchmarks every GPU of an allocation, and reports those that are slow or fail:
#
#   sbatch --nodes=100 --ntasks-per-node=4 fleet.sh DIRECTORY [more options for mdmini bench]
#
# Give one task for each GPU of a node. MDMINI names the executable if it is not on PATH.
# With --soak, give sbatch a --time of the soak plus 30 minutes.
#
#SBATCH --job-name=mdmini-fleet
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=0
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@300
#SBATCH --no-kill
set -u

directory=${1:?usage: sbatch fleet.sh DIRECTORY [OPTION...]}
shift
mdmini=${MDMINI:-mdmini}

# A rank that hangs must not prevent the report: SIGUSR1 comes 300 s before the time limit.
trap 'kill $!' USR1
# A rank or node that fails must not end the others: --wait=0 also overrides the site's WaitTime.
srun --kill-on-bad-exit=0 --wait=0 --no-kill "$mdmini" bench --out "$directory" "$@" &
wait $!
"$mdmini" report "$directory" --out "$directory/report.html"
"$mdmini" verify "$directory"
