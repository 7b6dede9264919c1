"""What the same bits on any number of ranks cost in speed."""

import statistics
import tempfile
from pathlib import Path

from runs import Setup, markdown
from workloads import CLICK, DLRM, TEXT, Workload

LOGICAL_RANKS = 8


def print_logical_cost(setup: Setup, repeats: int) -> bool:
    """Returns whether every workload keeps its share of the speed."""
    targets: list[tuple[str, Workload, float]] = [
        ("text", TEXT[setup.device], 0.8),
        ("dlrm", DLRM, 0.8),
        ("click", CLICK[setup.device], 0.55),
    ]
    rows = [["Job", "Plain, samples/s", f"{LOGICAL_RANKS} logical ranks", "Share", "Target"]]
    keeps = True
    for name, workload, target in targets:
        with tempfile.TemporaryDirectory() as folder:
            job = workload.write_job(Path(folder))
            key = f"--set=train.logical_ranks={LOGICAL_RANKS}"
            runs = [
                (setup.lockstep_speed(job), setup.lockstep_speed(job, key)) for _ in range(repeats)
            ]
        plain, logical = map(statistics.median, zip(*runs, strict=True))
        keeps = keeps and logical >= target * plain
        rows.append(
            [name, f"{plain:,.0f}", f"{logical:,.0f}", f"{logical / plain:.0%}", f"{target:.0%}"]
        )
    print(markdown(rows))
    return keeps
