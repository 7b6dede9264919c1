"""How good the job that `lockstep inspect` proposes is, beside scikit-learn's models."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, dummy, ensemble, linear_model, metrics, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

# The share of the way from a constant to the better peer that Lockstep must go.
TARGET = 0.9
LABEL = "outcome"


@dataclass
class Table:
    name: str
    frame: pd.DataFrame
    is_regression: bool
    # Columns of whole numbers that the peers, but not Lockstep, are told are categories.
    categories: tuple[str, ...] = ()
    split_by: str | None = None

    def splits(self) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """A fifth of the rows are for testing. A small table has three splits."""
        cut = len(self.frame) * 4 // 5
        for seed in range(3 if len(self.frame) < 10_000 else 1):
            rows = self.frame.sample(frac=1, random_state=seed)
            if self.split_by:
                rows = rows.sort_values(self.split_by, kind="stable")
            yield rows[:cut], rows[cut:]


def tables() -> Iterator[Table]:
    for name in ("diabetes", "breast_cancer", "wine", "digits"):
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
        yield Table(name, frame.rename(columns={"target": LABEL}), name == "diabetes")
    if "LOCKSTEP_DATA" not in os.environ:
        print("LOCKSTEP_DATA is not set, so MovieLens and the taxi trips are skipped.")
        return
    folder = Path(os.environ["LOCKSTEP_DATA"])
    names = ["user", "item", LABEL, "timestamp"]
    ratings = pd.read_csv(folder / "ml-100k/ml-100k.inter", sep="\t", header=0, names=names)
    ratings[LABEL] = (ratings[LABEL] >= 4).astype(int)
    yield Table("MovieLens", ratings, False, ("user", "item"))
    yield Table("MovieLens, by time", ratings, False, ("user", "item"), "timestamp")
    trips = pd.read_parquet(folder / "taxi/green_tripdata_2022-01.parquet")
    trips[LABEL] = (trips.lpep_dropoff_datetime - trips.lpep_pickup_datetime).dt.total_seconds()
    zones = ("PULocationID", "DOLocationID")
    trips = trips[trips[LABEL].between(60, 3600)]
    yield Table(
        "Taxi trips", trips[["lpep_pickup_datetime", "trip_distance", *zones, LABEL]], True, zones
    )


def peer_scores(table: Table, train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """The test loss of a constant, a linear model and gradient boosting."""
    x = pd.concat([train, test]).drop(columns=LABEL)
    categories = [*table.categories, *x.select_dtypes(exclude=["number", "datetime"])]
    for name in x.select_dtypes("datetime"):
        x[f"{name} hour"], x[f"{name} weekday"] = x[name].dt.hour, x[name].dt.weekday
        x[name] = x[name].astype("int64")
        categories += [f"{name} hour", f"{name} weekday"]
    x[categories] = x[categories].astype(str)
    numbers = [name for name in x if name not in categories]
    one_hot = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), categories),
        (make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), numbers),
    )
    # Boosting takes up to 255 categories, so the rarest share one.
    ordinal = preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=250
    )
    numbered = make_column_transformer((ordinal, categories), ("passthrough", numbers))
    options = {"categorical_features": list(range(len(categories))) or None, "random_state": 0}
    constant, linear, boosting = (
        (
            dummy.DummyRegressor(),
            linear_model.Ridge(),
            ensemble.HistGradientBoostingRegressor(**options),
        )
        if table.is_regression
        else (
            dummy.DummyClassifier(),
            linear_model.LogisticRegression(max_iter=1000),
            ensemble.HistGradientBoostingClassifier(**options),
        )
    )
    scores = []
    for model in (constant, make_pipeline(one_hot, linear), make_pipeline(numbered, boosting)):
        model.fit(x[: len(train)], train[LABEL])
        rows, truth = x[len(train) :], test[LABEL]
        scores.append(
            metrics.root_mean_squared_error(truth, model.predict(rows))
            if table.is_regression
            else metrics.log_loss(truth, model.predict_proba(rows), labels=model.classes_)
        )
    return scores


def lockstep_score(lockstep: Path, table: Table, train: pd.DataFrame, test: pd.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str) -> str:
            command = [str(lockstep), *arguments]
            return subprocess.run(
                command, cwd=folder, check=True, capture_output=True, text=True
            ).stdout

        train.to_csv(Path(folder, "train.csv"), index=False)
        test.to_csv(Path(folder, "test.csv"), index=False)
        job = run("inspect", "train.csv", f"--set=data.label_column={LABEL}")
        Path(folder, "job.toml").write_text(job)
        run("train", "job.toml", "-n", "1")
        result = json.loads(run("eval", "runs/job", "test.csv"))
    return float(result["rmse" if table.is_regression else "loss"])


def print_table_quality(lockstep: Path) -> bool:
    """Returns whether every table meets the target."""
    print("| Table | Measure | Constant | Linear | Boosting | Lockstep | Share of the gain |")
    print("|---" * 7 + "|")
    shares = []
    for table in tables():
        scores = np.mean(
            [
                [*peer_scores(table, *s), lockstep_score(lockstep, table, *s)]
                for s in table.splits()
            ],
            axis=0,
        )
        constant, *peers, ours = scores
        shares.append((constant - ours) / (constant - min(peers)))
        cells = " | ".join(f"{score:#.3g}".rstrip(".") for score in scores)
        measure = "RMSE" if table.is_regression else "Log loss"
        print(f"| {table.name} | {measure} | {cells} | {shares[-1]:.0%} |", flush=True)
    return bool(min(shares) >= TARGET)
