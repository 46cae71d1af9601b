system: {file: drifting.xyz, temperature: 2}
pair: {params: [{types: [A, A], epsilon: 1, sigma: 1, r_cut: 1.6}]}
integrate: {dt: 0.005, steps: 100, thermostat: {kind: langevin, kT: 1}}
output: {trajectory: {every: 40, format: h5md}, checkpoint: {every: 40}}
