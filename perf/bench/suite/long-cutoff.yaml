system:
  lattice: {kind: fcc, cells: 10, density: 0.8442}
  temperature: 1.44
  seed: 1
pair:
  mode: none
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 5.0}
integrate: {dt: 0.005, steps: 500}
output: {thermo: {every: 100}}
