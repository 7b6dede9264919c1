"""PyTorch's answers for tanh and ReLU cells, and for LSTMs with a projection or a clipped cell.

The tensors are named as in operators.py. tests/ops/rnn has the Lockstep side.
"""

from zlib import crc32

import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

LENGTHS = [3, 5, 1, 3, 4, 2, 5, 1, 2]
CLIP = (-0.3, 0.5)

# PyTorch has no clipping, so `clipped_lstm` runs the cases whose names start with "Clipped".
CASES: dict[str, nn.RNNBase] = {
    "TanhRnn": nn.RNN(2, 19),
    "TanhRnnStackedBidirectional": nn.RNN(2, 3, 2, bidirectional=True),
    "ReluRnn": nn.RNN(2, 19, nonlinearity="relu"),
    "ReluRnnStackedBidirectional": nn.RNN(2, 3, 2, nonlinearity="relu", bidirectional=True),
    "ProjectedLstm": nn.LSTM(2, 19, proj_size=5),
    "ProjectedLstmStackedBidirectional": nn.LSTM(2, 4, 2, bidirectional=True, proj_size=3),
    "ClippedLstm": nn.LSTM(2, 9),
    "ClippedProjectedLstmStackedBidirectional": nn.LSTM(2, 4, 2, bidirectional=True, proj_size=3),
}


def packed(module: nn.RNNBase, x: Tensor, initial: list[Tensor]) -> list[Tensor]:
    """The outputs by token, and then the last states."""
    sequences = rnn.pack_sequence(list(x.split(LENGTHS)), enforce_sorted=False)
    outputs, last = module(sequences, tuple(initial) if len(initial) == 2 else initial[0])
    return [torch.cat(rnn.unpack_sequence(outputs)), *(last if len(initial) == 2 else [last])]


def clipped_lstm(
    module: nn.RNNBase, x: Tensor, initial: list[Tensor], clip: tuple[float, float]
) -> list[Tensor]:
    """What `packed` returns, one token at a time, with the cell state clipped before its tanh."""
    directions = 2 if module.bidirectional else 1
    last_hidden, last_cell = [], []
    for layer in range(module.num_layers):
        halves = []
        for direction in range(directions):
            index = layer * directions + direction
            w_ih, w_hh, b_ih, b_hh, *w_hr = module.all_weights[index]
            outputs = []
            for number, sequence in enumerate(x.split(LENGTHS)):
                h, c = (part[index, number] for part in initial)
                steps = []
                for token in sequence.flip(0) if direction else sequence:
                    i, f, g, o = (w_ih @ token + b_ih + w_hh @ h + b_hh).chunk(4)
                    c = (f.sigmoid() * c + i.sigmoid() * g.tanh()).clamp(*clip)
                    h = o.sigmoid() * c.tanh()
                    h = w_hr[0] @ h if w_hr else h
                    steps.append(h)
                outputs += steps[::-1] if direction else steps
                last_hidden.append(h)
                last_cell.append(c)
            halves.append(torch.stack(outputs))
        x = torch.cat(halves, 1)
    return [
        x,
        torch.stack(last_hidden).view_as(initial[0]),
        torch.stack(last_cell).view_as(initial[1]),
    ]


def golden_tensors() -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for name, module in CASES.items():
        torch.manual_seed(crc32(name.encode()))
        # Values are drawn in float32, so that both precisions start from the same ones.
        module.float().reset_parameters()
        module.double()
        widths = [module.proj_size or module.hidden_size]
        widths += [module.hidden_size] if isinstance(module, nn.LSTM) else []
        states = len(module.all_weights)
        x = torch.randn(sum(LENGTHS), 2).double().requires_grad_()
        initial = [torch.randn(states, len(LENGTHS), w).double().requires_grad_() for w in widths]
        parts = packed(module, x, initial)
        if name.startswith("Clipped"):
            unclipped = clipped_lstm(module, x, initial, (-torch.inf, torch.inf))
            torch.testing.assert_close(unclipped, parts, rtol=0, atol=1e-13)
            parts = clipped_lstm(module, x, initial, CLIP)
            assert (parts[2].min().item(), parts[2].max().item()) == CLIP, "both limits must act"
        output = torch.cat([part.flatten() for part in parts])
        weights = torch.randn(output.shape).double()
        output.backward(weights)
        tensors |= {f"{name}/output": output, f"{name}/weights": weights}
        for index, tensor in enumerate([x, torch.tensor(LENGTHS), *initial, *module.parameters()]):
            tensors[f"{name}/input{index}"] = tensor
            if tensor.grad is not None:
                tensors[f"{name}/gradient{index}"] = tensor.grad
    return tensors
