"""PyTorch's values and gradients for every operator case. tests/ops has the Lockstep side."""

from collections.abc import Callable
from functools import partial
from zlib import crc32

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import rnn

Draw = Callable[[], Tensor]
Case = tuple[Callable[..., Tensor], list[Draw]]

LENGTHS = torch.tensor([2, 0, 1, 3])


def both_signs(draw: Draw) -> Draw:
    """Draws again until both signs come up, which a few elements may miss by chance."""

    def redraw() -> Tensor:
        while True:
            values = draw()
            if values.numel() == 1 or values.min() < 0 < values.max():
                return values

    return redraw


def normal(*shape: int, scale: float = 1.0) -> Draw:
    """Draws values that float32 holds exactly, so that both precisions get the same inputs."""
    return both_signs(lambda: (scale * torch.randn(shape)).double().requires_grad_())


def uniform(*shape: int, low: float, high: float) -> Draw:
    """For an input whose domain has no negative numbers."""
    return lambda: (low + (high - low) * torch.rand(shape)).double().requires_grad_()


def away_from_zero(*shape: int, least: float) -> Draw:
    """Draws values that stay away from zero, for a divisor."""

    def draw() -> Tensor:
        values = torch.randn(shape)
        return (values + least * values.sign()).double().requires_grad_()

    return both_signs(draw)


def integers(*shape: int, below: int) -> Draw:
    return lambda: torch.randint(below, shape)


def sparse(rows: int, columns: int) -> Draw:
    """A constant with mostly zeros, an empty row and an empty column. The tests make it CSR."""

    def draw() -> Tensor:
        matrix = torch.randn(rows, columns) * (torch.rand(rows, columns) < 0.4)
        matrix[1, :] = 0
        matrix[:, 2] = 0
        return matrix.double()

    return both_signs(draw)


def row_sparse(*stored: int) -> Draw:
    """A [7, 19] matrix with these rows, to which its gradient is kept. Tests make it row-sparse."""

    def draw() -> Tensor:
        mask = torch.zeros(7, 1).index_fill(0, torch.tensor(stored), 1)
        matrix = (torch.randn(7, 19) * mask).double().requires_grad_()
        matrix.register_hook(lambda gradient: gradient * mask)
        return matrix

    return draw


def fm_scores(x: Tensor, linear: Tensor, factors: Tensor) -> Tensor:
    pairs = ((x @ factors).square() - x.square() @ factors.square()) / 2
    return (x @ linear).squeeze(1) + pairs.sum(1)


def pad(tokens: Tensor, lengths: Tensor, steps: int) -> Tensor:
    parts = tokens.split(lengths.tolist())
    return torch.stack([functional.pad(part, (0, 0, 0, steps - len(part))) for part in parts])


def unpad(padded: Tensor, lengths: Tensor) -> Tensor:
    return padded[torch.arange(padded.size(1)) < lengths[:, None]]


def recurrent(kind: type[torch.nn.RNNBase], hidden: int, layers: int, directions: int) -> Case:
    """PyTorch's packed layer on a ragged batch. The result joins its outputs and last states."""
    module = kind(2, hidden, layers, bidirectional=directions == 2, batch_first=True)
    shapes = {name: parameter.shape for name, parameter in module.named_parameters()}
    lengths = torch.tensor([3, 5, 1, 3, 4, 2, 5, 1, 2])
    states = 2 if kind is torch.nn.LSTM else 1

    def apply(x: Tensor, lengths: Tensor, *rest: Tensor) -> Tensor:
        packed = rnn.pack_sequence(list(x.split(lengths.tolist())), enforce_sorted=False)
        weights = dict(zip(shapes, rest[states:], strict=True))
        initial = rest[:2] if states == 2 else rest[0]
        outputs, last = torch.func.functional_call(module, weights, (packed, initial))
        tokens = unpad(*rnn.pad_packed_sequence(outputs, batch_first=True))
        return torch.cat([part.flatten() for part in (tokens, *(last if states == 2 else [last]))])

    return apply, [
        normal(int(lengths.sum()), 2),
        lengths.clone,
        *states * [normal(layers * directions, len(lengths), hidden)],
        *(normal(*shape, scale=hidden**-0.5) for shape in shapes.values()),
    ]


def over_time(reduce: Callable[[Tensor, int], Tensor]) -> Case:
    def apply(x: Tensor, lengths: Tensor) -> Tensor:
        parts = x.split(lengths.tolist())
        return torch.stack([reduce(part, 0) if len(part) else part.sum(0) for part in parts])

    return apply, [normal(6, 19), LENGTHS.clone]


def channels_last(function: Callable[..., Tensor], *draws: Draw) -> Case:
    return lambda x, *rest: function(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1), list(draws)


def convolution(weight: tuple[int, int, int, int], stride: int, padding: int) -> Case:
    apply = partial(functional.conv2d, stride=stride, padding=padding)
    return channels_last(apply, normal(2, 6, 5, weight[1]), normal(*weight, scale=0.2))


def batch_norm(x: Tensor, weight: Tensor, bias: Tensor, *running: Tensor) -> Tensor:
    """Batch norm by the running statistics, or by the batch's if none are given."""
    mean, variance = running or (None, None)
    rows = x.flatten(0, -2)
    return functional.batch_norm(rows, mean, variance, weight, bias, not running).view_as(x)


def top_k(x: Tensor, k: int, axis: int, largest: bool) -> Tensor:
    values, indices = x.topk(k, axis, largest)
    return values * (indices + 1)


def integer_arithmetic(x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    a, b = a - 10, 2 * b - 7
    return x * (a * b - a // b + 3 * (a % b) + a.abs() + b**3 + a.maximum(b).clamp(max=4))


def constant(draw: Draw) -> Draw:
    return lambda: draw().detach()


def rounded(draw: Draw) -> Draw:
    """A constant of whole numbers, so that two of them tie in places."""
    return lambda: draw().detach().round()


def crossed(x: Tensor, *weights: Tensor) -> Tensor:
    y = x
    for v, w, bias in zip(weights[::3], weights[1::3], weights[2::3], strict=True):
        y = x * functional.linear(functional.linear(y, v), w, bias) + y
    return y


def in_batch_softmax(queries: Tensor, items: Tensor, ids: Tensor, logs: Tensor) -> Tensor:
    own = torch.arange(len(ids))
    is_repeat = (ids[:, None] == ids) & (own[:, None] != own)
    logits = (queries @ items.T - logs).masked_fill(is_repeat, -torch.inf)
    return functional.cross_entropy(logits, own, reduction="none")


CROSS_LAYER = [normal(3, 19, scale=0.3), normal(19, 3, scale=0.3), normal(19, scale=0.3)]
# 19 columns are a whole SIMD vector and a tail, whatever the instruction set.
ANY = normal(2, 19, scale=2)
POSITIVE = uniform(2, 19, low=0.2, high=4)
PROBABILITY = uniform(2, 19, low=0, high=1)
CUBE = normal(3, 4, 5)
SOME_ROWS = row_sparse(0, 2, 3, 5)
OTHER_ROWS = row_sparse(2, 5, 6)
ALL_ROWS = normal(7, 19)
IMAGES = normal(1, 5, 4, 19)
USED_TWICE: Case = (
    lambda table, ids, x: table[ids] + x @ table,
    [normal(7, 3), integers(5, below=7), sparse(5, 7)],
)

CASES: dict[str, Case] = {
    "Negate": (torch.neg, [ANY]),
    "Abs": (torch.abs, [ANY]),
    "Square": (torch.square, [ANY]),
    "Sqrt": (torch.sqrt, [POSITIVE]),
    "Exp": (torch.exp, [ANY]),
    "Log": (torch.log, [POSITIVE]),
    "Relu": (torch.relu, [ANY]),
    "LeakyRelu": (lambda x: functional.leaky_relu(x, 0.125), [ANY]),
    "Sigmoid": (torch.sigmoid, [ANY]),
    "Tanh": (torch.tanh, [ANY]),
    "Softplus": (functional.softplus, [ANY]),
    "Silu": (functional.silu, [ANY]),
    "ExactGelu": (functional.gelu, [normal(4, 19, scale=3)]),
    "Gelu": (lambda x: functional.gelu(x, approximate="tanh"), [ANY]),
    "Clamp": (lambda x: x.clamp(-1, 0.5), [ANY]),
    "ClampBelow": (lambda x: x.clamp(min=-0.5), [ANY]),
    "ClampAbove": (lambda x: x.clamp(max=1), [ANY]),
    "Where": (
        lambda mask, a, b: torch.where(mask != 0, a, b),
        [integers(3, 1, 19, below=2), ANY, normal(2, 1)],
    ),
    "WhereWithNumbers": (lambda x: torch.where(x > 0, x, 2) * torch.where(x < 1, -3, x), [ANY]),
    "Pow": (torch.pow, [POSITIVE, normal(19)]),
    "PowWithNumbers": (lambda x: x**3 + x**2 + x**0 + x.abs() ** 1.5 + 1.5**x, [ANY]),
    "FloorDivide": (
        lambda a, b: a * (a.detach() // b),
        [ANY, constant(away_from_zero(19, least=0.2))],
    ),
    "Remainder": (torch.remainder, [ANY, away_from_zero(19, least=0.2)]),
    "IntegerArithmetic": (
        integer_arithmetic,
        [normal(2, 19, scale=0.01), integers(2, 19, below=21), integers(19, below=8)],
    ),
    "IntegerComparisons": (
        lambda x, a, b: (
            x
            * ((a == b) + 2 * (a != b) + 4 * (a > b) + 8 * (a >= b) + 16 * (a < b) + 32 * (a <= b))
        ),
        [ANY, integers(2, 19, below=3), integers(19, below=3)],
    ),
    "OtherComparisonsWithTies": (
        lambda x, a, b: x * ((a != b) + 2 * (a < b) + 4 * (a <= b)),
        [ANY, rounded(normal(2, 19)), rounded(normal(19))],
    ),
    "Add": (torch.add, [ANY, ANY]),
    "AddRow": (torch.add, [ANY, normal(19)]),
    "SubtractColumn": (torch.sub, [normal(2, 1), ANY]),
    "MultiplyOuter": (torch.mul, [normal(3, 1, 5, 1), normal(2, 1, 3)]),
    "MultiplyScalar": (torch.mul, [normal(), ANY]),
    "Divide": (torch.div, [ANY, away_from_zero(2, 19, least=0.2)]),
    "Maximum": (torch.maximum, [ANY, normal(19)]),
    "Minimum": (torch.minimum, [ANY, ANY]),
    "Hypot": (torch.hypot, [ANY, ANY]),
    "LogisticLoss": (
        lambda x, y: functional.binary_cross_entropy_with_logits(
            x, y.expand_as(x), reduction="none"
        ),
        [ANY, uniform(19, low=0, high=1)],
    ),
    "Masked": (lambda a, b: a * (a > b) + b * (a == b), [ANY, ANY]),
    "ComparisonsWithTies": (
        lambda x, a, b: x * ((a == b) + 2 * (a > b) + 4 * (a >= b)),
        [ANY, rounded(normal(2, 19)), rounded(normal(19))],
    ),
    "WithNumbers": (
        lambda x: (2 - x) * 3 + 1 / (x + 0.5) - x / 4,
        [away_from_zero(2, 19, least=0.7)],
    ),
    "Sum": (torch.sum, [CUBE]),
    "SumFirstAxis": (lambda x: x.sum(0), [normal(70, 3)]),
    "SumMiddleAxis": (lambda x: x.sum(1), [CUBE]),
    "SumLastAxis": (lambda x: x.sum(-1), [normal(2, 70)]),
    "Mean": (torch.mean, [CUBE]),
    "MeanOfAxis": (lambda x: x.mean(1), [CUBE]),
    "Max": (lambda x: x.amax(1), [CUBE]),
    "Min": (lambda x: x.amin(-1), [normal(2, 70)]),
    "LogSumExp": (lambda x: x.logsumexp(-1), [ANY]),
    "Softmax": (lambda x: x.softmax(1), [CUBE]),
    "LogSoftmax": (lambda x: x.log_softmax(-1), [ANY]),
    "VectorNorm": (torch.linalg.vector_norm, [CUBE]),
    "VectorNormOfAxis": (lambda x: torch.linalg.vector_norm(x, dim=1), [CUBE]),
    "Normalize": (lambda x: functional.normalize(x, dim=-1), [ANY]),
    "NormalizeFirstAxis": (lambda x: functional.normalize(x, dim=0), [CUBE]),
    "Arange": (lambda x: x * torch.arange(19) + torch.arange(3, -1.6, -0.25), [ANY]),
    "ReshapeInferred": (lambda x: x.reshape(2, -1, 5), [CUBE]),
    "Split": (lambda x: x.split(2, -1)[0] * x.split(2, -1)[2], [CUBE]),
    "SplitBySizes": (lambda x: x.split([1, 0, 3], 1)[0] * x.split([1, 0, 3], 1)[2], [CUBE]),
    "Reshape": (lambda x: x.reshape(6, 10), [CUBE]),
    "Unsqueeze": (lambda x: x.unsqueeze(-1), [ANY]),
    "Permute": (lambda x: x.permute(2, 0, 1), [CUBE]),
    "Transpose": (lambda x: x.T, [ANY]),
    "BroadcastTo": (lambda x: x.expand(2, 3, 19), [normal(3, 1)]),
    "Slice": (lambda x: x[:, 1:3], [CUBE]),
    "Concatenate": (lambda a, b: torch.cat([a, b, a], -1), [ANY, normal(2, 3)]),
    "Stack": (lambda a, b: torch.stack([a, b], 1), [ANY, ANY]),
    "Cast": (lambda x: x * x, [ANY]),
    "Gather": (lambda x, index: x.gather(1, index), [CUBE, integers(2, 7, 4, below=4)]),
    "GatherLastAxis": (lambda x, index: x.gather(-1, index), [ANY, integers(2, 1, below=19)]),
    "ScatterAdd": (
        lambda x, index, source: x.scatter_add(1, index, source),
        [CUBE, integers(2, 7, 5, below=4), normal(2, 7, 5)],
    ),
    "ScatterAddPartOfSource": (
        # PyTorch's backward needs a source of the index's shape.
        lambda x, index, source: x.scatter_add(0, index, source[:4, :3]),
        [ANY, integers(4, 3, below=2), normal(5, 4)],
    ),
    "TopK": (partial(top_k, k=5, axis=-1, largest=True), [ANY]),
    "TopKSmallest": (partial(top_k, k=2, axis=0, largest=False), [CUBE]),
    "CumSum": (lambda x: x.cumsum(-1), [ANY]),
    "CumSumLongAxis": (lambda x: x.cumsum(1), [normal(2, 70, 2)]),
    "MatMul": (torch.matmul, [normal(3, 5), normal(5, 4)]),
    "MatMulStacked": (torch.matmul, [CUBE, normal(3, 5, 2)]),
    "MatMulShared": (torch.matmul, [CUBE, normal(5, 2)]),
    "MatMulBroadcast": (torch.matmul, [normal(2, 1, 4, 5), normal(3, 5, 2)]),
    "MatMulMatrixByStack": (torch.matmul, [normal(2, 4), CUBE]),
    "MatMulVectorByStack": (torch.matmul, [normal(4), CUBE]),
    "MatMulStackByVector": (torch.matmul, [CUBE, normal(5)]),
    "MatMulVectors": (torch.matmul, [normal(5), normal(5)]),
    "AffineWithoutBias": (functional.linear, [CUBE, normal(19, 5)]),
    "AffineReluWithoutBias": (
        lambda x, w: functional.linear(x, w).relu(),
        [normal(3, 5), normal(4, 5)],
    ),
    "Affine": (functional.linear, [normal(3, 5), normal(4, 5), normal(4)]),
    "AffineRelu": (
        lambda x, w, b: functional.linear(x, w, b).relu(),
        [CUBE, normal(19, 5), normal(19)],
    ),
    "AffineStacked": (functional.linear, [CUBE, normal(1, 5), normal(1)]),
    "CrossOnce": (crossed, [ANY, *CROSS_LAYER]),
    "CrossThrice": (crossed, [normal(4, 19, scale=0.5), *3 * CROSS_LAYER]),
    "InBatchSoftmaxLoss": (
        in_batch_softmax,
        [normal(7, 5), normal(7, 5), integers(7, below=4), normal(7)],
    ),
    "Lookup": (lambda table, ids: table[ids], [normal(6, 19), integers(2, 4, below=5)]),
    "LookupInTable": (lambda table, ids: table[ids], [normal(6, 19), integers(2, 4, below=5)]),
    "TakeRows": (lambda x, rows: x[rows], [CUBE, integers(5, below=3)]),
    "ToCsrAndBack": (torch.relu, [ANY]),
    "RowSparseSum": (torch.add, [SOME_ROWS, OTHER_ROWS]),
    "RowSparseDifference": (torch.sub, [SOME_ROWS, OTHER_ROWS]),
    "RowSparseProduct": (torch.mul, [SOME_ROWS, OTHER_ROWS]),
    "RowSparseMaximum": (torch.maximum, [SOME_ROWS, OTHER_ROWS]),
    "RowSparseOnOnePattern": (
        lambda x: (x.tanh() * x - 2 * x.relu() + x**3 / 4).clamp(-1, 2),
        [SOME_ROWS],
    ),
    "RowSparseTimesTable": (torch.mul, [SOME_ROWS, ALL_ROWS]),
    "RowSparseOverDense": (torch.div, [SOME_ROWS, away_from_zero(7, 19, least=0.5)]),
    "RowSparseWithBroadcasts": (
        lambda x, row, column, number: x * row * column / number,
        [SOME_ROWS, normal(19), normal(7, 1), away_from_zero(least=0.5)],
    ),
    "RowSparsePlusDense": (torch.add, [SOME_ROWS, ALL_ROWS]),
    "DenseMinusRowSparse": (lambda x, dense: dense - x, [SOME_ROWS, ALL_ROWS]),
    "RowSparseSums": (lambda x: x.sum(0) * x.sum(1)[:, None] + x.mean(), [SOME_ROWS]),
    "CsrTimesMatrix": (torch.matmul, [sparse(5, 7), normal(7, 19)]),
    "CsrTimesColumn": (torch.matmul, [sparse(5, 7), normal(7, 1)]),
    "CsrTimesTable": (torch.matmul, [sparse(5, 7), normal(7, 19)]),
    "CsrTimesTableOfOneColumn": (torch.matmul, [sparse(5, 7), normal(7, 1)]),
    "FactorizePooled": (torch.matmul, [sparse(5, 7), normal(7, 3)]),
    "FactorizeScores": (fm_scores, [sparse(5, 7), normal(7, 1), normal(7, 19, scale=0.3)]),
    "FactorizeBoth": (
        lambda x, w, v: fm_scores(x, w, v)[:, None] * (x @ v),
        [sparse(5, 7), normal(7, 1), normal(7, 4)],
    ),
    "MatrixUsedTwice": USED_TWICE,
    "TableUsedTwice": USED_TWICE,
    "TiedTable": (lambda table, ids: table[ids] @ table.T, [normal(7, 3), integers(4, below=7)]),
    "LookupInResult": (lambda x, ids: x.tanh()[ids], [normal(7, 3), integers(4, below=7)]),
    "SumOverTime": over_time(torch.sum),
    "MeanOverTime": over_time(torch.mean),
    "FirstOverTime": over_time(lambda part, _: part[0]),
    "MaxOverTime": over_time(torch.amax),
    "Pad": (partial(pad, steps=4), [normal(6, 19), LENGTHS.clone]),
    "Unpad": (unpad, [normal(4, 4, 19), LENGTHS.clone]),
    "Lstm": recurrent(torch.nn.LSTM, hidden=19, layers=1, directions=1),
    "LstmStackedBidirectional": recurrent(torch.nn.LSTM, hidden=3, layers=2, directions=2),
    "Gru": recurrent(torch.nn.GRU, hidden=19, layers=1, directions=1),
    "GruStackedBidirectional": recurrent(torch.nn.GRU, hidden=3, layers=2, directions=2),
    "Convolve": convolution((19, 3, 3, 3), stride=1, padding=1),
    "ConvolveStrided": convolution((4, 19, 3, 2), stride=2, padding=1),
    "ConvolvePointwise": convolution((5, 1, 1, 1), stride=2, padding=0),
    "MaxPool": channels_last(lambda x: functional.max_pool2d(x, 3, 2, 1), IMAGES),
    "AveragePool": channels_last(lambda x: functional.avg_pool2d(x, 3, 2, 1), IMAGES),
    "BatchNormalize": (batch_norm, [IMAGES, normal(19), normal(19)]),
    "BatchNormalizeManyRows": (batch_norm, [normal(300, 2), normal(2), normal(2)]),
    "BatchNormalizeThenAddAndRelu": (
        lambda x, weight, bias, residual: (batch_norm(x, weight, bias) + residual).relu(),
        [CUBE, normal(5), normal(5), CUBE],
    ),
    "BatchNormalizeByRunningStatistics": (
        batch_norm,
        [CUBE, normal(5), normal(5), constant(normal(5)), constant(uniform(5, low=0.5, high=2))],
    ),
    "Unstack": (lambda x: x[0] * x[2], [CUBE]),
    "Scan": (lambda x, start: start * x.cumprod(0), [CUBE, normal(4, 5)]),
    "BinaryCrossEntropy": (
        lambda x, y: functional.binary_cross_entropy_with_logits(x, y, reduction="none"),
        [ANY, PROBABILITY],
    ),
    "CrossEntropy": (
        lambda x, y: functional.cross_entropy(x, y, reduction="none"),
        [normal(4, 19, scale=3), integers(4, below=19)],
    ),
    "SquaredError": (lambda x, y: functional.mse_loss(x, y, reduction="none"), [ANY, ANY]),
    "AbsoluteError": (lambda x, y: functional.l1_loss(x, y, reduction="none"), [ANY, ANY]),
    "HuberLoss": (
        lambda x, y: functional.huber_loss(x, y, reduction="none", delta=1.5),
        [ANY, ANY],
    ),
}


def golden_tensors() -> dict[str, Tensor]:
    return answers_to(CASES)


def answers_to(cases: dict[str, Case]) -> dict[str, Tensor]:
    """For each case: its inputs, its output, and the gradients of sum(output * weights)."""
    tensors: dict[str, Tensor] = {}
    for name, (function, draws) in cases.items():
        torch.manual_seed(crc32(name.encode()))
        inputs = [draw() for draw in draws]
        output = function(*inputs)
        weights = torch.randn(output.shape).double()
        output.backward(weights)
        tensors |= {f"{name}/output": output, f"{name}/weights": weights}
        for index, tensor in enumerate(inputs):
            tensors[f"{name}/input{index}"] = tensor
            if tensor.requires_grad:
                tensors[f"{name}/gradient{index}"] = tensor.grad
    return tensors
