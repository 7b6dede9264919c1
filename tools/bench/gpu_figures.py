"""Writes a GPU workload's job, or trains it on one rank and prints its figures as JSON."""

import argparse
import json
import statistics
from pathlib import Path

from runs import Setup, records
from workloads import CLICK, TEXT, Click, Text


def main() -> None:
    workloads: dict[str, Click | Text] = {"click": CLICK["cuda"], "text": TEXT["cuda"]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "train"])
    parser.add_argument("workload", choices=sorted(workloads))
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    workload = workloads[arguments.workload]
    if arguments.action == "write":
        workload.write_job(arguments.folder)
        return

    job = arguments.folder / "job.toml"
    speed = Setup(Path("lockstep"), "cuda", ranks=1, threads=4).lockstep_speed(job)
    steps = [record["gpu"] for record in records(job, "step")]
    figures = {
        "samples_per_s": speed,
        "launches": statistics.median(step["launches"] for step in steps),
        "peak_bytes": max(step["used_bytes"] for step in steps),
    }
    if isinstance(workload, Click):
        figures["held_bytes"] = workload.held_bytes()
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
