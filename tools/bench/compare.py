"""Times Lockstep and PyTorch DDP on the click workload, in turns, and prints a Markdown table."""

import argparse
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from click_data import WORKLOADS, write_job

HERE = Path(__file__).resolve().parent


@dataclasses.dataclass(frozen=True)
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
        return [str(self.lockstep), "train", str(job), "--set", f"train.device={self.device}"]

    def lockstep_speed(self, job: Path) -> float:
        """The median over the epochs after the first."""
        self.run([*self.train_command(job), "-n", str(self.ranks)])
        records = map(json.loads, (job.parent / "run/metrics.jsonl").read_text().splitlines())
        speeds: list[float] = [r["samples_per_s"] for r in records if r["event"] == "epoch"]
        return statistics.median(speeds[1:])

    def lockstep_peak_bytes(self, job: Path) -> int:
        """The largest peak resident size among the ranks."""
        probe = [sys.executable, "-S", str(HERE / "peak_memory.py"), *self.train_command(job)]
        lines = self.run([str(self.lockstep), "run", "-n", str(self.ranks), "--", *probe])
        return max(map(int, lines.split()))

    def torch_speed(self, gradients: str) -> float:
        launcher = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
        program = [str(HERE / "torch_click.py"), self.device, gradients]
        return float(
            self.run([sys.executable, *launcher, f"--nproc-per-node={self.ranks}", *program])
        )


def measure(setup: Setup, job: Path, large_job: Path, repeats: int) -> list[str]:
    # DDP refuses sparse gradients over NCCL.
    variants = ["dense"] if setup.device == "cuda" and setup.ranks > 1 else ["sparse", "dense"]
    speeds: dict[str, list[float]] = {name: [] for name in ["lockstep", "large", *variants]}
    for _ in range(repeats):
        speeds["lockstep"].append(setup.lockstep_speed(job))
        speeds["large"].append(setup.lockstep_speed(large_job))
        for variant in variants:
            speeds[variant].append(setup.torch_speed(variant))
    median = {name: statistics.median(values) for name, values in speeds.items()}
    fastest = max(variants, key=median.__getitem__)
    return [
        f"{setup.ranks} x {setup.threads}",
        f"{median['lockstep']:,.0f}",
        f"{median[fastest]:,.0f} ({fastest})",
        f"{median['lockstep'] / median[fastest]:.1f}",
        f"{median['large']:,.0f} ({median['large'] / median['lockstep']:.0%})",
        f"{setup.lockstep_peak_bytes(job) / 1e6:.0f} MB",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", type=Path, default=HERE.parent / "lockstep")
    parser.add_argument("--device", choices=sorted(WORKLOADS), default="cpu")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    workload = WORKLOADS[arguments.device]
    cores = len(os.sched_getaffinity(0))

    print(
        "| Ranks x threads | Lockstep | PyTorch DDP | Ratio | 16 times the table | Peak of a rank |"
    )
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        job = write_job(workload, Path(folder, "normal"))
        large = dataclasses.replace(workload, features=16 * workload.features)
        large_job = write_job(large, Path(folder, "large"))
        for ranks in arguments.ranks:
            setup = Setup(arguments.lockstep, arguments.device, ranks, max(1, cores // ranks))
            print(
                "|", " | ".join(measure(setup, job, large_job, arguments.repeats)), "|", flush=True
            )
    # Adagrad's state is as large as the weights.
    held = 2 * workload.weight_bytes() + workload.data_bytes()
    print(f"\nSpeeds are samples/s. Weights, optimizer state and data take {held / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
