# What tests/python uses beside the package.
name: lockstep-python-tests
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - pandas
  - polars
  - pyarrow
  - scipy
  - pytest
  - pip
