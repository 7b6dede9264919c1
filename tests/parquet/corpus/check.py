"""check.py PRINT_CELLS FOLDER [COPIES]: see tools/test-parquet."""

import json
import random
import subprocess
import sys
import tempfile
import uuid
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

PROGRAM, CORPUS = sys.argv[1], Path(sys.argv[2])
COPIES = int(sys.argv[3]) if len(sys.argv) > 3 else 20


def read(file):
    """The outcome, and the lines that were printed."""
    try:
        done = subprocess.run([PROGRAM, file], capture_output=True, timeout=120, check=False)
    except subprocess.TimeoutExpired:
        return "WRONG: hung", []
    if done.returncode == 2 and file.name.encode() in done.stderr:
        return "refused", []
    if done.returncode != 0:
        return f"WRONG: status {done.returncode}, {done.stderr[-200:]}", []
    return "read", done.stdout.splitlines()


def is_list(kind):
    return pa.types.is_list(kind) or pa.types.is_large_list(kind)


def is_flat(kind):
    return not pa.types.is_nested(kind.value_type if is_list(kind) else kind)


def without_zero_fraction(text):
    return text.rstrip("0").rstrip(".") if "." in text else text


def expected(scalar):
    """A value's text by docs/parquet.md, or its number, or a list of those."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if is_list(kind):
        return [item for item in map(expected, scalar) if item is not None]
    if pa.types.is_timestamp(kind):
        return without_zero_fraction(str(np.datetime64(scalar.value, kind.unit)).replace("T", " "))
    value = scalar.as_py()
    if pa.types.is_floating(kind):
        return None if np.isnan(value) else float(str(kind.to_pandas_dtype()(value)))
    if pa.types.is_duration(kind):
        return value.total_seconds()
    if pa.types.is_decimal(kind):
        return f"{value:f}"
    if pa.types.is_time(kind):
        return without_zero_fraction(str(value))
    if isinstance(value, bytes):
        is_text = b"\0" not in value and value.decode(errors="ignore").encode() == value
        return value.decode() if is_text else value.hex()
    return str(value).lower() if isinstance(value, bool | uuid.UUID) else str(value)


def agrees(cell, value):
    if isinstance(value, list) and value and not isinstance(value[0], str):
        return cell.count("|") + 1 == len(value) and all(map(agrees, cell.split("|"), value))
    if isinstance(value, float):
        return cell != "" and float(cell) == value
    return cell == ("|".join(value) if isinstance(value, list) else value or "")


def beside_pyarrow(file):
    outcome, lines = read(file)
    try:
        opened = pq.ParquetFile(
            file, page_checksum_verification=True, coerce_int96_timestamp_unit="us"
        )
        names = [field.name for field in opened.schema_arrow if is_flat(field.type)]
        table = opened.read(names)
    except (pa.ArrowException, OSError):
        return (
            "refused, as by pyarrow" if outcome == "refused" else f"WRONG: not refused: {outcome}"
        )
    if outcome != "read":
        return f"WRONG: pyarrow reads it: {outcome}"
    header, *rows = map(json.loads, lines)
    if header != [name.strip() for name in names] or (names and len(rows) != len(table)):
        return f"WRONG: {len(rows)} rows of {header}"
    for i, column in enumerate(table.columns):
        for row, scalar in zip(rows, column, strict=True):
            if not agrees(row[i], expected(scalar)):
                return f"WRONG: {names[i]} has {row[i]!r} for {expected(scalar)!r}"
    is_whole = len(names) == len(opened.schema_arrow)
    return "equal to pyarrow's" if is_whole else "nested; any flat columns equal to pyarrow's"


def damaged_copies(file, folder):
    whole = file.read_bytes()
    clean = read(file)
    draw = random.Random(file.name)
    footer = max(0, len(whole) - 8 - int.from_bytes(whole[-8:-4], "little"))
    for number in range(COPIES if clean[0] == "read" else 0):
        data = bytearray(whole)
        if number % 10 == 0:
            kind = "cut"
            del data[draw.randrange(len(data)) :]
        else:
            kind = "flipped"
            data[draw.randrange(number % 2 * footer, len(data))] ^= draw.randrange(1, 256)
        (folder / file.name).write_bytes(data)
        outcome, lines = read(folder / file.name)
        if outcome == "read" and kind == "cut":
            outcome = "WRONG: read"
        elif outcome == "read":
            # Without a checksum, a changed value is as valid as the true one.
            outcome = "read the same" if lines == clean[1] else "read with other cells"
            if len(lines) != len(clean[1]):
                outcome = "WRONG: read another number of rows"
        yield kind, f"{file.name}, copy {number}", outcome


def outcomes():
    good = sorted(CORPUS.glob("data/**/*.parquet"))
    if not good:
        sys.exit(f"{CORPUS} has no data/*.parquet")
    for file in good:
        yield "data", file.name, beside_pyarrow(file)
    for file in sorted(CORPUS.glob("data/**/*.parquet.encrypted")):
        yield "encrypted", file.name, read(file)[0].replace("read", "WRONG: read")
    for file in sorted(CORPUS.glob("bad_data/**/*.parquet")):
        yield "bad_data", file.name, beside_pyarrow(file)
    with tempfile.TemporaryDirectory() as folder:
        for file in good:
            yield from damaged_copies(file, Path(folder))


counts = Counter()
for group, name, outcome in outcomes():
    if outcome.startswith("WRONG"):
        print(f"{name}: {outcome}", flush=True)
    counts[group, outcome.partition(":")[0]] += 1
for (group, outcome), count in sorted(counts.items()):
    print(f"{group}: {count} {outcome}")
sys.exit(any(outcome == "WRONG" for _, outcome in counts))
