#!/usr/bin/env bash
# Counts how often `mdmini compare` finds an injected slowdown, and how often it raises a false alarm.
#
#   perf/detection.sh MDMINI_FAULTY OUT [OPTION...]
#
# One long comparison on the GPU, which takes the options, runs that executable without (A) and with
# (B) an empty kernel after each step. Its runs are then cut into 20 comparisons of A with B, and
# into 20 of a side's odd runs with its even ones. No run is used twice within either 20.
# It exits with 1 unless at least 18 find the slowdown and at most 1 is a false alarm. An
# inconclusive comparison (exit code 6) is a miss among the first 20, and no alarm among the second.
set -euo pipefail

mdmini=$(realpath "$1")
out=$(realpath -m "$2")
shift 2
repeats=6 # compare's default

"$mdmini" compare "$mdmini" "$mdmini" --env-b MDMINI_FAULT=slow_step --out "$out" \
  --repeats $((20 * repeats)) --max-repeats $((20 * repeats)) "$@" || (($? == 1 || $? == 6))

# link_runs NAME SIDE FIRST STRIDE
link_runs() {
  mkdir -p "$out/sets/$1"
  for ((k = 0; k < repeats; ++k)); do
    ln -s "../../../runs/$2/$(printf %03d $(($3 + k * $4)))" "$out/sets/$1/"
  done
}

# compare_set NAME: prints compare's last line.
compare_set() {
  "$mdmini" compare "$out/sets/$1/a" "$out/sets/$1/b" >"$out/sets/$1/report.txt" ||
    (($? == 1 || $? == 6))
  echo "$1: $(tail -n 1 "$out/sets/$1/report.txt")"
}

for ((i = 0; i < 20; ++i)); do
  for side in a b; do link_runs "injected-$i/$side" $side $((i * repeats + 1)) 1; done
  compare_set "injected-$i"
done | tee "$out/injected.txt"
for side in a b; do
  for ((i = 0; i < 10; ++i)); do
    link_runs "identical-$side$i/a" $side $((2 * i * repeats + 1)) 2
    link_runs "identical-$side$i/b" $side $((2 * i * repeats + 2)) 2
    compare_set "identical-$side$i"
  done
done | tee "$out/identical.txt"

found_count=$(grep -c 'REGRESSION.*slower:[^;]* step' "$out/injected.txt" || true)
alarm_count=$(grep -c 'FAILED\|slower:\|faster:' "$out/identical.txt" || true)
echo "step found slower: $found_count of 20"
echo "false alarms, slower or faster: $alarm_count of 20"
echo "identical builds, inconclusive: $(grep -c INCONCLUSIVE "$out/identical.txt") of 20"
((found_count >= 18 && alarm_count <= 1))
