"""The checks of lockstep.torch, which torch_test.py runs on every rank under torchrun."""

import contextlib
import copy
import pickle

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import lockstep
import lockstep.torch

ALGORITHMS = ["auto", "gather", "owner", "dense"]


@pytest.fixture(scope="module", autouse=True)
def process_group():
    dist.init_process_group("gloo")
    yield
    dist.destroy_process_group()


class DenseOnly(dist.ProcessGroup):
    """Gloo with NCCL's limits: only NCCL's collectives, on dense, contiguous tensors."""

    def __init__(self):
        super().__init__(dist.get_rank(), dist.get_world_size())
        self.gloo = dist.group.WORLD

    @staticmethod
    def require_dense(*tensors):
        if any(tensor.layout != torch.strided or not tensor.is_contiguous() for tensor in tensors):
            raise RuntimeError("Tensors must be dense")

    def allreduce(self, tensors, options):
        self.require_dense(*tensors)
        return self.gloo.allreduce(tensors, options)

    def broadcast(self, tensors, options):
        self.require_dense(*tensors)
        return self.gloo.broadcast(tensors, options)

    def allgather(self, outputs, tensors, options):
        self.require_dense(*tensors)
        return self.gloo.allgather(outputs, tensors, options)

    def alltoall_base(self, output, tensor, *sizes_and_options):
        self.require_dense(output, tensor)
        return self.gloo.alltoall_base(output, tensor, *sizes_and_options)

    all_to_all_single = alltoall_base

    def getBackendName(self):
        return "dense_only"


def dense_only_group():
    if "DENSE_ONLY" not in dist.Backend._plugins:
        dist.Backend.register_backend("dense_only", lambda *_: DenseOnly(), devices=["cpu"])
    return dist.new_group(backend="dense_only")


class Ranker(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        torch.manual_seed(0)
        self.spare = nn.Linear(2, 2)
        self.factors = nn.Embedding(300, 5, sparse=True)
        self.linear = nn.Embedding(300, 1, sparse=True)
        self.tags = nn.EmbeddingBag(40, 5, sparse=True, mode="sum")
        self.output = nn.Linear(5, 1)
        self.to(dtype)

    def forward(self, ids, tags):
        pooled = self.factors(ids).mean(1)
        if tags is not None:
            pooled = pooled + self.tags(tags)
        scores = self.output(pooled.tanh()) + self.linear(ids).mean(1)
        return (scores - 1).square().sum()


def train(group=None, state=None, dtype=torch.float64, ranks_differ=True, **options):
    model = Ranker(dtype)
    ddp = DistributedDataParallel(
        model, process_group=group, find_unused_parameters=True, **options
    )
    if state is not None:
        ddp.register_comm_hook(state, lockstep.torch.sparse_allreduce_hook)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    random, rank = torch.Generator().manual_seed(dist.get_rank()), dist.get_rank()
    for step in range(50):
        # DDP needs a gradient for a sparse table even in a step that does not use it.
        optimizer.zero_grad(set_to_none=False)
        for is_last in [False] * (step % 3) + [True]:
            is_empty = step % 7 == 3 or (step % 4 == 1 and rank == 1)
            ids = torch.randint(300, (0 if is_empty else 6, 4), generator=random)
            skips_tags = step % 5 == 4 or (step % 5 == 2 and rank == 0 and ranks_differ)
            tags = None if skips_tags else torch.randint(40, (len(ids), 3), generator=random)
            with contextlib.nullcontext() if is_last else ddp.no_sync():
                ddp(ids, tags).backward()
        optimizer.step()
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


@pytest.fixture(scope="module")
def plain():
    weights = train()
    start = torch.cat([weight.detach().flatten() for weight in Ranker(torch.float64).parameters()])
    assert (weights - start).abs().max() > 0.01
    return weights


def assert_on_all_ranks(tensor):
    first = tensor.clone()
    dist.broadcast(first, 0)
    assert torch.equal(tensor, first)


def test_every_algorithm_trains_the_weights_of_plain_ddp_and_the_same_bits(plain):
    first, *others = (train(state=lockstep.torch.HookState(algorithm=name)) for name in ALGORITHMS)
    torch.testing.assert_close(first, plain, rtol=0, atol=1e-12)
    assert_on_all_ranks(first)
    assert all(torch.equal(other, first) for other in others)


@pytest.mark.parametrize(
    "options", [{"gradient_as_bucket_view": True}, {"skip_all_reduce_unused_params": True}]
)
def test_ddps_options_in_float32(options):
    # DDP may skip buckets only if all ranks leave the same parameters unused.
    common = {"dtype": torch.float32, "ranks_differ": False, "bucket_cap_mb": 1e-6, **options}
    hooked = train(state=lockstep.torch.HookState(), **common)
    torch.testing.assert_close(hooked, train(**common), rtol=0, atol=1e-5)


def test_a_group_that_refuses_sparse_tensors(plain):
    group = dense_only_group()
    with pytest.raises(RuntimeError, match="must be dense"):
        dist.all_reduce(torch.eye(2).to_sparse(), group=group)
    torch.testing.assert_close(
        train(group, lockstep.torch.HookState(group)), plain, rtol=0, atol=1e-12
    )


def draw(rank, shape, sparse_dim, dtype):
    """Rank 1 has no entries, and the others have repeats. Their sums are exact."""
    random, count = torch.Generator().manual_seed(rank), 0 if rank == 1 else 25
    indices = torch.stack(
        [torch.randint(size, (count,), generator=random) for size in shape[:sparse_dim]]
    )
    values = torch.randint(-4, 5, (count, *shape[sparse_dim:]), generator=random).to(dtype)
    return torch.sparse_coo_tensor(indices, values, shape, check_invariants=True)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("shape", "sparse_dim", "dtype"),
    [
        ((30,), 1, torch.float32),
        ((30, 2, 3), 1, torch.bfloat16),
        ((4, 5, 6), 2, torch.float64),
        ((3, 4, 5), 3, torch.float16),
    ],
)
def test_all_reduce_of_coo(algorithm, shape, sparse_dim, dtype):
    tensor = draw(dist.get_rank(), shape, sparse_dim, dtype)
    assert lockstep.torch.all_reduce(tensor, algorithm=algorithm) is tensor
    terms = [draw(rank, shape, sparse_dim, torch.float64) for rank in range(dist.get_world_size())]
    expected = sum(terms[1:], terms[0]).coalesce()
    assert torch.equal(tensor.indices(), expected.indices())
    assert torch.equal(tensor.values(), expected.values().to(dtype))


@pytest.mark.parametrize("index_type", [torch.int32, torch.int64])
def test_all_reduce_of_a_csr_matrix_too_large_to_densify(index_type):
    shape, rank, ranks = (1000, 2**31 - 1), dist.get_rank(), dist.get_world_size()
    offsets = torch.tensor([0] * 1000 + [2], dtype=index_type)
    columns = torch.tensor([rank, shape[1] - 1], dtype=index_type)
    tensor = torch.sparse_csr_tensor(offsets, columns, torch.ones(2), shape, check_invariants=True)
    lockstep.torch.all_reduce(tensor)
    assert tensor.layout == torch.sparse_csr
    assert tensor.col_indices().dtype == index_type
    assert tensor.crow_indices()[-2:].tolist() == [0, ranks + 1]
    assert tensor.col_indices().tolist() == [*range(ranks), shape[1] - 1]
    assert tensor.values().tolist() == [1] * ranks + [ranks]
    assert columns.tolist() == [rank, shape[1] - 1]


def test_all_reduce_of_a_csr_parameters_gradient():
    weight = nn.Parameter(torch.eye(3).to_sparse_csr())
    weight.grad = torch.eye(3).to_sparse_csr()
    lockstep.torch.all_reduce(weight.grad)
    assert torch.equal(weight.grad.to_dense(), dist.get_world_size() * torch.eye(3))


def test_a_group_of_some_ranks():
    members = list(range(1, dist.get_world_size()))
    group = dist.new_group(members)
    if dist.get_rank() in members:
        total = lockstep.torch.all_reduce(torch.eye(3).to_sparse(), group, algorithm="owner")
        assert torch.equal(total.to_dense(), len(members) * torch.eye(3))


def test_a_static_graph_and_ranks_that_join_early():
    def gradients(is_hooked, is_static):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Embedding(50, 4, sparse=True), nn.Linear(4, 1)).double()
        ddp = DistributedDataParallel(model, static_graph=is_static)
        if is_hooked:
            ddp.register_comm_hook(lockstep.torch.HookState(), lockstep.torch.sparse_allreduce_hook)
        with ddp.join(enable=not is_static):
            for step in range(3 if is_static else 3 + dist.get_rank()):
                ddp.zero_grad()
                ddp(torch.arange(6) * (dist.get_rank() + step)).sum().backward()
                found = [weight.grad.to_dense() for weight in model.parameters()]
        return found

    for is_static in (True, False):
        torch.testing.assert_close(gradients(True, is_static), gradients(False, is_static))


def test_mistakes_are_exceptions():
    is_first = dist.get_rank() == 0
    with pytest.raises(lockstep.Error, match=r"ranks disagree: .*\(2, 3\).* rank 1 .*\(3, 2\)"):
        lockstep.torch.all_reduce(torch.ones((2, 3) if is_first else (3, 2)).to_sparse())
    with pytest.raises(lockstep.Error, match=r"float16.*float32"):
        lockstep.torch.all_reduce(
            torch.ones(3).to(torch.half if is_first else torch.float).to_sparse()
        )
    with pytest.raises(TypeError, match=r"torch\.strided"):
        lockstep.torch.all_reduce(torch.ones(3))
    with pytest.raises(TypeError, match="int64"):
        lockstep.torch.all_reduce(torch.arange(3).to_sparse())
    with pytest.raises(lockstep.Error, match="outside its shape"):
        lockstep.torch.all_reduce(
            torch.sparse_coo_tensor([[3 * is_first]], [1.0], (3,), check_invariants=False)
        )
    with pytest.raises(ValueError, match="ring"):
        lockstep.torch.HookState(algorithm="ring")


def test_a_used_state_can_be_copied_and_pickled(plain):
    state = lockstep.torch.HookState(algorithm="owner")
    train(state=state)
    assert copy.deepcopy(state).algorithm == "owner"
    torch.testing.assert_close(
        train(state=pickle.loads(pickle.dumps(state))), plain, rtol=0, atol=1e-12
    )
