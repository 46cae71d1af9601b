# A Kob-Andersen glass, from random positions to its inherent structure.
system:
  random: {count: 1000, density: 1.2}
  fractions: {A: 0.8, B: 0.2}
  temperature: 2.0
pair:
  mode: force_shift
  params:
    - {types: [A, A], epsilon: 1.0, sigma: 1.0, r_cut: 2.5}
    - {types: [A, B], epsilon: 1.5, sigma: 0.8, r_cut: 2.0}
    - {types: [B, B], epsilon: 0.5, sigma: 0.88, r_cut: 2.2}
integrate: {dt: 0.005}
protocol:
  - {name: untangle, minimize: {force_tolerance: 1.0, max_steps: 5000}}
  - {name: melt, steps: 5000, thermostat: {kind: bussi, kT: 2.0, tau: 0.5}}
  - name: cool
    steps: 20000
    thermostat: {kind: bussi, kT: [2.0, 0.4], tau: 0.5}
    barostat: {pressure: 5.0, tau: 5.0}
  - name: production
    steps: 16384
    thermostat: {kind: bussi, kT: 0.4, tau: 0.5}
    output: {trajectory: {every: 4096, spacing: log2}}
  - {name: inherent, minimize: {force_tolerance: 0.002, max_steps: 20000}}
output:
  thermo: {every: 40}
