"""Which of a bundle's tests run, in which order, on how many ranks, and under which sanitizers."""

import re
import shutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from parts import Outcome, Part

# A fault in one of these suites would also fail most of the rest, so they run first.
MOST_TELLING = ("ops/tensor", "ops/primitives", "runtime/replay", "comm", "runtime/train")
# These suites start hundreds of jobs of up to 4 ranks, each of which takes seconds on a GPU. Only
# the tests named here must finish within the time limit.
COMMAND_SUITES = {
    "integration": "*.FmReplays:*.LstmClassifierReplays:*.OutOfMemoryEndsAllRanks*",
    "recovery": "*.FmEndsWithTheBitsOfAnUnbrokenRun:*.AFrozenRankEndsTheJob*",
}
MOST_RANKS_OF_A_COMMAND = 4
COMMAND_SHARDS = 16
# On a shared GPU a collective takes 5 ms on 2 ranks and 27 ms on 4, so only these tests must finish
# within the time limit.
ON_A_SHARED_GPU = {
    2: {
        "comm": "*",
        "runtime/replay": "*.AFewSteps*:*.EachSparseAlgorithm*",
        "runtime/optim": "*",
        "ops/plugin": "*",
    },
    4: {"comm": "CommunicatorTest.*", "runtime/replay": "*.AFewSteps*"},
}
# Sanitizers are slow. memcheck gets the tests whose kernels compute addresses from data, and
# racecheck, which sees only shared memory, those of the reductions.
SANITIZED = {
    "memcheck": {
        "ops/sparse": "SkewedIds*:Factorize*:TakeRows*",
        "ops/rnn": "*NanPadding*:*ReadingATable*",
        "ops/ragged": "RaggedTest*",
        "ops/reduce": "ReduceTest*",
        "runtime/optim": "*LazyEqualsDense*",
        "runtime/replay": "*AFewSteps*",
    },
    "racecheck": {
        "ops/reduce": "ReduceTest*",
        "ops/loss": "LossTest*",
        "runtime/optim": "*LazyEqualsDense*:*AClippedStep*",
    },
}


@dataclass(frozen=True)
class Stage:
    parts: list[Part]
    at_once: int


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    # Optional parts, which run one at a time for as long as there is time left.
    further: list[Part]


def program_of(suite: str) -> str:
    return f"tests/{suite}/{Path(suite).name}_test"


def in_order(programs: list[str]) -> list[str]:
    """The test programs' suites, with those of MOST_TELLING first."""
    suites = sorted(str(Path(program).parent.relative_to("tests")) for program in programs)
    return [s for s in MOST_TELLING if s in suites] + [s for s in suites if s not in MOST_TELLING]


def sharing(ranks: int, gpus: int) -> dict[str, str]:
    return {"LOCKSTEP_SHARE_GPU": str(int(ranks > gpus))}


def on_ranks(suite: str, backend: str, ranks: int, variables: dict[str, str]) -> Part:
    return Part(
        f"{suite}, {backend.upper()} x {ranks}",
        ["lockstep", "run", "-n", str(ranks), "--", program_of(suite)],
        {"LOCKSTEP_TEST_BACKEND": backend} | variables,
    )


def shards(part: Part, count: int) -> list[Part]:
    return [
        Part(
            part.name,
            part.command,
            part.variables | {"GTEST_TOTAL_SHARDS": str(count), "GTEST_SHARD_INDEX": str(index)},
        )
        for index in range(count)
    ]


def split(part: Part, chosen: str | None) -> tuple[list[Part], list[Part]]:
    """Splits a part into its chosen tests and the rest. Either list may be empty."""
    if chosen is None:
        return [], [part]
    if chosen == "*":
        return [part], []
    return (
        [Part(part.name, part.command, part.variables | {"GTEST_FILTER": chosen})],
        [
            Part(
                f"{part.name}, the rest",
                part.command,
                part.variables | {"GTEST_FILTER": f"-{chosen}"},
            )
        ],
    )


def sanitized() -> list[Part]:
    # Some tests provoke errors from CUDA's API on purpose.
    sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]
    return [
        Part(
            f"{suite}, {tool}",
            [*sanitizer, f"--tool={tool}", program_of(suite), f"--gtest_filter={chosen}"],
            # The caching allocator would hide an overrun, or a use after release.
            {"LOCKSTEP_MEMORY_POOL": "0"} if tool == "memcheck" else {},
        )
        for tool, suites in SANITIZED.items()
        for suite, chosen in suites.items()
    ]


def plan(bundle: Path, gpus: int, at_once: int) -> Plan:
    """Plans the tests for the GPUs, or for the CPU if there are none."""
    suites = in_order([str(path.relative_to(bundle)) for path in bundle.glob("tests/**/*_test")])
    distributed = in_order((bundle / "distributed-tests").read_text().split())
    alone = [Part(s, [program_of(s)]) for s in suites if s not in COMMAND_SUITES]
    commands = [
        Part(suite, [program_of(suite)], sharing(MOST_RANKS_OF_A_COMMAND, gpus))
        for suite in suites
        if suite in COMMAND_SUITES
    ]
    if not gpus:
        mpi = [on_ranks(suite, "mpi", ranks, {}) for ranks in (2, 4) for suite in distributed]
        jobs = [shard for part in commands for shard in shards(part, COMMAND_SHARDS)]
        return Plan([Stage(alone + mpi + jobs, at_once)], [])

    nccl: list[Part] = []
    further: list[Part] = []
    for ranks, when_shared in ON_A_SHARED_GPU.items():
        for suite in distributed:
            part = on_ranks(suite, "nccl", ranks, sharing(ranks, gpus))
            chosen, rest = split(part, "*" if ranks <= gpus else when_shared.get(suite))
            nccl += chosen
            further += rest
    if gpus > max(ON_A_SHARED_GPU):
        nccl.append(on_ranks("comm", "nccl", gpus, sharing(gpus, gpus)))
    for part in commands:
        chosen, (others,) = split(part, COMMAND_SUITES[part.name])
        nccl += chosen
        further += shards(others, COMMAND_SHARDS)
    staged = [on_ranks(suite, "mpi", 2, {}) for suite in distributed]
    last = ([] if why_not_sanitized("cuda") else sanitized()) + staged
    # NCCL's kernels spin until their peers run, so any other work on the GPU slows each collective.
    return Plan([Stage(alone, at_once), Stage(nccl, 1), Stage(last, at_once)], further)


def why_not_sanitized(device: str) -> str:
    if device != "cuda":
        return "it needs a GPU"
    return "" if shutil.which("compute-sanitizer") else "it is not in PATH or CUDA_HOME/bin"


def count_tests(outcomes: list[Outcome]) -> list[Outcome]:
    """One outcome for the shards of each suite. A suite that runs no test has failed."""
    groups: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.name].append(outcome)
    return [count_suite(name, group) for name, group in groups.items()]


def count_suite(name: str, group: list[Outcome]) -> Outcome:
    passed = sum(shard.output.count("[       OK ]") for shard in group)
    skipped = sum(len(re.findall(r"SKIPPED \] .* ms\)", shard.output)) for shard in group)
    problems = [shard.detail for shard in group if shard.verdict == "FAILED"]
    seconds = sum(shard.seconds for shard in group)
    detail = f"{passed} passed" + (f", {skipped} skipped" if skipped else "")
    if problems:
        return Outcome(name, "FAILED", "; ".join(problems), seconds)
    if any(shard.verdict == "skipped" for shard in group):
        return Outcome(name, "skipped", f"{detail}, and the others need more --seconds", seconds)
    if not passed:
        return Outcome(name, "FAILED", "no test ran", seconds)
    return Outcome(name, "ok", detail, seconds)
