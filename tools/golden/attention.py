"""PyTorch's answers for attention, and for the operators and layers around it."""

from functools import partial

import torch
from operators import LENGTHS, Case, Draw, answers_to, integers, normal
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.llama.modeling_llama import rotate_half

KEY_LENGTHS = torch.tensor([4, 2, 0, 2])
HEAD_WIDTH = 3


def heads_first(rows: Tensor) -> Tensor:
    return rows.unflatten(-1, (-1, HEAD_WIDTH)).transpose(-2, -3)


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, causal: bool = False, scale: float | None = None
) -> Tensor:
    steps, key_steps = queries.shape[-2], keys.shape[-2]
    if steps == 0 or key_steps == 0:
        return 0 * queries + 0 * (keys.sum() + values.sum())
    mask = torch.ones(steps, key_steps, dtype=torch.bool).tril(key_steps - steps)
    mixed = functional.scaled_dot_product_attention(
        *map(heads_first, (queries, keys, values)),
        mask if causal else None,
        scale=scale,
        enable_gqa=True,
    )
    return mixed.transpose(-2, -3).flatten(-2)


def ragged_attention(key_heads: int, key_lengths: Tensor, causal: bool) -> Case:
    def apply(queries: Tensor, keys: Tensor, values: Tensor, own: Tensor, other: Tensor) -> Tensor:
        parts = queries.split(own.tolist()), *(x.split(other.tolist()) for x in (keys, values))
        return torch.cat([attend(q, k, v, causal) for q, k, v in zip(*parts, strict=True)])

    keys = normal(int(key_lengths.sum()), key_heads * HEAD_WIDTH)
    return apply, [normal(6, 4 * HEAD_WIDTH), keys, keys, LENGTHS.clone, key_lengths.clone]


def self_attention(joined: Tensor, lengths: Tensor) -> Tensor:
    parts = joined.split(lengths.tolist())
    return torch.cat([attend(x[:, :6], x[:, 6:9], x[:, 9:], causal=True) for x in parts])


def rotary(x: Tensor, first: int = 0) -> Tensor:
    """For two heads of width 4, with a base of 100."""
    steps = torch.arange(first, first + x.shape[-2]).double()
    angles = torch.outer(steps, 100 ** -(torch.arange(2).double() / 2)).repeat(1, 2)[:, None]
    heads = x.unflatten(-1, (2, 4))
    return (heads * angles.cos() + rotate_half(heads) * angles.sin()).flatten(-2)


def linear_loss(x: Tensor, weight: Tensor, labels: Tensor, bias: Tensor | None = None) -> Tensor:
    logits = functional.linear(x, weight, bias).movedim(-1, 1)
    return functional.cross_entropy(
        logits, labels, reduction="none", ignore_index=-100 if bias is None else 1
    )


def gpt_block(x: Tensor, gain: Tensor, shift: Tensor, *layers: Tensor) -> Tensor:
    up, up_bias, down, down_bias = layers
    hidden = functional.layer_norm(x, [5], gain, shift) @ up + up_bias
    return x + functional.gelu(hidden, approximate="tanh") @ down + down_bias


def bert_block(x: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, down_bias: Tensor) -> Tensor:
    return functional.linear(functional.gelu(functional.linear(x, up, up_bias)), down, down_bias)


def half(*shape: int) -> Draw:
    return normal(*shape, scale=0.5)


CASES: dict[str, Case] = {
    "Attention": ragged_attention(4, LENGTHS, causal=False),
    "CausalGroupedAttention": ragged_attention(2, LENGTHS, causal=True),
    "CrossAttention": ragged_attention(1, KEY_LENGTHS, causal=False),
    "CausalCrossAttention": ragged_attention(4, KEY_LENGTHS, causal=True),
    "SelfAttention": (self_attention, [normal(6, 12), LENGTHS.clone]),
    "DenseAttention": (
        partial(attend, scale=0.3),
        [normal(2, 3, 6), normal(2, 4, 6), normal(2, 4, 6)],
    ),
    "Rotary": (
        lambda x, lengths: torch.cat([rotary(part) for part in x.split(lengths.tolist())]),
        [normal(6, 8), LENGTHS.clone],
    ),
    "DenseRotary": (partial(rotary, first=1000), [normal(2, 3, 8)]),
    "LayerNormalize": (
        lambda x, weight, bias: functional.layer_norm(x, [19], weight, bias),
        [normal(2, 9, 19), normal(19), normal(19)],
    ),
    "LayerNormalizeWithNoBias": (
        lambda x, weight: functional.layer_norm(x, [37], weight, eps=0.1),
        [normal(37, scale=1000), normal(37)],
    ),
    "RmsNormalize": (
        lambda x, weight: functional.rms_norm(x, [19], weight, 1e-6),
        [normal(4, 19), normal(19)],
    ),
    "LinearCrossEntropy": (linear_loss, [normal(4, 5), normal(19, 5), integers(4, below=19)]),
    "LinearCrossEntropyWithBiasAndIgnoredLabel": (
        linear_loss,
        [normal(2, 4, 5), normal(3, 5), integers(2, 4, below=3), normal(3)],
    ),
    "Project": (
        lambda x, weight, bias, residual: x @ weight + bias + residual,
        [normal(4, 5), normal(5, 19), normal(19), normal(4, 19)],
    ),
    "FeedForward": (bert_block, [normal(4, 5), half(19, 5), half(19), half(3, 19), half(3)]),
    "FeedForwardInABranch": (
        gpt_block,
        [normal(4, 5), normal(5), normal(5), half(5, 19), half(19), half(19, 5), half(5)],
    ),
    "MapTokens": (
        lambda x, weight, _: (x @ weight).sigmoid(),
        [normal(6, 5), normal(5, 19), LENGTHS.clone],
    ),
    "Recompute": (
        lambda x, weight: (x.tanh() @ weight).tanh() @ weight + x,
        [normal(4, 5), half(5, 5)],
    ),
}


def layer_answers() -> dict[str, Tensor]:
    """Each layer's weights, and its output for the sequences in "layers/x"."""
    torch.manual_seed(1)
    x, memory = torch.randn(6, 8).double(), torch.randn(7, 8).double()
    texts = [part for part in x.split(LENGTHS.tolist()) if len(part)]
    memories = memory.split([2, 4, 1])
    post = nn.TransformerEncoderLayer(8, 2, 12, dropout=0)
    pre = nn.TransformerEncoderLayer(8, 4, 32, dropout=0, activation="gelu", norm_first=True)
    model = nn.ModuleDict(
        {"post": post, "pre": pre, "cross": nn.MultiheadAttention(8, 2), "rms": nn.RMSNorm(8, 1e-6)}
    ).double()
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.5)
    future = partial(nn.Transformer.generate_square_subsequent_mask, dtype=torch.float64)
    outputs = {
        "post": [post(text) for text in texts],
        "pre": [pre(text, future(len(text))) for text in texts],
        "cross": [model["cross"](a, b, b)[0] for a, b in zip(texts, memories, strict=True)],
        "rms": [model["rms"](x)],
    }
    tensors = {"x": x, "memory": memory, **model.state_dict()}
    tensors |= {name: torch.cat(parts) for name, parts in outputs.items()}
    return {f"layers/{name}": tensor for name, tensor in tensors.items()}


def golden_tensors() -> dict[str, Tensor]:
    return answers_to(CASES) | layer_answers()
