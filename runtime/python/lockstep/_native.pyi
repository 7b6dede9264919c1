from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

type _Path = str | PathLike[str]
# A path and None, or a name for messages and the capsule of an Arrow C stream.
type _Source = tuple[str, object]
# Offsets, columns, values and the number of columns.
type _Csr = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32], int]
# Positions in `labels` or -1, probabilities or values, and the kept cells, all row by row.
type _Predictions = tuple[NDArray[np.int32], NDArray[np.float64], list[str]]

class Model:
    def __init__(
        self, folder: _Path, assignments: list[str], on_gpu: bool | None, threads: int | None
    ) -> None: ...
    @property
    def kind(self) -> str: ...
    def labels(self) -> list[bytes]: ...
    def predict(self, source: _Source, top: int | None, keep: list[str]) -> _Predictions: ...
    def predict_matrix(self, matrix: _Csr, top: int | None) -> _Predictions: ...
    def evaluate(
        self, source: _Source, exclude: list[_Source], /
    ) -> tuple[int, dict[str, float]]: ...
    def recommend(
        self, source: _Source, top: int, exclude: list[_Source], /
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
    def generate(self, prompt: str, length: int, temperature: float, seed: int, /) -> bytes: ...

def write_libsvm(path: _Path, matrix: _Csr, labels: NDArray[np.float64], /) -> None: ...
def output_folder(job_file: _Path, assignments: list[str], /) -> Path: ...

class _Collectives(Protocol):
    def all_reduce(self, capsule: Any, reduction: int) -> None: ...
    def broadcast(self, capsule: Any, root: int) -> None: ...
    def all_to_all(
        self, sent: Any, sent_counts: list[int], received: Any, received_counts: list[int]
    ) -> None: ...

class SparseReducer:
    def __init__(
        self, collectives: _Collectives, rank: int, size: int, algorithm: int, /
    ) -> None: ...
    # Takes each matrix's rows and DLPack capsules of its ids and values. Gives those of the sums.
    def sum(
        self, matrices: list[tuple[int, Any, Any]], stream: int, /
    ) -> list[tuple[Any, Any]]: ...
