"""Times the click and text workloads on one device beside PyTorch, and checks their targets."""

import importlib.util
import json
import sys
from dataclasses import replace
from pathlib import Path

from parts import Outcome, Part, Runner

# The least speed on an H100 that each workload aims for, as a multiple of PyTorch DDP's.
TARGETS = {"click": 8, "text": 5}
MOST_LAUNCHES = 10
Figures = dict[str, float]


def why_not_timed() -> str:
    return "" if importlib.util.find_spec("numpy") else "this Python has no NumPy to write the data"


def python_part(name: str, script: str, *arguments: str | Path) -> Part:
    command = [sys.executable, "-B", f"tools/bench/{script}", *map(str, arguments)]
    return Part(name, command, {"RANK": "0", "WORLD_SIZE": "1"})


def preparations(scratch: Path) -> list[Part]:
    return [
        python_part(f"{workload}, data", "gpu_figures.py", "write", workload, scratch / workload)
        for workload in TARGETS
    ]


def measure(runner: Runner, scratch: Path) -> tuple[list[Outcome], dict[str, Figures]]:
    """Runs one part at a time. The figures are by workload."""
    outcomes: list[Outcome] = []
    figures: dict[str, Figures] = {workload: {} for workload in TARGETS}

    def add(workload: str, who: str, script: str, *arguments: str | Path) -> None:
        outcome = runner.run(python_part(f"{workload}, {who}", script, *arguments))
        if outcome.verdict == "ok":
            printed = [line for line in outcome.output.splitlines() if line.startswith("{")]
            found = json.loads(printed[-1])
            speed = found.pop("samples_per_s")
            figures[workload] |= {who: speed, **found}
            outcome = replace(outcome, detail=f"{speed:,.0f} samples/s")
        outcomes.append(outcome)

    for workload in TARGETS:
        add(workload, "Lockstep", "gpu_figures.py", "train", workload, scratch / workload)
    if importlib.util.find_spec("torch"):
        # Compiling makes `graph` the likeliest to run out of time, so it comes last.
        for variant in ("sparse", "dense", "graph"):
            for workload in TARGETS:
                add(workload, f"PyTorch {variant}", "torch_peer.py", workload, "cuda", variant)
    else:
        outcomes.append(Outcome("PyTorch", "skipped", "this Python does not have it"))
    for workload, found in figures.items():
        outcomes += judge(workload, found)
    return outcomes, figures


def judge(workload: str, figures: Figures) -> list[Outcome]:
    """A missed target is no failure, since the targets are for an otherwise idle H100."""
    outcomes = []

    def add(what: str, met: bool, detail: str) -> None:
        outcomes.append(Outcome(f"{workload}, {what}", "ok" if met else "missed", detail))

    if "Lockstep" not in figures:
        return []
    if {"PyTorch sparse", "PyTorch dense"} <= figures.keys():
        ratio = figures["Lockstep"] / max(figures["PyTorch sparse"], figures["PyTorch dense"])
        add("against DDP", ratio >= TARGETS[workload], f"{ratio:.1f}x, of {TARGETS[workload]}x")
    if "PyTorch graph" in figures:
        ratio = figures["Lockstep"] / figures["PyTorch graph"]
        add("against graph", ratio > 1, f"{ratio:.2f}x, of 1x")
    launches = figures["launches"]
    add("launches a step", launches <= MOST_LAUNCHES, f"{launches:.0f}, of at most {MOST_LAUNCHES}")
    if "held_bytes" in figures:
        peak, most = figures["peak_bytes"] / 1e9, 1.2 * figures["held_bytes"] / 1e9 + 1
        add("peak memory", peak < most, f"{peak:.2f} GB, of at most {most:.2f}")
    return outcomes
