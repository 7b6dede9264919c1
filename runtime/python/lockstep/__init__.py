"""Trains sparse and sequence models on several processes, and scores with them.

    job = lockstep.inspect(frame, {"data": {"label_column": "click"}})
    run = lockstep.train(job, ranks=2)
    run.model.predict(frame)["probability"]

`lockstep.torch` has the sparse all-reduce for PyTorch.
"""

import importlib
from typing import TYPE_CHECKING

from lockstep._errors import BadInput, Error, Stopped
from lockstep._version import __version__

if TYPE_CHECKING:
    from lockstep._model import Model, evaluate, generate, load, predict, recommend
    from lockstep._run import Run
    from lockstep._training import inspect, train

__all__ = [
    "BadInput",
    "Error",
    "Model",
    "Run",
    "Stopped",
    "__version__",
    "evaluate",
    "generate",
    "inspect",
    "load",
    "predict",
    "recommend",
    "train",
]

if not TYPE_CHECKING:
    # Nothing large loads until it is used. pyarrow from PyPI would otherwise bring in the system's
    # C++ library, after which a PyTorch from conda cannot be imported.
    def __getattr__(name: str) -> object:
        if name == "torch":
            return importlib.import_module("lockstep.torch")
        if name not in __all__:
            raise AttributeError(f"module 'lockstep' has no attribute {name!r}")
        module = {"Run": "_run", "inspect": "_training", "train": "_training"}.get(name, "_model")
        return getattr(importlib.import_module(f"lockstep.{module}"), name)

    def __dir__() -> list[str]:
        return __all__
