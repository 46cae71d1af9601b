# The Lennard-Jones liquid at constant pressure. It expands from the lattice to its own density.
system:
  lattice: {kind: fcc, cells: 8, density: 0.9}
  temperature: 1.2
pair:
  tail_correction: true
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 3.0}
integrate:
  dt: 0.005
  steps: 80000
  thermostat: {kind: bussi, kT: 1.2, tau: 0.5}
  barostat: {pressure: 1.0, tau: 2.5}
output:
  thermo: {every: 40}
