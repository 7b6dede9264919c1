"""The click workload: its sizes and its seeded data, shaped like a log with one id a field."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Click:
    rows: int
    batch: int
    features: int
    factors: int
    hidden: tuple[int, ...]
    fields: int = 39
    # The ids in use lie this far apart in the table.
    spacing: int = 1
    learning_rate: float = 0.02

    def weight_bytes(self) -> int:
        sizes = (self.factors, *self.hidden, 1)
        tower = sum((sizes[i] + 1) * sizes[i + 1] for i in range(len(sizes) - 1))
        return 4 * (1 + self.features * (1 + self.factors) + tower)

    def data_bytes(self) -> int:
        """As CSR: a column and a value for each entry, an offset and a label for each row."""
        return self.rows * (self.fields * 8 + 12)


WORKLOADS = {
    "cpu": Click(rows=2**17, batch=2048, features=2**20, factors=16, hidden=(128, 64)),
    "cuda": Click(rows=2**20, batch=16384, features=2**24, factors=32, hidden=(512, 256)),
}


def draw(workload: Click) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Ids [rows, fields] and 0/1 labels. An id's frequency is inversely proportional to its rank."""
    generator = np.random.default_rng(7)
    field_size = workload.features // workload.spacing // workload.fields
    ids = np.empty((workload.rows, workload.fields), dtype=np.int64)
    for field in range(workload.fields):
        popularity = (field_size + 1.0) ** generator.random(workload.rows)
        scattered = generator.permutation(field_size)
        ids[:, field] = field * field_size + scattered[popularity.astype(np.int64) - 1]
    scores = 0.35 * generator.standard_normal(workload.features)[ids].sum(axis=1)
    clicks = scores + generator.logistic(size=workload.rows) > np.median(scores)
    return ids * workload.spacing, clicks.astype(np.int64)


def write_job(workload: Click, folder: Path) -> Path:
    """Writes the data as LibSVM and a job file beside it, and returns the job file."""
    folder.mkdir(parents=True, exist_ok=True)
    ids, labels = draw(workload)
    line = "%d" + " %d:1" * workload.fields
    np.savetxt(folder / "click.svm", np.column_stack([labels, ids]), fmt=line)
    job = folder / "click.toml"
    job.write_text(f"""\
[data]
train = "click.svm"

[model]
kind = "fm"
features = {workload.features}
factors = {workload.factors}
hidden = {list(workload.hidden)}

[optimizer]
kind = "adagrad"
learning_rate = {workload.learning_rate}

[train]
output = "run"
batch_size = {workload.batch}
epochs = 6
""")
    return job
