import html
import io
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import click_job

import lockstep


def weights_of(folder):
    return Path(folder, "model/model.safetensors").read_bytes()


def test_a_run_has_its_metrics_and_shows_its_report(run):
    assert run.metrics["auc"] > 0.8
    assert [epoch["epoch"] for epoch in run.epochs] == [1, 2, 3]
    frame = run._repr_html_()
    assert frame.count("<") == 2
    assert run.report.read_text() in html.unescape(frame)
    assert not list(run.output.glob("cache/lockstep-input-*"))


def test_a_job_file_takes_a_table_in_place_of_its_data(run, clicks):
    Path("jobs").mkdir()
    Path("jobs/a.toml").write_text(
        "[data]\ntrain = 'absent.csv'\nlabel_column = 'click'\nvalid_fraction = 0.2\n"
        "[train]\nepochs = 3\nbatch_size = 64"
    )
    again = lockstep.train("jobs/a.toml", {"data": {"train": clicks}}, ranks=2)
    assert again.output == Path("jobs/runs/a").absolute()
    assert weights_of(again) == weights_of(run)


def test_inspect_proposes_a_job_that_trains(clicks, capsys):
    job = lockstep.inspect(clicks, {"data": {"label_column": "click"}})
    assert "price" in capsys.readouterr().err
    assert lockstep.train(job).metrics["auc"] > 0.8


def test_other_data_is_refused_until_the_run_starts_fresh(clicks):
    first = weights_of(lockstep.train(click_job(clicks)))
    with pytest.raises(lockstep.BadInput, match="fresh"):
        lockstep.train(click_job(clicks[1:]))
    assert weights_of("run") == first
    assert weights_of(lockstep.train(click_job(clicks[1:]), fresh=True)) != first


def test_a_run_stays_itself_when_another_takes_its_folder(clicks):
    first = lockstep.train(click_job(clicks))
    weights, metrics = weights_of(first), dict(first.metrics)
    second = lockstep.train(click_job(clicks, epochs=1, keep="last"), fresh=True)
    assert (weights_of(first), first.metrics) == (weights, metrics)
    assert first.model.evaluate(clicks) != second.model.evaluate(clicks)
    lockstep.train(click_job(clicks, epochs=2, keep="last"))
    with pytest.raises(lockstep.Error, match="replaced by more training"):
        lockstep.load(second)


def test_a_validation_table_takes_the_place_of_the_held_out_share(clicks):
    keys = {"data.label_column": "click", "train.epochs": 1}
    valid = {"data.valid": clicks[:123]}
    assert lockstep.train(lockstep.inspect(clicks, keys), valid).metrics["samples"] == 123
    assert (
        lockstep.train(lockstep.inspect(clicks, keys | valid), fresh=True).metrics["samples"] == 123
    )
    assert lockstep.train(click_job(clicks), {"data.valid_fraction": None}).metrics == {}


def test_text_labels_that_would_merge_are_refused(clicks):
    versions = clicks.assign(click=["1.1", "1.10", "1.2"] * 1000)
    with pytest.raises(lockstep.BadInput, match=r'"1\.1" and "1\.10" are the same number'):
        lockstep.train(click_job(versions))


def test_names_with_quotes_and_commas_stay_text(clicks):
    name = '-c "1", [$(x)] \\ \x7fé'
    job = click_job(clicks.rename(columns={"click": name}), output="-a b")
    job["data"]["label_column"] = name
    assert lockstep.train(job, ranks=2).metrics["auc"] > 0.8


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(
    ("keys", "error", "words"),
    [
        ({"data.label_column": "clack"}, lockstep.BadInput, r'^<data.train>: .*"clack"'),
        ({"train.epoch": 1}, lockstep.BadInput, "did you mean train.epochs"),
        ({"train.epochs": "many"}, lockstep.BadInput, "train.epochs must be a whole number"),
        ({"train.epochs": {}}, TypeError, "train.epochs must be .* not dict"),
        ({"data.train": 3}, TypeError, "data.train must be a path.* not int"),
        ({"data": "x.csv"}, TypeError, "must be a dict of job keys, not str"),
    ],
)
def test_a_mistake_is_an_exception_and_leaves_no_copy_of_the_data(
    clicks, ranks, keys, error, words
):
    with pytest.raises(error, match=words):
        lockstep.train(click_job(clicks), keys, ranks=ranks)
    assert not list(Path().rglob("*.parquet"))


LONG_RUN = """
import lockstep, pandas
job = {"data": {"train": pandas.read_parquet("clicks.parquet"), "label_column": "click"}}
try:
    lockstep.train(job, {"train": {"epochs": 40, "batch_size": 16, "output": "run"}}, ranks=2)
except KeyboardInterrupt:
    raise SystemExit(9)
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start_long_run(**options):
    metrics = Path("run/metrics.jsonl")
    before = metrics.stat().st_size if metrics.exists() else 0
    process = subprocess.Popen([sys.executable, "-c", LONG_RUN], start_new_session=True, **options)
    wait_until(lambda: metrics.exists() and metrics.stat().st_size > before)
    return process


def newest_step():
    return max((int(path.name[5:]) for path in Path("run/checkpoints").glob("step-*")), default=0)


def test_ctrl_c_saves_however_it_arrives_and_the_run_resumes_to_the_same_bits(clicks):
    clicks.to_parquet("clicks.parquet")
    # A terminal or a notebook signals the whole process group, and other programs only Python.
    for send in (os.killpg, os.kill):
        saved, process = newest_step(), start_long_run()
        send(process.pid, signal.SIGINT)
        assert process.wait() == 9
        assert newest_step() > saved

    saved, process = newest_step(), start_long_run()
    process.kill()
    process.wait()
    wait_until(lambda: newest_step() > saved)
    assert not Path("run/model").exists()

    job = {
        "data": {"train": clicks, "label_column": "click"},
        "train": {"epochs": 40, "batch_size": 16},
    }
    resumed = lockstep.train(job, {"train.output": "run"}, ranks=2)
    assert not list(Path("run").rglob("*.parquet"))
    assert weights_of(resumed) == weights_of(lockstep.train(job, ranks=2))


def test_a_terminal_shows_a_bar(clicks):
    clicks.to_parquet("clicks.parquet")
    screen, terminal = pty.openpty()
    process = start_long_run(stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"\r\033[K[" not in shown:
        shown += os.read(screen, 4096)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 9
    os.close(screen)


def test_a_notebook_shows_a_bar_with_no_escape_codes(clicks, monkeypatch):
    cell = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stderr", cell)
    lockstep.train(click_job(clicks), ranks=2)
    assert "\r[" in cell.getvalue()
    assert "\033" not in cell.getvalue()
