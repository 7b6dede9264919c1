"""Checks of arguments, and job keys as the command's --set takes them."""

import json
import operator
import os
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from lockstep._errors import BadInput

type PathLike = str | os.PathLike[str]


def wrong_type(name: str, value: object, wanted: str) -> TypeError:
    hint = "; call its collect()" if type(value).__qualname__ == "LazyFrame" else ""
    return TypeError(f"{name} must be {wanted}, not {type(value).__qualname__}{hint}")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def path_of(name: str, value: Any) -> str:
    if not is_path(value):
        raise wrong_type(name, value, "a path")
    path = os.fsdecode(value)
    if not path or "\0" in path:
        raise BadInput(f"{name} is {path!r}, which is no path")
    return os.path.expanduser(path)


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise wrong_type(name, value, "a whole number")
    if not least <= (number := operator.index(value)) <= most:
        raise BadInput(f"{name} must be from {least} to {most}, not {number}")
    return number


def as_toml(name: str, value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        return repr(float(value))
    if is_path(value):
        # TOML's strings are JSON's, except that they need one more character escaped.
        return json.dumps(os.fsdecode(value), ensure_ascii=False).replace("\x7f", "\\u007f")
    # NumPy's arrays and pandas' lists of columns have tolist.
    items = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(items, list | tuple | range):
        return f"[{', '.join(as_toml(f'an item of {name}', item) for item in items)}]"
    raise wrong_type(name, value, "text, a number, a boolean or a list of them")


def flat_keys(name: str, tables: Any) -> dict[str, Any]:
    """Turns {"train": {"epochs": 3}} into {"train.epochs": 3}."""
    if not isinstance(tables, Mapping):
        raise wrong_type(name, tables, "a dict of job keys")
    keys = {}
    for table, entry in tables.items():
        if "." in str(table):
            keys[str(table).lower()] = entry
        elif isinstance(entry, Mapping):
            keys |= {f"{table}.{key}".lower(): value for key, value in entry.items()}
        else:
            raise wrong_type(f"{name}[{table!r}]", entry, "a dict of job keys")
    return keys


def assignments(keys: Mapping[str, Any]) -> list[str]:
    return [f"{key}={as_toml(key, value)}" for key, value in keys.items() if value is not None]
