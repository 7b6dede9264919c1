"""SciPy's CSR results, with their patterns. tests/ops/sparse has the Lockstep side."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor


def parts(name: str, matrix: Any) -> dict[str, Tensor]:  # noqa: ANN401
    """A dense matrix as it is, and a sparse one in the four parts that Lockstep saves."""
    if not sparse.issparse(matrix):
        return {name: torch.from_numpy(np.asarray(matrix))}
    csr = matrix.tocsr().sorted_indices()
    return {
        f"{name}.crow_indices": torch.from_numpy(csr.indptr),
        f"{name}.col_indices": torch.from_numpy(csr.indices),
        f"{name}.values": torch.from_numpy(csr.data),
        f"{name}.size": torch.tensor(csr.shape),
    }


def golden_tensors() -> dict[str, Tensor]:
    generator = np.random.default_rng(5)
    shape = (7, 9)
    rows, columns = generator.integers(1, 7, 40), generator.integers(0, 8, 40)
    values = generator.standard_normal(40)
    a = sparse.coo_array((values, (rows, columns)), shape).tocsr()
    b = sparse.csr_array(generator.standard_normal(shape) * (generator.random(shape) < 0.4))
    dense = generator.standard_normal(shape)
    results = {
        "rows": rows,
        "columns": columns,
        "values": values,
        "a": a,
        "b": b,
        "dense": dense,
        "a+b": a + b,
        "a-b": a - b,
        "a*b": a * b,
        "max(a,b)": a.maximum(b).toarray(),
        "min(a,b)": a.minimum(b).toarray(),
        "a+dense": a + dense,
        "dense-a": dense - a,
        "a*dense": a * dense,
        "max(a,dense)": a.maximum(dense),
        "a'": a.T,
        "a[2:5]": a[2:5],
        "sum(a,0)": a.sum(0),
        "sum(a,1)": a.sum(1),
        "a@dense'": a @ dense.T,
        "a'@dense": a.T @ dense,
        "dense'@a": dense.T @ a,
    }
    return {key: t for name, matrix in results.items() for key, t in parts(name, matrix).items()}
