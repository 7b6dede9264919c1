# shellcheck shell=bash
# Sourced by environment.sh: chooses the CUDA toolkit and the architectures. See docs/gpu.md.

: "${root:?}"
common_architectures="80 90"

# Prints the distinct numbers that nvidia-smi gives for a field. It gives none without a driver.
ask_gpus() {
  nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null | grep -E '^[0-9.]+$' | sort -uV || true
}

# Prints the newest major version of CUDA that the driver runs, or nothing if there is no driver.
cuda_of_driver() {
  local driver
  driver=$(ask_gpus driver_version)
  [[ -z $driver ]] || echo $((${driver%%.*} >= 580 ? 13 : ${driver%%.*} >= 525 ? 12 : 11))
}

# Each of the next functions prints why a toolkit is unusable, or nothing. They know NVIDIA's layout
# and conda's.
missing_header() {
  local header
  for header in cuda_runtime_api.h nvtx3/nvToolsExt.h cublas_v2.h cusolverDn.h cusparse.h cudnn.h nccl.h; do
    if [[ ! -e $1/include/$header && ! -e $1/targets/x86_64-linux/include/$header ]]; then
      echo "has no $header"
      return
    fi
  done
}

missing_library() {
  local folder=$1/lib64 name
  [[ -e $folder/libcudart.so ]] || folder=$1/lib
  for name in cudart cublas cusolver cusparse cudnn nccl; do
    if [[ ! -e $folder/lib$name.so ]]; then
      echo "has no lib$name.so"
      return
    fi
  done
  [[ -e $folder/libcudnn.so.9 ]] || echo "has a cuDNN other than 9"
}

missing_architecture() {
  local known architecture
  known=$("$1/bin/nvcc" --list-gpu-code)
  for architecture in $LOCKSTEP_CUDA_ARCHS; do
    if ! grep -qx "sm_${architecture%[af]}" <<<"$known"; then
      echo "cannot compile for sm_$architecture"
      return
    fi
  done
}

# wrong_version TOOLKIT [CUDA_OF_DRIVER]
wrong_version() {
  local version
  version=$("$1/bin/nvcc" --version 2>/dev/null | sed -nE 's/.*release ([0-9]+\.[0-9]+).*/\1/p') || true
  if [[ -z $version ]]; then
    echo "has no nvcc"
  elif ((${version%.*} * 100 + ${version#*.} < 1208)); then
    echo "is CUDA $version, and GCC 14 needs 12.8"
  elif [[ -n $2 ]] && ((${version%.*} > $2)); then
    echo "is CUDA $version, which is too new for the driver"
  fi
}

# Prints the major version to install. 12 runs on more drivers, and 13 starts at sm_75.
cuda_to_install() {
  local architecture version=${1:-12}
  for architecture in $LOCKSTEP_CUDA_ARCHS; do
    ((${architecture%[af]} >= 75)) || version=12
  done
  echo "$version"
}

use_conda_cuda() {
  if [[ $1 != 12 && $1 != 13 ]]; then
    echo "LOCKSTEP_CUDA_VERSION is $1, and must be 12 or 13." >&2
    exit 2
  fi
  # The solver would otherwise refuse a version that is meant for another machine's driver.
  CUDA_HOME=$(CONDA_OVERRIDE_CUDA=$1 environment_for "$root/tools/build/cuda$1-environment.yml") || exit
}

# choose_cuda ARCHITECTURES: exports CUDA_HOME and LOCKSTEP_CUDA_ARCHS. The latter is by default
# the GPUs found and those given. Each gets machine code, as a driver cannot compile a newer
# toolkit's PTX, although it runs the rest of any toolkit of its major version.
choose_cuda() {
  local of_driver obstacle found
  of_driver=$(cuda_of_driver)
  if [[ -z ${LOCKSTEP_CUDA_ARCHS:-} ]]; then
    found=$({ ask_gpus compute_cap | tr -d . && xargs -n 1 <<<"$1"; } | sort -un | xargs)
    LOCKSTEP_CUDA_ARCHS=${found:-$common_architectures}
  fi
  if [[ ! $LOCKSTEP_CUDA_ARCHS =~ ^\ *([1-9][0-9]+[af]?\ *)+$ ]]; then
    echo "LOCKSTEP_CUDA_ARCHS is '$LOCKSTEP_CUDA_ARCHS', and must be a list such as '80 90'." >&2
    exit 2
  fi
  CUDA_HOME=${CUDA_HOME:-/usr/local/cuda}
  export CUDA_HOME LOCKSTEP_CUDA_ARCHS

  if [[ -n ${LOCKSTEP_CUDA_VERSION:-} ]]; then
    use_conda_cuda "$LOCKSTEP_CUDA_VERSION"
  elif [[ $of_driver == 11 ]]; then
    echo "NVIDIA's driver is $(ask_gpus driver_version), and Lockstep needs 525 or later." \
      "Upgrade it, or set LOCKSTEP_CUDA=0 to use the CPU." >&2
    exit 1
  else
    obstacle=$(wrong_version "$CUDA_HOME" "$of_driver")
    : "${obstacle:=$(missing_header "$CUDA_HOME")}" "${obstacle:=$(missing_library "$CUDA_HOME")}"
    : "${obstacle:=$(missing_architecture "$CUDA_HOME")}"
    [[ -n $obstacle ]] || return 0
    echo "$CUDA_HOME $obstacle, so the build uses CUDA $(cuda_to_install "$of_driver") from conda-forge." >&2
    use_conda_cuda "$(cuda_to_install "$of_driver")"
  fi
  obstacle=$(missing_architecture "$CUDA_HOME")
  if [[ -n $obstacle ]]; then
    echo "$CUDA_HOME $obstacle. Set LOCKSTEP_CUDA_VERSION, CUDA_HOME or LOCKSTEP_CUDA_ARCHS." >&2
    exit 1
  fi
}

use_cuda() { choose_cuda ""; }
use_cuda_for_other_machines() { choose_cuda "$common_architectures"; }

# Exports a CUDA_HOME that has the headers, which are all that the simulated device needs.
use_cuda_headers() {
  export CUDA_HOME=${CUDA_HOME:-/usr/local/cuda}
  if [[ -n ${LOCKSTEP_CUDA_VERSION:-} || -n $(missing_header "$CUDA_HOME") ]]; then
    use_conda_cuda "${LOCKSTEP_CUDA_VERSION:-13}"
  fi
}
