"""Makes the libraries that a wheel's extension loads private to it.

A process has one library of each name, and looks a symbol up in other packages' libraries first.
NumPy may have loaded an older C++ library than Lockstep needs, and PyTorch another OpenMP. So the
libraries get new names, and so do the symbols that two copies must not share.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FILE_PREFIX, SYMBOL_PREFIX = "lockstep-", "lockstep_"
# These two keep state for a whole process, so all their symbols are renamed.
RUNTIMES = ("libstdc++.so", "libgomp.so", "libomp.so")
# NVIDIA's libraries load each other by name, and stay as they are.
NVIDIA = ("libcu", "libnccl", "libnv")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def is_elf(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(4) == b"\x7fELF"


def symbols(file: Path) -> dict[str, str]:
    """nm's letter for each dynamic symbol: U is undefined, A a version, and u unique."""
    lines = output_of("x86_64-conda-linux-gnu-nm", "--dynamic", "--portability", file).splitlines()
    return {line.split()[0].partition("@")[0]: line.split()[1] for line in lines}


def needed(file: Path) -> list[str]:
    return output_of("patchelf", "--print-needed", file).split()


def drop_mpi(extension: Path) -> None:
    """Loading MPI would let UCX take over the interpreter's signals and memory calls."""
    if used := [name for name in symbols(extension) if re.match("P?MPI_|ompi_", name)]:
        raise SystemExit(f"The extension must not call MPI, and refers to {used}.")
    for name in needed(extension):
        if name.startswith("libmpi"):
            output_of("patchelf", "--remove-needed", name, extension)


def loaded_by(roots: Iterable[Path], folders: list[Path]) -> dict[str, Path]:
    """The libraries in `folders` that the roots load, by each name that they are asked for."""
    found: dict[str, Path] = {}
    files = list(roots)
    for file in files:
        for name in needed(file):
            places = [folder / name for folder in folders if (folder / name).exists()]
            if places and name not in found and not name.startswith(NVIDIA):
                found[name] = places[0].resolve()
                files.append(found[name])
    return found


def make_private(tree: Path) -> None:
    extension, lib = tree / "_native.abi3.so", tree / "lib"
    parquet = lib / "parquet/liblockstep_parquet.so"
    drop_mpi(extension)
    private = loaded_by([extension, parquet], [lib, parquet.parent])
    new_names = {
        old: FILE_PREFIX + file.name.removeprefix(FILE_PREFIX) for old, file in private.items()
    }
    # The loader gives a whole process one definition of a unique symbol, whoever defines it.
    renamed = {
        name
        for file in set(private.values())
        for name, letter in symbols(file).items()
        if letter == "u" or (file.name.startswith(RUNTIMES) and letter not in "UAwv")
    }

    # A wheel holds no links, so each library is asked for by its one new name.
    for link in [file for file in lib.rglob("*") if file.is_symlink()]:
        if link.resolve() in private.values():
            link.unlink()
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN:$ORIGIN/..", parquet)

    def patch(file: Path) -> None:
        if own := sorted(renamed & symbols(file).keys()):
            with tempfile.NamedTemporaryFile("w") as table:
                table.writelines(f"{name} {SYMBOL_PREFIX}{name}\n" for name in own)
                table.flush()
                output_of("patchelf", "--rename-dynamic-symbols", table.name, file)
        changes = [
            (name, new_names[name]) for name in needed(file) if new_names.get(name, name) != name
        ]
        if changes:
            output_of(
                "patchelf",
                *(word for pair in changes for word in ("--replace-needed", *pair)),
                file,
            )
        if file in private.values() and not file.name.startswith(FILE_PREFIX):
            output_of("patchelf", "--set-soname", FILE_PREFIX + file.name, file)
            file.rename(file.with_name(FILE_PREFIX + file.name))

    files = [file for file in tree.rglob("*") if file.is_file() and not file.is_symlink()]
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                patch, [file for file in files if is_elf(file) and not file.name.startswith(NVIDIA)]
            )
        )
