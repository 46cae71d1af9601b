# The linter of GitHub workflows.
channels: [conda-forge, nodefaults]
dependencies:
  - actionlint=1.7.12
