# What nvcc's flags, and PTX for an older target, do on Hopper. The first cell is the reference.
version: 1
flag_sets:
  fast-math: --use_fast_math
  ftz: --ftz=true
  no-fma: --fmad=false
  # Without the second flag, a kernel's __launch_bounds__ overrules the cap.
  regs48: [-maxrregcount=48, -Xptxas=--override-directive-values]
  regs32: [-maxrregcount=32, -Xptxas=--override-directive-values]
cells:
  - {toolkits: "13.0", targets: sm_90, flags: [default, fast-math, ftz, no-fma, regs48, regs32]}
  - {toolkits: "13.0", targets: compute_75}
workloads:
  fixed: {config: lj.yaml, set: [system.lattice.cells=40, integrate.steps=1500]}
  single:
    config: lj.yaml
    set: [system.lattice.cells=40, integrate.steps=1500, compute.precision=single]
