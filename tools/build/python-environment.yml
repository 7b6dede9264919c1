# What builds the Python package. The oldest Python that the wheel serves gives the headers.
name: lockstep-python
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - nanobind=2.12
  - wheel
