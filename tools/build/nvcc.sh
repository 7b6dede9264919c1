#!/usr/bin/env bash
# Compiles SOURCE to OBJECT with nvcc. The CUDA repository rule fills in the paths.
set -euo pipefail

read -ra architectures <<<"%{architectures}"
targets=()
for architecture in "${architectures[@]}"; do
  targets+=("-gencode=arch=compute_$architecture,code=sm_$architecture")
done
# PTX of the last one lets the driver compile for newer GPUs.
targets+=("-gencode=arch=compute_${architectures[-1]},code=compute_${architectures[-1]}")

# No fused multiply-add, as on the CPU, so that both give an update the same bits.
exec "%{home}/bin/nvcc" -ccbin "%{prefix}/bin/x86_64-conda-linux-gnu-g++" -x cu -std=c++20 -O3 \
  --extended-lambda --expt-relaxed-constexpr --fmad=false --Werror=all-warnings -Wno-deprecated-gpu-targets \
  -Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra,-Werror -DLOCKSTEP_TARGET=cuda -I. -Iops/plugin/include \
  "${targets[@]}" -c "$1" -o "$2"
