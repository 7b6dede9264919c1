"""The choice of a CUDA toolkit, on a machine whose driver, toolkit and installer are scripts."""

import subprocess
import tempfile
import unittest
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / "tools"
HEADERS = "cuda_runtime_api nvtx3/nvToolsExt cublas_v2 cusolverDn cusparse cudnn nccl"
LIBRARIES = "cudart.so cublas.so cusolver.so cusparse.so cudnn.so cudnn.so.9 nccl.so"
ARCHITECTURES = {"12": "50 60 70 75 80 86 90 100 120", "13": "75 80 86 90 100 110 120"}


def write(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


class CudaChoiceTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.site = self.folder / "the site's"
        for version in ("12.9", "13.1"):
            self.add_toolkit(self.folder / f"cuda{version[:2]}-environment.yml", version)
        write(self.folder / "bin/micromamba", f'cp -r "{self.folder}/${{8##*/}}" "$6"')
        write(self.folder / "bin/nvidia-smi", "echo 'NVIDIA-SMI has failed'; exit 9")

    def add_toolkit(self, home, version):
        codes = f"printf 'sm_%s\\n' {ARCHITECTURES[version[:2]]}"
        release = f"echo 'Cuda compilation tools, release {version}, V{version}.1'"
        write(home / "bin/nvcc", f'if [ "$1" = --version ]; then {release}; else {codes}; fi')
        (home / "version").write_text(f"{'site' if home == self.site else 'conda'} {version}")
        for name in HEADERS.split():
            write(home / f"include/{name}.h")
        for name in LIBRARIES.split():
            write(home / f"lib64/lib{name}")

    def add_gpus(self, driver, *capabilities):
        drivers = " ".join([driver] * len(capabilities))
        answer = f'case "$*" in *driver*) set {drivers};; *) set {" ".join(capabilities)};; esac'
        write(self.folder / "bin/nvidia-smi", f"{answer}; printf '%s\\n' \"$@\"")

    def run_script(self, script, **variables):
        variables |= {"PATH": f"{self.folder}/bin:/usr/bin:/bin", "HOME": str(self.folder)}
        return subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script, TOOLS],
            env=variables | {"CUDA_HOME": str(self.site)},
            capture_output=True,
            text=True,
            check=False,
        )

    def choice(self, call="use_cuda", **variables):
        report = 'echo "$(cat "$CUDA_HOME/version"): $(printenv LOCKSTEP_CUDA_ARCHS)"'
        done = self.run_script(f'source "$0/build/environment.sh"; {call}; {report}', **variables)
        self.said = done.stderr
        return done.stdout.strip() if done.returncode == 0 else "refused"

    def test_with_no_toolkit_the_driver_and_the_gpus_decide(self):
        for gpus, expected in {
            ("580.65.06", "9.0", "9.0"): "conda 13.1: 90",
            ("610.1", "12.0", "7.5"): "conda 13.1: 75 120",
            ("575.57.08", "9.0"): "conda 12.9: 90",
            ("525.60.13", "8.6"): "conda 12.9: 86",
            ("580.65.06", "8.0", "7.0"): "conda 12.9: 70 80",
        }.items():
            self.add_gpus(*gpus)
            self.assertEqual(self.choice(), expected)
            self.assertIn("has no nvcc", self.said)

    def test_with_no_driver_it_builds_for_the_most_drivers(self):
        self.assertEqual(self.choice(), "conda 12.9: 80 90")

    def test_a_usable_toolkit_is_taken_and_nothing_is_installed(self):
        self.add_toolkit(self.site, "13.0")
        self.assertEqual(self.choice(), "site 13.0: 80 90")
        self.add_toolkit(self.site, "12.8")
        for driver in ("535.1", "580.1"):
            self.add_gpus(driver, "8.6")
            self.assertEqual((self.choice(), self.said), ("site 12.8: 86", ""))
        self.assertFalse((self.folder / ".cache").exists())

    def test_a_toolkit_that_lacks_a_part_is_passed_over(self):
        self.add_gpus("580.1", "9.0")
        for part, cause in {
            "include/nccl.h": "has no nccl.h",
            "lib64/libcudnn.so": "has no libcudnn.so",
            "lib64/libcudnn.so.9": "other than 9",
        }.items():
            self.add_toolkit(self.site, "13.0")
            (self.site / part).unlink()
            self.assertEqual(self.choice(), "conda 13.1: 90")
            self.assertIn(cause, self.said)

    def test_a_toolkit_of_the_wrong_version_is_passed_over(self):
        for version, gpus, expected, cause in [
            ("13.0", ("570.1", "9.0"), "conda 12.9: 90", "too new for the driver"),
            ("13.0", ("580.1", "7.0"), "conda 12.9: 70", "cannot compile for sm_70"),
            ("12.4", ("580.1", "9.0"), "conda 13.1: 90", "needs 12.8"),
        ]:
            self.add_toolkit(self.site, version)
            self.add_gpus(*gpus)
            self.assertEqual(self.choice(), expected)
            self.assertIn(cause, self.said)

    def test_variables_force_the_choice(self):
        self.add_toolkit(self.site, "12.8")
        self.add_gpus("535.1", "8.0")
        self.assertEqual(self.choice(LOCKSTEP_CUDA_VERSION="13"), "conda 13.1: 80")
        self.assertEqual(self.choice(LOCKSTEP_CUDA_ARCHS="70 90a"), "site 12.8: 70 90a")

    def test_an_archive_is_also_for_the_common_architectures(self):
        self.add_gpus("580.1", "8.6")
        self.assertEqual(
            self.choice("use_cuda_for_other_machines; use_cuda"), "conda 13.1: 80 86 90"
        )

    def test_what_cannot_work_is_refused_with_its_cause(self):
        for gpus, variables, cause in [
            (("470.82.01", "8.0"), {}, "470.82.01, and Lockstep needs 525"),
            (("580.1", "15.0"), {}, "cannot compile for sm_150"),
            (("580.1", "7.0"), {"LOCKSTEP_CUDA_VERSION": "13"}, "cannot compile for sm_70"),
            (("580.1", "9.0"), {"LOCKSTEP_CUDA_VERSION": "11"}, "must be 12 or 13"),
            (("580.1", "9.0"), {"LOCKSTEP_CUDA_ARCHS": "8.0"}, "a list such as"),
        ]:
            self.add_gpus(*gpus)
            self.assertEqual(self.choice(**variables), "refused")
            self.assertIn(cause, self.said)

    def test_the_simulated_device_needs_only_headers(self):
        self.add_gpus("470.1", "3.5")
        self.assertEqual(self.choice("use_cuda_headers"), "conda 13.1:")
        self.add_toolkit(self.site, "13.0")
        for part in ("bin/nvcc", "lib64/libcudart.so"):
            (self.site / part).unlink()
        self.assertEqual(self.choice("use_cuda_headers"), "site 13.0:")

    def test_the_simulated_device_is_never_packaged(self):
        for tool in ("install", "release", "bundle"):
            done = self.run_script(f'"$0/{tool}" "$HOME/out"', LOCKSTEP_CUDA="simulated")
            self.assertEqual(done.returncode, 2)
            self.assertIn("only for tests", done.stderr)
            self.assertFalse((self.folder / "out").exists())
