"""SciPy's decompositions, and PyTorch's gradients. tests/ops/linalg has the Lockstep side."""

from collections.abc import Callable

import torch
from scipy import linalg
from torch import Tensor

Factors = tuple[Tensor, Tensor, Tensor]


def with_sign_rule(factors: Factors) -> Factors:
    u, s, vt = factors
    signs = vt.gather(-1, vt.abs().argmax(-1, keepdim=True)).sign().detach()
    return u * signs.mT, s, vt * signs


FUNCTIONS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "factors": lambda u, s, vt: torch.cat([u.flatten(), s.flatten(), vt.flatten()]),
    "u": lambda u, s, vt: u,
    "vt": lambda u, s, vt: vt,
    "values": lambda u, s, vt: s,
    "polar": lambda u, s, vt: u @ vt,
    "inverse": lambda u, s, vt: vt.mT / s.unsqueeze(-2) @ u.mT,
    "nuclear": lambda u, s, vt: s.sum(-1),
    "spectral": lambda u, s, vt: s[..., 0],
}


def golden_tensors() -> dict[str, Tensor]:
    torch.manual_seed(4)
    shapes = {"square": (4, 4), "tall": (6, 3), "wide": (3, 6), "batched": (2, 2, 5, 3)}
    tensors = {name: torch.randn(shape).double() for name, shape in shapes.items()}
    for matrix in shapes:
        a = tensors[matrix].requires_grad_()
        u, s, vt = map(torch.from_numpy, linalg.svd(a.detach().numpy(), full_matrices=False))
        for name, function in FUNCTIONS.items():
            output = function(*with_sign_rule(torch.linalg.svd(a, full_matrices=False)))
            weights = torch.randn(output.shape).double()
            tensors[f"{matrix}/{name}/output"] = function(*with_sign_rule((u, s, vt)))
            tensors[f"{matrix}/{name}/weights"] = weights
            tensors[f"{matrix}/{name}/gradient"] = torch.autograd.grad(output, a, weights)[0]

    # The factors are whole numbers, so that the matrix has rank 2 in float32 too.
    a = (torch.randint(-2, 3, (5, 2)) @ torch.randint(-2, 3, (2, 4))).double().requires_grad_()
    values = torch.from_numpy(linalg.svdvals(a.detach().numpy()))
    weights = torch.randn(4, 5).double()
    return tensors | {
        "deficient": a,
        "deficient/values/output": values,
        "deficient/nuclear/output": values.sum(),
        "deficient/spectral/output": values[0],
        "deficient/inverse/output": torch.from_numpy(linalg.pinv(a.detach().numpy())),
        "deficient/inverse/weights": weights,
        "deficient/inverse/gradient": torch.autograd.grad(torch.linalg.pinv(a), a, weights)[0],
    }
