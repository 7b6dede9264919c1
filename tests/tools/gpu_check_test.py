"""tools/gpu-check, in a bundle whose programs are shell scripts."""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / "tools"
sys.path.append(str(TOOLS / "check"))

from speed import judge  # noqa: E402

PASSES = "echo '[       OK ] A.Test (0 ms)'"


class GpuCheckTest(unittest.TestCase):
    def setUp(self):
        self.bundle = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a bundle")))
        shutil.copytree(TOOLS / "check", self.bundle / "tools/check")
        shutil.copy(TOOLS / "gpu-check", self.bundle / "tools")
        shutil.copy(TOOLS / "package/with-env", self.bundle)
        (self.bundle / "distributed-tests").write_text("tests/comm/comm_test\n")
        self.add("tests/comm/comm_test", PASSES)
        self.add("bin/compute-sanitizer", PASSES)
        # Without its packages, Python skips the benchmarks.
        self.add("bin/python3", f'exec "{sys.executable}" -S "$@"')
        self.add_lockstep("GPU 0         A GPU")

    def add(self, path, script):
        program = self.bundle / path
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)

    def add_lockstep(self, gpu):
        doctor = f"printf 'host h\\n  cuBLAS        13.1.0\\n  {gpu}\\n'"
        self.add("launcher/lockstep", f'if [ "$1" = doctor ]; then {doctor}; else "$5"; fi')

    def check(self, *arguments):
        command = [self.bundle / "tools/gpu-check", *arguments]
        done = subprocess.run(command, cwd=self.bundle, capture_output=True, text=True, check=False)
        self.report = json.loads((self.bundle / "gpu-check/report.json").read_text())
        self.parts = {part["name"]: part for part in self.report["parts"]}
        return done

    def test_names_the_machine_and_runs_each_back_end_and_sanitizer(self):
        done = self.check()
        self.assertEqual(done.returncode, 0, done.stdout)
        self.assertEqual(self.report["machine"], {"cuBLAS": "13.1.0", "GPU 0": "A GPU"})
        self.assertRegex(done.stdout, r"GPU 0 +A GPU")
        for name in (
            "comm",
            "comm, NCCL x 1",
            "comm, NCCL x 4",
            "comm, MPI x 2",
            "ops/rnn, racecheck",
        ):
            self.assertEqual(self.parts[name]["detail"], "1 passed")

    def test_a_part_that_fails_hangs_or_runs_nothing_does_not_stop_the_rest(self):
        self.add("tests/a/a_test", f"{PASSES}; exit 3")
        self.add("tests/b/b_test", "trap '' TERM; sleep 600")
        self.add("tests/c/c_test", "true")
        self.assertEqual(self.check("--seconds", "10").returncode, 1)
        failed = {name: p["detail"] for name, p in self.parts.items() if p["verdict"] == "FAILED"}
        self.assertEqual(sorted(failed), ["a", "b", "c"])
        self.assertIn("status 3", failed["a"])
        self.assertIn("hung", failed["b"])
        self.assertEqual(failed["c"], "no test ran")

    def test_fails_with_no_gpu_unless_the_cpu_is_asked_for(self):
        self.add_lockstep("GPU           not found")
        self.assertEqual(self.check().returncode, 1)
        self.assertEqual(list(self.parts), ["doctor", "a GPU"])
        self.assertEqual(self.check("--device", "cpu").returncode, 0)
        self.assertEqual(self.parts["comm, MPI x 4"]["verdict"], "ok")

    def test_targets_are_against_the_faster_variant_of_ddp(self):
        figures = {"Lockstep": 79, "PyTorch sparse": 5, "PyTorch dense": 10, "PyTorch graph": 78}
        figures |= {"launches": 11, "held_bytes": 5e9, "peak_bytes": 6.9e9}
        verdicts = [outcome.verdict for outcome in judge("click", figures)]
        self.assertEqual(verdicts, ["missed", "ok", "missed", "ok"])
