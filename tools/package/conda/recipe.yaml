# rattler-build build --recipe tools/package/conda
# The package keeps its libraries in a folder of its own, so it fits any environment.
package:
  name: lockstep
  version: 0.1.0

source:
  path: ../../..

build:
  script:
    env:
      LOCKSTEP_CUDA: "0"
      XDG_CACHE_HOME: ${{ env.get("XDG_CACHE_HOME", default=env.get("HOME") ~ "/.cache") }}
    content:
      - tools/install "$PREFIX"
      - tools/with-env bazel clean --expunge
      # That name belongs to conda's MPI packages.
      - rm -f "$PREFIX/bin/mpirun"
  dynamic_linking:
    binary_relocation: false

requirements:
  build:
    - micromamba
  run:
    - __glibc >=2.28

tests:
  - script:
      - lockstep demo

about:
  summary: Synchronous data-parallel training of sparse and sequence models, in C++
