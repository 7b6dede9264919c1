"""Measures what watching a job costs: the processor time of all but the threads that train."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from workloads import CLICK

RANKS = 2
SECONDS = 20


def threads_under(process: int) -> list[Path]:
    threads = list(Path(f"/proc/{process}/task").iterdir())
    children = [int(pid) for thread in threads for pid in (thread / "children").read_text().split()]
    return threads + [thread for child in children for thread in threads_under(child)]


def seconds_used(thread: Path) -> float:
    return int((thread / "schedstat").read_text().split()[0]) / 1e9


def print_watch_cost(lockstep: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        job = CLICK["cpu"].write_job(Path(folder))
        command = [
            str(lockstep),
            "train",
            str(job),
            "-n",
            str(RANKS),
            "--set",
            "train.epochs=100000",
        ]
        metrics = Path(folder, "run/metrics.jsonl")
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as launcher:
            while launcher.poll() is None and not (metrics.exists() and metrics.stat().st_size):
                time.sleep(0.1)
            before = {thread: seconds_used(thread) for thread in threads_under(launcher.pid)}
            time.sleep(SECONDS)
            used = sorted(seconds_used(thread) - start for thread, start in before.items())
            launcher.terminate()
        last = [r for r in map(json.loads, metrics.open()) if r["event"] == "epoch"][-1]
    step_ms = 1000 * CLICK["cpu"].batch / last["samples_per_s"]
    print(
        f"A step takes {step_ms:.1f} ms. Beside training, the watchdog, the launcher, the monitors"
    )
    print(f"and mpirun use {sum(used[:-RANKS]) / sum(used):.2%} of the processor time.")
