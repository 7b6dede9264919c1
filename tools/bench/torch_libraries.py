"""The click workload on FBGEMM's table-batched embeddings, alone or sharded by TorchRec.

Both update the tables inside the backward pass. A row holds the factors, then the linear weight,
then padding, since FBGEMM needs a width that 4 divides.
"""

from functools import partial

import torch
from fbgemm_gpu import split_table_batched_embeddings_ops_training as fbgemm
from fbgemm_gpu.split_embedding_configs import EmbOptimType
from torch import Tensor, distributed, nn, optim
from torch.nn import functional
from torch_models import FactorizationMachine, PooledMachine
from torch_ranks import RANKS, Step, Training, field_owner, local_batches
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.distributed import DistributedModelParallel, sharding_plan
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.types import ShardingPlan
from workloads import Click, Dlrm


class FieldSums(nn.Module):  # type: ignore[misc]
    """The `sums` of PooledMachine, from a batch's rows, one sample after another."""

    def __init__(self, workload: Click) -> None:
        super().__init__()
        self.shape, self.factors = (workload.batch // RANKS, workload.fields, -1), workload.factors

    def forward(self, rows: Tensor) -> Tensor:
        # Summing whole rows before slicing keeps the large tensor contiguous in both passes.
        rows = rows.view(self.shape)
        totals, squares = rows.sum(dim=1), (rows * rows).sum(dim=1)
        own_terms = totals[:, self.factors] - squares[:, : self.factors].sum(dim=1) / 2
        return torch.column_stack([totals[:, : self.factors], own_terms])


class RowMachine(nn.Module):  # type: ignore[misc]
    """The loss from the rows that a batch looked up."""

    def __init__(self, model: FactorizationMachine, workload: Click) -> None:
        super().__init__()
        self.sums, self.head = FieldSums(workload), PooledMachine(model)

    def forward(self, rows: Tensor, labels: Tensor) -> Tensor:
        return self.head(self.sums(rows), labels)


class Recommender(nn.Module):  # type: ignore[misc]
    def __init__(self, tables: nn.Module, machine: RowMachine) -> None:
        super().__init__()
        self.tables, self.machine = tables, machine

    def forward(self, ids: KeyedJaggedTensor, labels: Tensor) -> Tensor:
        return self.machine(self.tables(ids).values(), labels)


def field_tables(model: FactorizationMachine, workload: Click) -> Tensor:
    """The model's rows as [fields, rows of a field, padded width]."""
    rows = torch.hstack([model.factors.weight, model.linear.weight]).detach()
    rows = functional.pad(rows, (0, -rows.shape[1] % 4))[: workload.fields * workload.field_rows]
    return rows.unflatten(0, (workload.fields, -1))


def field_by_field(ids: Tensor, workload: Click) -> Tensor:
    """Ids [samples, fields] in the libraries' order, each counted from its own table's start."""
    return (ids % workload.field_rows).T.flatten()


def table_options(workload: Click | Dlrm) -> dict[str, object]:
    return {
        "optimizer": EmbOptimType.EXACT_ADAGRAD,
        "learning_rate": workload.learning_rate,
        "eps": workload.epsilon,
        "bounds_check_mode": fbgemm.BoundsCheckMode.NONE,
        "stochastic_rounding": False,
    }


def training_step(loss_of: Step, machine: RowMachine, workload: Click, compiled: bool) -> Step:
    if compiled:
        # Two graphs run a little faster than one.
        machine.sums.compile(dynamic=False)
        machine.head.compile(dynamic=False)
    adagrad = optim.Adagrad(
        machine.parameters(), workload.learning_rate, eps=workload.epsilon, fused=True
    )

    def step(*batch: Tensor) -> Tensor:
        adagrad.zero_grad()
        loss = loss_of(*batch)
        loss.backward()
        adagrad.step()
        return loss

    return step


def fbgemm_training(
    model: FactorizationMachine, workload: Click, compiled: bool, joined: bool
) -> Training:
    """One table for each field, or with `joined` one for them all."""
    initial = field_tables(model, workload)
    if joined:
        initial = initial.flatten(0, 1).unsqueeze(0)
    on_cpu = (fbgemm.EmbeddingLocation.HOST, fbgemm.ComputeDevice.CPU)
    tables = fbgemm.SplitTableBatchedEmbeddingBagsCodegen(
        [(*table.shape, *on_cpu) for table in initial], **table_options(workload)
    )
    for table, rows in zip(tables.split_embedding_weights(), initial, strict=True):
        table.copy_(rows)
    machine = RowMachine(model, workload)
    # The pairwise term needs each row by itself, so a bag holds one id.
    offsets = torch.arange(workload.batch * workload.fields + 1)

    def loss_of(ids: Tensor, labels: Tensor) -> Tensor:
        return machine(tables(ids, offsets), labels)

    return training_step(loss_of, machine, workload, compiled), [
        (ids.flatten() if joined else field_by_field(ids, workload), labels.float())
        for ids, labels in local_batches(workload.batch, *workload.draw())
    ]


def initialize(rows: Tensor, table: Tensor) -> None:
    # TorchRec also passes an empty stand-in for each table that another rank holds.
    if table.numel():
        table.detach().copy_(rows)


def shard_by_table(model: nn.Module, owners: list[int], options: dict[str, object]) -> Step:
    """Puts each table of the collection `model.tables` whole on its owner."""
    if RANKS == 1:
        distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    sharder = EmbeddingBagCollectionSharder(fused_params=options)
    # Only the fused kernel applies the optimizer, and on a CPU TorchRec would not choose it.
    placements = {
        config.name: sharding_plan.table_wise(owner, compute_kernel="fused")
        for config, owner in zip(model.tables.embedding_bag_configs(), owners, strict=True)
    }
    plan = sharding_plan.construct_module_sharding_plan(
        model.tables, placements, sharder, local_size=RANKS, world_size=RANKS, device_type="cpu"
    )
    sharded: Step = DistributedModelParallel(
        model, device=torch.device("cpu"), plan=ShardingPlan({"tables": plan}), sharders=[sharder]
    )
    return sharded


def torchrec_training(model: FactorizationMachine, workload: Click, compiled: bool) -> Training:
    """One table for each field, each whole on one rank."""
    names = [f"field{field}" for field in range(workload.fields)]
    configs = [
        EmbeddingBagConfig(
            *rows.shape,
            name=name,
            feature_names=[name],
            init_fn=partial(initialize, rows),
        )
        for name, rows in zip(names, field_tables(model, workload), strict=True)
    ]
    tables = EmbeddingBagCollection(configs, device=torch.device("meta"))
    machine = RowMachine(model, workload)
    owners = [field_owner(field, len(names)) for field in range(len(names))]
    sharded = shard_by_table(Recommender(tables, machine), owners, table_options(workload))

    def keyed(ids: Tensor) -> KeyedJaggedTensor:
        ones = torch.ones(ids.numel(), dtype=torch.int32)
        return KeyedJaggedTensor(names, field_by_field(ids, workload), lengths=ones).sync()

    return training_step(sharded, machine, workload, compiled), [
        (keyed(ids), labels.float())
        for ids, labels in local_batches(workload.batch, *workload.draw())
    ]
