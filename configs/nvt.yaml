# A liquid at constant temperature, with the tail correction to energy and pressure.
system:
  lattice: {kind: fcc, cells: 10, density: 0.776}
  temperature: 1.8
  seed: 1
pair:
  mode: none
  tail_correction: true
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 3.0}
integrate:
  dt: 0.005
  steps: 10000
  thermostat: {kind: bussi, kT: 0.9, tau: 0.5}
output:
  thermo: {every: 1000}
