# The run that wrote this folder's files, once more with output.trajectory.format=gsd.
system: {file: start.data}
pair:
  params:
    - {types: [1, 1], epsilon: 1.0, sigma: 1.0, r_cut: 2.5}
    - {types: [1, 2], epsilon: 0.0, sigma: 1.0, r_cut: 2.5}
    - {types: [2, 2], epsilon: 1.0, sigma: 1.0, r_cut: 2.5}
integrate: {dt: 0.0078125, steps: 128}
compute: {precision: double}
output:
  trajectory: {every: 128}
  checkpoint: {every: 128}
