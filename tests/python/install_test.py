import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import command, python, table_from_command

import lockstep

FIVE_LINES = """
import lockstep, pandas
frame = pandas.read_parquet("clicks.parquet")
job = {"data": {"train": frame, "label_column": "click"}, "train": {"output": "runs/x"}}
lockstep.train(job, ranks=2)
lockstep.load("runs/x").predict(frame).to_csv("predicted.csv")
"""


@pytest.fixture(params=["wheel", "git"])
def environment(request):
    if request.param == "git" and "LOCKSTEP_FROM_GIT" not in os.environ:
        pytest.skip("tools/test-python makes this environment")
    return Path(sys.prefix if request.param == "wheel" else os.environ["LOCKSTEP_FROM_GIT"])


def test_five_lines_give_the_commands_model_and_predictions(environment, clicks):
    clicks.to_parquet("clicks.parquet")
    python(FIVE_LINES, environment / "bin/python")
    Path("job.toml").write_text("data = {train = 'clicks.parquet', label_column = 'click'}")
    assert command("train", "job.toml", "-n", 2).returncode == 0
    weights = [Path(f"runs/{name}/model/model.safetensors").read_bytes() for name in ("x", "job")]
    assert weights[0] == weights[1]
    ours, theirs = (
        pd.read_csv("predicted.csv"),
        table_from_command("predict", "runs/job", "clicks.parquet"),
    )
    assert list(ours.prediction) == list(theirs.prediction)
    np.testing.assert_allclose(ours.probability, theirs.probability, rtol=6e-6)


def test_it_brings_the_command_and_mpirun(environment):
    options = [
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "pml",
        "ob1",
        "--mca",
        "btl",
        "self,sm",
    ]
    words = [environment / "bin/mpirun", *options, "-n", "2", environment / "bin/lockstep", "demo"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "2 ranks" in done.stderr
    assert command("--version").stdout.split() == ["lockstep", lockstep.__version__]


SCORE = """
import pyarrow.parquet
model = lockstep.load({run!r})
table = pyarrow.parquet.read_table("clicks.parquet")
found = model.predict(table)["probability"].to_pylist()
assert list(model.predict("clicks.parquet")["probability"]) == found
print(found)
"""


def test_it_shares_a_process_with_pytorch_numpy_and_pyarrow_in_any_order(run, clicks):
    clicks.to_parquet("clicks.parquet")
    expected = run.model.predict(clicks).probability.tolist()
    work = {
        "torch": "import torch; x = torch.ones(256, 256); assert (x @ x).sum() == 2**24",
        "others": "import pyarrow.parquet, numpy; numpy.linalg.svd(numpy.eye(200))",
        "lockstep": f"import lockstep; lockstep.predict({str(run.output)!r}, 'clicks.parquet')",
    }
    for order in itertools.permutations(work.values()):
        printed = python("\n".join([*order, SCORE.format(run=str(run.output)), *order]))
        assert printed.strip() == str(expected), order


def test_it_runs_beside_the_systems_older_cpp_library(run, clicks):
    clicks.to_parquet("clicks.parquet")
    # Only the extension is loaded, since pyarrow from conda would need the newer library.
    code = f"""
from lockstep._library import native
model = native.Model({str(run.output)!r}, [], None, None)
print(model.evaluate(("clicks.parquet", None), [])[1]["auc"])
"""
    old = Path("/usr/lib/x86_64-linux-gnu/libstdc++.so.6")
    if not old.exists():
        pytest.skip("needs Debian's C++ library")
    assert float(python(code, LD_PRELOAD=str(old))) == run.model.evaluate(clicks)["auc"]


def test_it_loads_only_what_is_used(run):
    show = "print(open('/proc/self/maps').read())"
    scoring = python(f"import lockstep; lockstep.load({str(run.output)!r}); {show}")
    assert "_native.abi3.so" in scoring
    assert not any(name in scoring for name in ("libtorch", "libmpi", "libucs"))
    assert "pyarrow" not in python(f"import lockstep.torch; {show}")


def test_it_has_types_and_docstrings():
    assert Path(lockstep.__file__).with_name("py.typed").exists()
    for name in set(lockstep.__all__) - {"__version__"}:
        assert getattr(lockstep, name).__doc__, name
