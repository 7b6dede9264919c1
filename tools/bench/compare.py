"""Times Lockstep and PyTorch DDP on the same work, alternately, and prints Markdown tables."""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from data_loading import print_data_loading
from runs import HERE, Setup
from scaling import print_network, print_scaling
from watch_cost import print_watch_cost
from wide_tables import print_wide_tables
from workloads import CLICK, IMAGES, TEXT, Workload

BUILT = HERE.parent.parent / "bazel-bin"


def cases(workload: str, device: str) -> dict[str, Workload]:
    """The variants of a workload. PyTorch runs only the first."""
    if workload == "click":
        large = replace(CLICK[device], features=16 * CLICK[device].features)
        return {"click": CLICK[device], "spread": replace(large, spacing=16), "redrawn": large}
    if workload == "resnet":
        return {"resnet": IMAGES[device]}
    text = replace(TEXT[device], rows=8 * 128, batch=128, longest=1000)
    return {
        "text": TEXT[device],
        "even": replace(text, lengths=94 * (18,) + 34 * (17,)),
        "skewed": replace(text, lengths=(1000, *127 * (10,))),
    }


def print_rows(setup: Setup, workload: str, jobs: dict[str, Path], repeats: int) -> None:
    fastest = setup.fastest_variant(workload)
    peer: list[float] = []
    ours: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        peer.append(setup.torch_speed(workload, fastest))
        for name, job in jobs.items():
            ours[name].append(setup.lockstep_speed(job))
    for name, job in jobs.items():
        speed, peer_speed = statistics.median(ours[name]), statistics.median(peer)
        versus = f"{peer_speed:,.0f} ({fastest}) | {speed / peer_speed:.1f}"
        print(
            f"| {name} | {setup.ranks} x {setup.threads} | {speed:,.0f} |",
            versus if name == workload else "|",
            f"| {setup.lockstep_peak_bytes(job) / 1e6:,.0f} |",
            flush=True,
        )
    if (setup.device, setup.ranks) == ("cuda", 1) and workload != "resnet":
        speed, graph = statistics.median(ours[workload]), setup.torch_speed(workload, "graph")
        versus = f"{graph:,.0f} (graph, not DDP) | {speed / graph:.1f}"
        print(f"| {workload} | 1 x {setup.threads} | {speed:,.0f} | {versus} | |")


def print_sparse_rows(setup: Setup, repeats: int) -> None:
    draws = [str(2**power) for power in (12, 16, 20)]
    bench = [str(setup.lockstep), "bench", "sparse", "--device=cpu", "--json"]
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(repeats):
        lines = setup.run([*bench, "-n", str(setup.ranks), "--draws", ",".join(draws)])
        for result in map(json.loads, lines.splitlines()):
            times[str(result["draws"]), result["algorithm"]].append(result["milliseconds"])
        for size, line in zip(draws, setup.torchrun("gloo_sparse.py", draws).split(), strict=True):
            times[size, "Gloo"].append(float(line))
    names = ["auto", "gather", "owner", "dense", "Gloo"]
    print(f"| Draws on {setup.ranks} ranks |", ", ms | ".join(names) + ", ms | Ratio |")
    print("|---" * 7 + "|")
    for size in draws:
        medians = [statistics.median(times[size, name]) for name in names]
        cells = " | ".join(f"{median:.3g}" for median in medians)
        print(f"| {size} | {cells} | {medians[-1] / medians[0]:.1f} |")


def print_svd_rows(setup: Setup, repeats: int) -> None:
    setup.run([str(HERE.parent / "with-env"), "bazel", "build", "//tools/bench:svd"])
    ours = [str(BUILT / "tools/bench/svd")]
    peer = [sys.executable, str(HERE / "torch_svd.py")]
    runs = [
        [float(ms) for ms in (setup.run(ours) + setup.run(peer)).split()] for _ in range(repeats)
    ]
    medians = [statistics.median(column) for column in zip(*runs, strict=True)]
    print("| Matrices | Lockstep, ms | PyTorch, ms | Ratio |\n|---|---|---|---|")
    for i, name in enumerate(["One of 512 x 256", "4,096 of 8 x 8"]):
        ratio = medians[i + 2] / medians[i]
        print(f"| {name} | {medians[i]:.1f} | {medians[i + 2]:.1f} | {ratio:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    others = ["scaling", "network", "sparse", "svd", "watch", "data", "columns"]
    parser.add_argument("workload", choices=["click", "text", "resnet", *others])
    parser.add_argument("--lockstep", type=Path, default=BUILT / "launcher/lockstep")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if arguments.workload == "watch":
        print_watch_cost(arguments.lockstep)
        return
    if arguments.workload == "data":
        print_data_loading(arguments.lockstep, arguments.repeats)
        return
    if arguments.workload == "columns":
        print_wide_tables(arguments.lockstep, arguments.repeats)
        return
    if arguments.workload == "scaling":
        ranks = max(2, *arguments.ranks)
        setup = Setup(arguments.lockstep, arguments.device, ranks, max(1, cores // ranks))
        print_scaling(setup, arguments.repeats)
        return
    if arguments.workload == "network":
        print_network(Setup(arguments.lockstep, "cpu", 2, max(1, cores // 2)), arguments.repeats)
        return
    if arguments.workload == "svd":
        print_svd_rows(Setup(arguments.lockstep, "cpu", 1, cores), arguments.repeats)
        return
    if arguments.workload == "sparse":
        ranks = max(2, *arguments.ranks)
        setup = Setup(arguments.lockstep, "cpu", ranks, max(1, cores // ranks))
        print_sparse_rows(setup, arguments.repeats)
        return

    print("| Case | Ranks x threads | Lockstep, samples/s | PyTorch DDP | Ratio | Peak, MB |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        sizes = cases(arguments.workload, arguments.device)
        jobs = {name: case.write_job(Path(folder, name)) for name, case in sizes.items()}
        for ranks in arguments.ranks:
            setup = Setup(arguments.lockstep, arguments.device, ranks, max(1, cores // ranks))
            print_rows(setup, arguments.workload, jobs, arguments.repeats)
    if arguments.workload == "click":
        held = CLICK[arguments.device].held_bytes()
        print(f"\nThe weights, optimizer state and data of click take {held / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
