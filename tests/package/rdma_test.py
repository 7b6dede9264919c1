"""An installation leaves InfiniBand's libraries to the system. These need Debian's rdma-core."""

import re
import shlex
from pathlib import Path

from installed import BUILD_FLAGS, PREFIX, WORK, InstalledTest

TREE = PREFIX / "lib/lockstep"
SYSTEM = Path("/usr/lib/x86_64-linux-gnu")
RDMA_LIBRARY = r"lib(?:ibverbs|rdmacm|mlx[45]|efa|ibumad|ibmad|fabric)[.-]"
# Makes Open MPI start its networks, as it does on several hosts, and keeps TCP on loopback.
EVERY_NETWORK = "OMPI_MCA_pml=^monitoring OMPI_MCA_btl=^tcp UCX_NET_DEVICES=lo"

# Opens libibverbs as NCCL does, and a provider as libibverbs does.
BESIDE_LOCKSTEP = """
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include "runtime/lockstep.h"
int main(int, char** argv) {
  return lockstep::Main([&](const lockstep::World&) {
    if (!dlopen("libibverbs.so.1", RTLD_NOW) || !dlopen(argv[1], RTLD_NOW))
      throw lockstep::Failure(dlerror());
    if (dlsym(RTLD_DEFAULT, "fi_getinfo")) throw lockstep::Failure("libfabric is shadowed");
    std::cout << std::ifstream("/proc/self/maps").rdbuf();
  });
}
"""
MADE_UP_ADAPTER = """
mount -t tmpfs none /sys/class
port=/sys/class/infiniband/mlx5_77/ports/1
mkdir -p $port; echo '4: ACTIVE' >$port/state; echo InfiniBand >$port/link_layer
"""
NO_RDMA_CORE = f"""
for name in ibverbs rdmacm mlx5 efa; do mount --bind /dev/null {SYSTEM}/lib$name.so.1; done
"""


class RdmaTest(InstalledTest):
    def with_mounts(self, script):
        return self.shell(f"unshare --mount bash -euc {shlex.quote(script)}")

    def test_no_installation_holds_such_a_library(self):
        for prefix in (PREFIX, WORK / "unpacked"):
            names = [file.name for file in prefix.rglob("lib*")]
            self.assertIn("libmpi.so.40", names)
            self.assertEqual([name for name in names if re.match(RDMA_LIBRARY, name)], [])

    def test_the_systems_provider_and_ucxs_modules_load_beside_lockstep(self):
        (provider,) = SYSTEM.glob("libibverbs/libmlx5-rdmav*.so")
        (self.folder / "beside.cc").write_text(BESIDE_LOCKSTEP)
        self.shell(f"c++ -std=c++20 beside.cc {BUILD_FLAGS}")
        maps = self.shell(f"{EVERY_NETWORK} lockstep run -n 1 -- ./a.out {provider}").stdout
        self.assertEqual(set(re.findall(rf"(/\S*)/{RDMA_LIBRARY}", maps)), {str(SYSTEM)})
        modules = set(re.findall(rf"{TREE}/lib/ucx/libuct_(\w+)", maps))
        self.assertEqual(modules, {"cma", "ib", "ib_efa", "ib_mlx5", "rdmacm"})
        self.shell(f"LD_PRELOAD={provider} lockstep --version")

    def test_ucx_looks_for_no_module_in_the_build_environment(self):
        folder = re.search(rb"/env-[0-9a-f]+/lib/ucx", (TREE / "lib/libucs.so.0").read_bytes())
        self.assertIsNone(folder)

    def test_ranks_sum_through_ucx(self):
        ucx = "OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any"
        report = self.shell(f"{ucx} UCX_TLS=self,sm lockstep doctor -n 2").stdout
        self.assertIn("all-reduce: ok", report)

    def test_a_host_without_rdma_core_runs_in_silence(self):
        finished = self.with_mounts(f"{NO_RDMA_CORE} {EVERY_NETWORK} lockstep doctor -n 2")
        self.assertIn("all-reduce: ok", finished.stdout)
        self.assertEqual(finished.stderr, "")

    def test_doctor_warns_of_an_adapter_that_is_out_of_reach(self):
        for mounts, advice in {"": "Install its provider", NO_RDMA_CORE: "rdma-core"}.items():
            report = self.with_mounts(f"{MADE_UP_ADAPTER}{mounts}lockstep doctor").stdout
            self.assertRegex(report, "RDMA ports +InfiniBand mlx5_77:1\n  MPI network +TCP\n")
            self.assertRegex(report, f"\nwarning: MPI cannot use this host's InfiniBand.*{advice}")
