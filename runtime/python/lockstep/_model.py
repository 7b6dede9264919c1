"""A trained model, which scores data in this process."""

import functools
import tempfile
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from lockstep._arguments import PathLike, assignments, flat_keys, path_of, whole_number, wrong_type
from lockstep._command import renamed
from lockstep._errors import BadInput
from lockstep._inputs import (
    LABELLED,
    TABLE,
    csr_of,
    has_no_rows,
    is_labelled_matrix,
    is_matrix,
    source_of,
    write_data,
)
from lockstep._library import native
from lockstep._saved import DESCRIPTION, WEIGHTS, SavedModel
from lockstep._tables import like, typed_labels

# The assignments to keys of [data], whether to use a GPU, and the number of threads.
type Options = tuple[list[str], bool | None, int | None]

MOST_RESULTS = 1 << 30
MOST_TOKENS = 1_000_000


def excluded(exclude: Any) -> list[tuple[str, object]]:
    parts = exclude if isinstance(exclude, list | tuple) else [] if exclude is None else [exclude]
    return [source_of("exclude", part) for part in parts]


class Model:
    """A model that `train` or the command has saved. `load` opens one.

    Its methods take a path, or a pandas, Polars or Arrow table. They return the same kind of table,
    and for a path or a matrix a dict of NumPy arrays. They release the GIL, and any number of
    threads may call them at once.
    """

    __module__ = "lockstep"

    def __init__(self, folder: Path, options: Options) -> None:
        self._saved = SavedModel(folder)
        self._loaded = native.Model(folder, *options)
        self._options = options
        self._files: dict[str, bytes] | None = None
        self.folder = folder
        """The folder that the model was loaded from."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model's files, and so outlives its folder."""
        files = self._files or {
            name: (self._saved.locate() / name).read_bytes() for name in (WEIGHTS, DESCRIPTION)
        }
        return Model._of_files, (files, self.folder, self._options)

    @staticmethod
    def _of_files(files: dict[str, bytes], folder: Path, options: Options) -> "Model":
        with tempfile.TemporaryDirectory() as copy:
            for name, contents in files.items():
                Path(copy, name).write_bytes(contents)
            model = Model(Path(copy), options)
        model._files, model.folder = files, folder
        return model

    def __repr__(self) -> str:
        return f"<lockstep.Model {self.kind} from {self.folder}>"

    @property
    def kind(self) -> str:
        """The job's `model.kind`."""
        return self._loaded.kind

    @functools.cached_property
    def _labels(self) -> pa.Array:
        return typed_labels([name.decode(errors="replace") for name in self._loaded.labels()])

    def predict(self, data: Any, top: int | None = None, keep: str | Iterable[str] = ()) -> Any:
        """Gives the columns `prediction` and `probability`, with a row for each row of `data`.

        A model that was trained on a SciPy sparse matrix or on LibSVM also takes such a matrix.
        `probability` is that of the larger label for a table's or a matrix's model of two labels,
        and otherwise that of the predicted class. `top` adds the next likeliest classes, as
        `prediction_2`, `probability_2` and so on, and then each probability is that of its own
        class. `keep` copies columns of `data` in front, as text. The result for a pandas DataFrame
        has its index.
        """
        if top is not None:
            top = whole_number("top", top, 1, MOST_RESULTS)
        if not isinstance(keep, Iterable):
            raise wrong_type("keep", keep, "a column's name or a list of them")
        keep = [keep] if isinstance(keep, str) else [str(name) for name in keep]
        if has_no_rows(data):
            labels, numbers, cells = np.zeros(0, np.int32), np.zeros(0), list[str]()
        elif is_matrix(data) and not keep:
            labels, numbers, cells = self._loaded.predict_matrix(csr_of("data", data), top)
        else:
            wanted = TABLE if keep else f"{TABLE}, or a SciPy sparse matrix"
            labels, numbers, cells = self._loaded.predict(
                source_of("data", data, wanted), top, keep
            )

        columns = {
            name: pa.array(cells[i :: len(keep)], pa.string()) for i, name in enumerate(keep)
        }
        results = {}
        if self.kind == "two_tower" or len(self._labels) == 0:
            results["prediction"] = pa.array(numbers, from_pandas=True)
            results["probability"] = pa.nulls(len(numbers), pa.float64())
        else:
            width = min(top or 1, len(self._labels))
            for place in range(width):
                suffix, chosen = f"_{place + 1}" if place else "", labels[place::width]
                results[f"prediction{suffix}"] = self._labels.take(
                    pa.array(chosen, mask=chosen < 0)
                )
                results[f"probability{suffix}"] = pa.array(numbers[place::width], from_pandas=True)
        if clashes := columns.keys() & results.keys():
            raise BadInput(f'keep names "{min(clashes)}", which is also a column of the result')
        return like(data, columns | results, keeps_index=True)

    def evaluate(self, data: Any, exclude: Any = None) -> dict[str, float]:
        """Gives `samples` and the model's metrics on labelled data.

        `data` may also be a pair of a SciPy sparse matrix and its labels. `exclude` is as for
        `recommend`.
        """
        if not is_labelled_matrix(data):
            return self._evaluate(source_of("data", data, LABELLED), exclude)
        # LibSVM does not record a matrix's width, and predicting checks it.
        self.predict(data[0].tocsr()[:0])
        with tempfile.TemporaryDirectory() as folder:
            path = str(write_data("data", data, Path(folder, "data")))
            try:
                return self._evaluate((path, None), exclude)
            except BadInput as error:
                raise BadInput(renamed(str(error), {path: "<data>"})) from None

    def _evaluate(self, source: tuple[str, object], exclude: Any) -> dict[str, float]:
        samples, metrics = self._loaded.evaluate(source, excluded(exclude))
        return {"samples": samples, **metrics}

    def recommend(self, users: Any, top: int = 10, exclude: Any = None) -> Any:
        """Gives a `two_tower`'s best items for each row, as `row`, `rank`, `item` and `score`.

        `row` and `rank` count from 1, as the command's do. The pairs in `exclude`, which is a path,
        a table or a list of them, are left out.
        """
        top = whole_number("top", top, 1, MOST_RESULTS)
        rows, ranks, items, scores = self._loaded.recommend(
            source_of("users", users), top, excluded(exclude)
        )
        columns = {"row": rows, "rank": ranks, "item": self._labels.take(items), "score": scores}
        return like(users, columns, keeps_index=False)

    def generate(
        self, prompt: str = "", length: int = 200, temperature: float = 1, seed: int = 1
    ) -> str:
        """Gives the prompt and `length` more tokens. Temperature 0 takes the likeliest ones."""
        if not isinstance(prompt, str):
            raise wrong_type("prompt", prompt, "text")
        prompt.encode()  # Raises an error that names half of a surrogate pair.
        if not isinstance(temperature, Real):
            raise wrong_type("temperature", temperature, "a number")
        length = whole_number("length", length, 0, MOST_TOKENS)
        seed = whole_number("seed", seed, 0, 2**64 - 1)
        return self._loaded.generate(prompt, length, float(temperature), seed).decode(
            errors="replace"
        )


def load(
    folder: PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    threads: int | None = None,
) -> Model:
    """Opens the model of a run, or a model's or a checkpoint's folder.

    `overrides` says how to read data, as in `{"data": {"skip_bad_rows": True}}`. By default the
    model uses a GPU if there is one, and otherwise all cores.
    """
    path = path_of("folder", folder)
    keys = assignments(flat_keys("overrides", {} if overrides is None else overrides))
    if device not in ("auto", "cpu", "cuda"):
        raise BadInput(f'device must be "auto", "cpu" or "cuda", not {device!r}')
    if threads is not None:
        threads = whole_number("threads", threads, 1, 4096)
    on_gpu = None if device == "auto" else device == "cuda"
    return Model(Path(path), (keys, on_gpu, threads))


def opened(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load(path_of("model", model))


def predict(
    model: Model | PathLike, data: Any, top: int | None = None, keep: str | Iterable[str] = ()
) -> Any:
    """`Model.predict`, for a model, a run or a folder."""
    return opened(model).predict(data, top=top, keep=keep)


def evaluate(model: Model | PathLike, data: Any, exclude: Any = None) -> dict[str, float]:
    """`Model.evaluate`, for a model, a run or a folder."""
    return opened(model).evaluate(data, exclude=exclude)


def recommend(model: Model | PathLike, users: Any, top: int = 10, exclude: Any = None) -> Any:
    """`Model.recommend`, for a model, a run or a folder."""
    return opened(model).recommend(users, top=top, exclude=exclude)


def generate(
    model: Model | PathLike,
    prompt: str = "",
    length: int = 200,
    temperature: float = 1,
    seed: int = 1,
) -> str:
    """`Model.generate`, for a model, a run or a folder."""
    return opened(model).generate(prompt, length=length, temperature=temperature, seed=seed)
