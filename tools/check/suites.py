"""Which of a bundle's tests run, on how many ranks, and under which sanitizers."""

import itertools
import re
import shutil
from pathlib import Path

from parts import Outcome, Part

# These start hundreds of processes, so several copies share their tests out.
LONG_SUITES = ("integration", "recovery")
# Sanitizers are slow, so they get the tests whose kernels compute addresses from data.
SANITIZED = {
    "tests/ops/sparse/sparse_test": "SkewedIds*:Factorize*:TakeRows*",
    "tests/ops/rnn/rnn_test": "*NanPadding*:*ReadingATable*",
    "tests/ops/ragged/ragged_test": "RaggedTest*",
    "tests/ops/reduce/reduce_test": "-*OperatorTest*",
    "tests/runtime/optim/optim_test": "*LazyEqualsDense*",
    "tests/runtime/replay/replay_test": "*AFewSteps*",
}
# NCCL ranks that share a GPU take milliseconds for each collective.
SHORTER_ON_NCCL = {"runtime/replay": "*AFewSteps*:*EachSparseAlgorithm*"}


def name_of(test: str) -> str:
    return str(Path(test).parent.relative_to("tests"))


def alone(bundle: Path, shards: int) -> list[Part]:
    tests = [str(path.relative_to(bundle)) for path in sorted(bundle.glob("tests/**/*_test"))]
    long = [
        Part(
            name_of(test), [test], {"GTEST_TOTAL_SHARDS": str(shards), "GTEST_SHARD_INDEX": str(i)}
        )
        for test in tests
        if name_of(test) in LONG_SUITES
        for i in range(shards)
    ]
    short = [Part(name_of(test), [test]) for test in tests if name_of(test) not in LONG_SUITES]
    return short + long


def on_ranks(bundle: Path, device: str) -> list[Part]:
    worlds = [("nccl" if device == "cuda" else "mpi", ranks) for ranks in (4, 2, 1)]
    if device == "cuda":
        worlds.append(("mpi", 2))

    def chosen(test: str, backend: str) -> str:
        return SHORTER_ON_NCCL.get(name_of(test), "*") if backend == "nccl" else "*"

    return [
        Part(
            f"{name_of(test)}, {backend.upper()} x {ranks}",
            ["lockstep", "run", "-n", str(ranks), "--", test],
            {"LOCKSTEP_TEST_BACKEND": backend, "GTEST_FILTER": chosen(test, backend)},
        )
        for backend, ranks in worlds
        for test in (bundle / "distributed-tests").read_text().split()
    ]


def sanitized() -> list[Part]:
    # Some tests provoke errors from CUDA's API on purpose.
    sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]
    return [
        Part(
            f"{name_of(test)}, {tool}",
            [*sanitizer, f"--tool={tool}", test, f"--gtest_filter={some}"],
        )
        for tool in ("racecheck", "memcheck")
        for test, some in SANITIZED.items()
    ]


def why_not_sanitized(device: str) -> str:
    if device != "cuda":
        return "it needs a GPU"
    return "" if shutil.which("compute-sanitizer") else "it is not in PATH or CUDA_HOME/bin"


def count_tests(outcomes: list[Outcome]) -> list[Outcome]:
    """One outcome for the shards of each suite. A suite that runs no test has failed."""
    counted = []
    for name, group in itertools.groupby(outcomes, lambda outcome: outcome.name):
        shards = list(group)
        passed = sum(shard.output.count("[       OK ]") for shard in shards)
        skipped = sum(len(re.findall(r"SKIPPED \] .* ms\)", shard.output)) for shard in shards)
        problems = [shard.detail for shard in shards if shard.verdict != "ok"]
        seconds = max(shard.seconds for shard in shards)
        if problems or not passed:
            counted.append(Outcome(name, "FAILED", "; ".join(problems) or "no test ran", seconds))
        else:
            detail = f"{passed} passed" + (f", {skipped} skipped" if skipped else "")
            counted.append(Outcome(name, "ok", detail, seconds))
    return counted
