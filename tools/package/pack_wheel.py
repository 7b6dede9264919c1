"""For tools/wheel: turns a folder that holds the relocated package into a wheel."""

import os
import sys
import tomllib
from pathlib import Path

from private_libraries import make_private, output_of

ROOT = Path(__file__).resolve().parents[2]


def main(work: Path, flavor: str, destination: Path) -> None:
    tree = work.resolve() / "lockstep"
    make_private(tree)
    version = output_of(tree / "bin/lockstep", "--version").split()[1]
    has_cuda, has_mpirun = flavor == "cuda", (tree / "bin/mpirun").exists()
    (tree / "_version.py").write_text(f"__version__ = {version!r}\nhas_cuda = {has_cuda}\n")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    # A site's MPI or NVIDIA's driver is beyond what manylinux promises.
    platform = "linux" if has_cuda or os.environ.get("MPI_HOME") else "manylinux_2_28"
    scripts = {
        name: entry for name, entry in project["scripts"].items() if name != "mpirun" or has_mpirun
    }
    files = {
        "METADATA": [
            "Metadata-Version: 2.1",
            f"Name: {project['name']}",
            f"Version: {version}",
            f"Summary: {project['description']}",
            f"Requires-Python: {project['requires-python']}",
            *(f"Requires-Dist: {dependency}" for dependency in project["dependencies"]),
        ],
        "WHEEL": [
            "Wheel-Version: 1.0",
            "Root-Is-Purelib: false",
            f"Tag: cp312-abi3-{platform}_x86_64",
        ],
        "entry_points.txt": [
            "[console_scripts]",
            *(f"{name} = {entry}" for name, entry in scripts.items()),
        ],
    }
    (information := work / f"lockstep-{version}.dist-info").mkdir()
    for name, lines in files.items():
        (information / name).write_text("".join(f"{line}\n" for line in lines))
    output_of(sys.executable, "-I", "-m", "wheel", "pack", work, "--dest-dir", destination)
    print(destination / f"lockstep-{version}-cp312-abi3-{platform}_x86_64.whl")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
