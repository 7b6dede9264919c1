"""Predictions of the stored tabular models, from docs/tables.md and PyTorch alone."""

import csv
import json
import struct
import unicodedata
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

FIXTURES = ("table_fm_v1", "table_mlp_v1")
MASK = 2**64 - 1


def hashed_id(name: str, value: bytes, count: int) -> int:
    state = 0xCBF29CE484222325
    for byte in unicodedata.normalize("NFC", name.casefold()).encode() + b"\0" + value:
        state = (state ^ byte) * 0x100000001B3 & MASK
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & MASK
    state = (state ^ state >> 27) * 0x94D049BB133111EB & MASK
    return (state >> 32) * count >> 32


def bucket(cell: str, edges: list[float]) -> bytes:
    if not cell:
        return b""
    number = float(cell)
    place = sum((edge < number) + (edge <= number) for edge in edges)
    (bits,) = struct.unpack("<I", struct.pack("<f", number))
    return struct.pack("<BH", place, bits >> 23)


def features_of(row: dict[str, str], model: dict[str, Any]) -> torch.Tensor:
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
