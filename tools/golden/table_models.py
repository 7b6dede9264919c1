"""Predictions of the stored tabular models, from docs/formats.md and PyTorch alone."""

import bisect
import csv
import json
import struct
import unicodedata
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

FIXTURES = ("table_fm_v1", "table_mlp_v1", "table_fm_v2")
MASK = 2**64 - 1


def hashed(data: bytes, count: int) -> int:
    state = 0xCBF29CE484222325
    for byte in data:
        state = (state ^ byte) * 0x100000001B3 & MASK
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & MASK
    state = (state ^ state >> 27) * 0x94D049BB133111EB & MASK
    return (state >> 32) * count >> 32


def hashed_id(name: str, value: bytes, count: int) -> int:
    return hashed(unicodedata.normalize("NFC", name.casefold()).encode() + b"\0" + value, count)


def bucket(cell: str, edges: list[float]) -> bytes:
    if not cell:
        return b""
    number = float(cell)
    place = sum((edge < number) + (edge <= number) for edge in edges)
    (bits,) = struct.unpack("<I", struct.pack("<f", number))
    return struct.pack("<BH", place, bits >> 23)


def valued_features(column: dict[str, Any], x: float | None) -> list[float]:
    knots = column.get("knots", [])
    scaled, shares = [0.0] * (column.get("deviation", 0) > 0), [0.0] * len(knots)
    if x is not None and scaled:
        clamped = min(max(x, column["floor"]), column["ceiling"])
        scaled[0] = (clamped - column["mean"]) / column["deviation"]
    if x is not None and knots and column["kind"] == "date" and x > column["most"]:
        first = max(bisect.bisect(knots, 2 * column["most"] - x) - 1, 0)
        shares[first:] = [1 / (len(knots) - first)] * (len(knots) - first)
    elif x is not None and knots:
        above = min(max(bisect.bisect(knots, x), 1), len(knots) - 1)
        shares[above] = min(max((x - knots[above - 1]) / (knots[above] - knots[above - 1]), 0), 1)
        shares[above - 1] = 1 - shares[above]
    return scaled + [column["knot_value"] * share for share in shares]


def category_features(column: dict[str, Any], rows: dict[str, Any], cell: str) -> list[float]:
    items = cell.split("|") if cell else []
    values, count = rows.get("values", []), rows.get("hashed", 0)
    places = [hashed(item.casefold().encode(), count) for item in items if item not in values]
    found = [*map(items.count, values), *map(places.count, range(count))]
    return [column.get("category_value", 1) * times for times in found]


def schema_features(row: dict[str, str], model: dict[str, Any]) -> torch.Tensor:
    """For cells that are spelled plainly, and dates in ISO 8601."""
    valued: list[float] = []
    one_hot: list[float] = []
    for column in model["schema"]:
        if column["kind"] in ("label", "weight", "ignored"):
            continue
        cell = row[column["name"]]
        x = float(cell) if cell and column["kind"] == "numeric" else None
        parts = {}
        if cell and column["kind"] == "date":
            time = datetime.fromisoformat(cell).replace(tzinfo=UTC)
            x = time.timestamp()
            parts = {
                "hour": time.hour,
                "weekday": time.weekday(),
                "day": time.day - 1,
                "month": time.month - 1,
            }
        valued += valued_features(column, x)
        one_hot.append(not cell)
        for part in column.get("calendar", []):
            size = {"hour": 24, "weekday": 7, "day": 31, "month": 12}[part]
            one_hot += [column["knot_value"] * (parts.get(part) == i) for i in range(size)]
        one_hot += category_features(column, column, cell)
    for addition in model.get("schema_additions", []):
        column = model["schema"][addition["column"] - 1]
        one_hot += category_features(column, addition, row[column["name"]])
    return torch.tensor(valued + one_hot, dtype=torch.float64)


def features_of(row: dict[str, str], model: dict[str, Any]) -> torch.Tensor:
    if "schema" in model:
        return schema_features(row, model)
    x = torch.zeros(model["features"], dtype=torch.float64)
    scaled = [column for column in model["recipe"] if column["kind"] == "scaled"]
    for i, column in enumerate(scaled):
        if row[column["name"]]:
            x[i] = (float(row[column["name"]]) - column["mean"]) / column["deviation"]
    for column in model["recipe"]:
        if column["kind"] in ("categorical", "bucketed"):
            cell = row[column["name"]]
            value = bucket(cell, column["edges"]) if "edges" in column else cell.encode()
            x[len(scaled) + hashed_id(column["name"], value, len(x) - len(scaled))] += 1
    return x


class Mlp(nn.Module):  # type: ignore[misc]
    def __init__(self, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.input = nn.EmbeddingBag(features, hidden, mode="sum")
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.layers = nn.Sequential(nn.Linear(hidden, classes))


def predictions(folder: Path) -> list[tuple[str, float]]:
    model = json.loads((folder / "model.json").read_text())
    weights = {k: v.double() for k, v in load_file(folder / "model.safetensors").items()}
    with (folder / "rows").open(newline="") as file:
        x = torch.stack([features_of(row, model) for row in csv.DictReader(file)])
    labels = [str(label) for label in model["labels"]]
    if model["kind"] == "fm":
        factors = weights["factors.weight"]
        pairs = ((x @ factors) ** 2 - x**2 @ factors**2).sum(1) / 2
        scores = weights["bias"] + (x @ weights["linear.weight"])[:, 0] + pairs
        return [(labels[int(score > 0)], float(score.sigmoid())) for score in scores]
    mlp = Mlp(model["features"], model["hidden"][0], len(labels)).double()
    mlp.load_state_dict(weights)
    chances = mlp.layers((x @ mlp.input.weight + mlp.bias).relu()).softmax(1).detach()
    return [(labels[int(row.argmax())], float(row.max())) for row in chances]
