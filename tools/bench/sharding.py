"""What each rank of a sharded job holds and does, as ranks are added."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from runs import HERE, Setup, markdown
from workloads import CLICK

MEMORY_RANKS = 4
SPARE_BYTES = 200e6


def print_counts(setup: Setup, built: Path) -> None:
    setup.run([str(HERE.parent / "with-env"), "bazel", "build", "//tools/bench:shard_counts"])
    program = str(built / "tools/bench/shard_counts")
    headings = ["Ids", "Ranks", "Rows updated", "Busiest", "MB received", "Busiest"]
    runs = [
        setup.run([str(setup.lockstep), "run", "-n", str(n), "--", program]) for n in (4, 8, 16, 32)
    ]
    lines = [line for same_ids in zip(*map(str.splitlines, runs), strict=True) for line in same_ids]
    print(markdown([headings]), *lines, sep="\n", flush=True)


def peak_bytes(setup: Setup, *arguments: str) -> int:
    """The largest peak resident size among the ranks of a lockstep command."""
    probe = [sys.executable, "-S", str(HERE / "peak_memory.py"), str(setup.lockstep), *arguments]
    printed = setup.run([str(setup.lockstep), "run", "-n", str(setup.ranks), "--", *probe])
    return max(int(line) for line in printed.splitlines() if line.isdigit())


def print_memory(setup: Setup) -> bool:
    """Returns whether every rank stays within 15% of its share, plus SPARE_BYTES."""
    click = replace(CLICK["cpu"], rows=2**14, features=30_000_000)
    weights = 4 * click.features * (1 + click.factors)
    rows = [["Command", "Tables and their state, MB", "Largest peak, MB", "Limit, MB"]]
    fits = True
    with tempfile.TemporaryDirectory() as name:
        job = click.write_job(Path(name))
        train = ["train", str(job), "--set=train.device=cpu", "--set=data.valid_fraction=0.1"]
        for label, held, arguments in [
            ("`train`", 2 * weights, [*train, "--set=train.epochs=2"]),
            ("`train`, resumed", 2 * weights, [*train, "--set=train.epochs=3"]),
            ("`predict`", weights, ["predict", f"{name}/run", f"{name}/data"]),
        ]:
            peak = peak_bytes(setup, *arguments)
            limit = 1.15 * held / setup.ranks + SPARE_BYTES
            fits = fits and peak < limit
            rows.append([label, *(f"{figure / 1e6:,.0f}" for figure in (held, peak, limit))])
    print(f"\n{markdown(rows)}")
    return fits


def print_sharding(lockstep: Path, built: Path) -> bool:
    setup = Setup(lockstep, "cpu", MEMORY_RANKS, 1)
    print_counts(setup, built)
    return print_memory(setup)
