"""Writes the golden files into the folder given."""

import sys
from pathlib import Path

import operators
import training
from safetensors.torch import save_file

for module in (operators, training):
    tensors = {name: t.detach().clone().contiguous() for name, t in module.golden_tensors().items()}
    save_file(tensors, Path(sys.argv[1], f"{module.__name__}.safetensors"))
