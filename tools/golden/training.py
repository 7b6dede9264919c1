"""The weights that PyTorch's optimizers reach. tests/runtime/optim has the Lockstep side."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn, optim
from torch.nn import functional

ROWS, FEATURES, FACTORS, BATCH, EPOCHS = 50, 40, 4, 8, 8
STEPS = EPOCHS * math.ceil(ROWS / BATCH)


def tower(inputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 6), nn.ReLU(), nn.Linear(6, 3), nn.ReLU(), nn.Linear(3, 1)
    )


class Fm(nn.Module):  # type: ignore[misc]
    """Only the rows of stored entries are looked up, so the tables' gradients are truly sparse."""

    def __init__(self) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(1))
        self.linear = nn.Embedding(FEATURES, 1, sparse=True)
        self.factors = nn.Embedding(FEATURES, FACTORS, sparse=True)
        nn.init.normal_(self.linear.weight, std=0.1)
        nn.init.normal_(self.factors.weight, std=0.3)
        self.tower = tower(FACTORS)

    def forward(self, x: Tensor) -> Tensor:
        ids = x.any(dim=0).nonzero().squeeze(1)
        x, factors = x[:, ids], self.factors(ids)
        pooled = x @ factors
        pairs = (pooled.square() - x.square() @ factors.square()).sum(dim=1, keepdim=True) / 2
        return self.bias + x @ self.linear(ids) + pairs + self.tower(pooled)


@dataclass(frozen=True)
class Recipe:
    optimizers: Callable[[list[Tensor]], list[optim.Optimizer]]
    clip_norm: float | None = None
    rate_factor: Callable[[int], float] = lambda _: 1.0


def one(
    kind: type[optim.Optimizer], **settings: float
) -> Callable[[list[Tensor]], list[optim.Optimizer]]:
    return lambda parameters: [kind(parameters, **settings)]


def lazy_adam(parameters: list[Tensor]) -> list[optim.Optimizer]:
    bias, linear, factors, *rest = parameters
    # An epsilon this large shows that the two optimizers add it at different points.
    return [
        optim.SparseAdam([linear, factors], lr=0.01, eps=1e-3),
        optim.Adam([bias, *rest], lr=0.01, eps=1e-3),
    ]


def warm_then(decay: Callable[[float], float]) -> Callable[[int], float]:
    return lambda step: (step + 1) / 10 if step < 10 else decay((step - 10) / (STEPS - 10))


RECIPES = {
    "mlp/Sgd": Recipe(one(optim.SGD, lr=0.1)),
    "mlp/SgdMomentum": Recipe(one(optim.SGD, lr=0.05, momentum=0.9, weight_decay=0.01)),
    "mlp/Adagrad": Recipe(one(optim.Adagrad, weight_decay=0.01)),
    "mlp/Adam": Recipe(one(optim.Adam, weight_decay=0.01)),
    "mlp/AdamW": Recipe(one(optim.AdamW, lr=0.01, weight_decay=0.1, eps=1e-3)),
    "mlp/Linear": Recipe(one(optim.SGD, lr=0.2), rate_factor=warm_then(lambda done: 1 - done)),
    "mlp/Cosine": Recipe(
        one(optim.SGD, lr=0.2),
        rate_factor=warm_then(lambda done: (1 + math.cos(math.pi * done)) / 2),
    ),
    "fm/Sgd": Recipe(one(optim.SGD, lr=0.1)),
    "fm/Clipped": Recipe(one(optim.SGD, lr=0.1), clip_norm=0.5),
    "fm/Adagrad": Recipe(one(optim.Adagrad, lr=0.05)),
    "fm/Adam": Recipe(lazy_adam),
}


def train(model: nn.Module, recipe: Recipe, x: Tensor, labels: Tensor) -> None:
    parameters = list(model.parameters())
    optimizers = recipe.optimizers(parameters)
    schedules = [optim.lr_scheduler.LambdaLR(each, recipe.rate_factor) for each in optimizers]
    for inputs, targets in EPOCHS * list(zip(x.split(BATCH), labels.split(BATCH), strict=True)):
        model.zero_grad()
        functional.binary_cross_entropy_with_logits(model(inputs).squeeze(1), targets).backward()
        if recipe.clip_norm is not None:
            for parameter in parameters:
                parameter.grad = parameter.grad.to_dense()
            nn.utils.clip_grad_norm_(parameters, recipe.clip_norm)
        for stepper in optimizers + schedules:
            stepper.step()


def golden_tensors() -> dict[str, Tensor]:
    torch.manual_seed(3)
    torch.sparse.check_sparse_tensor_invariants.disable()
    x = (torch.randn(ROWS, FEATURES) * (torch.rand(ROWS, FEATURES) < 0.12)).double()
    labels = (torch.rand(ROWS) < 0.4).double()
    models = {"mlp": tower(FEATURES).double(), "fm": Fm().double()}

    tensors = {"x": x, "labels": labels, "fm/logits": models["fm"](x).squeeze(1)}
    for kind, model in models.items():
        tensors |= model.state_dict(prefix=f"{kind}/initial/")
    for name, recipe in RECIPES.items():
        model = copy.deepcopy(models[name.split("/")[0]])
        train(model, recipe, x, labels)
        tensors |= model.state_dict(prefix=f"{name}/")
    return tensors
