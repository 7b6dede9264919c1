"""Loads the extension, in a process that other libraries share."""

import importlib
import importlib.util
import os

from lockstep._version import has_cuda

# LLVM's OpenMP ends a process that has a second copy, as PyTorch may bring. The wheel's copy has
# private symbols, so the two never meet.
os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
# The first copy of each of NVIDIA's libraries serves the whole process, and PyTorch needs its own.
if has_cuda and importlib.util.find_spec("torch") is not None:
    importlib.import_module("torch")

from lockstep import _native as native

__all__ = ["native"]
