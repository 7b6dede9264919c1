# The peers, for the golden files and the speed comparison. Lockstep itself needs no Python.
name: lockstep-torch
channels: [conda-forge, nodefaults]
dependencies:
  - pytorch-cpu=2.14
  - numpy=2
  - pandas
  - pyarrow
  - safetensors
  - scikit-learn=1
  - scipy=1
