"""One rank of a peer on a speed workload. Rank 0 prints the samples per second, as JSON.

Batches are ready on the device before the clock starts, while Lockstep's time includes shuffling
and assembling them.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from runs import with_compiled
from torch import Tensor, distributed, nn, optim
from torch_graphs import PaddedClassifier, click_step, replayed, text_step
from torch_models import (
    Batch,
    BucketedClassifier,
    FactorizationMachine,
    PackedClassifier,
    WithCrossEntropy,
)
from torch_ranks import RANK, RANKS, Step, Training, local_batches
from torch_resnet import ResNet
from torch_sorted import sorted_training
from workloads import CHECKED, CLICK, DLRM, IMAGES, TEXT, Click, Dlrm, Images, Text, Workload

CPU_CLICK_VARIANTS = with_compiled("fbgemm", "fbgemm_joined", "torchrec", "sorted")


def ddp_step(model: nn.Module, optimizers: list[optim.Optimizer], hooked: bool = False) -> Step:
    if RANKS > 1:
        model = nn.parallel.DistributedDataParallel(
            model, gradient_as_bucket_view=True, forward_sync_buffers=False
        )
    if hooked:
        # Imported here, since only `tools/compare python` installs it.
        from lockstep.torch import HookState, sparse_allreduce_hook

        model.register_comm_hook(HookState(), sparse_allreduce_hook)

    def step(*batch: Tensor) -> Tensor:
        model.zero_grad()
        loss = model(*batch)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        return loss

    return step


def saved_weights(folder: Path) -> dict[str, Tensor]:
    # Imported here, since tools/gpu-check runs this script with nothing but PyTorch and NumPy.
    from safetensors.torch import load_file

    weights: dict[str, Tensor] = load_file(folder / "model.safetensors")
    return weights


def text_weights(folder: Path, workload: Text, bucketed: bool) -> dict[str, Tensor]:
    """Lockstep numbers the words and labels its own way, so their rows go back to the data's."""
    weights, saved = saved_weights(folder), json.loads((folder / "model.json").read_text())
    table = torch.zeros(workload.vocabulary, workload.width)
    table[[int(word) for word in saved["vocabulary"][1:]]] = weights["embedding.weight"][1:]
    weights["embedding.weight"] = table
    order = torch.tensor([int(label) for label in saved["labels"]]).argsort()
    weights |= {name: weights[name][order] for name in ("output.weight", "output.bias")}
    if bucketed:
        for name in [name for name in weights if name.startswith("lstm.")]:
            direction = "reverse" if name.endswith("_reverse") else "onward"
            weights[name.removesuffix("_reverse").replace("lstm", direction)] = weights.pop(name)
    return weights


def tuned_click(model: FactorizationMachine, workload: Click, variant: str) -> Training:
    layout, compiled = variant.removesuffix("-compiled"), variant.endswith("-compiled")
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise SystemExit("torch.compile finds no vector instructions. Run tools/compare.")
    if workload.fields < RANKS:
        raise SystemExit(f"{variant} needs a field for each rank, and has {workload.fields}.")
    if layout == "sorted":
        return sorted_training(model, workload, compiled)
    # Imported here, since the other variants run without FBGEMM and TorchRec.
    from torch_libraries import fbgemm_training, torchrec_training

    if layout == "torchrec":
        return torchrec_training(model, workload, compiled)
    return fbgemm_training(model, workload, compiled, joined=layout == "fbgemm_joined")


def click(workload: Click, device: str, variant: str, start: Path | None) -> Training:
    with torch.device(device):
        model = FactorizationMachine(workload, sparse=variant in ("sparse", "hook"))
    if start:
        model.load_state_dict(saved_weights(start))
    if variant in CPU_CLICK_VARIANTS:
        return tuned_click(model, workload, variant)
    batches: list[Batch] = [
        (ids.to(device), labels.float().to(device))
        for ids, labels in local_batches(workload.batch, *workload.draw())
    ]
    if variant == "graph":
        return replayed(click_step(model, workload.learning_rate), batches[0]), batches
    fused = True if device == "cpu" and variant == "dense" else None
    adagrad = optim.Adagrad(
        model.parameters(), workload.learning_rate, eps=workload.epsilon, fused=fused
    )
    return ddp_step(model, [adagrad], hooked=variant == "hook"), batches


def text(workload: Text, device: str, variant: str, start: Path | None) -> Training:
    words, lengths, labels = workload.draw()
    # Padding with a word of the same text adds no rows to the table's sparse gradient.
    words = np.where(np.arange(workload.longest) < lengths[:, None], words, words[:, :1])
    batches = local_batches(workload.batch, words, lengths, labels)
    if variant == "graph":
        batches = [tuple(tensor.to(device) for tensor in batch) for batch in batches]
        step = text_step(PaddedClassifier(workload).to(device), workload.learning_rate)
        return replayed(step, batches[0]), batches
    model = (BucketedClassifier if variant == "bucketed" else PackedClassifier)(workload).to(device)
    if start:
        model.load_state_dict(text_weights(start, workload, variant == "bucketed"))
    model.embedding.sparse = variant != "dense"
    dense, optimizers = list(model.parameters()), []
    if model.embedding.sparse:
        optimizers.append(optim.SparseAdam([dense.pop(0)], workload.learning_rate))
    optimizers.append(optim.Adam(dense, workload.learning_rate, fused=True))
    return ddp_step(model, optimizers), [
        (words[:, : lengths.max()].to(device), lengths, labels.to(device))
        for words, lengths, labels in batches
    ]


def resnet(workload: Images, device: str, variant: str) -> Training:
    """Each rank normalises by its own shard's statistics, which needs no communication."""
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


def samples_per_second(training: Training, samples: int, device: str) -> float:
    step, batches = training
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        for batch in batches:
            step(*batch)
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return samples / statistics.median(seconds[1:])


def global_losses(training: Training) -> list[float]:
    step, batches = training
    losses = torch.tensor([step(*batch).item() for batch in batches])
    if RANKS > 1:
        distributed.all_reduce(losses)
    return [loss / RANKS for loss in losses.tolist()]


def parsed_arguments() -> argparse.Namespace:
    variants = {
        "click": ["sparse", "hook", "dense", "graph", *CPU_CLICK_VARIANTS],
        "dlrm": with_compiled("fbgemm", "torchrec", "sorted"),
        "text": ["sparse", "dense", "bucketed", "graph"],
        "resnet": ["dense", "channels_last"],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=sorted(variants))
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("variant")
    parser.add_argument(
        "--losses-from",
        type=Path,
        metavar="MODEL",
        help="start from this model folder of Lockstep's, and print the first losses instead",
    )
    arguments = parser.parse_args()
    if arguments.variant not in variants[arguments.workload]:
        parser.error(f"{arguments.workload} has {', '.join(variants[arguments.workload])}")
    if arguments.variant == "graph" and (arguments.device, RANKS) != ("cuda", 1):
        parser.error("graph bypasses DDP, so it runs on one GPU only")
    if arguments.variant in CPU_CLICK_VARIANTS and arguments.device != "cpu":
        parser.error(f"{arguments.variant} runs on the CPU only")
    if arguments.variant == "hook" and RANKS == 1:
        parser.error("hook is for DDP, on several ranks")
    if arguments.variant.startswith("fbgemm") and RANKS > 1:
        parser.error("FBGEMM alone runs on one rank, and torchrec on several")
    if arguments.losses_from and (arguments.workload == "resnet" or arguments.device != "cpu"):
        parser.error("--losses-from is for click, dlrm and text on the CPU")
    return arguments


def main() -> None:
    arguments = parsed_arguments()
    device, variant, start = arguments.device, arguments.variant, arguments.losses_from
    torch.sparse.check_sparse_tensor_invariants.disable()
    torch.set_flush_denormal(True)
    # The variants that bypass DDP have no broadcast to make the ranks' weights equal.
    torch.manual_seed(0)
    if device == "cuda":
        torch.cuda.set_device(RANK)
        torch.set_float32_matmul_precision("high")
    if RANKS > 1:
        distributed.init_process_group("nccl" if device == "cuda" else "gloo")
    workloads: dict[str, Workload] = {
        "click": CLICK[device],
        "dlrm": DLRM,
        "text": TEXT[device],
        "resnet": IMAGES[device],
    }
    workload = CHECKED[arguments.workload] if start else workloads[arguments.workload]
    if workload.batch % RANKS:
        raise SystemExit(f"{RANKS} ranks cannot share a batch of {workload.batch} equally.")
    if isinstance(workload, Click):
        training = click(workload, device, variant, start)
    elif isinstance(workload, Dlrm):
        # Imported here, since the other workloads run without FBGEMM and TorchRec.
        from torch_dlrm import dlrm_training

        training = dlrm_training(workload, variant, saved_weights(start) if start else None)
    elif isinstance(workload, Text):
        training = text(workload, device, variant, start)
    else:
        training = resnet(workload, device, variant)
    figures = (
        {"losses": global_losses(training)}
        if start
        else {"samples_per_s": samples_per_second(training, workload.rows, device)}
    )
    if RANK == 0:
        print(json.dumps(figures))
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
