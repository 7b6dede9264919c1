"""What tools/test-cuda-setup checks in an installation that holds NVIDIA's libraries."""

import json
import os
import re
from pathlib import Path

from installed import PREFIX, ROOT, InstalledTest

TREE = PREFIX / "lib/lockstep"
CUDA = os.environ["EXPECTED_CUDA"]
# Loads what cuDNN would load on first use. NVRTC loads its built-in functions when it compiles.
LOADS_ON_DEMAND = f"""
import ctypes, pathlib
cudnn = ctypes.CDLL("{TREE}/lib/libcudnn.so.9")
for part in ("Graph", "Ops", "Cnn", "Adv"):
    assert getattr(cudnn, f"cudnn{{part}}VersionCheck")() == 0, part
for part in ("engines_precompiled", "engines_runtime_compiled", "heuristic"):
    ctypes.CDLL(f"{TREE}/lib/libcudnn_{{part}}.so.9")
nvrtc, program = ctypes.CDLL("{TREE}/lib/libnvrtc.so.{CUDA}"), ctypes.c_void_p()
nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void k() {{}}", None, 0, None, None)
assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0
print(pathlib.Path("/proc/self/maps").read_text())
"""


class CudaInstallationTest(InstalledTest):
    def expect_own_libraries(self, listing, expected):
        paths = set(re.findall(r"/\S*/lib(?:cu(?!da\.)|nccl|nvJit|nvrtc)[^\s/]*", listing))
        self.assertEqual({Path(path).resolve().parent for path in paths}, {TREE / "lib"})
        self.assertLessEqual(expected, {Path(path).name.split(".")[0] for path in paths})

    def test_doctor_finds_every_library(self):
        report = self.shell("lockstep doctor").stdout
        print(report)
        self.assertRegex(report, rf"\n  CUDA runtime +{CUDA}\.")
        for name in ("cuBLAS", "cuDNN", "cuSOLVER", "cuSPARSE", "NCCL"):
            self.assertRegex(report, rf"\n  {name} +[1-9]\d*\.\d+\.\d+\n")
        self.assertIn("\nall-reduce: ok", report)

    def test_the_command_and_the_library_load_the_installed_libraries(self):
        for program in ("bin/lockstep", "lib/liblockstep.so.0"):
            listing = self.shell(f"ldd {TREE / program}").stdout
            self.expect_own_libraries(listing, {"libcudart", "libnccl", "libnvJitLink"})

    def test_cudnn_finds_what_it_loads_on_demand(self):
        (self.folder / "load.py").write_text(LOADS_ON_DEMAND)
        listing = self.shell("python3 load.py").stdout
        self.expect_own_libraries(listing, {"libcudnn_adv", "libcudnn_cnn", "libnvrtc-builtins"})

    def test_a_program_links_and_trains(self):
        flags = f"-isystem {TREE}/include -L{TREE}/lib -Wl,-rpath,{TREE}/lib -llockstep"
        self.shell(f"c++ -std=c++20 {ROOT}/examples/own_model.cc {flags}")
        self.assertGreater(
            json.loads(self.shell("lockstep run -n 2 -- ./a.out").stdout)["auc"], 0.99
        )
