"""What TorchRec, FBGEMM and PyTorch make of the stored recommenders."""

import csv
import json
from pathlib import Path
from typing import Any

import torch
from fbgemm_gpu import split_table_batched_embeddings_ops_training as fbgemm
from fbgemm_gpu.split_embedding_configs import EmbOptimType
from safetensors.torch import load_file
from torch import Tensor, optim
from torch.nn import functional
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.models.dlrm import DLRM_DCN

FIXTURES = ("dlrm_v2", "two_tower_v2")
Row = dict[str, str]


def stored(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor], list[Row]]:
    with (folder / "rows").open(newline="") as file:
        rows = list(csv.DictReader(file))
    model = json.loads((folder / "model.json").read_text())
    return model, load_file(folder / "model.safetensors"), rows


def columns_of(model: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    return [column for column in model["schema"] if column["kind"] == kind]


def torchrec_model(model: dict[str, Any], weights: dict[str, Tensor]) -> DLRM_DCN:
    tables = [
        EmbeddingBagConfig(c["rows"], model["embedding"], c["name"], feature_names=[c["name"]])
        for c in columns_of(model, "indices")
    ]
    network = DLRM_DCN(
        EmbeddingBagCollection(tables),
        dense_in_features=len(columns_of(model, "numeric")),
        dense_arch_layer_sizes=model["dense_hidden"],
        over_arch_layer_sizes=[*model["hidden"], 1],
        dcn_num_layers=model["cross_layers"],
        dcn_low_rank_dim=model["cross_rank"],
    )
    network.load_state_dict(weights)
    return network


def dlrm_inputs(model: dict[str, Any], rows: list[Row]) -> tuple[Tensor, KeyedJaggedTensor]:
    numbers = [[float(row[c["name"]] or 0) for c in columns_of(model, "numeric")] for row in rows]
    names = [column["name"] for column in columns_of(model, "indices")]
    bags = [[int(i) for i in row[name].split("|") if i] for name in names for row in rows]
    ids = torch.tensor([i for bag in bags for i in bag])
    lengths = torch.tensor([len(bag) for bag in bags])
    return torch.tensor(numbers), KeyedJaggedTensor(names, ids, lengths=lengths)


def tower_vector(columns: list[dict[str, Any]], weights: dict[str, Tensor], row: Row) -> Tensor:
    """For columns of categories and of lists, as docs/formats.md describes them."""
    total = weights["bias"]
    for column in columns:
        cell, values = row[column["name"]], column["values"]
        rows = [1 + values.index(item) for item in cell.split("|") if item in values]
        if rows or not cell:
            total = total + weights[f"tables.{column['name']}.weight"][rows or [0]].mean(0)
    hidden = functional.linear(total, weights["layers.0.weight"], weights["layers.0.bias"]).relu()
    total = total + functional.linear(hidden, weights["layers.2.weight"], weights["layers.2.bias"])
    return functional.normalize(total, dim=0)


def predictions(folder: Path) -> list[tuple[str, float]]:
    """The label and probability of dlrm, or the best item and its score of two_tower."""
    model, weights, rows = stored(folder)
    if model["kind"] == "dlrm":
        scores = torchrec_model(model, weights)(*dlrm_inputs(model, rows)).detach()[:, 0]
        return [(str(int(score > 0)), float(score.sigmoid())) for score in scores]

    def vector(side: str, row: Row) -> Tensor:
        columns = [c for c in model["schema"] if c["name"] in model[f"{side}_columns"]]
        return tower_vector(
            columns, {k.removeprefix(side + "."): v for k, v in weights.items()}, row
        )

    last_rows = {row[model["item_columns"][0]]: row for row in rows}
    items = torch.stack([vector("item", last_rows[name]) for name in model["items"]])
    best = [(items @ vector("user", row)).max(0) for row in rows]
    return [(model["items"][index], float(score)) for score, index in best]


def golden_tensors() -> dict[str, Tensor]:
    """dlrm_v2 after 10 more epochs on its rows, in order, in batches of 8."""
    model, weights, rows = stored(Path(__file__).parents[2] / "tests/fixtures/dlrm_v2")
    network = torchrec_model(model, weights)
    tables = list(network.sparse_arch.parameters())
    on_cpu = (fbgemm.EmbeddingLocation.HOST, fbgemm.ComputeDevice.CPU)
    bags = fbgemm.SplitTableBatchedEmbeddingBagsCodegen(
        [(*table.shape, *on_cpu) for table in tables],
        optimizer=EmbOptimType.EXACT_ROWWISE_ADAGRAD,
        learning_rate=0.05,
        eps=0.01,
        stochastic_rounding=False,
    )
    for fused, table in zip(bags.split_embedding_weights(), tables, strict=True):
        fused.copy_(table.detach())
    adagrad = optim.Adagrad(network.parameters(), lr=0.02, eps=0.01)
    for start in 10 * list(range(0, len(rows), 8)):
        batch = rows[start : start + 8]
        numbers, ids = dlrm_inputs(model, batch)
        pooled = bags(ids.values(), ids.offsets()).view(len(batch), len(tables), -1)
        scores = network.over_arch(network.inter_arch(network.dense_arch(numbers), pooled))
        labels = torch.tensor([float(row["label"]) for row in batch])
        adagrad.zero_grad()
        functional.binary_cross_entropy_with_logits(scores[:, 0], labels).backward()
        adagrad.step()
    for fused, table in zip(bags.split_embedding_weights(), tables, strict=True):
        table.detach().copy_(fused)
    return dict(network.state_dict())
