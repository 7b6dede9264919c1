# NVIDIA's compiler and libraries, for a machine with no usable toolkit. See tools/build/cuda.sh.
name: lockstep-cuda12
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-version=12.9
  # nvcc without a host compiler, which environment.yml has.
  - cuda-nvcc-impl
  - cuda-cudart-dev
  - cuda-nvtx-dev
  - cuda-sanitizer-api
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
  - libcudnn-dev=9.10
  - nccl=2.29
