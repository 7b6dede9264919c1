# shellcheck shell=bash
# Sourced by the tools: creates the private conda environments and runs Bazel in them.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/lockstep
# OpenMP marks each process id in /dev/shm, and would abort on a mark that a kill or another
# container has left half written.
export KMP_DUPLICATE_LIB_OK=${KMP_DUPLICATE_LIB_OK:-TRUE}
# shellcheck source=tools/build/cuda.sh
source "$root/tools/build/cuda.sh"

# Prints the folder of the environment that a specification describes, creating it if needed.
# The folder is named by the specification's hash, so checkouts share it and edits get a new one.
environment_for() {
  local specification=$1 prefix
  prefix=$cache/env-$(sha256sum <"$specification" | cut -c1-12)
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$cache"
    (
      flock 9
      [[ -e $prefix/.complete ]] || create_environment "$specification" "$prefix"
    ) 9>"$prefix.lock" >&2 || return
  fi
  echo "$prefix"
}

create_environment() {
  local specification=$1 prefix=$2 installer
  if ! installer=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "Lockstep installs its compiler and libraries with micromamba, mamba or conda, and found none."
    echo "Install one (it needs no root): https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    return 1
  fi
  echo "Installing ${specification#"$root/"} into $prefix (once)..."
  rm -rf "$prefix"
  if ! "$installer" env create --yes --quiet --prefix "$prefix" --file "$specification" >"$prefix.log" 2>&1; then
    cat "$prefix.log"
    return 1
  fi
  touch "$prefix/.complete"
}

use_build_environment() {
  LOCKSTEP_ENV=$(environment_for "$root/environment.yml") || exit
  LOCKSTEP_MPI=${MPI_HOME:-$(environment_for "$root/tools/build/mpi-environment.yml")} || exit
  LOCKSTEP_PARQUET=$(environment_for "$root/tools/build/parquet-environment.yml") || exit
  export LOCKSTEP_ENV LOCKSTEP_MPI LOCKSTEP_PARQUET
}

use_python_environment() {
  LOCKSTEP_PYTHON=$(environment_for "$root/tools/build/python-environment.yml") || exit
  export LOCKSTEP_PYTHON
}

# conda's `bazel` wrapper splits arguments at spaces, so this calls the real binary.
run_bazel_in() {
  local workspace=$1 command=$2 install_base
  shift 2
  use_build_environment
  install_base=("$LOCKSTEP_ENV"/share/bazel/install/*/)
  (cd "$workspace" && JAVA_HOME=$LOCKSTEP_ENV/lib/jvm "$LOCKSTEP_ENV/bin/bazel-real" \
    --output_user_root="$cache/bazel" --install_base="${install_base[0]%/}" \
    "$command" --disk_cache="$cache/disk" "$@")
}

run_bazel() {
  [[ " $* " != *" --config=cuda "* ]] || use_cuda
  [[ " $* " != *" --config=simulated "* ]] || use_cuda_headers
  run_bazel_in "$root" "$@"
}

# Prints "simulated" when LOCKSTEP_CUDA says so, "cuda" when it is 1 or the machine has a GPU, else "cpu".
build_flavor() {
  if [[ ${LOCKSTEP_CUDA:-} == simulated ]]; then
    echo simulated
  elif [[ ${LOCKSTEP_CUDA:-} == 1 || (-z ${LOCKSTEP_CUDA:-} && -e /dev/nvidiactl) ]]; then
    echo cuda
  else
    echo cpu
  fi
}

refuse_simulated() {
  [[ $(build_flavor) == simulated ]] || return 0
  echo "The simulated device is only for tests, and is never packaged. Set LOCKSTEP_CUDA to 0 or 1." >&2
  exit 2
}
