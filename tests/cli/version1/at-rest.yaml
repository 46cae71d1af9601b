system: {lattice: {kind: fcc, cells: 2, density: 0.9}, temperature: 0}
pair: {params: [{types: [A, A], epsilon: 1, sigma: 1, r_cut: 1.6}]}
integrate: {dt: 0.005, steps: 100, thermostat: {kind: mttk, kT: 1, tau: 0.5}}
output: {trajectory: {every: 40, format: gsd}, checkpoint: {every: 40}}
