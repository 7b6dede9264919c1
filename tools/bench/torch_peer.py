"""One rank of PyTorch DDP on a speed workload. Rank 0 prints the samples per second, as JSON.

Batches are ready on the device before the clock starts, while Lockstep's time includes shuffling
and assembling them.
"""

import argparse
import json
import os
import statistics
import time

import torch
from torch import Tensor, distributed, nn, optim
from torch_graphs import PaddedClassifier, Step, click_step, replayed, text_step
from torch_models import (
    Batch,
    BucketedClassifier,
    FactorizationMachine,
    PackedClassifier,
    WithCrossEntropy,
)
from torch_resnet import ResNet
from workloads import CLICK, IMAGES, TEXT, Integers

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
Training = tuple[Step, list[Batch]]


def local_batches(batch: int, *arrays: Integers) -> list[Batch]:
    parts = (torch.from_numpy(array).split(batch // RANKS) for array in arrays)
    return list(zip(*parts, strict=True))[RANK::RANKS]


def ddp_step(model: nn.Module, optimizers: list[optim.Optimizer]) -> Step:
    if RANKS > 1:
        model = nn.parallel.DistributedDataParallel(
            model, gradient_as_bucket_view=True, forward_sync_buffers=False
        )

    def step(*batch: Tensor) -> None:
        model.zero_grad()
        model(*batch).backward()
        for optimizer in optimizers:
            optimizer.step()

    return step


def click(device: str, variant: str) -> Training:
    workload = CLICK[device]
    with torch.device(device):
        model = FactorizationMachine(workload, sparse=variant == "sparse")
    batches: list[Batch] = [
        (ids.to(device), labels.float().to(device))
        for ids, labels in local_batches(workload.batch, *workload.draw())
    ]
    if variant == "graph":
        return replayed(click_step(model, workload.learning_rate), batches[0]), batches
    fused = True if device == "cpu" and variant == "dense" else None
    adagrad = optim.Adagrad(model.parameters(), workload.learning_rate, fused=fused)
    return ddp_step(model, [adagrad]), batches


def text(device: str, variant: str) -> Training:
    workload = TEXT[device]
    batches = local_batches(workload.batch, *workload.draw())
    if variant == "graph":
        batches = [tuple(tensor.to(device) for tensor in batch) for batch in batches]
        step = text_step(PaddedClassifier(workload).to(device), workload.learning_rate)
        return replayed(step, batches[0]), batches
    model = (BucketedClassifier if variant == "bucketed" else PackedClassifier)(workload).to(device)
    model.embedding.sparse = variant != "dense"
    dense, optimizers = list(model.parameters()), []
    if model.embedding.sparse:
        optimizers.append(optim.SparseAdam([dense.pop(0)], workload.learning_rate))
    optimizers.append(optim.Adam(dense, workload.learning_rate, fused=True))
    return ddp_step(model, optimizers), [
        (words[:, : lengths.max()].to(device), lengths, labels.to(device))
        for words, lengths, labels in batches
    ]


def resnet(device: str, variant: str) -> Training:
    """Each rank normalises by its own shard's statistics, which needs no communication."""
    workload = IMAGES[device]
    layout = torch.channels_last if variant == "channels_last" else torch.contiguous_format
    network = ResNet(workload.depth, workload.width, workload.channels, classes=10)
    model = WithCrossEntropy(network).to(device, memory_format=layout)
    shape = (workload.batch // RANKS, workload.channels, workload.size, workload.size)
    batches: list[Batch] = [
        (
            torch.rand(shape).to(device, memory_format=layout),
            torch.randint(10, shape[:1]).to(device),
        )
        for _ in range(workload.rows // workload.batch)
    ]
    adam = optim.Adam(model.parameters(), workload.learning_rate, fused=True)
    return ddp_step(model, [adam]), batches


def samples_per_second(training: Training, device: str) -> float:
    step, batches = training
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        for batch in batches:
            step(*batch)
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return RANKS * sum(len(batch[0]) for batch in batches) / statistics.median(seconds[1:])


def main() -> None:
    workloads = {"click": click, "text": text, "resnet": resnet}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=sorted(workloads))
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument(
        "variant", choices=["sparse", "dense", "bucketed", "channels_last", "graph"]
    )
    arguments = parser.parse_args()
    if arguments.variant == "graph" and (arguments.device, RANKS) != ("cuda", 1):
        parser.error("graph bypasses DDP, so it runs on one GPU only")
    torch.sparse.check_sparse_tensor_invariants.disable()
    if arguments.device == "cuda":
        torch.cuda.set_device(RANK)
        torch.set_float32_matmul_precision("high")
    if RANKS > 1:
        distributed.init_process_group("nccl" if arguments.device == "cuda" else "gloo")
    training = workloads[arguments.workload](arguments.device, arguments.variant)
    speed = samples_per_second(training, arguments.device)
    if RANK == 0:
        print(json.dumps({"samples_per_s": speed}))
    if RANKS > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
