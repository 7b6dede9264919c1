"""What a finished run has left in its folder."""

import functools
import html
import json
import math
from pathlib import Path
from typing import Any

from lockstep._arguments import PathLike, path_of
from lockstep._errors import BadInput
from lockstep._model import Model, load
from lockstep._saved import SavedModel


class Run:
    """A finished run. It serves as its folder's path, and a notebook shows its report.

    It stays this run when a later one with `fresh=True` takes its folder.
    """

    __module__ = "lockstep"

    def __init__(self, output: PathLike) -> None:
        folder = Path(path_of("output", output))
        try:
            outcome = json.loads((folder / "outcome.json").read_bytes())
            records = list(map(json.loads, (folder / "metrics.jsonl").read_bytes().splitlines()))
        except (OSError, ValueError) as error:
            raise BadInput(f"{folder} holds no finished run: {error}") from None
        self._saved = SavedModel(folder)
        valid = outcome.get("kept", {}).get("valid") or {}
        self.metrics: dict[str, float] = {
            name: math.nan if value is None else value
            for name, value in valid.items()
            if valid["samples"] > 0
        }
        """The kept epoch's metrics on the validation data. Without such data there are none."""
        self.epochs: list[dict[str, Any]] = [one for one in records if one["event"] == "epoch"]
        """Each epoch's record in `metrics.jsonl`."""
        self._name = f"lockstep.Run({str(folder)!r})"

    def __fspath__(self) -> str:
        return str(self.output)

    def __repr__(self) -> str:
        return self._name

    @property
    def output(self) -> Path:
        """The run's folder: the job's `train.output`, or where a fresh run has moved it."""
        return self._saved.locate().parent

    @functools.cached_property
    def model(self) -> Model:
        """The model of the kept epoch."""
        return load(self.output)

    @property
    def report(self) -> Path:
        """The page with the run's losses, metrics and speed."""
        return self.output / "report.html"

    def _repr_html_(self) -> str | None:
        if not self.report.exists():
            return None
        # The frame keeps the page's styles from the notebook's.
        page = html.escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe sandbox style="width:100%;height:44em;border:0" srcdoc="{page}"></iframe>'
