# A fluid in a cylindrical pore along z. Lattice sites inside the wall stay empty.
system:
  lattice: {kind: fcc, cells: [10, 10, 20], density: 0.7}
  temperature: 1.0
  seed: 1
pair:
  mode: shift
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 2.5}
field:
  shape: cylinder
  axis: z
  width: 15.0
  epsilon: 2.0
  sigma: 1.0
integrate:
  dt: 0.005
  steps: 10000
  thermostat: {kind: langevin, kT: 1.0, gamma: 0.5}
output:
  thermo: {every: 1000}
