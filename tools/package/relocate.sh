# shellcheck shell=bash
# Sourced after environment.sh: puts programs in a folder that needs no conda environment, and can move.

: "${root:?}" "${cache:?}"

# copy_mpirun TREE: with a wrapper that tells Open MPI where it now is.
copy_mpirun() {
  local tree=$1
  mkdir -p "$tree"/{bin,etc,share}
  cp -a "$LOCKSTEP_MPI"/bin/{prte,prted,prterun} "$tree/bin"
  install -D "$LOCKSTEP_MPI/bin/mpirun" "$tree/libexec/mpirun"
  install "$root/tools/package/mpirun" "$tree/bin"
  # Without this plug-in, PMIx warns at every start.
  install -D -t "$tree/lib/pmix" "$LOCKSTEP_MPI"/lib/pmix/*pcompress_zlib.so
  cp -rL "$LOCKSTEP_MPI"/etc/{openmpi,pmix,prte}*.conf "$tree/etc"
  cp -rL "$LOCKSTEP_MPI"/share/{openmpi,pmix,prte} "$tree/share"
  copy_libraries "$tree" "$LOCKSTEP_MPI"/bin/{mpirun,prte,prted}
}

# copy_libraries TREE PROGRAM...: those that they load from the environments.
copy_libraries() {
  local tree=$1 library soname
  mkdir -p "$tree/lib"
  ldd "${@:2}" | awk -F ' => | \\(0x' -v prefix="$cache/env-" 'index($2, prefix) == 1 { print $2 }' | sort -u |
    while read -r library; do
      cp -L --remove-destination "$library" "$tree/lib"
      # What links to a library asks for it by its soname, and conda's libgomp.so.1 is libomp.so.
      soname=$("$LOCKSTEP_ENV/bin/patchelf" --print-soname "$library")
      [[ $soname == "${library##*/}" ]] || ln -sf "${library##*/}" "$tree/lib/$soname"
    done
}

# relocate TREE PROGRAM...: for stripped copies inside TREE. Of the folders that they search for
# libraries, those of a site's MPI and CUDA stay.
relocate() {
  local tree=$1 program own site
  copy_libraries "$tree" "${@:2}"
  "$LOCKSTEP_ENV/bin/x86_64-conda-linux-gnu-strip" --strip-debug "$tree"/lib/lib{stdc++,gfortran,gcc_s}.so.*
  for program in "${@:2}"; do
    own=$(realpath --relative-to="$(dirname "$program")" "$tree/lib")
    site=$("$LOCKSTEP_ENV/bin/patchelf" --print-rpath "$program" |
      awk -v RS='[:\n]' -v prefix="$cache/env-" '/^\// && index($0, prefix) != 1 { printf ":%s", $0 }')
    "$LOCKSTEP_ENV/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN/$own$site" "$program"
  done
}

copy_stripped() {
  mkdir -p "$(dirname "$2")"
  "$LOCKSTEP_ENV/bin/x86_64-conda-linux-gnu-strip" -o "$2" "$1"
}
