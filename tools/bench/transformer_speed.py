"""The speed and the memory of bert_classifier and gpt, beside PyTorch's."""

import json
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

from runs import Setup, markdown, with_compiled
from workloads import ENCODER, GPT

VARIANTS = {"encoder": ["padded", *with_compiled("tuned")], "gpt": with_compiled("eager", "micro")}


def print_transformer_speed(setups: list[Setup], workload: str, repeats: int) -> None:
    """Lockstep runs before each of PyTorch's variants, so that drift affects both alike."""
    rows = [["Ranks x threads", "Program", "Samples/s", "Lockstep's ratio", "Peak, MB"]]
    with tempfile.TemporaryDirectory() as folder:
        job = (GPT if workload == "gpt" else ENCODER).write_job(Path(folder))
        for setup in setups:
            ours: list[float] = []
            theirs: dict[str, list[dict[str, float]]] = {name: [] for name in VARIANTS[workload]}
            for variant in repeats * VARIANTS[workload]:
                ours.append(setup.lockstep_speed(job, "--set=train.epochs=2"))
                printed = setup.run_peer("torch_transformers.py", workload, variant)
                theirs[variant].append(json.loads(printed.splitlines()[-1]))
            shape, speed = f"{setup.ranks} x {setup.threads}", statistics.median(ours)
            peak = setup.lockstep_peak_bytes(job, "--set=train.epochs=1")
            rows.append([shape, "Lockstep", f"{speed:.4g}", "", f"{peak / 1e6:,.0f}"])
            for variant, runs in theirs.items():
                other = statistics.median(run["samples_per_s"] for run in runs)
                figures = (
                    f"{other:.4g}",
                    f"{speed / other:.2f}",
                    f"{runs[0]['peak_bytes'] / 1e6:,.0f}",
                )
                rows.append([shape, f"PyTorch, {variant}", *figures])
    print(markdown(rows))


def print_long_sequence(setup: Setup) -> bool:
    """Returns whether ten times the tokens take at most twelve times the memory."""
    peaks = {}
    with tempfile.TemporaryDirectory() as folder:
        for window in (1, 1638, 16384):
            job = replace(GPT, rows=1, batch=1, layers=2, window=window).write_job(Path(folder))
            peaks[window] = setup.lockstep_peak_bytes(job, "--set=train.epochs=1") / 1e6
    rows = [[f"{n:,}", f"{peak:,.0f}", f"{peak - peaks[1]:,.0f}"] for n, peak in peaks.items()]
    print(markdown([["Tokens", "Peak, MB", "More than for one token, MB"], *rows]))
    return peaks[16384] - peaks[1] <= 12 * (peaks[1638] - peaks[1])
