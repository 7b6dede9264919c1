"""The build backend through which `pip install` calls tools/wheel."""

import os
import subprocess
import sys
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip would find this out only after the build.
    if sys.version_info < (3, 12):
        raise SystemExit("Lockstep's Python package needs Python 3.12 or later.")
    # pip's isolation would hide the build environment's own Python packages.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    has_been_built = Path("bazel-bin").exists()
    try:
        printed = subprocess.check_output(
            ["tools/wheel", wheel_directory], env=environment, text=True
        )
    except subprocess.CalledProcessError:
        raise SystemExit("Lockstep's build failed, for the reason above.") from None
    finally:
        # pip deletes its clone, which would leave a server and its files. The disk cache stays.
        if not has_been_built and Path("bazel-bin").exists():
            subprocess.run(
                ["tools/with-env", "bazel", "clean", "--expunge"], env=environment, check=False
            )
    return Path(printed.strip()).name
