"""One rank that times the all-reduce of click's sparse gradients, by Gloo and by Lockstep's hook.

Rank 0 prints the median milliseconds of each, as JSON.
"""

import json
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor, distributed
from torch_models import FactorizationMachine
from torch_ranks import RANK, local_batches
from workloads import CLICK

from lockstep.torch import HookState, sparse_allreduce_hook


@dataclass
class Bucket:
    """What the hook reads of DDP's GradBucket, which Python cannot make."""

    gradient: Tensor
    last: bool

    def buffer(self) -> Tensor:
        return self.gradient

    def is_last(self) -> bool:
        return self.last


def by_gloo(gradients: list[Tensor]) -> None:
    """As in DDP, all buckets are started before any is waited for."""
    for work in [distributed.all_reduce(gradient, async_op=True) for gradient in gradients]:
        work.wait()


def by_hook(gradients: list[Tensor]) -> None:
    buckets = [Bucket(gradient, gradient is gradients[-1]) for gradient in gradients]
    torch.futures.wait_all([sparse_allreduce_hook(state, bucket) for bucket in buckets])


torch.sparse.check_sparse_tensor_invariants.disable()
distributed.init_process_group("gloo")
workload, state = CLICK["cpu"], HookState()
model = FactorizationMachine(workload, sparse=True)
milliseconds = defaultdict(list)
for ids, labels in local_batches(workload.batch, *workload.draw())[:60]:
    model.zero_grad()
    model(ids, labels.float()).backward()
    for name, reduce in (("gloo", by_gloo), ("hook", by_hook)):
        copies = [table.weight.grad.clone() for table in (model.linear, model.factors)]
        distributed.barrier()
        start = time.perf_counter()
        reduce(copies)
        milliseconds[name].append(1e3 * (time.perf_counter() - start))
if RANK == 0:
    print(json.dumps({name: statistics.median(times[5:]) for name, times in milliseconds.items()}))
distributed.destroy_process_group()
