"""Runs Lockstep or a peer on a workload, and reads their figures."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
LIBRARY, HAND_TUNED, PLAIN = "Library", "Hand-tuned", "Plain DDP"


def with_compiled(*variants: str) -> list[str]:
    return [variant + suffix for variant in variants for suffix in ("", "-compiled")]


TORCHREC = with_compiled("torchrec")


def markdown(rows: list[list[str]]) -> str:
    """A table whose headings are the first row."""
    headings, *lines = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([headings, "|---" * len(rows[0]) + "|", *lines])


def records(job: Path, event: str) -> list[dict[str, Any]]:
    lines = (job.parent / "run/metrics.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if record["event"] == event]


@dataclass(frozen=True)
class Setup:
    lockstep: Path
    device: str
    ranks: int
    threads: int

    def run(self, command: list[str], variables: dict[str, str] | None = None) -> str:
        environment = os.environ | {"OMP_NUM_THREADS": str(self.threads)} | (variables or {})
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def train_command(self, job: Path) -> list[str]:
        # --fresh alone would keep every earlier run, and those of the large tables fill a disk.
        shutil.rmtree(job.parent / "run", ignore_errors=True)
        # PyTorch may use TF32 too.
        precision = "tf32" if self.device == "cuda" else "float32"
        keys = ["--set", f"train.device={self.device}", "--set", f"train.precision={precision}"]
        return [str(self.lockstep), "train", str(job), "--fresh", *keys]

    def lockstep_speed(self, job: Path, *options: str) -> float:
        """Lockstep's median samples per second, over the epochs after the first."""
        self.run([*self.train_command(job), *options, "-n", str(self.ranks)])
        speeds: list[float] = [epoch["samples_per_s"] for epoch in records(job, "epoch")]
        return statistics.median(speeds[1:])

    def lockstep_peak_bytes(self, job: Path, *options: str) -> int:
        """The largest peak resident size among the ranks."""
        probe = [sys.executable, "-S", str(HERE / "peak_memory.py"), *self.train_command(job)]
        lines = self.run([str(self.lockstep), "run", "-n", str(self.ranks), "--", *probe, *options])
        return max(map(int, lines.split()))

    def peer_variables(self) -> dict[str, str]:
        """The settings that speed PyTorch up on a CPU. Lockstep runs with none of them."""
        if self.device != "cpu":
            return {}
        # Unless SLEEF is loaded, torch.compile's probe for vector instructions fails.
        libraries = [Path(sys.prefix, "lib", f"lib{n}.so") for n in ("tcmalloc_minimal", "sleef")]
        for library in libraries:
            if not library.exists():
                sys.exit(f"The peers would be slower without {library}. Run tools/compare.")
        variables = {
            "LD_PRELOAD": ":".join(map(str, libraries)),
            "THP_MEM_ALLOC_ENABLE": "1",
            "GLOO_SOCKET_IFNAME": "lo",
        }
        for compiler in Path(sys.prefix, "bin").glob("*-conda-linux-gnu-g++"):
            variables["CXX"] = str(compiler)
        # Several ranks would all bind their first thread to the same core.
        if self.ranks == 1:
            variables |= {"OMP_PROC_BIND": "spread", "OMP_PLACES": "cores"}
        return variables

    def run_peer(self, script: str, *arguments: str) -> str:
        # One rank needs no torchrun, which OpenMP might bind to one core and its child with it.
        launcher = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
        launcher = [*launcher, f"--nproc-per-node={self.ranks}"] if self.ranks > 1 else []
        command = [sys.executable, *launcher, str(HERE / script), *arguments]
        return self.run(command, self.peer_variables())

    def peer_figures(self, workload: str, variant: str, *flags: str) -> dict[str, Any]:
        printed = self.run_peer("torch_peer.py", workload, self.device, variant, *flags)
        figures: dict[str, Any] = json.loads(printed.splitlines()[-1])
        return figures

    def peer_speed(self, workload: str, variant: str) -> float:
        speed = float(self.peer_figures(workload, variant)["samples_per_s"])
        where = f"{workload}, {self.ranks} x {self.threads}"
        print(f"  {where}, {variant}: {speed:,.0f} samples/s", file=sys.stderr)
        return speed

    def fastest(self, workload: str, variants: list[str]) -> str:
        if len(variants) == 1:
            return variants[0]
        return max(variants, key=lambda variant: self.peer_speed(workload, variant))

    def peers(self, workload: str) -> dict[str, list[str]]:
        """The variants of each peer that can run the workload here. Plain DDP comes last."""
        if workload == "resnet":
            return {PLAIN: ["channels_last", "dense"]}
        if workload == "dlrm":
            library = TORCHREC if self.ranks > 1 else with_compiled("fbgemm")
            return {LIBRARY: library, HAND_TUNED: with_compiled("sorted")}
        if self.device == "cuda" and self.ranks > 1:
            # DDP refuses sparse gradients over NCCL.
            return {PLAIN: ["dense"]}
        if self.device == "cuda":
            return {HAND_TUNED: ["graph"], PLAIN: ["sparse", "dense"]}
        if workload == "text":
            return {PLAIN: ["sparse", "dense", "bucketed"]}
        return {
            LIBRARY: TORCHREC if self.ranks > 1 else with_compiled("fbgemm", "fbgemm_joined"),
            HAND_TUNED: with_compiled("sorted"),
            PLAIN: ["sparse", "dense"],
        }
