# Weeks-Chandler-Andersen: Lennard-Jones cut at its minimum and shifted, so only repulsion is left.
system:
  lattice: {kind: fcc, cells: 10, density: 0.8}
  temperature: 1.0
  seed: 1
pair:
  mode: shift
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 1.122462048309373}
integrate:
  dt: 0.005
  steps: 10000
  thermostat: {kind: langevin, kT: 1.0, gamma: 1.0}
output:
  thermo: {every: 1000}
