"""How long TrainedModel takes to score one row, for the model that `lockstep demo` trains."""

import contextlib
import tempfile
from pathlib import Path

from runs import HERE, Setup

FIELDS = 12


def write_as_table(rows: Path, table: Path) -> None:
    """The demo's LibSVM rows, with a column of categories for each field."""
    with table.open("w") as file:
        print("label", *(f"field{i}" for i in range(FIELDS)), sep=",", file=file)
        for label, *entries in map(str.split, rows.read_text().splitlines()):
            print(label, *(f"id{entry.split(':')[0]}" for entry in entries), sep=",", file=file)


def print_serving(setup: Setup, built: Path) -> None:
    setup.run([str(HERE.parent / "with-env"), "bazel", "build", "//tools/bench:score_row"])
    lockstep = str(setup.lockstep.resolve())
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        setup.run([lockstep, "demo", "-n", "1"])
        demo = Path("runs/demo")
        keys = ["--set=train.output=table"]
        for part in ("train", "valid"):
            write_as_table(demo / f"{part}.svm", Path(f"{part}.csv"))
            keys.append(f"--set=data.{part}={part}.csv")
        setup.run([lockstep, "train", str(demo / "job.toml"), *keys])
        print(setup.run([str(built / "tools/bench/score_row"), str(demo), "table"]), end="")
