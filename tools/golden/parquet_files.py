"""Small Parquet files from pyarrow, some beside the CSV that pandas writes from them."""

import datetime as dt
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

NOON = dt.datetime(2022, 1, 31, 13, 45)


def every_type() -> pa.Table:
    """Two values and a null of each type. tests/parquet/source_test.cc has their cells."""
    words = pa.dictionary(pa.int8(), pa.string())
    columns: dict[str, tuple[list[object], object]] = {
        "null": ([None, None], pa.null()),
        "bool": ([True, False], pa.bool_()),
        **{f"int{n}": ([-(2 ** (n - 1)), 7], f"int{n}") for n in (8, 16, 32, 64)},
        **{f"uint{n}": ([2**n - 1, 7], f"uint{n}") for n in (8, 16, 32, 64)},
        "float16": ([np.float16(-0.1), np.float16(65504)], pa.float16()),
        "float32": ([0.1, -1.1e30], pa.float32()),
        "float64": ([0.1 + 0.2, -np.inf], pa.float64()),
        "decimal32": ([Decimal("-12.50"), Decimal("0.05")], pa.decimal32(5, 2)),
        "decimal128": ([Decimal(-(2**64)), Decimal(0)], pa.decimal128(30, 0)),
        "decimal256": ([Decimal(f"1{'0' * 50}.001"), Decimal("-0.001")], pa.decimal256(60, 3)),
        "date32": ([NOON.date(), dt.date(1, 2, 3)], pa.date32()),
        "date64": ([dt.date(2000, 2, 29), dt.date(1969, 12, 31)], pa.date64()),
        "seconds": ([NOON, dt.datetime(9999, 12, 31)], pa.timestamp("s")),
        "millis": ([-1, 1500], pa.timestamp("ms")),
        "nanos": ([1, 10**9], pa.timestamp("ns")),
        "zoned": ([NOON.replace(tzinfo=dt.UTC), 0], pa.timestamp("us", "Asia/Tokyo")),
        "time32": ([NOON.time(), dt.time(0, 0, 1, 250000)], pa.time32("ms")),
        "time64": ([NOON.time(), dt.time(23, 59, 59, 1)], pa.time64("us")),
        "duration": ([90_000, -1500], pa.duration("ms")),
        "string": (["é", "a\0b"], pa.string()),
        "large_string": (["a", ""], pa.large_string()),
        "string_view": (["longer than twelve bytes", "b"], pa.string_view()),
        "dictionary": (["x", "y"], words),
        "binary": ([b"text", b"\xff\x00"], pa.binary()),
        "fixed_binary": ([b"ab", b"\x80\x01"], pa.binary(2)),
        "uuid": ([b"0123456789abcdef", uuid.UUID(int=1).bytes], pa.uuid()),
        "json": (["{}", "[1]"], pa.json_()),
        "list": ([["a", None, "b"], []], pa.list_(pa.string())),
        "large_list": ([[0.1, np.nan, 2], [None]], pa.large_list(pa.float32())),
        "fixed_list": ([[1, 2], [3, 4]], pa.list_(pa.int16(), 2)),
        "dictionary_list": ([["x", "y"], ["y"]], pa.list_(words)),
        "date_list": ([[NOON.date()] * 2, []], pa.list_(pa.date32())),
    }
    # Some versions of Arrow cannot write a fixed-size list that is null.
    last = {"fixed_list": [None, None]}
    return pa.table(
        {name: pa.array([*two, last.get(name)], kind) for name, (two, kind) in columns.items()}
    )


def sales(generator: np.random.Generator, rows: int) -> pd.DataFrame:
    def with_gaps(values: object, kind: str) -> pd.Series:
        return pd.Series(values, dtype=kind).mask(generator.random(rows) < 0.1)

    size = generator.integers(1, 60, rows)
    frame = pd.DataFrame(
        {
            "size": size,
            "town": with_gaps(generator.choice(["Oslo", "Köln", "a, b"], rows), "category"),
            "rooms": with_gaps(generator.integers(1, 6, rows), "Int32"),
            "ratio": with_gaps(generator.standard_normal(rows), "float32"),
            "area": with_gaps(1000 * generator.random(rows), "float64"),
            "price": [Decimal(int(n)).scaleb(-2) for n in generator.integers(0, 10**5, rows)],
            "is_new": generator.random(rows) < 0.5,
            "day": [NOON.date() + dt.timedelta(int(n)) for n in generator.integers(0, 9, rows)],
            "seen": [NOON + dt.timedelta(hours=int(n)) for n in generator.integers(0, 9, rows)],
            "label": (size > 30).astype(int),
        }
    )
    return frame.sample(frac=1, random_state=generator)


def write_parquet_files(folder: Path) -> None:
    folder.mkdir(exist_ok=True)

    def write(name: str, table: pa.Table, **options: object) -> None:
        pq.write_table(table, folder / f"{name}.parquet", write_statistics=False, **options)

    generator = np.random.default_rng(16)
    write("types", every_type(), compression="zstd")
    stamps = pa.array([NOON, dt.datetime(9999, 12, 31, 0, 0, 0, 5)], pa.timestamp("us"))
    write("int96", pa.table({"spark": stamps}), use_deprecated_int96_timestamps=True)

    frame = sales(generator, 200)
    frame.to_csv(folder / "sales.csv")
    write("sales", pa.Table.from_pandas(frame), row_group_size=50, write_page_checksum=True)

    # The tests find a row's bytes by its word.
    numbers = list(range(100))
    rows = pa.table({"n": numbers, "word": [f"word-{n:03}" for n in numbers]})
    plain = {"compression": "none", "use_dictionary": False, "row_group_size": 30}
    write("rows", rows, **plain, write_page_checksum=True)
    write("unchecked", rows, **plain)
    write("no_rows", rows.slice(0, 0))

    # Decoded, these rows take 400 MB.
    long = pa.DictionaryArray.from_arrays(np.zeros(8000, np.int8), ["long " * 10_000])
    write("long", pa.table({"text": long}), compression="zstd", store_schema=False)

    labels = [n % 2 for n in numbers]
    texts = {
        "text": [f"this one is {['bad', 'good'][n % 2]}, says number {n}" for n in numbers],
        "label": labels,
    }
    pd.DataFrame(texts).to_csv(folder / "texts.csv", index=False)
    write("texts", pa.table(texts | {"source": [{"page": n} for n in numbers]}), row_group_size=40)
    nested = {
        "point": [{"x": n, "y": n} for n in numbers],
        "size": [n % 2 + n % 3 for n in numbers],
        "tags": pa.array([[("a", n)] for n in numbers], pa.map_(pa.string(), pa.int8())),
        "grid": [[[n]] for n in numbers],
        "points": [[{"x": n}] for n in numbers],
        "label": labels,
    }
    write("nested", pa.table(nested))
