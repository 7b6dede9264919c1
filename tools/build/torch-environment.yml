# PyTorch and SciPy, for the golden files and the speed comparison. Lockstep itself needs no Python.
name: lockstep-torch
channels: [conda-forge, nodefaults]
dependencies:
  - pytorch-cpu=2.14
  - numpy=2
  - safetensors
  - scipy=1
