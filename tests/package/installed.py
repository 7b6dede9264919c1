"""What tools/test-package has prepared, and a scratch folder to use it from."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = Path(os.environ["LOCKSTEP_PACKAGES"])
PREFIX = WORK / "prefix"
BUILD_FLAGS = "$(pkg-config --cflags --libs lockstep)"


class InstalledTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def shell(self, command, path=f"{PREFIX}/lib/lockstep/bin:/usr/bin:/bin:{WORK}/tools/bin"):
        variables = {"PATH": path, "PKG_CONFIG_PATH": str(PREFIX / "lib/pkgconfig")}
        finished = subprocess.run(
            ["bash", "-euc", command],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        self.assertEqual(finished.returncode, 0, f"{command}\n{finished.stdout}{finished.stderr}")
        return finished
