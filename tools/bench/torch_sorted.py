"""The click workload tuned by hand for CPUs, in PyTorch and NumPy alone.

Each rank holds the rows of some fields, and gets those fields' ids for the whole global batch at no
cost. Ranks then exchange one pooled row a sample, and never a row of a table.
"""

import numpy as np
import torch
from torch import Tensor, distributed, optim
from torch.nn import functional
from torch_models import FactorizationMachine, PooledMachine
from torch_ranks import RANK, RANKS, Training, field_owner, local_batches
from workloads import Click


def adagrad_on_rows(
    factors: Tensor,
    squares: Tensor,
    linear: Tensor,
    ids: Tensor,
    slopes: Tensor,
    rate: float,
    epsilon: float,
) -> None:
    """Updates distinct rows. `slopes` adds up the pooled gradients of the samples that use each."""
    old, of_term = factors[ids], slopes[:, -1]
    # A row's own term has -|factors|^2 / 2 in it.
    of_factors = slopes[:, :-1] - of_term.unsqueeze(1) * old
    new_squares = squares[ids] + of_factors.square()
    new = old - rate * of_factors / (new_squares.sqrt() + epsilon)
    squares[ids], factors[ids] = new_squares, new
    state = linear[ids]
    weight_square = state[:, 2] + of_term.square()
    weight = state[:, 1] - rate * of_term / (weight_square.sqrt() + epsilon)
    linear[ids] = torch.stack([weight - new.square().sum(dim=1) / 2, weight, weight_square], dim=1)


class SortedTable:
    """Rows of a factorization machine, whose gradients are merged by sorting the batch's ids."""

    def __init__(self, model: FactorizationMachine, rows: slice, workload: Click) -> None:
        self.rate, self.epsilon = workload.learning_rate, workload.epsilon
        self.factors = model.factors.weight.detach()[rows].clone()
        self.squares = torch.zeros_like(self.factors)
        weights = model.linear.weight.detach()[rows, 0]
        own_terms = weights - self.factors.square().sum(dim=1) / 2
        # A row's own term, linear weight and that weight's Adagrad state, side by side in memory.
        self.linear = torch.stack([own_terms, weights, torch.zeros_like(weights)], dim=1)
        # A sort key is an id above a sample's number. Keys of 32 bits sort about twice as fast.
        self.sample_bits = (workload.batch - 1).bit_length()
        fits = len(weights) << self.sample_bits <= 2**31
        self.key_type = torch.int32 if fits else torch.int64
        self.samples = torch.arange(workload.batch, dtype=self.key_type).unsqueeze(1).numpy()
        self.adagrad = torch.compile(adagrad_on_rows, options={"assert_indirect_indexing": False})

    def pool(self, ids: Tensor) -> Tensor:
        """The `sums` of PooledMachine, for ids [samples, fields]."""
        own_terms = self.linear[:, 0].index_select(0, ids.view(-1)).view(ids.shape)
        pooled = functional.embedding_bag(ids, self.factors, mode="sum")
        return torch.hstack([pooled, own_terms.sum(dim=1, keepdim=True)])

    def update(self, ids: Tensor, of_sums: Tensor) -> None:
        # torch.sort is far slower than NumPy's vectorised sort.
        keys = ((ids.numpy() << self.sample_bits) | self.samples).ravel()
        keys.sort()
        ordered = keys >> self.sample_bits
        is_first = np.ones(len(keys), dtype=bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
        firsts = is_first.nonzero()[0]
        keys &= 2**self.sample_bits - 1
        offsets = torch.from_numpy(firsts).to(self.key_type)
        slopes = functional.embedding_bag(torch.from_numpy(keys), of_sums, offsets, mode="sum")
        distinct = torch.from_numpy(ordered.take(firsts))
        self.adagrad(
            self.factors, self.squares, self.linear, distinct, slopes, self.rate, self.epsilon
        )


def exchanged(outgoing: Tensor) -> Tensor:
    """Sends `outgoing[r]` to rank r, and returns what each rank sent here."""
    incoming = torch.empty_like(outgoing)
    distributed.all_to_all_single(incoming, outgoing)
    return incoming


def sorted_training(model: FactorizationMachine, workload: Click, compiled: bool) -> Training:
    mine = [f for f in range(workload.fields) if field_owner(f, workload.fields) == RANK]
    rows = slice(mine[0] * workload.field_rows, (mine[-1] + 1) * workload.field_rows)
    table, head = SortedTable(model, rows, workload), PooledMachine(model)
    if compiled:
        head.compile(dynamic=False)
    dense = list(head.parameters())
    sizes = [weight.numel() for weight in dense]
    adagrad = optim.Adagrad(dense, workload.learning_rate, eps=workload.epsilon, fused=True)

    def step(ids: Tensor, labels: Tensor) -> Tensor:
        sums = table.pool(ids)
        if RANKS > 1:
            sums = exchanged(sums.view(RANKS, len(labels), -1)).sum(dim=0)
        loss = head(sums.requires_grad_(), labels)
        of_sums, *of_dense = torch.autograd.grad(loss, [sums, *dense])
        if RANKS > 1:
            # The dense gradients are small, so they travel in the same message.
            message = torch.cat([part.flatten() for part in (of_sums, *of_dense)]) / RANKS
            received = exchanged(message.repeat(RANKS, 1))
            of_sums = received[:, : sums.numel()].reshape(workload.batch, -1)
            of_dense = received[:, sums.numel() :].sum(dim=0).split(sizes)
        table.update(ids, of_sums.contiguous())
        for weight, gradient in zip(dense, of_dense, strict=True):
            weight.grad = gradient.view_as(weight)
        adagrad.step()
        return loss

    ids, labels = workload.draw()
    my_ids = torch.from_numpy(ids[:, mine] - rows.start).to(table.key_type).contiguous()
    parts = zip(my_ids.split(workload.batch), local_batches(workload.batch, labels), strict=True)
    return step, [(part, my_labels.float()) for part, (my_labels,) in parts]
