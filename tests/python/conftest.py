import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lockstep

# A shell starts a background job with SIGINT ignored, and Python then sets no handler.
signal.signal(signal.SIGINT, signal.default_int_handler)


def draw_clicks(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "site": random.choice(["news", "shop", "météo", "007"], rows),
            "hour": random.integers(24, size=rows),
            "price": random.lognormal(size=rows),
        }
    )
    logit = 3 * (frame.site == "shop") - 3 * (frame.site == "news") + np.log(frame.price)
    frame["click"] = (random.random(rows) < 1 / (1 + np.exp(-logit))).astype(int)
    frame.loc[::17, "price"] = np.nan
    return frame


def click_job(data, output="run", **train):
    return {
        "data": {"train": data, "label_column": "click", "valid_fraction": 0.2},
        "train": {"output": output, "epochs": 3, "batch_size": 64, **train},
    }


def command(*arguments):
    """Runs the installed command."""
    program = Path(sys.executable).with_name("lockstep")
    return subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, check=False
    )


def table_from_command(*arguments):
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


def python(code, executable=sys.executable, **variables):
    done = subprocess.run(
        [executable, "-c", code],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def clicks():
    return draw_clicks(3000, seed=1)


@pytest.fixture(scope="session")
def run(clicks, tmp_path_factory):
    return lockstep.train(click_job(clicks, tmp_path_factory.mktemp("run")), ranks=2)
