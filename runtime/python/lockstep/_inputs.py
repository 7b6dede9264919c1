"""Data as users pass it: a path, a table, or a SciPy sparse matrix with or without labels."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lockstep._arguments import is_path, path_of, wrong_type
from lockstep._errors import BadInput
from lockstep._library import native
from lockstep._tables import (
    arrow_table,
    is_instance,
    is_table,
    plain_table,
    require_distinct_labels,
)

type Csr = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32], int]

TABLE = "a path, or a pandas, Polars or Arrow table"
LABELLED = f"{TABLE}, or a pair of a SciPy sparse matrix and its labels"
# Ranks and threads share a Parquet file by its row groups.
ROWS_IN_A_GROUP = 1 << 16


def is_matrix(value: object) -> bool:
    return any(is_instance(value, "scipy.sparse", name) for name in ("spmatrix", "sparray"))


def is_labelled_matrix(value: object) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and is_matrix(value[0])


def has_no_rows(data: Any) -> bool:
    return is_table(data) and getattr(data, "shape", (None,))[0] == 0


def source_of(name: str, data: Any, wanted: str = TABLE) -> tuple[str, object]:
    """A path or a table, as the extension takes it."""
    if is_path(data):
        return path_of(name, data), None
    if not is_table(data):
        raise wrong_type(name, data, wanted)
    return f"<{name}>", plain_table(name, arrow_table(name, data)).__arrow_c_stream__()


def csr_of(name: str, matrix: Any) -> Csr:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise BadInput(f"{name} is {matrix.dtype} {matrix.shape}, and not a matrix of real numbers")
    # The copy leaves the user's matrix as it is.
    with np.errstate(over="ignore"):
        csr = matrix.tocsr().astype(np.float32, copy=False).copy()
    try:
        csr.check_format()
    except ValueError as error:
        raise BadInput(f"{name} is not a valid CSR matrix: {error}") from None
    csr.sum_duplicates()
    if (bad := np.flatnonzero(~np.isfinite(csr.data))).size:
        row = np.searchsorted(csr.indptr, bad[0], side="right") - 1
        raise BadInput(f"{name}[{row}, {csr.indices[bad[0]]}] is not a finite float32")
    return csr.indptr.astype(np.int64), csr.indices.astype(np.int64), csr.data, csr.shape[1]


def write_data(name: str, data: Any, stem: Path, label_column: object = None) -> Path:
    """Saves a table as Parquet, or a matrix and its labels as LibSVM, and returns the file."""
    if is_labelled_matrix(data):
        matrix, labels = data[0], np.asarray(data[1])
        if labels.dtype.kind not in "biuf":
            raise TypeError(f"the labels of {name} must be numbers, not {labels.dtype}")
        if labels.shape != matrix.shape[:1]:
            raise BadInput(f"{name} has {matrix.shape[0]} rows, and labels of shape {labels.shape}")
        # A float32 label reads as its shortest text gives, as it does in a Parquet file.
        numbers = (labels.astype(str) if labels.dtype == np.float32 else labels).astype(np.float64)
        native.write_libsvm(path := stem.with_suffix(".svm"), csr_of(name, matrix), numbers)
        return path
    if not is_table(data):
        raise wrong_type(name, data, LABELLED)
    import pyarrow.parquet  # Only training needs it, and it takes a while to load.

    table = plain_table(name, arrow_table(name, data))
    if label_column is not None:
        require_distinct_labels(name, table, label_column)
    try:
        pyarrow.parquet.write_table(table, path := stem.with_suffix(".parquet"), ROWS_IN_A_GROUP)
    except pyarrow.ArrowException as error:
        raise BadInput(f"{name} cannot be saved for the ranks to read: {error}") from None
    return path
