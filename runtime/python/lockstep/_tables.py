"""Tables in memory: from a user's DataFrame to Arrow, and from results back to a DataFrame."""

import re
import sys
from typing import Any

import numpy as np
import pyarrow as pa

from lockstep._errors import BadInput

CONVERSION_ERRORS = (pa.ArrowException, OverflowError)


def is_instance(value: object, library: str, name: str) -> bool:
    """isinstance that imports nothing: a library that is not loaded has made no object."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def is_table(value: object) -> bool:
    if any(is_instance(value, library, "Series") for library in ("pandas", "polars")):
        return False
    return hasattr(value, "__arrow_c_stream__") or is_instance(value, "pandas", "DataFrame")


def column_of_pandas(series: Any) -> Any:
    try:
        column = pa.array(series, from_pandas=True)
        values = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        # Periods and intervals would arrive as bare numbers and as structs.
        if not getattr(values, "extension_name", "").startswith("pandas."):
            return column
    except (*CONVERSION_ERRORS, TypeError):
        pass
    # Arrow has no type for a mix, such as of numbers and text, which a CSV file holds as text.
    texts = series.astype(object).map(str, na_action="ignore")
    return pa.array(texts, pa.large_string(), from_pandas=True)


def table_of_pandas(frame: Any) -> pa.Table:
    """As in the frame's Parquet file, a named index follows the columns, and no other is kept."""
    columns = [(str(name), series) for name, series in frame.items()]
    columns += [
        (str(name), frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    arrays = [column_of_pandas(series) for _, series in columns]
    return pa.Table.from_arrays(arrays, [name for name, _ in columns])


def plain_type(type_: pa.DataType) -> pa.DataType:
    """The layout in which Lockstep reads the values of a type. Most are read where they are."""
    types = pa.types
    if types.is_dictionary(type_):
        return plain_type(type_.value_type)
    if isinstance(type_, pa.BaseExtensionType) and type_.extension_name != "arrow.uuid":
        return plain_type(type_.storage_type)
    if types.is_string_view(type_):
        return pa.large_string()
    if types.is_binary_view(type_):
        return pa.large_binary()
    if types.is_date64(type_):
        return pa.date32()
    if types.is_list(type_) and plain_type(type_.value_type) == type_.value_type:
        return type_
    if types.is_list(type_) or types.is_large_list(type_) or types.is_fixed_size_list(type_):
        return pa.large_list(plain_type(type_.value_type))
    return type_


def plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    plain = plain_type(column.type)
    if pa.types.is_dictionary(column.type):
        # Arrow cannot take from a dictionary of views.
        column = column.cast(pa.dictionary(column.type.index_type, plain))
    return column if column.type == plain else column.cast(plain)


def arrow_table(name: str, data: Any) -> pa.Table:
    try:
        is_pandas = is_instance(data, "pandas", "DataFrame")
        return table_of_pandas(data) if is_pandas else pa.table(data)
    except CONVERSION_ERRORS as error:
        raise BadInput(f"{name} cannot be read as a table: {error}") from None


def plain_table(name: str, table: pa.Table) -> pa.Table:
    columns = []
    for column_name, column in zip(table.column_names, table.columns, strict=True):
        try:
            columns.append(plain_column(column))
        except CONVERSION_ERRORS as error:
            raise BadInput(f'{name}: the column "{column_name}" cannot be read: {error}') from None
    return pa.Table.from_arrays(columns, table.column_names)


def require_distinct_labels(name: str, table: pa.Table, column: object) -> None:
    """Labels that spell numbers compare as numbers, so "1.1" and "1.10" would be one class."""
    for field, labels in zip(table.schema, table.columns, strict=True):
        is_text = pa.types.is_string(field.type) or pa.types.is_large_string(field.type)
        if not is_text or field.name.casefold() != str(column).casefold():
            continue
        spellings: dict[float, str] = {}
        for label in labels.unique().drop_null().to_pylist():
            # Digits alone, such as "007" or a long id, are kept apart.
            is_decimal = re.fullmatch(r"[-+]?\d+\.\d+", label)
            if is_decimal and (other := spellings.setdefault(float(label), label)) != label:
                raise BadInput(
                    f'{name}: the labels "{other}" and "{label}" are the same number. Put a letter '
                    "before each label to keep them apart, or convert the column to numbers"
                )


def typed_labels(names: list[str]) -> pa.Array:
    """A model keeps labels as text. They become numbers or booleans if that loses nothing."""
    texts = pa.array(names, pa.large_string())
    for type_ in (pa.int64(), pa.bool_(), pa.float64()):
        try:
            typed = texts.cast(type_)
        except pa.ArrowInvalid:
            continue
        if typed.cast(texts.type).equals(texts):
            return typed
    return texts


def like(data: object, columns: dict[str, Any], keeps_index: bool) -> Any:
    """Results in the kind of table that `data` is, and for a path or a matrix as NumPy arrays."""
    table = pa.table(columns)
    if is_instance(data, "pandas", "DataFrame"):
        frame = table.to_pandas()
        index = data.index  # type: ignore[attr-defined]
        return frame.set_axis(index) if keeps_index and len(index) == len(frame) else frame
    if is_instance(data, "polars", "DataFrame"):
        return sys.modules["polars"].DataFrame(table)
    if is_table(data):
        return table
    return {name: np.array(table[name]) for name in columns}
