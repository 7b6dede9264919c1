"""Writes the golden files into the folder given."""

import json
import sys
from pathlib import Path

import attention
import hub_models
import images
import operators
import recommenders
import recurrent
import sparse
import svd
import table_models
import text_models
import training
from parquet_files import write_parquet_files
from safetensors.torch import save_file

for module in (attention, images, operators, recommenders, recurrent, sparse, svd, training):
    tensors = {name: t.detach().clone().contiguous() for name, t in module.golden_tensors().items()}
    save_file(tensors, Path(sys.argv[1], f"{module.__name__}.safetensors"))

for models in (hub_models, images, recommenders, table_models, text_models):
    for fixture in models.FIXTURES:
        rows = models.predictions(Path(sys.argv[1], "..", "fixtures", fixture))
        Path(sys.argv[1], f"{fixture}.json").write_text(json.dumps(rows) + "\n")

write_parquet_files(Path(sys.argv[1], "parquet"))
hub_models.write_hub_folders(Path(sys.argv[1], "hub"))
