"""PyTorch's predictions from the text models in tests/fixtures, through load_state_dict."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

FIXTURES = ["lstm_classifier_v1", "gru_classifier_v1", "lstm_lm_v1"]


class TextModel(nn.Module):  # type: ignore[misc]
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        self.pooling = settings.get("pooling", "last")
        self.directions = 2 if settings.get("bidirectional") else 1
        self.names = settings["labels"] or settings["vocabulary"]
        cell = nn.LSTM if settings["cell"] == "lstm" else nn.GRU
        width, hidden = settings["embedding"], settings["hidden"]
        self.embedding = nn.Embedding(len(settings["vocabulary"]), width)
        self.lstm = cell(width, hidden, settings["layers"], bidirectional=self.directions == 2)
        self.output = nn.Linear(self.directions * hidden, len(self.names))

    def forward(self, ids: Tensor) -> Tensor:
        outputs, last = self.lstm(self.embedding(ids))
        hidden = last[0] if isinstance(last, tuple) else last
        pooled = {
            "max": outputs.amax(0),
            "mean": outputs.mean(0),
            "last": hidden[-self.directions :].flatten(),
        }
        return self.output(pooled[self.pooling])


def predictions(folder: Path) -> list[tuple[str, float]]:
    settings = json.loads((folder / "model.json").read_text())
    model = TextModel(settings)
    model.load_state_dict(load_file(folder / "model.safetensors"))
    texts = (folder / "rows").read_text().splitlines()
    if settings["kind"] == "lstm_classifier":
        texts = [row[settings["text_column"]] for row in csv.DictReader(texts)]
    row_of = {token: row for row, token in enumerate(settings["vocabulary"])}
    results = []
    for text in texts:
        by_char = settings.get("tokens") == "char"
        tokens = text if by_char else re.findall(r"\w+|[^\w\s]", text.lower())
        best = model(torch.tensor([row_of.get(token, 0) for token in tokens])).softmax(0).max(0)
        results.append((model.names[best.indices], round(best.values.item(), 7)))
    return results
