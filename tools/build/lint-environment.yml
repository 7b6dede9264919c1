name: lockstep-lint
channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22
  - clang-format=22
  - clangxx=22
  - buildifier=8
  - shellcheck=0.11
  - ruff=0.16
  - mypy=2.3
  - numpy=2
