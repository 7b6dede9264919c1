"""What every peer's rank shares: its place in the job, and its part of each batch."""

import os
from collections.abc import Callable

import torch
from torch import Tensor
from torch_models import Batch
from workloads import Integers

RANK, RANKS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
# Trains on one batch. On a CPU it returns this rank's loss.
Step = Callable[..., Tensor]
Training = tuple[Step, list[Batch]]


def local_batches(batch: int, *arrays: Integers) -> list[Batch]:
    parts = (torch.from_numpy(array).split(batch // RANKS) for array in arrays)
    return list(zip(*parts, strict=True))[RANK::RANKS]


def field_owner(field: int, fields: int) -> int:
    """The rank that holds a field's rows, where the tables are sharded."""
    return field * RANKS // fields
