"""The Python package's speed: its hook beside Gloo, and `predict` beside the command."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from data_loading import blocks, read_table, seconds_of, write
from runs import HERE, Setup, markdown
from workloads import CLICK

MILLION = 1_000_000


def install_package(folder: str) -> None:
    """Installs the checkout's package for this process and the ones that it starts."""
    wheel = subprocess.check_output([HERE.parent / "wheel", folder], text=True).strip()
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", f"{folder}/packages", wheel], check=True)
    sys.path.insert(0, f"{folder}/packages")
    os.environ["PYTHONPATH"] = f"{folder}/packages"


def hook_rows(setup: Setup, repeats: int) -> list[tuple[str, float, float, float]]:
    figures: dict[str, list[float]] = defaultdict(list)
    for _ in range(repeats):
        for name, milliseconds in json.loads(setup.run_peer("torch_hook.py")).items():
            figures[name].append(milliseconds)
        for variant in ("sparse", "hook"):
            figures[f"{variant} step"].append(
                1e3 * CLICK["cpu"].batch / setup.peer_speed("click", variant)
            )
    median = {name: statistics.median(values) for name, values in figures.items()}
    return [
        ("All-reduce of click's gradients, ms", median["gloo"], median["hook"], 4),
        ("Click's step in DDP, ms", median["sparse step"], median["hook step"], 1.4),
    ]


def predict_row(folder: Path, repeats: int) -> tuple[str, float, float, float]:
    import lockstep

    frame = read_table(write(folder / "clicks.tsv", blocks()["clicks.tsv"], copies=8))[:MILLION]
    frame.columns = ["label", *(f"c{number}" for number in range(1, frame.shape[1]))]
    frame.to_parquet(file := folder / "clicks.parquet")
    job = {"data": {"train": frame[:100_000], "label_column": "label"}, "train.epochs": 1}
    run = lockstep.train(job, {"train.output": folder / "run"})
    command: list[str | Path] = [
        Path(lockstep.__file__).parent / "bin/lockstep",
        "predict",
        run.output,
        file,
    ]
    by_command, by_package = [], []
    for _ in range(repeats):
        by_command.append(
            seconds_of(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))
        )
        by_package.append(seconds_of(lambda: lockstep.predict(run, frame)))
    return (
        "Predicting a million rows, s",
        statistics.median(by_command),
        statistics.median(by_package),
        1,
    )


def print_python_package(setup: Setup, repeats: int) -> bool:
    """Returns whether every ratio reaches its target."""
    with tempfile.TemporaryDirectory() as folder:
        install_package(folder)
        rows = [*hook_rows(setup, repeats), predict_row(Path(folder), repeats)]
    cells = [
        [name, f"{other:.3g}", f"{ours:.3g}", f"{other / ours:.2f}", f"{target}"]
        for name, other, ours, target in rows
    ]
    print(markdown([["Work", "Gloo or the command", "The package", "Ratio", "Target"], *cells]))
    return all(other / ours >= target for _, other, ours, target in rows)
