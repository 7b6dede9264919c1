"""How the time of inspect and of train grows with the columns of a CSV file."""

import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROWS = 30
NARROW, WIDE, PAST_LIMIT = 9_000, 90_000, 900_000
LARGEST_RATIO = 15


def write_table(path: Path, columns: int) -> Path:
    generator = random.Random(columns)
    with path.open("w") as file:
        print(*(f"c{i}" for i in range(columns)), "label", sep=",", file=file)
        for row in range(ROWS):
            file.write(",".join(generator.choices("0123456789", k=columns)) + f",{row % 2}\n")
    return path


def seconds_of(command: list[str | Path], status: int) -> float:
    """User processor time on one thread, which other work on the machine disturbs least."""
    start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=one_thread)
    if done.returncode != status:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start


def print_wide_tables(lockstep: Path, repeats: int) -> None:
    """Exits with an error if ten times the columns take more than LARGEST_RATIO times as long."""
    print(f"| Command | {NARROW:,} columns, s | {WIDE:,}, s | Ratio | Refusing {PAST_LIMIT:,}, s |")
    print("|---" * 5 + "|")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        tables = [write_table(Path(folder, f"{n}.csv"), n) for n in (NARROW, WIDE, PAST_LIMIT)]
        job = Path(folder, "job.toml")
        job.write_bytes(
            subprocess.run([lockstep, "inspect", tables[0]], capture_output=True, check=True).stdout
        )
        train: list[str | Path] = [lockstep, "train", job, "--fresh", "--set=train.device=cpu"]
        # Patience would give the tables different numbers of epochs.
        train.append("--set=train.epochs=5")
        for name in ("inspect", "train"):
            times = []
            for table in tables:
                status = 2 if table == tables[-1] else 0
                runs = []
                for repeat in range(repeats):
                    # A folder of its own, so that no run finds a cache.
                    output = f"--set=train.output={table}.{repeat}"
                    command: list[str | Path] = (
                        [lockstep, "inspect", table]
                        if name == "inspect"
                        else [*train, f"--set=data.train={table}", output]
                    )
                    runs.append(seconds_of(command, status))
                times.append(statistics.median(runs))
            narrow, wide, refusal = times
            ratios.append(wide / narrow)
            print(f"| `{name}` | {narrow:.2f} | {wide:.2f} | {ratios[-1]:.1f} | {refusal:.2f} |")
    if max(ratios) > LARGEST_RATIO:
        sys.exit(f"A ratio is above {LARGEST_RATIO}.")
