# Everything that builds and runs Lockstep, but for MPI. tools/build/environment.sh installs it.
name: lockstep
channels: [conda-forge, nodefaults]
dependencies:
  - bazel=7.7
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - libabseil=20260107
  - gtest=1.17
  - gmock=1.17
  - onednn=3.13
  - libopenblas=0.3.*=*openmp*
  - openblas=0.3
  - libhwy=1.4
  - nlohmann_json=3.12
  - tomlplusplus=3.3
  - cli11=2.7
  - dlpack=1.3
  - fast_float=8.1
  - libutf8proc=2.11
  - pcre2=10.47
  - libiconv=1.18
  - libcrc32c=1.1
  - zlib=1.3
  - zstd=1.5
  - patchelf=0.19
