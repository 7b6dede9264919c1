name: lockstep-fuzz
channels: [conda-forge, nodefaults]
dependencies:
  - clangxx=22
  - compiler-rt=22
  - llvm-openmp=22
  - llvm-tools=22
  - make
