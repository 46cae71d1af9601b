# Five toolkits, for every GPU generation from Maxwell to Blackwell. The first group gets
# executables, for Hopper: to run on another GPU, name its targets there.
version: 1
cells:
  - toolkits: &all ["12.0", "12.6", "12.9", "13.0", "13.2"]
    targets: [sm_90, compute_90]
  - {toolkits: "13.0", targets: sm_80}   # an executable that Hopper must refuse
  - toolkits: *all
    targets: [sm_50, sm_60, sm_70, sm_75, sm_80, sm_89, sm_100, sm_110, sm_120]
    build: kernels
workloads:
  tiled: {config: lj.yaml, set: [system.lattice.cells=40, integrate.steps=1500]}
  classic:
    config: lj.yaml
    set: [system.lattice.cells=40, integrate.steps=1000, compute.kernels=classic]
  clustered:
    config: lj.yaml
    set: [system.lattice.cells=30, integrate.steps=600, pair.params.0.r_cut=5]
