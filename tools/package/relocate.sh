# shellcheck shell=bash
# Sourced after environment.sh: puts programs in a folder that needs no conda environment, and can move.

: "${root:?}" "${cache:?}"

# copy_mpirun TREE: copies mpirun into TREE, with a wrapper that tells Open MPI where it now is.
copy_mpirun() {
  local tree=$1
  mkdir -p "$tree"/{bin,etc,share}
  cp -a "$LOCKSTEP_MPI"/bin/{prte,prted,prterun} "$tree/bin"
  install -D "$LOCKSTEP_MPI/bin/mpirun" "$tree/libexec/mpirun"
  install "$root/tools/package/mpirun" "$tree/bin"
  # Without this plug-in, PMIx warns at every start.
  install -D -t "$tree/lib/pmix" "$LOCKSTEP_MPI"/lib/pmix/*pcompress_zlib.so
  # UCX's transports, which it loads if the system has their libraries. MPI is given no GPU memory.
  install -D -t "$tree/lib/ucx" "$LOCKSTEP_MPI"/lib/ucx/libuct_{cma,ib,ib_efa,ib_mlx5,rdmacm}.so.0
  cp -rL "$LOCKSTEP_MPI"/etc/ucx "$tree/etc"
  cp -rL "$LOCKSTEP_MPI"/etc/{openmpi,pmix,prte}*.conf "$tree/etc"
  # mpirun opens this host file, which names no host, whenever it places ranks in sequence.
  cp -L "$LOCKSTEP_MPI/etc/prte-default-hostfile" "$tree/etc"
  cp -rL "$LOCKSTEP_MPI"/share/{openmpi,pmix,prte} "$tree/share"
  copy_libraries "$tree" "$LOCKSTEP_MPI"/bin/{mpirun,prte,prted}
}

# copy_cudnn_parts TREE: copies the libraries that cuDNN loads on first use, which ldd omits.
copy_cudnn_parts() {
  local library
  realpath "$CUDA_HOME"/lib/lib{cudnn_*,nvrtc,nvrtc-builtins}.so.* | sort -u |
    while read -r library; do copy_library "$1" "$library"; done
  copy_libraries "$1" "$CUDA_HOME/lib/libcudnn_graph.so"
}

# copy_parquet TREE LIBRARY: copies the Parquet reader and what it loads into TREE/lib/parquet, where no
# program links them. Call it after relocate: a library that TREE/lib has already is used from there.
# The others get new names, or a program that has loaded the system's OpenSSL or curl could not load these.
copy_parquet() {
  local tree=$1 folder=$1/lib/parquet library name copies=() renames=()
  copy_stripped "$2" "$folder/${2##*/}"
  while read -r library; do
    name=${library##*/}
    if [[ -e $tree/lib/$name ]]; then
      ln -s "../$name" "$folder"
    else
      install "$library" "$folder/lockstep-$name"
      copies+=("lockstep-$name") renames+=(--replace-needed "$name" "lockstep-$name")
    fi
  done < <(private_libraries "$2")
  for name in "${2##*/}" "${copies[@]}"; do
    "$LOCKSTEP_ENV/bin/patchelf" "${renames[@]}" "$folder/$name"
    "$LOCKSTEP_ENV/bin/patchelf" --set-soname "$name" "$folder/$name"
  done
  "$LOCKSTEP_ENV/bin/patchelf" --force-rpath --set-rpath \$ORIGIN "$folder/${2##*/}"
}

# Whether a file or folder would be gone with the environments. A caller that wants one of them used
# where it is names it in `left_in_place`.
is_private() { [[ $1 == "$cache"/env-* && (-z ${left_in_place:-} || $1 != "$left_in_place"/*) ]]; }

# Prints the libraries that the programs load from the environments. rdma-core must stay the system's,
# or its providers do not load and NCCL silently uses TCP.
private_libraries() {
  local library
  ldd "$@" | awk -F ' => | \\(0x' 'NF == 3 { print $2 }' | sort -u |
    grep -vE '/lib(ibverbs|rdmacm|efa|mlx5|fabric)\.so[^/]*$' |
    while read -r library; do
      if is_private "$library"; then echo "$library"; fi
    done
}

# copy_libraries TREE PROGRAM...: copies those libraries into TREE.
copy_libraries() {
  local library
  private_libraries "${@:2}" | while read -r library; do copy_library "$1" "$library"; done
}

copy_library() {
  local tree=$1 library=$2 soname
  mkdir -p "$tree/lib"
  cp -L --remove-destination "$library" "$tree/lib"
  # What links to a library asks for it by its soname, and conda's libgomp.so.1 is libomp.so.
  soname=$("$LOCKSTEP_ENV/bin/patchelf" --print-soname "$library")
  [[ $soname == "${library##*/}" ]] || ln -sf "${library##*/}" "$tree/lib/$soname"
}

# Cuts the ties of the copied Open MPI to conda's rdma-core.
leave_rdma_to_system() {
  local tree=$1 package=$root/tools/package library
  "$LOCKSTEP_ENV/bin/x86_64-conda-linux-gnu-gcc" -shared -fPIC -O2 -nostdlib "$package/no_fabric.c" \
    -Wl,--version-script="$package/no_fabric.map",-soname,libno_fabric.so.1 -o "$tree/lib/libno_fabric.so.1"
  for library in "$tree"/lib/lib{mpi,open-pal}.so.*; do
    "$LOCKSTEP_ENV/bin/patchelf" --replace-needed libfabric.so.1 libno_fabric.so.1 "$library"
    "$LOCKSTEP_ENV/bin/patchelf" "$library" --rename-dynamic-symbols \
      <(grep -oE 'lockstep_fi_\w+' "$package/no_fabric.map" | sed -E 's/lockstep_(.*)/\1 &/')
  done
  # UCX retries a module that fails to load from a folder that is compiled in. The length must stay.
  LC_ALL=C sed -i -E 's|/env-([0-9a-f]{12}/lib/ucx)|/not-\1|g' "$tree/lib/libucs.so.0"
}

# relocate TREE PROGRAM...: makes stripped copies of programs in TREE find their libraries there.
# The folders of a site's MPI and CUDA stay on their search path.
relocate() {
  local tree=$1 program folder kept
  copy_libraries "$tree" "${@:2}"
  "$LOCKSTEP_ENV/bin/x86_64-conda-linux-gnu-strip" --strip-debug "$tree"/lib/lib{stdc++,gfortran,gcc_s}.so.*
  [[ -n ${MPI_HOME:-} ]] || leave_rdma_to_system "$tree"
  for program in "${@:2}"; do
    kept=\$ORIGIN/$(realpath --relative-to="$(dirname "$program")" "$tree/lib")
    while read -r folder; do
      if [[ $folder == /* ]] && ! is_private "$folder"; then kept+=:$folder; fi
    done < <("$LOCKSTEP_ENV/bin/patchelf" --print-rpath "$program" | tr : '\n')
    "$LOCKSTEP_ENV/bin/patchelf" --force-rpath --set-rpath "$kept" "$program"
  done
}

copy_stripped() {
  mkdir -p "$(dirname "$2")"
  "$LOCKSTEP_ENV/bin/x86_64-conda-linux-gnu-strip" -o "$2" "$1"
}

# copy_command TREE PROGRAM...: copies Bazel's build of the command into TREE with all that it loads,
# and relocates it together with the programs that are there already.
copy_command() {
  local tree=$1
  copy_stripped "$root/bazel-bin/launcher/lockstep" "$tree/bin/lockstep"
  [[ -n ${MPI_HOME:-} ]] || copy_mpirun "$tree"
  [[ $(build_flavor) != cuda || $CUDA_HOME != "$cache"/env-* ]] || copy_cudnn_parts "$tree"
  relocate "$tree" "$tree/bin/lockstep" "${@:2}"
  copy_parquet "$tree" "$root/bazel-bin/runtime/ingest/arrow/libparquet/liblockstep_parquet.so"
}
