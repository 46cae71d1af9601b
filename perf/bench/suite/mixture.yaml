system:
  lattice: {kind: fcc, cells: 10, density: 1.2}
  fractions: {A: 0.8, B: 0.2}
  temperature: 2.0
  seed: 1
pair:
  mode: shift
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 2.5}
    - {types: [A, B], epsilon: 1.5, sigma: 0.8, r_cut: 2.0}
    - {types: [B, B], epsilon: 0.5, sigma: 0.88, r_cut: 2.2}
integrate:
  dt: 0.005
  steps: 500
  thermostat: {kind: mttk, kT: 1.0, tau: 0.5}
output: {thermo: {every: 100}}
