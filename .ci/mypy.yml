# The type checker, which needs another Python than .ci/python.yml has.
channels: [conda-forge, nodefaults]
dependencies:
  - mypy=2.3.0
