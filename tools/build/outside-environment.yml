# What the outside projects of tests/package build with, beside the system's compiler.
name: lockstep-outside
channels: [conda-forge, nodefaults]
dependencies:
  - cmake=3.31
  - make=4
  - pkg-config=0.29
