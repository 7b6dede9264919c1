"""The speed workloads' models, in PyTorch. Each returns its loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from workloads import Click, Text

Batch = tuple[Tensor, ...]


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
        return self.loss_of_rows(self.factors(ids), self.linear(ids), labels)

    def loss_of_rows(self, factors: Tensor, linear: Tensor, labels: Tensor) -> Tensor:
        pooled = factors.sum(dim=1)
        pairs = (pooled * pooled - (factors * factors).sum(dim=1)).sum(dim=1) / 2
        logits = self.bias + linear.sum(dim=(1, 2)) + pairs + self.tower(pooled).squeeze(1)
        return functional.binary_cross_entropy_with_logits(logits, labels)


class PooledMachine(nn.Module):  # type: ignore[misc]
    """The dense part of a factorization machine, for the peers that pool its rows themselves.

    The last column of `sums` adds up each row's own term: its linear weight less half the squared
    norm of its factors. The other columns add up the factors.
    """

    def __init__(self, whole: FactorizationMachine) -> None:
        super().__init__()
        self.bias, self.tower = whole.bias, whole.tower

    def forward(self, sums: Tensor, labels: Tensor) -> Tensor:
        pooled, own_terms = sums[:, :-1], sums[:, -1]
        logits = self.bias + own_terms + pooled.square().sum(dim=1) / 2
        logits = logits + self.tower(pooled).squeeze(1)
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
            onward = self.last_state(self.onward, padded, end)
            reverse = self.last_state(self.reverse, self.mirrored(padded, end), end)
            features.append(torch.hstack([onward, reverse]))
        return functional.cross_entropy(self.output(torch.vstack(features)), labels[order])

    def last_state(self, lstm: nn.LSTM, padded: Tensor, ends: Tensor) -> Tensor:
        return lstm(self.embedding(padded))[0][ends, torch.arange(len(ends), device=ends.device)]

    @staticmethod
    def mirrored(padded: Tensor, ends: Tensor) -> Tensor:
        times = torch.arange(len(padded), device=ends.device).unsqueeze(1)
        return padded.gather(0, (ends - times).relu())


class WithCrossEntropy(nn.Module):  # type: ignore[misc]
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self.network(inputs), labels)
