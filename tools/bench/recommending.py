"""The speed and memory of `lockstep recommend`, and with LOCKSTEP_DATA its quality on MovieLens."""

import io
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from runs import HERE, Setup, markdown

ITEMS, WIDTH, TOP = 100_000, 64, 10


def train_by_default(setup: Setup, pairs: pd.DataFrame, folder: Path, *keys: str) -> str:
    """Returns the run of a job that names only the file and the columns."""
    pairs.to_csv(folder / "pairs.csv", index=False)
    (folder / "job.toml").write_text(
        "data.train = 'pairs.csv'\n"
        "model = {kind = 'two_tower', user_columns = 'user', item_columns = 'item'}\n"
    )
    setup.run([*setup.train_command(folder / "job.toml"), *keys])
    return str(folder / "runs/job")


def gemm_rate() -> float:
    """The best of ten large float32 products, in operations a second."""
    matrix, seconds = torch.rand(2048, 2048), []
    for _ in range(10):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * 2048**3 / min(seconds)


def print_speed(setup: Setup, folder: Path, repeats: int) -> bool:
    numbers = np.arange(3 * ITEMS)
    pairs = pd.DataFrame(
        {"user": numbers // 30, "item": np.random.default_rng(1).permutation(numbers) % ITEMS}
    )
    run, rate = train_by_default(setup, pairs, folder, "--set=train.epochs=1"), gemm_rate()
    rows, shares = [["Users", "Whole command, s", "Share of the GEMM rate", "Peak, MB"]], []
    for users in (10_000, 100_000):
        pd.DataFrame({"user": np.arange(users) % 10_000}).to_csv(folder / "users.csv", index=False)
        command = [str(setup.lockstep), "recommend", run, str(folder / "users.csv")]
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            setup.run(command)
            times.append(time.perf_counter() - start)
        peak = int(
            setup.run([sys.executable, "-S", str(HERE / "peak_memory.py"), *command]).split()[-1]
        )
        seconds = statistics.median(times)
        shares.append(2 * users * ITEMS * WIDTH / seconds / rate)
        rows.append([f"{users:,}", f"{seconds:.2f}", f"{shares[-1]:.0%}", f"{peak / 1e6:.0f}"])
    print(markdown(rows), f"The GEMM rate is {rate / 1e9:.0f} GFLOP/s.", sep="\n\n")
    return min(shares) >= 0.6


def ndcg_on_movielens(setup: Setup, folder: Path, seed: int) -> float:
    """The mean over users, on a random tenth of the ratings, among the films in no other part."""
    path = Path(os.environ["LOCKSTEP_DATA"], "ml-100k/ml-100k.inter")
    pairs = pd.read_csv(path, sep="\t", header=0, names=["user", "item"], usecols=[0, 1])
    pairs = pairs.sample(frac=1, random_state=seed)
    run, test = train_by_default(setup, pairs[:80_000], folder), pairs[90_000:]
    pairs[:90_000].to_csv(folder / "seen.csv", index=False)
    wanted = test.groupby("user").size()
    wanted.index.to_frame().to_csv(folder / "users.csv", index=False)
    command = ["recommend", run, str(folder / "users.csv"), f"--exclude={folder / 'seen.csv'}"]
    lines = pd.read_csv(io.StringIO(setup.run([str(setup.lockstep), *command])))
    hits = lines.assign(user=wanted.index[lines.row - 1]).merge(test)
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits.user).sum()
    best = np.cumsum(1 / np.log2(np.arange(2, TOP + 2)))[wanted.clip(upper=TOP) - 1]
    return float((gains.reindex(wanted.index, fill_value=0) / best).mean())


def print_recommending(setup: Setup, repeats: int) -> bool:
    """Returns whether every figure meets its target."""
    with tempfile.TemporaryDirectory() as folder:
        is_met = print_speed(setup, Path(folder), repeats)
        if "LOCKSTEP_DATA" not in os.environ:
            print("\nMovieLens is skipped, since LOCKSTEP_DATA is not set.")
            return is_met
        scores = [ndcg_on_movielens(setup, Path(folder), seed) for seed in (11, 12, 13)]
    print("\nNDCG@10 on three splits of MovieLens:", *(f"{score:.3f}" for score in scores))
    return is_met and min(scores) >= 0.28
