import copy
import datetime
import decimal
import json
import os
import pickle
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from conftest import command, draw_clicks, table_from_command

import lockstep


def test_every_kind_of_table_gives_the_same_predictions_in_its_own_kind(run, clicks):
    expected = run.model.predict(clicks)
    clicks.to_csv("clicks.csv", index=False)
    arrow = pa.table(clicks)
    pieces = pa.concat_tables([arrow[:0], arrow[:7], arrow[7:2001], arrow[2001:]])
    polars = pl.DataFrame(arrow)
    for data, kind in [
        (clicks.astype({"site": "category", "hour": "Int8"}), pd.DataFrame),
        (clicks.astype({"site": object, "hour": str}), pd.DataFrame),
        (clicks.set_index("site"), pd.DataFrame),
        (clicks.rename(columns=str.upper).iloc[:, ::-1], pd.DataFrame),
        (clicks.assign(unused=[{"a": 1}, "b", 3] * 1000), pd.DataFrame),
        (polars, pl.DataFrame),
        (polars.with_columns(pl.col("site").cast(pl.Categorical)), pl.DataFrame),
        (pieces, pa.Table),
        (pieces.to_reader(), pa.Table),
        ("clicks.csv", dict),
        (Path("clicks.csv"), dict),
    ]:
        found = run.model.predict(data)
        assert isinstance(found, kind)
        for column in ("prediction", "probability"):
            np.testing.assert_array_equal(np.asarray(found[column]), expected[column])


def test_a_frames_result_has_its_index_and_its_labels_type(run, clicks):
    part = clicks.sample(500, random_state=0)
    predicted = lockstep.predict(run, part)
    assert (predicted.prediction == part.click).mean() == pytest.approx(
        run.model.evaluate(part)["accuracy"]
    )
    assert predicted.prediction.dtype == np.int64
    predicted.loc[part.index[0], "probability"] = 2


@pytest.mark.parametrize(
    "labels", [[False, True], ["no", "yes"], [-0.5, 0.5], ["a7", 'b,"8'], ["007", "7"]]
)
def test_labels_come_back_as_they_were(clicks, labels):
    frame = clicks.assign(click=np.array(labels)[clicks.click])
    run = lockstep.train({"data": {"train": frame, "label_column": "click"}, "train.epochs": 3})
    assert sorted(set(run.model.predict(frame).prediction)) == labels


def test_typed_columns_score_as_their_parquet_file_does():
    random, rows = np.random.default_rng(2), 400
    days = random.integers(300, size=rows)
    frame = pd.DataFrame(
        {
            "when": pd.Timestamp("2024-01-01", tz="Europe/Rome") + pd.to_timedelta(days, "D"),
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(day)) for day in days],
            "tags": [list(random.choice(["a", "b", "c"], day % 3)) for day in days],
            "cost": [decimal.Decimal(int(day)) / 4 for day in days],
            "flag": pd.array([None if day % 5 == 0 else day % 2 == 0 for day in days], "boolean"),
            "small": (days / 7).astype(np.float32),
            "wait": pd.to_timedelta(days, "s"),
            "y": days + random.normal(size=rows),
        }
    )
    job = {"data": {"train": frame, "label_column": "y"}, "model.task": "regression"}
    model = lockstep.train(job, {"train.epochs": 5}).model
    frame.to_parquet("rows.parquet")
    expected = table_from_command("predict", model.folder, "rows.parquet").prediction
    assert expected.std() > 1
    for data in (frame, pl.read_parquet("rows.parquet")):
        np.testing.assert_allclose(model.predict(data)["prediction"], expected, rtol=1e-5)


def test_a_large_table_that_threads_share_scores_as_on_one_thread():
    rows = 300_000
    frame = draw_clicks(rows, seed=6)
    frame["tags"] = [["a", "b", "é"][row % 4 : row % 7] for row in range(rows)]
    run = lockstep.train({"data": {"train": frame[:2000], "label_column": "click"}})
    frame[1:].to_parquet("rows.parquet")
    expected = lockstep.load(run, threads=1).predict("rows.parquet")["probability"]
    model, table = lockstep.load(run, threads=3), pa.table(frame)[1:]
    np.testing.assert_allclose(model.predict(table)["probability"], expected, rtol=1e-5)
    frame.loc[[200_000, 290_000], "click"] = 7
    with pytest.raises(lockstep.BadInput, match=r"^<data>:200001: the label 7"):
        model.evaluate(frame)


def test_top_keep_and_metrics_are_the_commands(clicks):
    frame = clicks.assign(id=[f"r{row}" for row in clicks.index])
    job = {"data": {"train": clicks, "label_column": "site"}, "model.kind": "mlp"}
    run = lockstep.train(job)
    frame.to_parquet("rows.parquet")
    expected = table_from_command("predict", run.output, "rows.parquet", "--top=9", "--keep=id")
    found = run.model.predict(frame, top=9, keep="id")
    assert list(found) == list(expected)
    assert list(found.id) == list(frame.id)
    np.testing.assert_allclose(found.probability_4, expected.probability_4, rtol=6e-6)
    metrics = json.loads(command("eval", run.output, "rows.parquet").stdout)
    assert lockstep.evaluate(run, frame) == pytest.approx(metrics)


def test_a_sparse_matrix_trains_and_scores():
    random = np.random.default_rng(3)
    matrix = scipy.sparse.random_array((2000, 30), density=0.2, format="csr", rng=random)
    # No row has the last columns, and the model must still be as wide.
    matrix.resize(2000, 40)
    labels = matrix @ random.normal(size=40) > 0
    job = {"data.train": (matrix, labels), "train": {"epochs": 10, "batch_size": 32}}
    model = lockstep.train(job, ranks=2).model
    predicted = model.predict(matrix)
    accuracy = (predicted["prediction"] == labels).mean()
    assert accuracy > 0.85
    assert model.evaluate((matrix, labels))["accuracy"] == pytest.approx(accuracy)
    halves = scipy.sparse.coo_matrix(matrix / 2)
    places = np.tile(halves.row, 2), np.tile(halves.col, 2)
    repeated = scipy.sparse.coo_matrix((np.tile(halves.data, 2), places), matrix.shape)
    np.testing.assert_array_equal(model.predict(repeated)["probability"], predicted["probability"])

    for call in (model.predict, lambda narrow: model.evaluate((narrow, labels))):
        with pytest.raises(lockstep.BadInput, match=r"39.*40"):
            call(matrix[:, 1:])
    with pytest.raises(lockstep.BadInput, match=r"data\[0, 0\] is not a finite"):
        model.predict(scipy.sparse.csr_array(np.full((1, 40), np.nan)))
    with pytest.raises(lockstep.BadInput, match="<data>:1: the label 5"):
        model.evaluate((matrix, np.full(2000, 5)))
    with pytest.raises(lockstep.BadInput, match="reads LibSVM rows or images"):
        model.predict(pd.DataFrame({"a": [1]}))


def test_recommend_gives_the_commands_items():
    random = np.random.default_rng(4)
    users = random.integers(60, size=3000)
    pairs = pd.DataFrame(
        {"user": users, "item": 100 * (users % 3) + random.integers(40, size=3000)}
    )
    model = {"kind": "two_tower", "user_columns": ["user"], "item_columns": ["item"]}
    run = lockstep.train({"data": {"train": pairs}, "model": model})
    asked = pd.DataFrame({"user": [5, 7, 999]})
    asked.to_csv("asked.csv", index=False)
    pairs.to_csv("pairs.csv", index=False)
    expected = table_from_command(
        "recommend", run.output, "asked.csv", "--top=4", "--exclude=pairs.csv"
    )
    for exclude in (pairs, "pairs.csv", [pairs[:100], pairs[100:]]):
        found = lockstep.recommend(run, asked, top=4, exclude=exclude)
        pd.testing.assert_frame_equal(found, expected, atol=1e-5)
    assert run.model.evaluate(pairs)["samples"] == 3000
    assert run.model.predict(pairs).prediction.notna().all()


def test_a_language_model_trains_on_a_column_and_generates_the_commands_text():
    lines = pd.DataFrame({"text": ["the café is open", "the shop is shut"] * 100})
    run = lockstep.train({"data": {"train": lines}, "model": {"kind": "lstm_lm"}})
    expected = command("generate", run.output, "--prompt=the ", "--length=30", "--seed=5").stdout
    assert lockstep.generate(run, "the ", length=30, seed=5) + "\n" == expected
    assert run.model.evaluate(lines)["perplexity"] > 1


def test_a_missing_column_raises_the_commands_message(run, clicks):
    clicks.drop(columns="hour").to_parquet("short.parquet")
    said = command("predict", run.output, "short.parquet").stderr
    with pytest.raises(ValueError, match='"hour"') as raised:
        run.model.predict(clicks.drop(columns="hour"))
    assert f"lockstep: {raised.value}\n" == said.replace("short.parquet", "<data>")


def test_a_folder_named_like_a_partition_supplies_no_column_to_a_table(run, clicks):
    os.mkdir("hour=3")
    os.chdir("hour=3")
    with pytest.raises(lockstep.BadInput, match='"hour"'):
        run.model.predict(clicks.drop(columns="hour"))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m, f: m.predict(None), TypeError, "data must be a path.*not NoneType"),
        (lambda m, f: m.predict(f.to_numpy()), TypeError, "not ndarray"),
        (lambda m, f: m.predict(f.site), TypeError, "not Series"),
        (lambda m, f: m.evaluate(f[:0]), lockstep.BadInput, "there are no rows"),
        (lambda m, f: m.predict(pl.DataFrame(f).lazy()), TypeError, "collect"),
        (lambda m, f: m.predict(f[[]]), lockstep.BadInput, '"site"'),
        (
            lambda m, f: m.predict(f.assign(site=[{"a": 1}] * len(f))),
            ValueError,
            '"site" holds structs',
        ),
        (lambda m, f: m.predict(f, top="3"), TypeError, "top must be a whole number, not str"),
        (lambda m, f: m.predict(f, top=0), lockstep.BadInput, "top must be from 1"),
        (lambda m, f: m.predict(f, keep=["nope"]), lockstep.BadInput, '"nope"'),
        (lambda m, f: m.predict("absent.csv"), lockstep.BadInput, "absent.csv"),
        (lambda m, f: m.predict(scipy.sparse.eye(3)), lockstep.BadInput, "Predict"),
        (lambda m, f: m.evaluate(f.drop(columns="click")), lockstep.BadInput, '"click"'),
        (lambda m, f: m.recommend(f), lockstep.BadInput, "two_tower"),
        (lambda m, f: m.generate("a"), lockstep.BadInput, "language model"),
        (lambda m, f: m.generate(3), TypeError, "prompt must be text"),
        (lambda m, f: lockstep.load("absent"), lockstep.BadInput, "absent"),
        (lambda m, f: lockstep.load(3), TypeError, "folder must be a path, not int"),
        (lambda m, f: lockstep.load(m.folder, device="cuda"), lockstep.Error, "CUDA"),
    ],
)
def test_a_mistake_is_an_exception_that_names_it(run, clicks, call, error, words):
    with pytest.raises(error, match=words):
        call(run.model, clicks)


def test_warnings_reach_sys_stderr_and_skipped_rows_keep_their_place(run, capsys):
    Path("rows.csv").write_text("site,hour,price\nnews,1,2\nshop,1,2,3,4\nshop,3,4\n")
    predicted = lockstep.load(run, {"data": {"skip_bad_rows": True}}).predict("rows.csv")
    assert np.isnan(predicted["probability"]).tolist() == [False, True, False]
    assert "skipped 1 bad row" in capsys.readouterr().err


def test_no_rows_give_no_predictions(run, clicks):
    pd.testing.assert_frame_equal(run.model.predict(clicks[:0]), run.model.predict(clicks)[:0])


def test_a_pickle_outlives_the_models_folder(run, clicks):
    shutil.copytree(run.output / "model", "copy")
    pickled = pickle.dumps(lockstep.load("copy"))
    shutil.rmtree("copy")
    assert copy.deepcopy(pickle.loads(pickled)).predict(clicks).equals(run.model.predict(clicks))


def test_threads_share_a_model(run, clicks):
    expected = run.model.predict(clicks)
    with ThreadPoolExecutor(4) as pool:
        assert all(found.equals(expected) for found in pool.map(run.model.predict, [clicks] * 8))


def test_scoring_releases_the_gil_and_ctrl_c_ends_it(run):
    # The model reads a pipe that only another thread fills, so it would wait for ever with the GIL.
    os.mkfifo("rows.csv")
    text = draw_clicks(20_000, seed=5).to_csv(index=False)
    sent = []

    def feed():
        try:
            with open("rows.csv", "w") as pipe:
                pipe.write(text)
                signal.raise_signal(signal.SIGINT)
                for _ in range(1000):
                    sent.append(pipe.write(text.partition("\n")[2]))
        except BrokenPipeError:
            pass

    feeder = threading.Thread(target=feed)
    feeder.start()
    with pytest.raises(KeyboardInterrupt):
        run.model.evaluate("rows.csv")
    feeder.join()
    assert len(sent) < 1000
