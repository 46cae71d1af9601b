# What .ci/run builds: the oldest toolkit for its oldest target, and the newest for its newest.
version: 1
cells:
  - {toolkits: "12.0", targets: sm_50}
  - {toolkits: "13.2", targets: sm_121, build: kernels}
