"""One rank of Gloo's sparse all-reduce, on tables like `lockstep bench sparse`'s.

Rank 0 prints the median milliseconds for each number of draws given.
"""

import statistics
import sys
import time

import numpy as np
import torch
from torch import distributed
from workloads import popular_ids

ROWS, WIDTH = 2**20, 32

distributed.init_process_group("gloo")
torch.sparse.check_sparse_tensor_invariants.disable()
rank, ranks = distributed.get_rank(), distributed.get_world_size()
for draws in map(int, sys.argv[1:]):
    ids = np.unique(popular_ids(np.random.default_rng(9), ROWS, draws * ranks)[rank::ranks])
    indices, values = torch.from_numpy(ids).unsqueeze(0), torch.ones(len(ids), WIDTH)
    mine = torch.sparse_coo_tensor(indices, values, (ROWS, WIDTH), is_coalesced=True)
    seconds = []
    for _ in range(10):
        copy = mine.clone()
        distributed.barrier()
        start = time.perf_counter()
        distributed.all_reduce(copy)
        seconds.append(time.perf_counter() - start)
    if rank == 0:
        print(1e3 * statistics.median(seconds[1:]))
distributed.destroy_process_group()
