"""Lockstep's sparse all-reduce, over a process group of PyTorch's.

    ddp.register_comm_hook(lockstep.torch.HookState(), lockstep.torch.sparse_allreduce_hook)

It uses only dense collectives that both NCCL and Gloo have, and no MPI.
"""

import contextlib
import math
import zlib
from collections.abc import Iterator
from typing import Any, Literal

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.utils.dlpack import from_dlpack, to_dlpack

from lockstep._arguments import wrong_type
from lockstep._errors import BadInput, Error
from lockstep._library import native

__all__ = ["HookState", "all_reduce", "sparse_allreduce_hook"]

type Algorithm = Literal["auto", "gather", "owner", "dense"]

# In the order of Lockstep's SparseAlgorithm and Reduction.
_ALGORITHMS = ("auto", "gather", "owner", "dense")
_REDUCTIONS = (dist.ReduceOp.SUM, dist.ReduceOp.MAX, dist.ReduceOp.MIN)


class _Collectives:
    """Runs the dense collectives that the extension asks for, on tensors that it lends."""

    def __init__(self, group: dist.ProcessGroup | None) -> None:
        self.group = group
        self.device = torch.device("cpu")

    @contextlib.contextmanager
    def _written(self, capsule: Any) -> Iterator[Tensor]:
        # Ranks exchange their row counts in host memory, which NCCL cannot carry.
        lent = from_dlpack(capsule)
        carried = lent.to(self.device)
        yield carried
        if carried is not lent:
            lent.copy_(carried)

    def all_reduce(self, capsule: Any, reduction: int) -> None:
        with self._written(capsule) as tensor:
            dist.all_reduce(tensor, _REDUCTIONS[reduction], self.group)

    def broadcast(self, capsule: Any, root: int) -> None:
        with self._written(capsule) as tensor:
            source = root if self.group is None else dist.get_global_rank(self.group, root)
            dist.broadcast(tensor, source, self.group)

    def all_to_all(
        self, sent: Any, sent_counts: list[int], received: Any, received_counts: list[int]
    ) -> None:
        leaving = from_dlpack(sent).to(self.device)
        with self._written(received) as arriving:
            dist.all_to_all_single(arriving, leaving, received_counts, sent_counts, self.group)


def _row_ids(coo: Tensor) -> Tensor:
    """Each stored entry's position among the tensor's sparse dimensions, as a vector."""
    indices = coo._indices()
    ids = indices[0]
    for size, index in zip(coo.shape[1 : len(indices)], indices[1:], strict=True):
        ids = ids * size + index
    return ids.contiguous()


class _Reducer:
    """Sums COO tensors over a group, and remembers how their rows overlapped for the next call."""

    def __init__(self, group: dist.ProcessGroup | None, algorithm: str) -> None:
        self.ranks: int = dist.get_world_size(group)
        self._collectives = _Collectives(group)
        self._native = native.SparseReducer(
            self._collectives, dist.get_rank(group), self.ranks, _ALGORITHMS.index(algorithm)
        )

    def sum(self, tensors: list[Tensor], divisor: int = 1) -> list[Tensor]:
        device = self._collectives.device = tensors[0].device
        matrices, last_ids = [], None
        for coo in tensors:
            ids, split = _row_ids(coo), coo.sparse_dim()
            # Tables that one batch indexes have equal ids, and then share a sort and an exchange.
            if last_ids is not None and torch.equal(ids, last_ids):
                ids = last_ids
            last_ids = ids
            # Half precision is summed in float32, and rounded once.
            values = coo._values().to(torch.promote_types(coo.dtype, torch.float32))
            values = values.reshape(len(ids), math.prod(coo.shape[split:])).contiguous()
            matrices.append((math.prod(coo.shape[:split]), to_dlpack(ids), to_dlpack(values)))
        stream = torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0

        sums = []
        for coo, parts in zip(tensors, self._native.sum(matrices, stream), strict=True):
            (ids, values), split = map(from_dlpack, parts), coo.sparse_dim()
            indices = (
                ids[None]
                if split == 1
                else torch.stack(torch.unravel_index(ids, coo.shape[:split]))
            )
            values = values if divisor == 1 else values.div_(divisor)
            values = values.to(coo.dtype).view(len(ids), *coo.shape[split:])
            sums.append(
                torch.sparse_coo_tensor(
                    indices, values, coo.shape, is_coalesced=True, check_invariants=False
                )
            )
        return sums


def _check_options(group: object, algorithm: object) -> None:
    if group is not None and not isinstance(group, dist.ProcessGroup):
        raise wrong_type("the process group", group, "a ProcessGroup or None")
    if algorithm not in _ALGORITHMS:
        raise BadInput(f"algorithm must be one of {', '.join(_ALGORITHMS)}, not {algorithm!r}")


def _is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


class HookState:
    """The state of `sparse_allreduce_hook` for one DistributedDataParallel.

    `process_group` must be that model's, and None is the default group. Every `algorithm` gives the
    same bits, and "auto" picks one by the numbers of rows.
    """

    def __init__(
        self, process_group: dist.ProcessGroup | None = None, algorithm: Algorithm = "auto"
    ) -> None:
        _check_options(process_group, algorithm)
        self.process_group = process_group
        self.algorithm = algorithm
        self._reducer: _Reducer | None = None
        self._waiting: list[tuple[Tensor, torch.futures.Future[Tensor]]] = []

    def __reduce__(self) -> tuple[type["HookState"], tuple[Any, ...]]:
        return HookState, (self.process_group, self.algorithm)

    def _defer(self, gradient: Tensor) -> torch.futures.Future[Tensor]:
        # With skip_all_reduce_unused_params the last bucket may never come. DDP waits for its
        # buckets in a callback at the end of backward, which runs after this one.
        if not self._waiting and _is_in_backward():
            torch.autograd.Variable._execution_engine.queue_callback(self._flush)
        future: torch.futures.Future[Tensor] = torch.futures.Future(
            devices=[gradient.device] if gradient.is_cuda else None
        )
        self._waiting.append((gradient, future))
        return future

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        self._reducer = self._reducer or _Reducer(self.process_group, self.algorithm)
        gradients = [gradient.detach() for gradient, _ in waiting]
        means = self._reducer.sum(gradients, self._reducer.ranks)
        # DDP copies a future's result into the gradient, even an old future's for a bucket that it
        # has skipped. A result that is the gradient itself makes that copy do nothing.
        for (gradient, future), mean in zip(waiting, means, strict=True):
            gradient.data = mean
            future.set_result(gradient)


def sparse_allreduce_hook(
    state: HookState, bucket: dist.GradBucket
) -> torch.futures.Future[torch.Tensor]:
    """A DDP communication hook that averages sparse gradients with Lockstep's all-reduce.

    Dense buckets are averaged as DDP does it. Sparse ones wait for the last bucket, so that all
    tables share their first messages. Their gradients come back coalesced.
    """
    if not isinstance(state, HookState):
        raise wrong_type("the hook's state", state, "a lockstep.torch.HookState")
    gradient = bucket.buffer()
    future = (
        state._defer(gradient)
        if gradient.is_sparse
        else allreduce_hook(state.process_group, bucket)
    )
    # In a static graph's first step, DDP sends and awaits its buckets in one callback at the end of
    # backward, and marks none as the last.
    if bucket.is_last() or (_is_in_backward() and torch._C._current_autograd_node() is None):
        state._flush()
    return future


def _replace_csr(tensor: Tensor, total: Tensor) -> None:
    """Leaves the old index arrays as they are, since other matrices may share them."""
    index_type = tensor.col_indices().dtype
    offsets, columns = total.crow_indices().to(index_type), total.col_indices().to(index_type)
    if torch.equal(offsets, tensor.crow_indices()) and torch.equal(columns, tensor.col_indices()):
        tensor.detach().values().copy_(total.values())
        return
    total = torch.sparse_csr_tensor(
        offsets, columns, total.values(), total.shape, check_invariants=False
    )
    try:
        torch.utils.swap_tensors(tensor, total.requires_grad_(tensor.requires_grad))
    except RuntimeError:
        raise BadInput(
            "the sum has another pattern, and PyTorch cannot give one to a CSR tensor that a view "
            "or autograd refers to; pass tensor.clone()"
        ) from None


def _mistake_in(tensor: Tensor) -> Exception | None:
    is_csr = tensor.layout == torch.sparse_csr
    if not (is_csr or tensor.is_sparse) or not tensor.is_floating_point():
        return TypeError(
            f"tensor must be a COO or CSR tensor of floats, not {tensor.layout} of {tensor.dtype}"
        )
    if tensor.sparse_dim() == 0 or (is_csr and tensor.crow_indices().dim() > 1):
        return BadInput("tensor must have a sparse dimension, and no batch dimension")
    # The merge would drop an index that is out of range, in silence.
    indices = tensor.col_indices()[None] if is_csr else tensor._indices()
    sizes = tensor.shape[1:2] if is_csr else tensor.shape[: tensor.sparse_dim()]
    if ((indices < 0) | (indices >= torch.tensor(sizes, device=tensor.device)[:, None])).any():
        return BadInput(f"tensor has an index outside its shape {tuple(tensor.shape)}")
    return None


def _require_alike(tensor: Tensor, group: dist.ProcessGroup | None) -> None:
    """Raises on all ranks if their tensors differ in kind, or if any rank's is unfit."""
    mistake = _mistake_in(tensor)
    kind = f"a tensor that is refused ({mistake})"
    if mistake is None:
        dimensions = f"{tuple(tensor.shape)}, sparse in {tensor.sparse_dim()} dimensions"
        kind = f"{tensor.layout} {tensor.dtype} {dimensions}"
    checksum = zlib.crc32(kind.encode())
    bounds = torch.tensor([checksum, -checksum], device=tensor.device)
    dist.all_reduce(bounds, dist.ReduceOp.MAX, group)
    kinds = [kind] * dist.get_world_size(group)
    if bounds.sum() != 0:
        dist.all_gather_object(kinds, kind, group)
    if mistake is not None:
        raise mistake
    for rank, other in enumerate(kinds):
        if other != kinds[0]:
            raise Error(f"ranks disagree: rank 0 sums {kinds[0]}, and rank {rank} sums {other}")


def all_reduce(
    tensor: Tensor, group: dist.ProcessGroup | None = None, algorithm: Algorithm = "auto"
) -> Tensor:
    """Replaces a COO or CSR tensor by its sum over the group's ranks, and returns it.

    All ranks pass the same shape and type, and any number of entries, coalesced or not. The sum is
    coalesced, stores the union of their entries, and has the same bits on every rank.
    """
    if not isinstance(tensor, Tensor):
        raise wrong_type("tensor", tensor, "a sparse COO or CSR tensor")
    _check_options(group, algorithm)
    _require_alike(tensor, group)
    coo = tensor.detach() if tensor.is_sparse else tensor.detach().to_sparse_coo()
    (total,) = _Reducer(group, algorithm).sum([coo])
    if tensor.is_sparse:
        tensor.data = total
    else:
        _replace_csr(tensor, total.to_sparse_csr())
    return tensor
