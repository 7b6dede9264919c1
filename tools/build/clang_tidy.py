"""Runs clang-tidy on one combined file for each folder, since headers take most of its time.

A folder that passed is skipped until it, a header that it includes or the configuration changes.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ENVIRONMENT = Path(os.environ["LOCKSTEP_ENV"])
PYTHON = Path(os.environ["LOCKSTEP_PYTHON"])
CUDA_HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
NVIDIA_FOLDERS = ("cuda", "cudnn", "cusolver", "cusparse", "nccl", "nvidia")
TARGET = "x86_64-conda-linux-gnu"
INCLUDED_FOLDERS = (Path(), Path("ops/plugin/include"), Path("tests/simulator/include"))

FLAGS = [
    "-std=c++20",
    "-fopenmp",
    *(f"-I{folder}" for folder in INCLUDED_FOLDERS),
    "-DOMPI_SKIP_MPICXX",
    f"--target={TARGET}",
    f"--sysroot={ENVIRONMENT / TARGET / 'sysroot'}",
    f"--gcc-toolchain={ENVIRONMENT}",
    f"-isystem{ENVIRONMENT / 'include'}",
    f"-isystem{Path(os.environ['LOCKSTEP_MPI'], 'include')}",
    f"-isystem{Path(os.environ['LOCKSTEP_PARQUET'], 'include')}",
    f"-isystem{PYTHON / 'include/python3.12'}",
    f"-isystem{PYTHON / 'lib/python3.12/site-packages/nanobind/include'}",
    f"-isystem{CUDA_HEADERS}",
    f"-isystem{CUDA_HEADERS.parent / 'targets/x86_64-linux/include'}",
]


def is_kernel_file(file: Path) -> bool:
    return file.name.endswith("_kernels.h")


def with_headers(unit: list[Path]) -> list[Path]:
    found = list(unit)
    for file in found:
        names = re.findall(r'^#include ["<](.*)[">]', file.read_text(), re.MULTILINE)
        for header in (folder / name for name in names for folder in INCLUDED_FOLDERS):
            if header.is_file() and header not in found:
                found.append(header)
    return found


def combined_units(files: list[Path]) -> list[list[Path]]:
    units: dict[tuple[Path, bool], list[Path]] = defaultdict(list)
    for file in files:
        is_for_nvidia = file.parent.name in NVIDIA_FOLDERS or "simulator" in file.parts
        needs_cuda = is_for_nvidia and not file.name.startswith("without_")
        if is_kernel_file(file):
            units[Path(), True].append(file)
        elif file.suffix == ".cc" and (CUDA_HEADERS.exists() or not needs_cuda):
            # Programs each have a main, and the two builds define some of the same functions.
            is_program = file.parent.name in ("bench", "docs", "examples", "fuzz", "tests", "v1")
            units[file if is_program else file.parent, needs_cuda].append(file)
    return sorted(units.values(), key=len, reverse=True)


def passes(unit: list[Path], cache: Path) -> bool:
    flags = [*FLAGS, "-DLOCKSTEP_TARGET=baseline"] if is_kernel_file(unit[0]) else FLAGS
    digest = hashlib.sha256(repr((flags, sys.executable, unit)).encode())
    for file in [*with_headers(unit), Path(".clang-tidy")]:
        digest.update(file.read_bytes())
    receipt = cache / digest.hexdigest()
    if receipt.exists():
        return True

    with tempfile.NamedTemporaryFile("w", suffix=".cc") as combined:
        combined.writelines(f'#include "{file}"  // NOLINT\n' for file in unit)
        combined.flush()
        command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", combined.name, "--"]
        result = subprocess.run(command + flags, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, result.stderr, flush=True)
        return False
    receipt.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        units = combined_units(arguments.files)
        results = list(pool.map(lambda unit: passes(unit, arguments.cache), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
