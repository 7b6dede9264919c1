"""One rank of PyTorch DDP on a speed workload. Rank 0 prints the samples per second.

Batches are ready on the device before the clock starts, while Lockstep's time includes shuffling
and assembling them.
"""

import argparse
import os
import statistics
import time

import torch
from torch import Tensor, distributed, nn, optim
from torch.nn import functional
from workloads import CLICK, TEXT, Click, Integers, Text

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
Batch = tuple[Tensor, ...]
Training = tuple[nn.Module, list[optim.Optimizer], list[Batch]]


class FactorizationMachine(nn.Module):  # type: ignore[misc]
    def __init__(self, workload: Click, sparse: bool) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(1))
        self.linear = nn.Embedding.from_pretrained(
            torch.zeros(workload.features, 1), freeze=False, sparse=sparse
        )
        self.factors = nn.Embedding.from_pretrained(
            0.01 * torch.randn(workload.features, workload.factors), freeze=False, sparse=sparse
        )
        self.tower = nn.Sequential()
        width = workload.factors
        for size in workload.hidden:
            self.tower.extend([nn.Linear(width, size), nn.ReLU()])
            width = size
        self.tower.append(nn.Linear(width, 1))

    def forward(self, ids: Tensor, labels: Tensor) -> Tensor:
        factors = self.factors(ids)
        pooled = factors.sum(dim=1)
        pairs = (pooled * pooled - (factors * factors).sum(dim=1)).sum(dim=1) / 2
        linear = self.bias + self.linear(ids).sum(dim=(1, 2))
        logits = linear + pairs + self.tower(pooled).squeeze(1)
        return functional.binary_cross_entropy_with_logits(logits, labels)


class PackedClassifier(nn.Module):  # type: ignore[misc]
    def __init__(self, workload: Text) -> None:
        super().__init__()
        self.embedding = nn.Embedding(workload.vocabulary, workload.width)
        self.lstm = nn.LSTM(workload.width, workload.width, bidirectional=True)
        self.output = nn.Linear(2 * workload.width, workload.classes)

    def forward(self, words: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        padded = self.embedding(words.T)
        packed = nn.utils.rnn.pack_padded_sequence(padded, lengths, enforce_sorted=False)
        hidden = self.lstm(packed)[1][0]
        return functional.cross_entropy(self.output(hidden.transpose(0, 1).flatten(1)), labels)


class BucketedClassifier(nn.Module):  # type: ignore[misc]
    """On a CPU, PyTorch is much faster on padded groups of similar length than on packed input."""

    GROUP = 32

    def __init__(self, workload: Text) -> None:
        super().__init__()
        self.embedding = nn.Embedding(workload.vocabulary, workload.width)
        self.onward = nn.LSTM(workload.width, workload.width)
        self.reverse = nn.LSTM(workload.width, workload.width)
        self.output = nn.Linear(2 * workload.width, workload.classes)

    def forward(self, words: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        ends, order = (lengths - 1).sort()
        features = []
        for rows, end in zip(order.split(self.GROUP), ends.split(self.GROUP), strict=True):
            padded = words[rows, : end[-1] + 1].T
            mirror = (end - torch.arange(len(padded)).unsqueeze(1)).relu()
            onward = self.onward(self.embedding(padded))[0]
            reverse = self.reverse(self.embedding(padded.gather(0, mirror)))[0]
            columns = torch.arange(len(rows))
            features.append(torch.hstack([onward[end, columns], reverse[end, columns]]))
        return functional.cross_entropy(self.output(torch.vstack(features)), labels[order])


def local_batches(batch: int, *arrays: Integers) -> list[Batch]:
    parts = (torch.from_numpy(array).split(batch // RANKS) for array in arrays)
    return list(zip(*parts, strict=True))[RANK::RANKS]


def click(device: str, variant: str) -> Training:
    workload = CLICK[device]
    model = FactorizationMachine(workload, sparse=variant == "sparse").to(device)
    fused = True if device == "cpu" and variant == "dense" else None
    batches: list[Batch] = [
        (ids.to(device), labels.float().to(device))
        for ids, labels in local_batches(workload.batch, *workload.draw())
    ]
    return model, [optim.Adagrad(model.parameters(), workload.learning_rate, fused=fused)], batches


def text(device: str, variant: str) -> Training:
    workload = TEXT[device]
    model = (BucketedClassifier if variant == "bucketed" else PackedClassifier)(workload).to(device)
    model.embedding.sparse = variant != "dense"
    dense, optimizers = list(model.parameters()), []
    if model.embedding.sparse:
        optimizers.append(optim.SparseAdam([dense.pop(0)], workload.learning_rate))
    optimizers.append(optim.Adam(dense, workload.learning_rate, fused=True))
    batches: list[Batch] = [
        (words[:, : lengths.max()].to(device), lengths, labels.to(device))
        for words, lengths, labels in local_batches(workload.batch, *workload.draw())
    ]
    return model, optimizers, batches


def samples_per_second(training: Training, device: str) -> float:
    model, optimizers, batches = training
    if RANKS > 1:
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        for batch in batches:
            model.zero_grad()
            model(*batch).backward()
            for optimizer in optimizers:
                optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return RANKS * sum(len(batch[0]) for batch in batches) / statistics.median(seconds[1:])


def main() -> None:
    workloads = {"click": click, "text": text}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=sorted(workloads))
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("variant", choices=["sparse", "dense", "bucketed"])
    arguments = parser.parse_args()
    torch.sparse.check_sparse_tensor_invariants.disable()
    if arguments.device == "cuda":
        torch.cuda.set_device(RANK)
        torch.set_float32_matmul_precision("high")
    if RANKS > 1:
        distributed.init_process_group("nccl" if arguments.device == "cuda" else "gloo")
    training = workloads[arguments.workload](arguments.device, arguments.variant)
    speed = samples_per_second(training, arguments.device)
    if RANK == 0:
        print(speed)
    if RANKS > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
