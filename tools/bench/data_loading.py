"""How fast data loads beside scikit-learn and pandas, and how it trains beyond memory."""

import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file
from workloads import CLICK, popular_ids

# Each file repeats one block of random rows, which no reader can take advantage of.
BLOCK_ROWS = 2**17
CAP_BYTES = 256 << 20


def blocks() -> dict[str, tuple[str, str]]:
    """The header and the block of each file."""
    generator = np.random.default_rng(9)
    ids, labels = CLICK["cpu"].draw()
    floats = generator.standard_normal((BLOCK_ROWS, 28))
    counts = [popular_ids(generator, 5000, BLOCK_ROWS) % 997 for _ in range(13)]
    raw = np.column_stack([*counts, ids[:, :26] * 0x9E3779B9 % 2**32])
    empty = generator.random(raw.shape) < 0.15

    def lines(pattern: str, rows: list[list[float]]) -> str:
        return "".join(
            pattern % (label, *row) + "\n" for label, row in zip(labels, rows, strict=True)
        )

    cells = np.column_stack([np.char.mod("%d", raw[:, :13]), np.char.mod("%08x", raw[:, 13:])])
    return {
        "clicks.svm": ("", lines("%d" + " %d:1" * 39, ids.tolist())),
        "numbers.svm": (
            "",
            lines("%d" + "".join(f" {i}:%.6f" for i in range(28)), floats.tolist()),
        ),
        "clicks.tsv": ("", lines("%d" + "\t%s" * 39, np.where(empty, "", cells).tolist())),
        "numbers.csv": (
            "label" + "".join(f",x{i}" for i in range(28)) + "\n",
            lines("%d" + ",%.6f" * 28, floats.tolist()),
        ),
    }


def write(path: Path, contents: tuple[str, str], copies: int) -> Path:
    with path.open("w") as file:
        file.writelines([contents[0], *copies * [contents[1]]])
    return path


def read_table(text: Path, **options: str) -> pd.DataFrame:
    layout = {"sep": "\t", "header": None} if text.suffix == ".tsv" else {}
    return pd.read_csv(text, **layout, **options)


def write_parquet(text: Path) -> Path:
    """The same table as Parquet, with a row group for each block."""
    table = read_table(text, dtype_backend="pyarrow")
    if text.suffix == ".tsv":
        table.columns = ["label", *map(str, range(2, table.shape[1] + 1))]
    table.to_parquet(text.with_suffix(".parquet"), row_group_size=BLOCK_ROWS)
    return text.with_suffix(".parquet")


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


class Job:
    def __init__(self, lockstep: Path, data: Path, *settings: str) -> None:
        self.output = data.parent / "run"
        (data.parent / "job.toml").write_text("train = {output = 'run', device = 'cpu'}")
        self.command = [str(lockstep), "train", str(data.parent / "job.toml"), "--fresh"]
        self.command += [f"--set={one}" for one in (f"data.train={data}", *settings)]

    def run(self, ranks: int = 1, prepare: Callable[[], object] | None = None) -> None:
        command = [*self.command, "-n", str(ranks)]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL, preexec_fn=prepare)

    def forget(self) -> None:
        subprocess.run(["rm", "-rf", self.output], check=True)

    def first_start(self, ranks: int = 1) -> float:
        self.forget()
        return seconds_of(lambda: self.run(ranks))


def start_only(lockstep: Path, data: Path) -> Job:
    """A job that loads the data and stops before a small model's first step."""
    is_dense = data.stem == "numbers" and data.suffix != ".svm"
    kind = ["model.kind=mlp", "model.hidden=[]"] if is_dense else ["model.factors=0"]
    return Job(lockstep, data, *kind, "train.max_steps=0")


def read_with_peer(data: Path) -> None:
    if data.suffix == ".svm":
        load_svmlight_file(str(data), dtype=np.float32)
    elif data.suffix == ".parquet":
        pd.read_parquet(data)
    else:
        read_table(data)


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def print_parsing(lockstep: Path, data: Path, repeats: int) -> None:
    job = start_only(lockstep, data)
    with one_core():
        runs = [
            (job.first_start(), seconds_of(job.run), seconds_of(lambda: read_with_peer(data)))
            for _ in range(repeats)
        ]
    first, second, peer = (statistics.median(column) for column in zip(*runs, strict=True))
    all_cores = statistics.median(job.first_start() for _ in range(repeats))
    sizes = [path.stat().st_size / 1e6 for path in (data, job.output / "cache/train.rows")]
    print(
        f"| {data.name} | {sizes[0]:.0f} | {sizes[1]:.0f} | {first:.2f} | {peer:.2f} |",
        f"{peer / first:.1f} | {all_cores:.2f} | {second:.3f} |",
        flush=True,
    )


def print_sharing(job: Job) -> None:
    """Adds up each process's proportional share of the cache's pages, in the second epoch."""
    job.forget()
    cache = job.output / "cache/train.rows"
    metrics = job.output / "metrics.jsonl"
    command = [*job.command, "--set=train.epochs=1000", "-n", "4"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as launcher:
        while launcher.poll() is None and not (metrics.exists() and "epoch" in metrics.read_text()):
            time.sleep(0.2)
        shares = []
        for maps in Path("/proc").glob("[0-9]*/smaps"):
            with contextlib.suppress(OSError):
                after = maps.read_text().partition(str(cache))[2].partition("Pss:")[2]
                shares += [1024 * int(after.split()[0])] if after else []
        launcher.terminate()
    print(f"{len(shares)} ranks hold {sum(shares) / cache.stat().st_size:.2f} copies of the cache.")


@contextlib.contextmanager
def memory_cap() -> Iterator[Callable[[], object]]:
    """Gives a hook that puts a process in a new child cgroup. It needs root or delegation."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    controller = "memory" if "memory" in groups else ""
    group = Path(f"/sys/fs/cgroup/{controller}{groups[controller]}", f"lockstep-{os.getpid()}")
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if controller else "memory.max")).write_text(
            str(CAP_BYTES)
        )
        yield lambda: (group / "cgroup.procs").write_text("0")
    finally:
        group.rmdir()


def print_capped(job: Job) -> None:
    results = []
    with memory_cap() as enter:
        for prepare in (None, enter):
            job.forget()
            seconds = seconds_of(lambda prepare=prepare: job.run(prepare=prepare))  # type: ignore[misc]
            last = json.loads((job.output / "metrics.jsonl").read_text().splitlines()[-1])
            model = (job.output / "model/model.safetensors").read_bytes()
            results.append(
                (f"{last['samples_per_s']:,.0f} samples/s and {seconds:.0f} s in all", model)
            )
    times = (job.output / "cache/train.rows").stat().st_size / CAP_BYTES
    bits = "the same" if results[0][1] == results[1][1] else "OTHER"
    print(f"Under a cap of {CAP_BYTES >> 20} MiB, a cache {times:.1f} times as large trains to")
    print(f"{bits} bits, at {results[1][0]}. With no cap: {results[0][0]}.")


def print_data_loading(lockstep: Path, repeats: int) -> None:
    contents = blocks()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("| File | MB | Cache, MB | First start, s | Peer, s | Ratio |", end=" ")
        print("All cores, s | Second start, s |")
        print("|---" * 8 + "|")
        for file, text in contents.items():
            print_parsing(lockstep, write(folder / file, text, 8), repeats)
            if not file.endswith(".svm"):
                print_parsing(lockstep, write_parquet(folder / file), repeats)
            (folder / file).unlink()

        print()
        for data in (folder / "clicks.tsv", folder / "clicks.svm"):
            times = []
            for copies in (2, 20):
                job = start_only(lockstep, write(data, contents[data.name], copies))
                times.append(statistics.median(job.first_start() for _ in range(repeats)))
            print(
                f"Ten times the rows of {data.name} take {times[1] / times[0]:.1f} times as long."
            )
        settings = ["model.factors=8", "train.batch_size=2048"]
        print_sharing(Job(lockstep, write(data, contents[data.name], 8), *settings))
        print_capped(Job(lockstep, write(data, contents[data.name], 48), *settings))
