"""The speed workloads: their sizes, their seeded data, and the job that trains each."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


def popular_ids(generator: np.random.Generator, size: int, count: int) -> Integers:
    """Ids below `size`, in no order, whose frequency is inversely proportional to their rank."""
    popularity = (size + 1.0) ** generator.random(count)
    return generator.permutation(size)[popularity.astype(np.int64) - 1]


@dataclass(frozen=True)
class Click:
    """A factorization machine with a tower, on a log with one id for each field."""

    rows: int
    batch: int
    features: int
    factors: int
    hidden: tuple[int, ...]
    fields: int = 39
    # The distance between neighbouring ids that the data uses, which spreads them over the table.
    spacing: int = 1
    learning_rate: float = 0.02
    epsilon: float = 1e-10

    @property
    def field_rows(self) -> int:
        """Field f draws its ids from this many rows of the table, starting at f times as many."""
        return self.features // self.spacing // self.fields * self.spacing

    def held_bytes(self) -> int:
        """The weights, Adagrad's state of the same size, and the data as CSR."""
        sizes = (self.factors, *self.hidden, 1)
        tower = sum((sizes[i] + 1) * sizes[i + 1] for i in range(len(sizes) - 1))
        weights = 1 + self.features * (1 + self.factors) + tower
        return 2 * 4 * weights + self.rows * (self.fields * 8 + 12)

    def draw(self) -> tuple[Integers, Integers]:
        """Ids [rows, fields] and 0/1 labels."""
        generator = np.random.default_rng(7)
        size = self.field_rows // self.spacing
        fields = [f * size + popular_ids(generator, size, self.rows) for f in range(self.fields)]
        ids = np.column_stack(fields)
        scores = 0.35 * generator.standard_normal(self.features)[ids].sum(axis=1)
        clicks = scores + generator.logistic(size=self.rows) > np.median(scores)
        return ids * self.spacing, clicks.astype(np.int64)

    def write_job(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        ids, labels = self.draw()
        np.savetxt(
            folder / "data", np.column_stack([labels, ids]), fmt="%d" + " %d:1" * self.fields
        )
        sizes = (
            f"features = {self.features}, factors = {self.factors}, hidden = {list(self.hidden)}"
        )
        adagrad = f"kind = 'adagrad', epsilon = {self.epsilon}"
        return write_job_file(folder, self, f"kind = 'fm', {sizes}", adagrad)


@dataclass(frozen=True)
class Dlrm:
    """DLRM-DCNv2, with row-wise Adagrad on its tables. The bags are MLPerf's, cut to 8 ids."""

    rows: int
    batch: int
    table_rows: int
    embedding: int
    dense_hidden: tuple[int, ...]
    hidden: tuple[int, ...]
    cross_layers: int
    cross_rank: int
    numbers: int = 13
    bags: tuple[int, ...] = tuple(map(int, "32126111173816851118888311"))
    learning_rate: float = 0.005
    epsilon: float = 1e-10

    def draw(self) -> tuple[NDArray[np.float32], list[Integers], Integers]:
        """Numbers [rows, numbers], each table's ids [rows, bag], and 0/1 labels."""
        generator = np.random.default_rng(9)
        numbers = generator.standard_normal((self.rows, self.numbers), np.float32)
        scores = numbers @ generator.normal(0, 0.3, self.numbers)
        tables = []
        for bag in self.bags:
            tables.append(popular_ids(generator, self.table_rows, self.rows * bag).reshape(-1, bag))
            scores += generator.normal(0, 0.2, self.table_rows)[tables[-1]].sum(axis=1)
        clicks = scores + generator.logistic(size=self.rows) > np.median(scores)
        return numbers, tables, clicks.astype(np.int64)

    def write_job(self, folder: Path) -> Path:
        # Imported here, since tools/gpu-check uses the other workloads with NumPy alone.
        import pyarrow as pa
        from pyarrow import parquet

        folder.mkdir(parents=True, exist_ok=True)
        numbers, tables, labels = self.draw()
        columns = {"label": labels} | {f"dense_{i}": cells for i, cells in enumerate(numbers.T)}
        for i, ids in enumerate(tables):
            columns[f"sparse_{i}"] = pa.FixedSizeListArray.from_arrays(ids.ravel(), ids.shape[1])
        parquet.write_table(pa.table(columns), folder / "data.parquet", row_group_size=2**14)
        sizes = ("table_rows", "embedding", "dense_hidden", "hidden", "cross_layers", "cross_rank")
        model = ", ".join(f"{key} = {json.dumps(getattr(self, key))}" for key in sizes)
        return write_job_file(
            folder,
            self,
            f"kind = 'dlrm', {model}",
            f"kind = 'adagrad', table_kind = 'rowwise_adagrad', epsilon = {self.epsilon}",
            data="train = 'data.parquet', indices = ['sparse_*'], numbers = 'raw'",
        )


@dataclass(frozen=True)
class Text:
    """A bidirectional LSTM classifier, on texts of very uneven length."""

    rows: int
    batch: int
    vocabulary: int
    width: int
    longest: int
    classes: int = 16
    # If given, the lengths of each batch's texts. Otherwise they are log-normal.
    lengths: tuple[int, ...] = ()
    learning_rate: float = 0.002

    def draw(self) -> tuple[Integers, Integers, Integers]:
        """Padded words [rows, longest], their lengths, and labels that follow the first word."""
        generator = np.random.default_rng(8)
        words = popular_ids(generator, self.vocabulary, self.rows * self.longest)
        drawn = generator.lognormal(math.log(self.longest / 4), 0.7, self.rows)
        lengths = np.resize(self.lengths or drawn, self.rows).astype(np.int64)
        labels = words[:: self.longest] % self.classes
        return words.reshape(self.rows, -1), lengths.clip(1, self.longest), labels

    def write_data(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "data").open("w") as file:
            file.write("label,text\n")
            for words, length, label in zip(*self.draw(), strict=True):
                file.write(f"{label},{' '.join(map(str, words[:length]))}\n")

    def write_job(self, folder: Path) -> Path:
        self.write_data(folder)
        sizes = f"embedding = {self.width}, hidden = {self.width}"
        model = f"kind = 'lstm_classifier', pooling = 'last', {sizes}"
        return write_job_file(folder, self, model, "kind = 'adam'", shuffle=not self.lengths)


@dataclass(frozen=True)
class Images:
    """A ResNet of depth 6n + 2, on synthetic images of 10 classes."""

    rows: int
    batch: int
    depth: int
    width: int
    size: int
    channels: int
    learning_rate: float = 0.002

    def write_job(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        image = [self.size, self.size, self.channels]
        data = f"format = 'synthetic', samples = {self.rows}, image = {image}"
        model = f"kind = 'resnet', depth = {self.depth}, width = {self.width}"
        return write_job_file(folder, self, model, "kind = 'adam'", data=data)


@dataclass(frozen=True)
class Transformer:
    rows: int
    batch: int
    layers: int
    width: int
    heads: int
    learning_rate: float

    def write_job_with(self, folder: Path, keys: str, data: str = "train = 'data'") -> Path:
        sizes = f"layers = {self.layers}, width = {self.width}, heads = {self.heads}, dropout = 0"
        adamw = "kind = 'adamw', schedule = 'constant', clip_norm = 0"
        return write_job_file(folder, self, f"{keys}, {sizes}", adamw, data=data)


@dataclass(frozen=True)
class Encoder(Transformer):
    """A BERT classifier, on the texts of another workload."""

    text: Text

    def write_job(self, folder: Path) -> Path:
        self.text.write_data(folder)
        keys = f"kind = 'bert_classifier', max_tokens = {self.text.longest}"
        return self.write_job_with(folder, keys)


@dataclass(frozen=True)
class Gpt(Transformer):
    """GPT-2's architecture, on windows of synthetic tokens."""

    vocabulary: int
    window: int

    def write_job(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        data = f"format = 'synthetic', samples = {self.rows}, vocabulary = {self.vocabulary}"
        return self.write_job_with(folder, f"kind = 'gpt', window = {self.window}", data)


Workload = Click | Dlrm | Text | Images


def write_job_file(
    folder: Path,
    workload: Workload | Transformer,
    model: str,
    optimizer: str,
    *,
    shuffle: bool = True,
    data: str = "train = 'data'",
) -> Path:
    job = folder / "job.toml"
    job.write_text(f"""\
data = {{{data}}}
model = {{{model}}}
optimizer = {{{optimizer}, learning_rate = {workload.learning_rate}}}
[train]
output = 'run'
batch_size = {workload.batch}
epochs = 5
shuffle = {str(shuffle).lower()}
""")
    return job


CLICK = {
    "cpu": Click(rows=2**17, batch=2048, features=2**20, factors=16, hidden=(128, 64)),
    "cuda": Click(rows=2**20, batch=16384, features=2**24, factors=32, hidden=(512, 256)),
}
DLRM = Dlrm(
    rows=2**16,
    batch=2048,
    table_rows=2**16,
    embedding=32,
    dense_hidden=(128, 64, 32),
    hidden=(256, 128),
    cross_layers=2,
    cross_rank=64,
)
TEXT = {
    "cpu": Text(rows=4096, batch=128, vocabulary=30_000, width=128, longest=64),
    "cuda": Text(rows=32_768, batch=256, vocabulary=100_000, width=256, longest=128),
}
ENCODER = Encoder(4096, 128, layers=4, width=256, heads=4, learning_rate=0.0005, text=TEXT["cpu"])
GPT = Gpt(64, 16, layers=6, width=384, heads=6, learning_rate=0.0006, vocabulary=8192, window=256)
IMAGES = {
    "cpu": Images(rows=4096, batch=128, depth=8, width=16, size=28, channels=1),
    "cuda": Images(rows=32_768, batch=512, depth=56, width=16, size=32, channels=3),
}
# What `tools/compare losses` trains. At the usual rate and epsilon, Adagrad would magnify rounding
# errors a thousandfold, and hide a gradient that is wrong by a constant factor.
CHECKED: dict[str, Click | Dlrm | Text] = {
    "click": replace(CLICK["cpu"], rows=12 * CLICK["cpu"].batch, learning_rate=0.005, epsilon=1e-3),
    "dlrm": replace(DLRM, rows=12 * DLRM.batch, epsilon=1e-3),
    "text": replace(TEXT["cpu"], rows=12 * TEXT["cpu"].batch),
}
