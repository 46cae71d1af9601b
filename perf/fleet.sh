#!/usr/bin/env bash
# Times `mdmini report` on a synthetic fleet: copies of one real result, each with its own GPU UUID,
# of which one has a wrong hash and one is missing.
#
#   perf/fleet.sh MDMINI RESULT [RANKS]      RESULT is a directory from `mdmini bench`
set -euo pipefail

mdmini=$(realpath "$1")
ranks=${3:-1000}
fleet=$(mktemp -d)
trap 'rm -rf "$fleet"' EXIT

for ((rank = 0; rank < ranks; ++rank)); do
  ((rank != ranks - 2)) || continue
  printf -v directory '%s/rank-%05d' "$fleet" "$rank"
  mkdir "$directory"
  cp "$2"/*.jsonl "$2/bench.json" "$directory"
  (
    cd "$directory"
    sed -i "s/\"GPU-[^\"]*/\"GPU-$rank/" bench.json records.jsonl
    sed -i "1s/{/{\"fleet\": {\"rank\": $rank, \"ranks\": $ranks, \"host\": \"node$((rank / 4))\"},/" bench.json
    ((rank != ranks / 2)) || sed -i '1s/"state_hash":"/&0/' records.jsonl
    sha256sum -- *.json* >SHA256SUMS
  )
done

time "$mdmini" report "$fleet" --out "$fleet/report.md" || (($? == 1))
grep -E 'void:|never' "$fleet/report.md"
