"""Times Lockstep and its peers on the same work, alternately, and prints Markdown tables."""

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
from logical_cost import print_logical_cost
from python_package import print_python_package
from recommending import print_recommending
from runs import HERE, Setup, markdown
from same_losses import print_losses
from scaling import print_network, print_scaling
from serving import print_serving
from sharding import print_sharding
from table_quality import print_table_quality
from transformer_speed import print_long_sequence, print_transformer_speed
from watch_cost import print_watch_cost
from wide_tables import print_wide_tables
from workloads import CLICK, DLRM, IMAGES, TEXT, Workload

BUILT = HERE.parent.parent / "bazel-bin"


def cases(workload: str, device: str) -> dict[str, Workload]:
    """The cases of a workload. The peers run only the first."""
    if workload == "click":
        large = replace(CLICK[device], features=16 * CLICK[device].features)
        return {"click": CLICK[device], "spread": replace(large, spacing=16), "redrawn": large}
    if workload == "dlrm":
        return {"dlrm": DLRM}
    if workload == "resnet":
        return {"resnet": IMAGES[device]}
    text = replace(TEXT[device], rows=8 * 128, batch=128, longest=1000)
    return {
        "text": TEXT[device],
        "even": replace(text, lengths=94 * (18,) + 34 * (17,)),
        "skewed": replace(text, lengths=(1000, *127 * (10,))),
    }


def measure(
    setup: Setup, workload: str, jobs: dict[str, Path], repeats: int
) -> tuple[dict[str, float], dict[str, tuple[str, float]]]:
    """Lockstep's speed on each case, and each peer's fastest variant with its speed."""
    chosen = {peer: setup.fastest(workload, all_) for peer, all_ in setup.peers(workload).items()}
    speeds: dict[str, list[float]] = defaultdict(list)
    for _ in range(repeats):
        for peer, variant in chosen.items():
            speeds[peer].append(setup.peer_speed(workload, variant))
        for case, job in jobs.items():
            speeds[case].append(setup.lockstep_speed(job))
    ours = {case: statistics.median(speeds[case]) for case in jobs}
    return ours, {peer: (best, statistics.median(speeds[peer])) for peer, best in chosen.items()}


def print_workload(setups: list[Setup], workload: str, repeats: int) -> None:
    """One table of Lockstep beside the peers, and one of Lockstep alone on every case."""
    peers = list(dict.fromkeys(peer for setup in setups for peer in setup.peers(workload)))
    versus = [["Ranks x threads", "Lockstep, samples/s"]]
    versus[0] += [heading for peer in peers for heading in (peer, "Ratio")]
    alone = [["Case", "Ranks x threads", "Lockstep, samples/s", "Peak, MB"]]
    with tempfile.TemporaryDirectory() as folder:
        sizes = cases(workload, setups[0].device)
        jobs = {name: case.write_job(Path(folder, name)) for name, case in sizes.items()}
        for setup in setups:
            ours, theirs = measure(setup, workload, jobs, repeats)
            shape = f"{setup.ranks} x {setup.threads}"
            cells = {
                peer: [f"{speed:,.0f} ({variant})", f"{ours[workload] / speed:.2f}"]
                for peer, (variant, speed) in theirs.items()
            }
            versus.append([shape, f"{ours[workload]:,.0f}"])
            versus[-1] += [cell for peer in peers for cell in cells.get(peer, ["", ""])]
            for case, job in jobs.items():
                peak = setup.lockstep_peak_bytes(job) / 1e6
                alone.append([case, shape, f"{ours[case]:,.0f}", f"{peak:,.0f}"])
    print(markdown(versus), markdown(alone), sep="\n\n")


def print_sparse_rows(setup: Setup, repeats: int) -> None:
    draws = [str(2**power) for power in (12, 16, 20)]
    bench = [str(setup.lockstep), "bench", "sparse", "--device=cpu", "--json"]
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(repeats):
        lines = setup.run([*bench, "-n", str(setup.ranks), "--draws", ",".join(draws)])
        for result in map(json.loads, lines.splitlines()):
            times[str(result["draws"]), result["algorithm"]].append(result["milliseconds"])
        for size, line in zip(draws, setup.run_peer("gloo_sparse.py", *draws).split(), strict=True):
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
    runs = [
        [float(ms) for ms in (setup.run(ours) + setup.run_peer("torch_svd.py")).split()]
        for _ in range(repeats)
    ]
    medians = [statistics.median(column) for column in zip(*runs, strict=True)]
    print("| Matrices | Lockstep, ms | PyTorch, ms | Ratio |\n|---|---|---|---|")
    for i, name in enumerate(["One of 512 x 256", "4,096 of 8 x 8"]):
        ratio = medians[i + 2] / medians[i]
        print(f"| {name} | {medians[i]:.1f} | {medians[i + 2]:.1f} | {ratio:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    others = [
        "scaling",
        "sharding",
        "logical",
        "network",
        "sparse",
        "svd",
        "watch",
        "data",
        "columns",
        "serving",
        "recommend",
        "quality",
        "encoder",
        "gpt",
        "long",
        "pretrained",
        "sst2",
        "python",
    ]
    parser.add_argument("workload", choices=["click", "dlrm", "text", "resnet", "losses", *others])
    parser.add_argument("--lockstep", type=Path, default=BUILT / "launcher/lockstep")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--steps", type=int, default=2104, help="of sst2, by default an epoch")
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
    if arguments.workload == "quality":
        sys.exit(0 if print_table_quality(arguments.lockstep) else "A table misses the target.")
    if arguments.workload == "sharding":
        sys.exit(0 if print_sharding(arguments.lockstep, BUILT) else "A rank holds too much.")
    if arguments.workload == "serving":
        print_serving(Setup(arguments.lockstep, "cpu", 1, cores), BUILT)
        return
    if arguments.workload == "recommend":
        setup = Setup(arguments.lockstep, "cpu", 1, cores)
        sys.exit(0 if print_recommending(setup, arguments.repeats) else "A target is missed.")
    ranks = max(2, *arguments.ranks)
    several = Setup(arguments.lockstep, arguments.device, ranks, max(1, cores // ranks))
    if arguments.workload in ("pretrained", "sst2"):
        # Imported here, since Transformers takes seconds to load.
        from pretrained import print_fine_tuning, print_pretrained

        agrees = (
            print_fine_tuning(several, arguments.steps)
            if arguments.workload == "sst2"
            else print_pretrained(several, BUILT)
        )
        sys.exit(0 if agrees else "Lockstep does not agree with Transformers.")
    if arguments.workload == "python":
        sys.exit(0 if print_python_package(several, arguments.repeats) else "A target is missed.")
    if arguments.workload == "long":
        setup = Setup(arguments.lockstep, "cpu", 1, cores)
        sys.exit(0 if print_long_sequence(setup) else "Memory grows faster than the tokens.")
    if arguments.workload == "scaling":
        print_scaling(several, arguments.repeats)
        return
    if arguments.workload == "logical":
        sys.exit(0 if print_logical_cost(several, arguments.repeats) else "A target is missed.")
    if arguments.workload == "network":
        print_network(Setup(arguments.lockstep, "cpu", 2, max(1, cores // 2)), arguments.repeats)
        return
    if arguments.workload == "svd":
        print_svd_rows(Setup(arguments.lockstep, "cpu", 1, cores), arguments.repeats)
        return
    if arguments.workload == "sparse":
        print_sparse_rows(replace(several, device="cpu"), arguments.repeats)
        return

    setups = [
        Setup(arguments.lockstep, arguments.device, ranks, max(1, cores // ranks))
        for ranks in arguments.ranks
    ]
    if arguments.workload in ("losses", "encoder", "gpt") and arguments.device != "cpu":
        parser.error(f"{arguments.workload} runs on the CPU only")
    if arguments.workload in ("encoder", "gpt"):
        print_transformer_speed(setups, arguments.workload, arguments.repeats)
        return
    if arguments.workload == "losses":
        sys.exit(0 if print_losses(setups) else "A peer does not train Lockstep's model.")
    print_workload(setups, arguments.workload, arguments.repeats)
    if arguments.workload == "click":
        held = CLICK[arguments.device].held_bytes()
        print(f"\nThe weights, optimizer state and data of click take {held / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
