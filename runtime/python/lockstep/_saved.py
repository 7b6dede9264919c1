"""A saved model's files, which a later run in the same folder may move or replace."""

from pathlib import Path

from lockstep._errors import Error

WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"


def identity_of(folder: Path) -> tuple[int, int] | None:
    try:
        status = (folder / WEIGHTS).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


class SavedModel:
    """Remembers which model a run's or a model's folder holds now."""

    def __init__(self, folder: Path) -> None:
        folder = folder.absolute()
        self._folder = folder / "model" if (folder / "model" / DESCRIPTION).exists() else folder
        self._identity = identity_of(self._folder)

    def locate(self) -> Path:
        """The folder that holds it, which is under old/ once a fresh run has set it aside."""
        for folder in (self._folder, *self._folder.parent.glob("old/*/model")):
            if identity_of(folder) == self._identity:
                return folder
        raise Error(
            f"{self._folder}: this model has since been deleted, or replaced by more training"
        )
