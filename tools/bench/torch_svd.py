"""Prints the milliseconds of PyTorch's SVD and its backward, for each shape that svd.cc has."""

import statistics
import time

import torch

for shape in [(512, 256), (4096, 8, 8)]:
    a = torch.randn(shape, requires_grad=True)
    seconds = []
    for _ in range(21):
        a.grad = None
        start = time.perf_counter()
        u, s, vt = torch.linalg.svd(a, full_matrices=False)
        (u.sum() + s.sum() + vt.sum()).backward()
        seconds.append(time.perf_counter() - start)
    print(1e3 * statistics.median(seconds))
