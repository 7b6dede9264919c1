"""Checks that the peers train Lockstep's model: the same losses, from the same weights and data."""

import tempfile
from pathlib import Path

import numpy as np
from runs import Setup, markdown, records
from workloads import CHECKED

# Rounding moves a loss by up to 5e-6, and doubling the gradient of the factors by 2e-4.
TOLERANCE = 3e-5


def lockstep_losses(setup: Setup, job: Path, start: Path) -> list[float]:
    """Leaves the initial model in `start`, and returns the loss of each step from there."""
    train = [*setup.train_command(job), "--set=train.shuffle=false"]
    setup.run([*train, "--set=train.max_steps=0"])
    (job.parent / "run/model").rename(start)
    keys = [f"--set=train.{key}" for key in (f"init_from={start}", "epochs=1", "log_every=1")]
    setup.run([*train, *keys, "-n", str(setup.ranks)])
    return [step["loss"] for step in records(job, "step")]


def compared(setup: Setup, name: str) -> list[tuple[str, int, float]]:
    """For each variant, the steps compared and the largest difference from Lockstep's loss."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        job = CHECKED[name].write_job(Path(folder))
        start = Path(folder, "start")
        ours = lockstep_losses(setup, job, start)
        for variants in setup.peers(name).values():
            for variant in variants:
                theirs = setup.peer_figures(name, variant, f"--losses-from={start}")["losses"]
                gaps = np.abs(np.subtract(ours, theirs))
                # From its second update on, dense Adam also moves rows that the batch left alone.
                steps = 2 if (name, variant) == ("text", "dense") else len(ours)
                results.append((variant, steps, float(gaps[:steps].max())))
    return results


def print_losses(setups: list[Setup]) -> bool:
    """Returns whether every variant agrees with Lockstep."""
    rows, agreed = [["Job", "Ranks", "Variant", "Steps", "Largest difference in loss"]], True
    for name in CHECKED:
        for setup in setups:
            for variant, steps, gap in compared(setup, name):
                rows.append([name, str(setup.ranks), variant, str(steps), f"{gap:.1e}"])
                agreed &= gap <= TOLERANCE
    print(markdown(rows))
    return agreed
