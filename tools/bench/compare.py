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


def measure(setup: Setup, jobs: dict[str, Path], repeats: int) -> list[str]:
    # DDP refuses sparse gradients over NCCL.
    variants = ["dense"] if setup.device == "cuda" and setup.ranks > 1 else ["sparse", "dense"]
    fastest = max(variants, key=setup.torch_speed)
    speeds: dict[str, list[float]] = {name: [] for name in [*jobs, "torch"]}
    for _ in range(repeats):
        speeds["torch"].append(setup.torch_speed(fastest))
        for name, job in jobs.items():
            speeds[name].append(setup.lockstep_speed(job))
    median = {name: statistics.median(values) for name, values in speeds.items()}
    return [
        f"{setup.ranks} x {setup.threads}",
        f"{median['normal']:,.0f}",
        f"{median['torch']:,.0f} ({fastest})",
        f"{median['normal'] / median['torch']:.1f}",
        f"{median['spread'] / median['normal']:.0%}",
        f"{median['redrawn'] / median['normal']:.0%}",
        f"{setup.lockstep_peak_bytes(jobs['normal']) / 1e6:.0f} MB",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", type=Path, default=HERE.parent / "lockstep")
    parser.add_argument("--device", choices=sorted(WORKLOADS), default="cpu")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    workload = WORKLOADS[arguments.device]
    cores = len(os.sched_getaffinity(0))

    print("| Ranks x threads | Lockstep | PyTorch DDP | Ratio | Spread | Redrawn | Peak |")
    print("|---|---|---|---|---|---|---|")
    redrawn = dataclasses.replace(workload, features=16 * workload.features)
    tables = {
        "normal": workload,
        "spread": dataclasses.replace(redrawn, spacing=16),
        "redrawn": redrawn,
    }
    with tempfile.TemporaryDirectory() as folder:
        jobs = {name: write_job(sizes, Path(folder, name)) for name, sizes in tables.items()}
        for ranks in arguments.ranks:
            setup = Setup(arguments.lockstep, arguments.device, ranks, max(1, cores // ranks))
            print("|", " | ".join(measure(setup, jobs, arguments.repeats)), "|", flush=True)
    # Adagrad's state is as large as the weights.
    held = 2 * workload.weight_bytes() + workload.data_bytes()
    print(f"\nSpeeds are samples/s. Weights, optimizer state and data take {held / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
