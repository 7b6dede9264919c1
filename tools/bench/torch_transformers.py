"""One rank of PyTorch on the encoder or the gpt workload. Rank 0 prints its figures as JSON.

A variant is words joined by "-". The encoder is `padded` to a batch's longest text, or `tuned`:
texts share lines under a mask, the last layer keeps only first tokens, and the words' table has a
sparse gradient. The GPT is `eager`, or adds up `micro` batches of two. Any may be `compiled`.
"""

import contextlib
import json
import resource
import sys

import numpy as np
import torch
from torch import Tensor, distributed, nn, optim
from torch.nn import functional
from torch_models import Batch
from torch_peer import ddp_step, samples_per_second
from torch_ranks import RANK, RANKS, Training, local_batches
from workloads import ENCODER, GPT, Transformer, popular_ids


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, workload: Transformer) -> None:
        super().__init__()
        width, self.heads = workload.width, workload.heads
        self.joined, self.after = nn.Linear(width, 3 * width), nn.Linear(width, width)
        gelu = nn.GELU("tanh" if workload is GPT else "none")
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), gelu, nn.Linear(4 * width, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def attention(self, x: Tensor, sees: Tensor | None) -> Tensor:
        parts = [part.unflatten(2, (self.heads, -1)) for part in self.joined(x).chunk(3, dim=2)]
        heads = functional.scaled_dot_product_attention(
            *(part.transpose(1, 2) for part in parts), sees, is_causal=sees is None
        )
        return heads.transpose(1, 2).reshape(x.shape)


class Stack(nn.Module):  # type: ignore[misc]
    def __init__(self, workload: Transformer, words: int, steps: int, sparse: bool) -> None:
        super().__init__()
        self.words = nn.Embedding(words, workload.width, sparse=sparse)
        self.steps = nn.Embedding(steps, workload.width)
        self.blocks = nn.ModuleList(Block(workload) for _ in range(workload.layers))
        self.norm = nn.LayerNorm(workload.width)
        for weight in self.parameters():
            if weight.dim() == 2:
                nn.init.normal_(weight, std=0.02)


class Decoder(Stack):
    def forward(self, windows: Tensor) -> Tensor:
        x = self.words(windows[:, :-1]) + self.steps.weight
        for block in self.blocks:
            x = x + block.after(block.attention(block.norms[0](x), None))
            x = x + block.mlp(block.norms[1](x))
        logits = self.norm(x).flatten(0, 1) @ self.words.weight.T
        return functional.cross_entropy(logits, windows[:, 1:].flatten())


class Classifier(Stack):
    def __init__(self, tuned: bool) -> None:
        super().__init__(ENCODER, ENCODER.text.vocabulary, ENCODER.text.longest, sparse=tuned)
        self.tuned, width = tuned, ENCODER.width
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.Tanh(), nn.Linear(width, ENCODER.text.classes)
        )

    def forward(self, words: Tensor, *rest: Tensor) -> Tensor:
        return self.loss(self.words(words), *rest)

    def loss(
        self, x: Tensor, steps: Tensor, sees: Tensor, firsts: Tensor, labels: Tensor
    ) -> Tensor:
        x = self.norm(x + self.steps(steps))
        for block in self.blocks:
            attended = block.attention(x, sees)
            if self.tuned and block is self.blocks[-1]:
                x, attended = (rows.flatten(0, 1)[firsts] for rows in (x, attended))
            x = block.norms[0](x + block.after(attended))
            x = block.norms[1](x + block.mlp(x))
        pooled = x if self.tuned else x.flatten(0, 1)[firsts]
        return functional.cross_entropy(self.head(pooled), labels)


def laid_out(words: Tensor, lengths: Tensor, labels: Tensor, shares_lines: bool) -> Batch:
    """Puts each text, longest first, on the first line that has room for it."""
    room = words.shape[1] if shares_lines else int(lengths.max())
    owners, steps = torch.full((len(words), room), -1), torch.zeros(len(words), room).long()
    filled, firsts = torch.zeros(len(words)).long(), torch.zeros(len(words)).long()
    for text in lengths.argsort(descending=True):
        length = int(lengths[text])
        line = (filled + length <= room if shares_lines else filled == 0).nonzero()[0, 0]
        span = slice(int(filled[line]), int(filled[line]) + length)
        owners[line, span], steps[line, span] = text, torch.arange(length)
        firsts[text], filled[line] = line * room + span.start, span.stop
    owners, steps = owners[filled > 0], steps[filled > 0]
    hidden = owners[:, None, :, None] != owners[:, None, None, :]
    sees = torch.zeros(hidden.shape).masked_fill(hidden, -torch.inf)
    return words[owners, steps], steps, sees, firsts, labels


def encoder(variant: list[str]) -> Training:
    tuned = "tuned" in variant
    model = Classifier(tuned)
    if "compiled" in variant:
        # torch.compile refuses a sparse gradient, so the lookup stays outside.
        model.loss = torch.compile(model.loss, dynamic=True)  # type: ignore[method-assign]
    dense, rate = list(model.parameters()), ENCODER.learning_rate
    optimizers = [optim.SparseAdam([dense.pop(0)], rate)] if tuned else []
    optimizers.append(optim.AdamW(dense, rate, fused=True))
    batches = local_batches(ENCODER.batch, *ENCODER.text.draw())
    return ddp_step(model, optimizers), [laid_out(a, b, c, tuned) for a, b, c in batches]


def gpt(variant: list[str]) -> Training:
    model = Decoder(GPT, GPT.vocabulary, GPT.window, sparse=False)
    if "compiled" in variant:
        model.compile(dynamic=False)
    adamw = optim.AdamW(model.parameters(), GPT.learning_rate, fused=True)
    if RANKS > 1:
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)

    def step(windows: Tensor) -> Tensor:
        *earlier, last = windows.split(2 if "micro" in variant else len(windows))
        adamw.zero_grad()
        with model.no_sync() if RANKS > 1 else contextlib.nullcontext():
            for part in earlier:
                (model(part) / (len(earlier) + 1)).backward()
        loss = model(last)
        (loss / (len(earlier) + 1)).backward()
        adamw.step()
        return loss

    tokens = popular_ids(np.random.default_rng(1), GPT.vocabulary, GPT.rows * (GPT.window + 1))
    return step, local_batches(GPT.batch, tokens.reshape(GPT.rows, -1))


def main() -> None:
    workload, variant = sys.argv[1], sys.argv[2].split("-")
    torch.set_flush_denormal(True)
    if RANKS > 1:
        distributed.init_process_group("gloo")
    training, rows = (
        (gpt(variant), GPT.rows) if workload == "gpt" else (encoder(variant), ENCODER.rows)
    )
    if "padded" in variant:
        # Its steps are slow, so a quarter of them is timed.
        training, rows = (training[0], training[1][::4]), rows // 4
    speed = samples_per_second(training, rows, "cpu")
    if RANK == 0:
        peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(json.dumps({"samples_per_s": speed, "peak_bytes": peak}))
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
