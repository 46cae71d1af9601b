# A cube of 4,000 atoms in a box 27 times its volume. It relaxes to a droplet with its vapour.
system:
  lattice: {kind: fcc, cells: 10, density: 0.8, box_scale: 3}
  temperature: 0.7
  seed: 1
pair:
  mode: xplor
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 2.5, r_on: 2.0}
integrate:
  dt: 0.005
  steps: 10000
  thermostat: {kind: bussi, kT: 0.7, tau: 1.0}
output:
  thermo: {every: 1000}
