"""Training and inspecting, which run the command so that they have its ranks and its recovery."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lockstep import _console
from lockstep._arguments import (
    PathLike,
    assignments,
    flat_keys,
    is_path,
    path_of,
    whole_number,
    wrong_type,
)
from lockstep._command import run_command
from lockstep._errors import BadInput
from lockstep._inputs import is_labelled_matrix, write_data
from lockstep._library import native
from lockstep._run import Run

DATA_KEYS = ("data.train", "data.valid")
DEFAULT_OUTPUT = "runs/job"
INPUT_PREFIX = "lockstep-input-"
BARE_JOB = (
    "note: this job chooses no model and no epochs, so it is one epoch of fm, for two labels. "
    "lockstep.inspect proposes a job that suits the data\n"
)


def is_in_memory(data: object) -> bool:
    return not is_path(data) and not (isinstance(data, list | tuple) and all(map(is_path, data)))


@contextlib.contextmanager
def locked(folder: str | Path) -> Iterator[bool]:
    """Gives whether the lock was free. It ends with this process, however that ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except OSError:
            is_free = False
        yield is_free
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def folder_for_inputs(output: Path) -> Iterator[Path]:
    """A temporary folder in the run's, where hosts that share the run can read it too."""
    cache = output.absolute() / "cache"
    made = [folder for folder in (cache, *cache.parents) if not folder.exists()]
    try:
        cache.mkdir(parents=True, exist_ok=True)
        # An interpreter that was killed has left its copy of the data.
        for left in cache.glob(f"{INPUT_PREFIX}*"):
            with locked(left) as is_unused:
                if is_unused:
                    shutil.rmtree(left)
        temporary = tempfile.TemporaryDirectory(prefix=INPUT_PREFIX, dir=cache)
    except OSError as error:
        raise BadInput(f"train.output: cannot write to {output}: {error.strerror}") from None
    try:
        with temporary as folder, locked(folder):
            yield Path(folder)
    finally:
        # A job that was refused leaves no empty folder.
        with contextlib.suppress(OSError):
            for folder_made in made:
                folder_made.rmdir()


def keys_of(job: Mapping[str, Any], overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    changes = flat_keys("overrides", {} if overrides is None else overrides)
    # Validation data that is named later takes the place of a held-out share.
    if changes.get("data.valid") is not None:
        changes.setdefault("data.valid_fraction", 0)
    merged = flat_keys("job", job) | changes
    return {key: value for key, value in merged.items() if value is not None}


def write_inputs(
    keys: dict[str, Any], in_memory: Mapping[str, Any], folder: Path
) -> dict[str, str]:
    """Sets each key of `in_memory` to a new file, and returns what messages call those files."""
    is_regression = str(keys.get("model.task")).lower() == "regression"
    label_column = None if is_regression else keys.get("data.label_column")
    for key, data in in_memory.items():
        keys[key] = write_data(key, data, folder / key.removeprefix("data."), label_column)
    return {str(keys[key]): f"<{key}>" for key in in_memory}


def take_in_memory(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: keys.pop(key) for key in DATA_KEYS if key in keys and is_in_memory(keys[key])}


def settle_width(keys: dict[str, Any]) -> None:
    """A LibSVM file does not record its matrix's width, so the job must."""
    widths = {keys[key][0].shape[-1] for key in DATA_KEYS if is_labelled_matrix(keys.get(key))}
    if len(widths) > 1:
        raise BadInput(f"data.train and data.valid differ in width: {sorted(widths)}")
    if is_labelled_matrix(keys.get("data.train")):
        keys.setdefault("model.features", widths.pop())


def set_options(keys: Mapping[str, Any]) -> list[str]:
    return [word for assignment in assignments(keys) for word in ("--set", assignment)]


def train(
    job: Mapping[str, Any] | PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    ranks: int | None = None,
    fresh: bool = False,
    hosts: str | None = None,
    max_restarts: int = 0,
    min_ranks: int | None = None,
) -> Run:
    """Trains a job, or resumes it, as `lockstep train` does.

    `job` is a job file's path, or its tables as dicts: `{"data": {"train": frame}}`. `overrides`
    has the same form, and replaces keys of the job, or with None removes them from a dict.
    `data.train` and `data.valid` may be paths, pandas, Polars or Arrow tables, or pairs of a SciPy
    sparse matrix and its labels. The other arguments are the command's options: `ranks` is `-n`,
    and `fresh` sets an old run aside.

    Ctrl-C saves a checkpoint and raises KeyboardInterrupt, and the same call then resumes.
    """
    if not is_path(job) and not isinstance(job, Mapping):
        raise wrong_type("job", job, "a dict of job keys or a job file's path")
    keys = keys_of(job if isinstance(job, Mapping) else {}, overrides)
    if not is_path(job):
        keys.setdefault("train.output", DEFAULT_OUTPUT)
        if not keys.keys() & {"model.kind", "model.task", "train.epochs", "train.max_steps"}:
            _console.write(BARE_JOB)
    settle_width(keys)
    in_memory = take_in_memory(keys)

    options = ["--max-restarts", str(whole_number("max_restarts", max_restarts, 0, 10**6))]
    for name, number in (("ranks", ranks), ("min_ranks", min_ranks)):
        if number is not None:
            options += [f"--{name.replace('_', '-')}", str(whole_number(name, number, 1, 1 << 22))]
    if hosts is not None and not isinstance(hosts, str):
        raise wrong_type("hosts", hosts, 'text such as "a:8,b:8"')
    options += [f"--hosts={hosts}"] * (hosts is not None) + ["--fresh"] * bool(fresh)

    job_file = Path(path_of("job", job) if is_path(job) else os.devnull)
    output = native.output_folder(job_file, assignments(keys))
    with folder_for_inputs(output) as folder:
        names = write_inputs(keys, in_memory, folder)
        if not is_path(job):
            (job_file := folder / "job.toml").touch()
            names[str(job_file)] = "<job>"
        run_command(["train", *options, *set_options(keys), "--", str(job_file)], names)
    return Run(output)


def inspect(data: Any, overrides: Mapping[str, Any] | None = None) -> dict[str, dict[str, Any]]:
    """Proposes a job for data, as `lockstep inspect` does, with the data as its `data.train`.

    `overrides` settles keys, as in `{"data": {"label_column": "sold"}}`. What was found in the data
    is shown on standard error.
    """
    keys = keys_of({}, overrides) | {"data.train": data}
    in_memory = take_in_memory(keys)
    with tempfile.TemporaryDirectory() as folder:
        names = write_inputs(keys, in_memory, Path(folder))
        path = path_of("data", keys.pop("data.train"))
        text = run_command(["inspect", *set_options(keys), "--", path], names)
    try:
        job = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise BadInput(f"{path} is a run, a model or a checkpoint, and not data") from None
    comments = [line[2:] for line in text.splitlines(keepends=True) if line.startswith("# ")]
    _console.write("".join(line for line in comments if "`lockstep train" not in line))
    job["data"] |= {"train": data} | {
        key.removeprefix("data."): one for key, one in in_memory.items()
    }
    if is_labelled_matrix(data):
        job["model"].pop("features", None)
    return job
