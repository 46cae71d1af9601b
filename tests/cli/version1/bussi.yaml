system: {file: drifting.xyz}
pair: {params: [{types: [A, A], epsilon: 1, sigma: 1, r_cut: 1.6}]}
integrate: {dt: 0.005, steps: 100, thermostat: {kind: bussi, kT: 1, tau: 0.1}}
output: {trajectory: {every: 40, format: gsd}, checkpoint: {every: 40}}
