"""How the workloads scale: on one host beside PyTorch DDP, and over a slow link."""

import json
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from runs import HERE, Setup
from workloads import CLICK, IMAGES, TEXT, Workload

TWO_HOSTS = str(HERE.parent.parent / "tests/support/two-hosts")


def write_jobs(folder: str, device: str) -> dict[str, Path]:
    workloads: dict[str, Workload] = {
        "text": TEXT[device],
        "click": CLICK[device],
        "resnet": IMAGES[device],
    }
    return {name: workload.write_job(Path(folder, name)) for name, workload in workloads.items()}


def sweep(setup: Setup, job: Path, *flags: str, within: tuple[str, ...] = ()) -> dict[str, Any]:
    command = [*within, str(setup.lockstep), "bench", "scaling", str(job), *flags]
    sizes = [f"--ranks=1,{setup.ranks}", f"--cores={setup.threads}"]
    setup.run([*command, *sizes, f"--set=train.device={setup.device}"])
    results: dict[str, Any] = json.loads((job.parent / "run-scaling/scaling.json").read_text())
    return results


def machine_limit(setup: Setup, job: Path, repeats: int) -> float:
    """The efficiency that no exchange could beat: the slowest of separate jobs, over one alone."""
    command = [str(setup.lockstep), "bench", "scaling", str(job), "--ranks=1", "--repeats=1"]
    command += ["--json", f"--cores={setup.threads}", "--set=train.device=cpu"]

    def speed(number: int) -> float:
        line = setup.run([*command, f"--output={job.parent / f'copy-{number}'}"])
        return float(json.loads(line)["samples_per_s"])

    with ThreadPoolExecutor(setup.ranks) as pool:
        return statistics.median(
            min(pool.map(speed, range(setup.ranks))) / speed(0) for _ in range(repeats)
        )


def print_scaling(setup: Setup, repeats: int) -> None:
    alone = replace(setup, ranks=1)
    print(f"| Job | 1 rank | {setup.ranks} ranks | Efficiency | Bottleneck |", end=" ")
    print(f"Separate jobs | DDP: 1 rank | {setup.ranks} ranks | Efficiency |\n" + "|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, job in write_jobs(folder, setup.device).items():
            one, many = sweep(setup, job, f"--repeats={repeats}")["measured"]
            limit = f"{machine_limit(setup, job, repeats):.2f}" if setup.device == "cpu" else ""
            peers = [(each, each.fastest_variant(name)) for each in (alone, setup)]
            turns = [[each.torch_speed(name, best) for each, best in peers] for _ in range(repeats)]
            first, last = (statistics.median(speeds) for speeds in zip(*turns, strict=True))
            print(
                f"| {name} | {one['samples_per_s']:,.0f} | {many['samples_per_s']:,.0f} |",
                f"{many['efficiency']:.2f} | {many['bottleneck']} | {limit} |",
                f"{first:,.0f} | {last:,.0f} | {last / setup.ranks / first:.2f} |",
                flush=True,
            )


def print_network(setup: Setup, repeats: int) -> None:
    """Each projection comes from one host, and is then measured on two, at 1 Gbit/s."""
    slow_link = (TWO_HOSTS, "run", TWO_HOSTS, "limit", "1gbit")
    print(
        "| Job | Exchange | MB a step | Projected, samples/s | Measured | Error |\n"
        + "|---" * 6
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        jobs = write_jobs(folder, "cpu")
        cases = [(name, "auto") for name in jobs] + [("text", "dense"), ("click", "dense")]
        for name, algorithm in cases:
            flags = (f"--repeats={repeats}", f"--set=train.sparse_algorithm={algorithm}")
            here = sweep(setup, jobs[name], *flags, "--bandwidth=1", "--latency=25")
            there = sweep(setup, jobs[name], *flags, "--hosts=a:1,b:1", within=slow_link)
            projected = here["projection"]["points"][0]["samples_per_s"]
            measured = there["measured"][1]
            print(
                f"| {name} | {algorithm} | {measured['bytes'] / 1e6:.2f} | {projected:,.0f} |",
                f"{measured['samples_per_s']:,.0f} |",
                f"{projected / measured['samples_per_s'] - 1:+.0%} |",
                flush=True,
            )
