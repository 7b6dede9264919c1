"""What a finished run has left in its folder."""

import functools
import html
import json
from pathlib import Path
from typing import Any

from lockstep._arguments import PathLike, path_of
from lockstep._model import Model, load


class Run:
    """A run's output folder. It serves as a path, and a notebook shows its report."""

    __module__ = "lockstep"

    def __init__(self, output: PathLike) -> None:
        self.output = Path(path_of("output", output)).absolute()
        """The job's `train.output`."""

    def __fspath__(self) -> str:
        return str(self.output)

    def __repr__(self) -> str:
        return f"lockstep.Run({str(self.output)!r})"

    @functools.cached_property
    def model(self) -> Model:
        """The model of the kept epoch."""
        return load(self.output)

    @property
    def metrics(self) -> dict[str, float | None]:
        """The kept epoch's metrics on the validation data. Without such data there are none."""
        outcome = json.loads((self.output / "outcome.json").read_bytes())
        return dict(outcome.get("kept", {}).get("valid") or {})

    @property
    def epochs(self) -> list[dict[str, Any]]:
        """Each epoch's record in `metrics.jsonl`."""
        records = map(json.loads, (self.output / "metrics.jsonl").read_bytes().splitlines())
        return [record for record in records if record["event"] == "epoch"]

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
