"""Runs Lockstep or PyTorch on a workload, and reads their figures."""

import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def records(job: Path, event: str) -> list[dict[str, Any]]:
    lines = (job.parent / "run/metrics.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if record["event"] == event]


@dataclass(frozen=True)
class Setup:
    lockstep: Path
    device: str
    ranks: int
    threads: int

    def run(self, command: list[str]) -> str:
        environment = os.environ | {"OMP_NUM_THREADS": str(self.threads)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def train_command(self, job: Path) -> list[str]:
        # PyTorch may use TF32 too.
        precision = "tf32" if self.device == "cuda" else "float32"
        keys = ["--set", f"train.device={self.device}", "--set", f"train.precision={precision}"]
        return [str(self.lockstep), "train", str(job), "--fresh", *keys]

    def lockstep_speed(self, job: Path) -> float:
        """Lockstep's median samples per second, over the epochs after the first."""
        self.run([*self.train_command(job), "-n", str(self.ranks)])
        speeds: list[float] = [epoch["samples_per_s"] for epoch in records(job, "epoch")]
        return statistics.median(speeds[1:])

    def lockstep_peak_bytes(self, job: Path) -> int:
        """The largest peak resident size among the ranks."""
        probe = [sys.executable, "-S", str(HERE / "peak_memory.py"), *self.train_command(job)]
        lines = self.run([str(self.lockstep), "run", "-n", str(self.ranks), "--", *probe])
        return max(map(int, lines.split()))

    def torchrun(self, script: str, arguments: list[str]) -> str:
        launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
        ranks = f"--nproc-per-node={self.ranks}"
        return self.run([*launcher, ranks, str(HERE / script), *arguments])

    def torch_speed(self, workload: str, variant: str) -> float:
        printed = self.torchrun("torch_peer.py", [workload, self.device, variant])
        return float(json.loads(printed)["samples_per_s"])

    def fastest_variant(self, workload: str) -> str:
        return max(self.torch_variants(workload), key=lambda name: self.torch_speed(workload, name))

    def torch_variants(self, workload: str) -> list[str]:
        if workload == "resnet":
            return ["channels_last", "dense"]
        # DDP refuses sparse gradients over NCCL.
        if self.device == "cuda" and self.ranks > 1:
            return ["dense"]
        bucketed = ["bucketed"] if (workload, self.device) == ("text", "cpu") else []
        return ["sparse", "dense", *bucketed]
