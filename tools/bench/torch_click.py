"""One rank of PyTorch DDP on the click workload. Rank 0 prints the samples per second.

Batches are ready on the device before the clock starts, while Lockstep's time includes shuffling
and assembling them.
"""

import argparse
import os
import statistics
import time

import torch
from click_data import WORKLOADS, Click, draw
from torch import Tensor, distributed, nn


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

    def forward(self, ids: Tensor) -> Tensor:
        factors = self.factors(ids)
        pooled = factors.sum(dim=1)
        pairs = (pooled * pooled - (factors * factors).sum(dim=1)).sum(dim=1) / 2
        return self.bias + self.linear(ids).sum(dim=(1, 2)) + pairs + self.tower(pooled).squeeze(1)


def samples_per_second(device: str, sparse: bool, rank: int, ranks: int) -> float:
    workload = WORKLOADS[device]
    ids, labels = (torch.from_numpy(array).to(device) for array in draw(workload))
    shard = workload.batch // ranks
    batches = list(zip(ids.split(shard), labels.float().split(shard), strict=True))[rank::ranks]

    model = FactorizationMachine(workload, sparse).to(device)
    fused = True if device == "cpu" and not sparse else None
    optimizer = torch.optim.Adagrad(model.parameters(), lr=workload.learning_rate, fused=fused)
    if ranks > 1:
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)

    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        for inputs, targets in batches:
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(inputs), targets).backward()
            optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return workload.rows / statistics.median(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=sorted(WORKLOADS))
    parser.add_argument("gradients", choices=["sparse", "dense"])
    arguments = parser.parse_args()
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])

    torch.sparse.check_sparse_tensor_invariants.disable()
    if arguments.device == "cuda":
        torch.cuda.set_device(rank)
        torch.set_float32_matmul_precision("high")
    if ranks > 1:
        distributed.init_process_group("nccl" if arguments.device == "cuda" else "gloo")
    speed = samples_per_second(arguments.device, arguments.gradients == "sparse", rank, ranks)
    if rank == 0:
        print(speed)
    if ranks > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
