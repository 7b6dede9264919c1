"""What PyTorch makes of the stored ResNet: its predictions, and three more steps of training."""

import json
import struct
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch_resnet import ResNet

FIXTURES = ("resnet_v1",)
FOLDER = Path(__file__).resolve().parents[2] / "tests/fixtures" / FIXTURES[0]


def read_idx(path: Path) -> Tensor:
    data = path.read_bytes()
    sizes = struct.unpack_from(f">{data[3]}I", data, 4)
    return torch.tensor(list(data[4 + 4 * len(sizes) :])).reshape(sizes)


def load(folder: Path) -> tuple[ResNet, Tensor, list[int]]:
    description = json.loads((folder / "model.json").read_text())
    labels = description["labels"]
    model = ResNet(description["depth"], description["width"], description["image"][2], len(labels))
    model.load_state_dict(load_file(folder / "model.safetensors"))
    return model.double(), read_idx(folder / "images").permute(0, 3, 1, 2).double() / 255, labels


def predictions(folder: Path) -> list[tuple[str, float]]:
    model, images, labels = load(folder)
    chances = model.eval()(images).softmax(1).detach()
    return [(str(labels[int(row.argmax())]), float(row.max())) for row in chances]


def golden_tensors() -> dict[str, Tensor]:
    model, images, labels = load(FOLDER)
    classes = torch.tensor([labels.index(label) for label in read_idx(FOLDER / "labels").tolist()])
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
    for batch, targets in zip(images.split(9), classes.split(9), strict=True):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(batch), targets).backward()
        optimizer.step()
    return dict(model.float().state_dict())
