#!/usr/bin/env bash
# Runs the tests that CI cannot, on a host with a GPU. It needs only the executables, so they can be
# built elsewhere.
#
#   tests/on_gpu.sh DIRECTORY PART...      DIRECTORY holds mdmini, mdmini_faulty and test_*
#
# suite      every GoogleTest test, several at a time
# memcheck   compute-sanitizer on every variant of every kernel, and on tuning and growing lists
# racecheck  compute-sanitizer on each kernel that uses shared memory
set -euo pipefail

bin=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
jobs=$((($(nproc) + 1) / 2))
touch "$scratch/failed"
# It has FIRE, the barostat, a ramp and changes of segment, and its halos hold periodic images.
short_glass=(--set protocol.0.minimize.max_steps=60 --set protocol.1.steps=5 --set protocol.2.steps=20
  --set protocol.2.barostat.tau=1 --set protocol.3.steps=2 --set protocol.4.minimize.max_steps=3)

# start_job NAME COMMAND...: runs it in the background, and prints its output if it fails.
start_job() {
  local name=$1 log=$scratch/${1//\//-}.log
  shift
  while (($(jobs -rp | wc -l) >= jobs)); do wait -n || true; done
  {
    SECONDS=0
    if "$@" >"$log" 2>&1; then
      echo "ok $name, $SECONDS s: $(grep -E 'PASSED|SKIPPED \] [0-9]|SUMMARY|PASSED:|^settings' "$log" | xargs)"
    else
      echo "FAILED $name" | tee -a "$scratch/failed"
      grep -v -e '^\[ RUN' -e '^\[       OK' -e '^\[---' -e '^$' "$log" | tail -n 60
    fi
  } &
}

suite() {
  local test shard shards
  for test in "$bin"/test_*; do
    case ${test##*/} in test_engine | test_validate) shards=$jobs ;; *) shards=1 ;; esac
    for ((shard = 0; shard < shards; ++shard)); do
      start_job "${test##*/}/$shard" env OMP_NUM_THREADS=4 GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard "$test"
    done
  done
}

# run_sanitizer TOOL NAME ARGUMENT...
run_sanitizer() {
  start_job "$1/$2" compute-sanitizer --tool "$1" --target-processes all --error-exitcode 1 \
    "$bin/mdmini" "${@:3}" --device gpu --out "$scratch/$1-${2//\//-}"
}

memcheck() {
  local kernels
  for kernels in tiled classic atomic clustered; do
    run_sanitizer memcheck $kernels/stages validate --only stages/ --set compute.kernels=$kernels
    run_sanitizer memcheck $kernels/droplet run droplet.yaml --set compute.kernels=$kernels \
      --set system.lattice.cells=6 --set integrate.steps=100 \
      --set 'output.trajectory={every: 50, fields: [position, force]}'
  done
  run_sanitizer memcheck glass run glass.yaml "${short_glass[@]}" --set compute.kernels=tiled
}

# racecheck is far slower, so it gets one small run for each way in which shared memory is used.
racecheck() {
  local case kernels precision threads_per_atom
  for case in tiled/fixed/1 tiled/fixed/4 tiled/single/2 tiled/double/1 classic/fixed/2 atomic/double/1 \
    clustered/fixed/4 clustered/double/4; do
    IFS=/ read -r kernels precision threads_per_atom <<<"$case"
    run_sanitizer racecheck $case run nvt.yaml --set system.lattice.cells=7 --set integrate.steps=12 \
      --set "compute={kernels: $kernels, precision: $precision, launch: {threads_per_atom: $threads_per_atom, lookout: true}}"
  done
  run_sanitizer racecheck glass run glass.yaml "${short_glass[@]}" --set compute.kernels=tiled
}

for part in "$@"; do
  case $part in
    suite | memcheck | racecheck) $part ;;
    *) echo "unknown part: $part" >&2 && exit 2 ;;
  esac
done
wait
[[ ! -s $scratch/failed ]]
