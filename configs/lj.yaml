# The Lennard-Jones melt: 32,000 atoms on an fcc lattice, hot enough to melt, at constant energy.
system:
  lattice: {kind: fcc, cells: 20, density: 0.8442}
  temperature: 1.44
  seed: 1
pair:
  mode: none
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 2.5}
integrate:
  dt: 0.005
  steps: 1000
output:
  thermo: {every: 100}
