#!/usr/bin/env bash
# Times `mdmini run` with default settings and no checkpoint, and prints one row for each run.
#
#   perf/throughput.sh MDMINI PART...
#
# melt      the melt at four sizes, in fixed and double
# sizes     sizes between and below those
# huge      64 million atoms, whose lists pass 2^32 entries
# features  what each kernel set, thermostat, mixture and field costs at 256,000 atoms
# systems   other potentials, densities and shapes, most of about 256,000 atoms
# output    what thermo rows, frames and checkpoints cost at a million atoms, and frames at 32,000
# protocols what a ramp, the barostat and a change of segment cost, and the rate of a minimization
# sweep     the total of 32 Kob-Andersen runs in a sweep, beside one run alone
# drift     energy drift over 200,000 steps, in fixed and double
set -euo pipefail

mdmini=$(realpath "$1")
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
bussi='integrate.thermostat={kind: bussi, kT: 0.7, tau: 0.5}'

# read_value KEY [FILE]: the first value of that key in the record.
read_value() { tr -d ' \n' <"${2:-out/record.json}" | grep -oP "\"$1\":\K(\[[^]]*]|[^,}]*)" | sed -n '1s/"//g;1p'; }

# run LABEL CELLS STEPS [KEY=VALUE...]
run() {
  local label=$1 settings=(--set output.checkpoint=false)
  for setting in "system.lattice.cells=$2" "integrate.steps=$3" "${@:4}"; do settings+=(--set "$setting"); done
  "$mdmini" run "${config:-lj.yaml}" --out out --force --quiet "${settings[@]}" 2>errors || { cat errors >&2 && return 1; }
  awk -v label="$label" -v n="$(read_value n_particles)" -v rate="$(read_value atom_steps_per_s)" \
    -v bytes="$(read_value memory_bytes)" \
    -v rest="$(read_value state_hash) $(read_value kernel_set) skin $(read_value skin) tiles $(read_value tiles || true) x$(read_value threads_per_atom || true)" \
    'BEGIN { printf "%-22s %10d %8.0f %7.0f  %s\n", label, n, rate / 1e6, bytes / n, rest }'
}

# Enough steps for a few tenths of a second on a fast GPU, and always enough to melt.
get_step_count() { echo $(($1 < 16 ? 20000 : $1 < 30 ? 10000 : $1 < 56 ? 5000 : 2000)); }

melt() {
  for precision in fixed double; do
    for cells in 10 20 40 64; do run $precision $cells "$(get_step_count $cells)" compute.precision=$precision; done
  done
}

sizes() {
  for cells in 4 5 7 13 16 25 31 47 55 '[23,57,91]' 101; do
    run fixed "$cells" "$(get_step_count "${cells//[!0-9]/}")"
  done
}

huge() {
  run tiled 64 300
  for kernels in tiled classic; do
    run $kernels 252 300 compute.kernels=$kernels
    echo "  list entries: $(read_value list_entries)"
  done
}

# run_mixture COUNT LOW HIGH [KEY=VALUE...]: types with sigma from LOW to HIGH, and each cutoff at 2.5 sigma.
run_mixture() {
  local settings
  mapfile -t settings < <(awk -v n="$1" -v low="$2" -v high="$3" 'BEGIN {
    for (a = 0; a < n; ++a) {
      fractions = fractions sprintf("T%d: %g, ", a, 1 / n)
      for (b = a; b < n; ++b) {
        sigma = low + (high - low) * (a + b) / (2 * n - 2)
        pairs = pairs sprintf("{types: [T%d, T%d], epsilon: 1, sigma: %g, r_cut: %g}, ", a, b, sigma, 2.5 * sigma)
      }
    }
    printf "system.fractions={%s}\npair.params=[%s]\n", fractions, pairs }')
  run "$1 types" "${@:4}" "${settings[@]}"
}

features() {
  local at=(40 3000) same='epsilon: 1, sigma: 1, r_cut: 2.5'
  for precision in fixed single double; do
    for kernels in tiled classic atomic clustered; do
      run "$precision $kernels" "${at[@]}" compute.precision=$precision compute.kernels=$kernels
    done
  done
  # At kT 0.7 the melt stays in the state that it reaches by itself, and so it does with equal types.
  run bussi "${at[@]}" "$bussi"
  run mttk "${at[@]}" 'integrate.thermostat={kind: mttk, kT: 0.7, tau: 0.5}'
  run langevin "${at[@]}" 'integrate.thermostat={kind: langevin, kT: 0.7, gamma: 1}'
  run 'two types' "${at[@]}" 'system.fractions={A: 0.5, B: 0.5}' \
    "pair.params=[{types: [A, A], $same}, {types: [A, B], $same}, {types: [B, B], $same}]"
  local liquid=("${at[@]}" system.lattice.density=0.8 "$bussi")
  run 'one type, 0.8' "${liquid[@]}"
  run_mixture 4 0.9 1.05 "${liquid[@]}"
  run_mixture 16 0.85 1.15 "${liquid[@]}"
  run xplor "${at[@]}" pair.mode=xplor pair.r_on=2
  run force_shift "${at[@]}" pair.mode=force_shift
  local pore='field={shape: cylinder, axis: z, width: 67}'
  run pore "${at[@]}" "$pore"
  for filter in exact hardware; do
    run "pore single $filter" "${at[@]}" "$pore" compute.precision=single field.filter=$filter pair.mode=shift
    print_drift
  done
}

systems() {
  local steps=2000 pair='types: [A, A], epsilon: 1, sigma: 1'
  run wca 40 $steps "pair.params=[{$pair, r_cut: 1.122462}]" pair.mode=shift
  run 'r_cut 5' 40 $((steps / 2)) "pair.params=[{$pair, r_cut: 5}]"
  run 'hot fluid' 40 $steps system.temperature=10 integrate.dt=0.002
  run 'dilute gas' 40 $steps system.lattice.density=0.02
  run droplet 40 $steps system.lattice.box_scale=2 "$bussi"
  run slab '[64,64,16]' $steps 'system.lattice.box_scale=[1,1,3]' "$bussi"
  run 'thin box' '[8,8,1000]' $steps
  run 'small liquid' 20 10000 "$bussi"
  run 'small droplet' 20 10000 "$bussi" system.lattice.box_scale=5
  run vapor 30 $steps "$bussi" system.lattice.density=0.005
}

output() {
  run 'no frames' 64 3000
  for format in h5md gsd; do run "$format frames" 64 3000 "output.trajectory={every: 1000, format: $format}"; done
  run 'frames, 100' 64 1000 'output.trajectory={every: 100}'
  run checkpoints 64 3000 'output.checkpoint={every: 1000}'
  for every in 10 1; do run "thermo, $every" 64 1000 output.thermo.every=$every; done
  run 'no frames' 20 30000
  for format in h5md gsd; do run "$format frames, 100" 20 30000 "output.trajectory={every: 100, format: $format}"; done
}

protocols() {
  local cells steps segment segments thermostat='{kind: bussi, kT: 1, tau: 0.5}' liquid
  for cells in 10 40; do
    steps=$((2 * $(get_step_count $cells)))
    # Under the barostat, a cooler start would crystallize. This pressure keeps the melt's density.
    liquid=("$cells" "$steps" system.temperature=3 "integrate.thermostat=$thermostat")
    run bussi "${liquid[@]}"
    run ramp "${liquid[@]}" 'integrate.thermostat.kT=[1.01, 0.99]'
    run barostat "${liquid[@]}" 'integrate.barostat={pressure: 2.55, tau: 5}'
    segment="{steps: $((steps / 20)), thermostat: $thermostat}"
    segments=$(for _ in {1..20}; do echo -n "$segment, "; done)
    run '20 segments' $cells null system.temperature=3 "protocol=[$segments]"
    run minimization $cells null system.lattice=null "system.random={count: $((4 * cells ** 3)), density: 0.8442}" \
      'protocol=[{minimize: {force_tolerance: 0.01, max_steps: 2000}}]'
  done
}

# The sweep's rate includes each run's start-up and files, and excludes the tuning.
sweep() {
  local config=kob-andersen.yaml steps=100000 cells
  for cells in '[6,6,7]' 10; do
    run alone "$cells" $steps
    "$mdmini" sweep $config --out sweep --force --quiet --vary system.seed=1..32 --set output.checkpoint=false \
      --set "system.lattice.cells=$cells" --set integrate.steps=$steps 2>errors || { cat errors >&2 && return 1; }
    awk -v n="$(read_value n_particles)" -v alone="$(read_value atom_steps_per_s)" \
      -v rate="$(read_value atom_steps_per_s sweep/sweep.json)" -v tuning="$(read_value tuning_seconds sweep/sweep.json)" \
      -v hash="$(read_value state_hash sweep/run-001/record.json)" \
      'BEGIN { printf "%-22s %10d %8.0f %7s  %s %.1f times, after %.1f s of tuning\n", "sweep of 32", n, rate / 1e6, "", hash, rate / alone, tuning }'
  done
}

# From step 1,000, when the lattice has melted, to the end.
print_drift() {
  awk -F, -v n="$(read_value n_particles)" '$1 == 1000 { start = $6 } END {
    printf "  energy drift per atom: %.3g\n", ($6 - start) / n }' out/thermo.csv
}

drift() {
  for precision in fixed double; do
    run $precision 20 200000 compute.precision=$precision output.thermo.every=1000
    print_drift
  done
}

printf '%-22s %10s %8s %7s  %s\n' run atoms 'M/s' B/atom 'hash and settings'
for part in "$@"; do
  case $part in
    melt | sizes | huge | features | systems | output | protocols | sweep | drift) $part ;;
    *) echo "unknown part: $part" >&2 && exit 2 ;;
  esac
done
