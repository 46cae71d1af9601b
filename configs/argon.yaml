# Liquid argon at 94.4 K and 1.374 g/cm^3, in nm, ps, u and kJ/mol.
# Temperatures are energies: kT = 0.0083144626 kJ/mol/K * T. One unit of pressure is 16.605 bar.
system:
  lattice: {kind: fcc, cells: 10, density: 20.713}
  fractions: {Ar: 1.0}
  masses: {Ar: 39.948}
  temperature: 1.57
  seed: 1
pair:
  mode: none
  tail_correction: true
  params:
    - {types: [Ar, Ar], epsilon: 0.99607, sigma: 0.3405, r_cut: 0.85125}
integrate:
  dt: 0.01
  steps: 10000
  thermostat: {kind: bussi, kT: 0.78489, tau: 1.0}
output:
  thermo: {every: 1000}
