"""How the workloads scale: on one host beside the peers, and over a slow link."""

import json
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from runs import HERE, LIBRARY, TORCHREC, Setup, markdown
from workloads import CLICK, IMAGES, TEXT, Workload

HOSTS = str(HERE.parent.parent / "tests/support/hosts")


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


def peer_rows(setup: Setup, workload: str, repeats: int) -> list[list[str]]:
    """Each peer's fastest variant on one rank and on several, and the efficiency between them."""
    alone, rows = replace(setup, ranks=1), []
    for peer, variants in setup.peers(workload).items():
        # Bare FBGEMM is faster on one rank, and as the base would understate TorchRec's efficiency.
        on_one = TORCHREC if peer == LIBRARY else alone.peers(workload)[peer]
        runs = [
            (alone, alone.fastest(workload, on_one)),
            (setup, setup.fastest(workload, variants)),
        ]
        turns = [[each.peer_speed(workload, best) for each, best in runs] for _ in range(repeats)]
        one, many = (statistics.median(speeds) for speeds in zip(*turns, strict=True))
        speeds = [f"{one:,.0f} ({runs[0][1]})", f"{many:,.0f} ({runs[1][1]})"]
        rows.append([workload, peer, *speeds, f"{many / setup.ranks / one:.2f}"])
    return rows


def print_scaling(setup: Setup, repeats: int) -> None:
    figures = ["1 rank", f"{setup.ranks} ranks", "Efficiency"]
    ours = [["Job", *figures, "Bottleneck", "Separate jobs"]]
    theirs = [["Job", "Peer", *figures]]
    with tempfile.TemporaryDirectory() as folder:
        for name, job in write_jobs(folder, setup.device).items():
            one, many = sweep(setup, job, f"--repeats={repeats}")["measured"]
            limit = f"{machine_limit(setup, job, repeats):.2f}" if setup.device == "cpu" else ""
            speeds = [f"{point['samples_per_s']:,.0f}" for point in (one, many)]
            ours.append([name, *speeds, f"{many['efficiency']:.2f}", many["bottleneck"], limit])
            theirs += peer_rows(setup, name, repeats)
    print(markdown(ours), markdown(theirs), sep="\n\n")


def print_network(setup: Setup, repeats: int) -> None:
    """Each projection comes from one host, and is then measured on two, at 1 Gbit/s."""
    slow_link = (HOSTS, "run", HOSTS, "limit", "1gbit")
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
