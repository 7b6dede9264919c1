"""PyTorch tuned by hand for one GPU: whole steps of a fixed shape, replayed as CUDA graphs."""

from collections.abc import Callable

import torch
from torch import Tensor, nn, optim
from torch.nn import functional
from torch_models import Batch, BucketedClassifier, FactorizationMachine
from workloads import Text

Step = Callable[..., None]


def replayed(step: Step, example: Batch) -> Step:
    slots = [tensor.clone() for tensor in example]
    # Compiling and creating optimizer state must be over before the capture, and off its stream.
    rehearsal = torch.cuda.Stream()
    rehearsal.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(rehearsal):
        for _ in range(3):
            step(*slots)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(*slots)

    def replay(*batch: Tensor) -> None:
        for slot, tensor in zip(slots, batch, strict=True):
            slot.copy_(tensor)
        graph.replay()

    return replay


class LazyAdagrad:
    """A table's update with no sparse tensor, which torch.compile and graphs both refuse."""

    def __init__(self, table: Tensor, rate: float) -> None:
        self.table, self.rate = table.detach(), rate
        self.squares, self.sums = torch.zeros_like(self.table), torch.zeros_like(self.table)

    def update(self, ids: Tensor, gradient: Tensor) -> None:
        # Every occurrence of an id computes the same row, so it does not matter which is stored.
        merged = self.sums.index_add_(0, ids, gradient)[ids]
        squares = self.squares[ids] + merged.square()
        self.squares[ids] = squares
        self.table[ids] = self.table[ids] - self.rate * merged / (squares.sqrt() + 1e-10)
        self.sums.index_fill_(0, ids, 0)


def click_step(model: FactorizationMachine, rate: float) -> Step:
    tables = [LazyAdagrad(table.weight, rate) for table in (model.factors, model.linear)]
    dense = [model.bias, *model.tower.parameters()]
    dense_squares = [torch.zeros_like(weight) for weight in dense]

    def read(ids: Tensor) -> list[Tensor]:
        return [lazy.table[ids] for lazy in tables]

    def update(ids: Tensor, of_rows: tuple[Tensor, ...], of_dense: tuple[Tensor, ...]) -> None:
        for lazy, gradient in zip(tables, of_rows, strict=True):
            lazy.update(ids.flatten(), gradient.flatten(0, 1))
        for weight, squares, gradient in zip(dense, dense_squares, of_dense, strict=True):
            squares += gradient.square()
            weight -= rate * gradient / (squares.sqrt() + 1e-10)

    fast_read, fast_loss, fast_update = map(torch.compile, (read, model.loss_of_rows, update))

    def step(ids: Tensor, labels: Tensor) -> None:
        rows = [part.requires_grad_() for part in fast_read(ids)]
        gradients = torch.autograd.grad(fast_loss(*rows, labels), [*rows, *dense])
        with torch.no_grad():
            fast_update(ids, gradients[: len(rows)], gradients[len(rows) :])

    return step


class PaddedClassifier(BucketedClassifier):
    """Every batch is padded to the longest text, and the reverse direction has its own stream."""

    def __init__(self, workload: Text) -> None:
        super().__init__(workload)
        self.side = torch.cuda.Stream()

    def forward(self, words: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        main = torch.cuda.current_stream()
        self.side.wait_stream(main)
        with torch.cuda.stream(self.side):
            reverse = self.last_state(
                self.reverse, self.mirrored(words.T, lengths - 1), lengths - 1
            )
        onward = self.last_state(self.onward, words.T, lengths - 1)
        main.wait_stream(self.side)
        return functional.cross_entropy(self.output(torch.hstack([onward, reverse])), labels)


def text_step(model: nn.Module, rate: float) -> Step:
    adam = optim.Adam(model.parameters(), rate, fused=True, capturable=True)

    def step(*batch: Tensor) -> None:
        adam.zero_grad()
        model(*batch).backward()
        adam.step()

    return step
