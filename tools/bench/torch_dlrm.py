"""The dlrm workload on TorchRec's DLRM_DCN, with three ways to hold and update its tables.

`fbgemm` and `torchrec` are the libraries' own. `sorted` is tuned by hand: each rank holds some
tables, gets their ids for the whole global batch at no cost, and merges their gradients by sorting.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from fbgemm_gpu import split_table_batched_embeddings_ops_training as fbgemm
from fbgemm_gpu.split_embedding_configs import EmbOptimType
from torch import Tensor, distributed, nn, optim
from torch.nn import functional
from torch_libraries import initialize, shard_by_table, table_options
from torch_ranks import RANK, RANKS, Step, Training, local_batches
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.models.dlrm import DLRM_DCN
from workloads import Dlrm, Integers

ROWWISE = {"optimizer": EmbOptimType.EXACT_ROWWISE_ADAGRAD}


def table_names(workload: Dlrm) -> list[str]:
    return [f"sparse_{i}" for i in range(len(workload.bags))]


def table_owners(workload: Dlrm) -> list[int]:
    """Neighbouring tables go to one rank, so that all have about as many ids to look up."""
    return [RANKS * sum(workload.bags[:i]) // sum(workload.bags) for i in range(len(workload.bags))]


def dlrm_dcn(workload: Dlrm) -> DLRM_DCN:
    shape = (workload.table_rows, workload.embedding)
    tables = [
        EmbeddingBagConfig(*shape, name, feature_names=[name]) for name in table_names(workload)
    ]
    return DLRM_DCN(
        EmbeddingBagCollection(tables),
        workload.numbers,
        list(workload.dense_hidden),
        [*workload.hidden, 1],
        workload.cross_layers,
        workload.cross_rank,
    )


class PooledDlrm(nn.Module):  # type: ignore[misc]
    """The loss from the pooled rows, which it joins once, where DLRM_DCN splits them first."""

    def __init__(self, model: DLRM_DCN) -> None:
        super().__init__()
        self.bottom, self.cross, self.top = (
            model.dense_arch,
            model.inter_arch.crossnet,
            model.over_arch,
        )

    def forward(self, pooled: list[Tensor], numbers: Tensor, labels: Tensor) -> Tensor:
        scores = self.top(self.cross(torch.hstack([self.bottom(numbers), *pooled])))
        return functional.binary_cross_entropy_with_logits(scores.squeeze(1), labels)


class WithTables(nn.Module):  # type: ignore[misc]
    def __init__(self, tables: nn.Module, head: PooledDlrm) -> None:
        super().__init__()
        self.tables, self.head = tables, head

    def forward(self, ids: KeyedJaggedTensor, numbers: Tensor, labels: Tensor) -> Tensor:
        return self.head([self.tables(ids).values()], numbers, labels)


def keyed_batches(workload: Dlrm, tables: list[Integers]) -> list[KeyedJaggedTensor]:
    lengths = torch.tensor(workload.bags, dtype=torch.int32).repeat_interleave(
        workload.batch // RANKS
    )
    return [
        KeyedJaggedTensor(
            table_names(workload), torch.cat([ids.flatten() for ids in batch]), lengths=lengths
        ).sync()
        for batch in local_batches(workload.batch, *tables)
    ]


def fbgemm_loss(initial: list[Tensor], head: PooledDlrm, workload: Dlrm) -> Step:
    on_cpu = (fbgemm.EmbeddingLocation.HOST, fbgemm.ComputeDevice.CPU)
    tables = fbgemm.SplitTableBatchedEmbeddingBagsCodegen(
        [(*rows.shape, *on_cpu) for rows in initial], **table_options(workload) | ROWWISE
    )
    for table, rows in zip(tables.split_embedding_weights(), initial, strict=True):
        table.copy_(rows)
    return lambda ids, *rest: head([tables(ids.values(), ids.offsets().long())], *rest)


def torchrec_loss(initial: list[Tensor], head: PooledDlrm, workload: Dlrm) -> Step:
    configs = [
        EmbeddingBagConfig(
            *rows.shape, name, feature_names=[name], init_fn=partial(initialize, rows)
        )
        for name, rows in zip(table_names(workload), initial, strict=True)
    ]
    model = WithTables(EmbeddingBagCollection(configs, device=torch.device("meta")), head)
    return shard_by_table(model, table_owners(workload), table_options(workload) | ROWWISE)


def rowwise_adagrad(
    table: Tensor, squares: Tensor, ids: Tensor, slopes: Tensor, rate: float, epsilon: float
) -> None:
    new_squares = squares[ids] + slopes.square().mean(dim=1)
    squares[ids] = new_squares
    table[ids] -= slopes * (rate / (new_squares.sqrt() + epsilon)).unsqueeze(1)


class SortedTables:
    """Some tables as one, whose gradients are merged by sorting the batch's ids."""

    def __init__(self, initial: list[Tensor], bags: list[int], workload: Dlrm) -> None:
        self.rows, self.rule = torch.vstack(initial), (workload.learning_rate, workload.epsilon)
        self.squares = torch.zeros(len(self.rows))
        lengths = torch.tensor(bags).repeat(workload.batch)
        self.offsets = lengths.cumsum(0) - lengths
        # A sort key is an id above the number of its bag.
        self.bag_of_id = torch.repeat_interleave(lengths).numpy()
        self.bag_bits = (len(lengths) - 1).bit_length()
        self.adagrad = torch.compile(rowwise_adagrad, options={"assert_indirect_indexing": False})

    def pool(self, ids: Tensor) -> Tensor:
        return functional.embedding_bag(ids.view(-1), self.rows, self.offsets, mode="sum").view(
            len(ids), -1
        )

    def update(self, ids: Tensor, of_pooled: Tensor) -> None:
        keys = ids.numpy().ravel() << self.bag_bits | self.bag_of_id
        keys.sort()
        ordered = keys >> self.bag_bits
        firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        keys &= 2**self.bag_bits - 1
        of_bags = of_pooled.reshape(len(self.offsets), -1)
        slopes = functional.embedding_bag(
            torch.from_numpy(keys), of_bags, torch.from_numpy(firsts), mode="sum"
        )
        self.adagrad(self.rows, self.squares, torch.from_numpy(ordered[firsts]), slopes, *self.rule)


def sorted_backward(tables: SortedTables, head: PooledDlrm, workload: Dlrm) -> Step:
    """Updates the tables, and leaves the dense gradients in their weights."""
    dense, samples, owners = (
        list(head.parameters()),
        workload.batch // RANKS,
        table_owners(workload),
    )
    sizes = [samples * workload.embedding * owners.count(rank) for rank in range(RANKS)]
    mine = RANKS * [sizes[RANK]]

    def backward(ids: Tensor, numbers: Tensor, labels: Tensor) -> Tensor:
        pooled = tables.pool(ids).view(-1)
        if RANKS > 1:
            distributed.all_to_all_single(incoming := torch.empty(sum(sizes)), pooled, sizes, mine)
            pooled = incoming
        parts = [part.view(samples, -1).requires_grad_() for part in pooled.split(sizes)]
        loss = head(parts, numbers, labels)
        slopes = torch.autograd.grad(loss / RANKS, parts + dense)
        if RANKS == 1:
            tables.update(ids, slopes[0])
            of_dense = slopes[1:]
        else:
            outgoing = torch.cat([part.flatten() for part in slopes[:RANKS]])
            distributed.all_to_all_single(
                of_pooled := torch.empty(sum(mine)), outgoing, mine, sizes
            )
            flat = torch.cat([part.flatten() for part in slopes[RANKS:]])
            summing = distributed.all_reduce(flat, async_op=True)
            tables.update(ids, of_pooled)
            summing.wait()
            of_dense = flat.split([weight.numel() for weight in dense])
        for weight, slope in zip(dense, of_dense, strict=True):
            weight.grad = slope.view_as(weight)
        return loss

    return backward


def with_backward(loss_of: Step) -> Step:
    def backward(*batch: Tensor) -> Tensor:
        (loss := loss_of(*batch)).backward()
        return loss

    return backward


def dlrm_training(workload: Dlrm, variant: str, weights: dict[str, Tensor] | None) -> Training:
    model = dlrm_dcn(workload)
    if weights:
        model.load_state_dict(weights)
    head, initial = PooledDlrm(model), [rows.detach() for rows in model.sparse_arch.parameters()]
    if variant.endswith("-compiled"):
        head.compile(dynamic=False)
    numbers, tables, labels = workload.draw()
    if variant.startswith("sorted"):
        mine = [i for i, owner in enumerate(table_owners(workload)) if owner == RANK]
        joined = SortedTables(
            [initial[i] for i in mine], [workload.bags[i] for i in mine], workload
        )
        backward = sorted_backward(joined, head, workload)
        my_ids = np.hstack(
            [tables[i] + place * workload.table_rows for place, i in enumerate(mine)]
        )
        ids = torch.from_numpy(my_ids).split(workload.batch)
    else:
        make: Callable[..., Step] = fbgemm_loss if variant.startswith("fbgemm") else torchrec_loss
        backward, ids = (
            with_backward(make(initial, head, workload)),
            keyed_batches(workload, tables),
        )
    adagrad = optim.Adagrad(
        head.parameters(), workload.learning_rate, eps=workload.epsilon, fused=True
    )

    def step(*batch: Tensor) -> Tensor:
        adagrad.zero_grad()
        loss = backward(*batch)
        adagrad.step()
        return loss

    rest = zip(
        torch.from_numpy(numbers).split(workload.batch // RANKS)[RANK::RANKS],
        local_batches(workload.batch, labels),
        strict=True,
    )
    return step, [(some, x, y.float()) for some, (x, (y,)) in zip(ids, rest, strict=True)]
