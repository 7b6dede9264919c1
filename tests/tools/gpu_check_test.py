"""tools/gpu-check, in a bundle whose programs are shell scripts."""

import fnmatch
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / "tools"
sys.path.append(str(TOOLS / "check"))

import suites  # noqa: E402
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
        self.add(
            "launcher/lockstep", f'if [ "$1" = doctor ]; then {doctor}; else RANKS=$3 "$5"; fi'
        )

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
            "comm, NCCL x 2",
            "comm, NCCL x 4",
            "comm, MPI x 2",
            "ops/rnn, memcheck",
            "ops/loss, racecheck",
        ):
            self.assertEqual(self.parts[name]["detail"], "1 passed")

    def add_recorder(self, path, variables):
        """Each run adds a line to the file `runs` when it starts, and another when it ends."""
        self.add(path, f'echo "{variables}" >>runs; sleep 0.1; echo end >>runs; {PASSES}')

    def runs(self):
        lines = (self.bundle / "runs").read_text().splitlines()
        (self.bundle / "runs").unlink()
        return lines

    def test_nccl_runs_after_the_lone_suites_with_the_gpu_to_itself(self):
        (self.bundle / "distributed-tests").write_text("tests/a/a_test tests/comm/comm_test")
        for suite in ("a", "comm", "ops/tensor"):
            self.add_recorder(suites.program_of(suite), f"{suite} $LOCKSTEP_TEST_BACKEND")
        self.assertEqual(self.check().returncode, 0)
        self.assertEqual(list(self.parts)[1:5], ["ops/tensor", "comm", "a", "comm, NCCL x 2"])
        running, nccl_runs = 0, 0
        lines = self.runs()
        for line, following in itertools.pairwise(lines):
            running += -1 if line == "end" else 1
            if line.endswith("nccl"):
                self.assertEqual((running, following), (1, "end"))
                nccl_runs += 1
        self.assertEqual(nccl_runs, 5)

    def test_ranks_share_only_when_they_outnumber_the_gpus(self):
        self.add_recorder(
            "tests/comm/comm_test", "$LOCKSTEP_TEST_BACKEND $RANKS $LOCKSTEP_SHARE_GPU"
        )
        for gpus, expected in {
            1: {"2 1", "4 1"},
            2: {"2 0", "4 1"},
            8: {"2 0", "4 0", "8 0"},
        }.items():
            self.add_lockstep("\\n  ".join(f"GPU {i}         A GPU" for i in range(gpus)))
            self.assertEqual(self.check().returncode, 0)
            self.assertEqual({run[5:] for run in self.runs() if run.startswith("nccl")}, expected)

    def test_only_memcheck_runs_without_the_pool(self):
        self.add_recorder("bin/compute-sanitizer", "$3 $LOCKSTEP_MEMORY_POOL")
        self.check()
        self.assertEqual(set(self.runs()), {"--tool=memcheck 0", "--tool=racecheck ", "end"})

    def test_further_tests_may_run_out_of_time_but_not_fail(self):
        rest = 'case "$GTEST_FILTER" in -*) {};; esac; ' + PASSES
        self.add("tests/recovery/recovery_test", rest.format("sleep 1"))
        self.assertEqual(self.check("--seconds", "12").returncode, 0)
        self.assertEqual(self.parts["recovery"]["verdict"], "ok")
        self.assertEqual(self.parts["recovery, the rest"]["verdict"], "skipped")
        self.add("tests/recovery/recovery_test", rest.format("exit 1"))
        self.assertEqual(self.check().returncode, 1)
        self.assertEqual(self.parts["recovery, the rest"]["verdict"], "FAILED")

    def test_every_filter_names_a_test(self):
        tables = [
            suites.COMMAND_SUITES,
            *suites.ON_A_SHARED_GPU.values(),
            *suites.SANITIZED.values(),
        ]
        for suite, patterns in (row for table in tables for row in table.items()):
            sources = "".join(map(Path.read_text, (TOOLS.parent / "tests" / suite).glob("*.cc")))
            tests = [".".join(name) for name in re.findall(r"TEST\w*\((\w+),\s+(\w+)", sources)]
            for pattern in patterns.split(":"):
                self.assertTrue(fnmatch.filter(tests, pattern), f"{suite}: {pattern}")

    def test_a_part_that_fails_hangs_or_runs_nothing_does_not_stop_the_rest(self):
        self.add("tests/a/a_test", f"{PASSES}; exit 3")
        self.add("tests/b/b_test", "trap '' TERM; sleep 600")
        self.add("tests/c/c_test", "true")
        self.assertEqual(self.check("--seconds", "20").returncode, 1)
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
