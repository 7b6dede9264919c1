"""Runs the parts of a check, so that one that fails or hangs does not stop the rest."""

import contextlib
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Verdict = Literal["ok", "skipped", "missed", "FAILED"]
GRACE_SECONDS = 5


@dataclass(frozen=True)
class Part:
    # Parts with the same name share a line of the report's table.
    name: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: Verdict
    detail: str = ""
    seconds: float = 0
    output: str = ""


@dataclass(frozen=True)
class Runner:
    folder: Path
    logs: Path
    # The limit for one part and the deadline are in seconds, the latter by time.monotonic().
    part_limit: float
    deadline: float
    # If true, a part that the deadline cuts short counts as skipped, not as failed.
    may_run_out: bool = False

    def run(self, part: Part) -> Outcome:
        start = time.monotonic()
        limit = min(self.part_limit, self.deadline - start - GRACE_SECONDS)
        if limit <= 0:
            return Outcome(
                part.name, "skipped" if self.may_run_out else "FAILED", "no time was left"
            )
        title = " ".join([part.name, part.variables.get("GTEST_SHARD_INDEX", "")]).strip()
        log = self.logs / (re.sub(r"\W+", "-", title) + ".log")
        # The output goes to a file, since a pipe would stay open while any descendant lives.
        with log.open("w") as file:
            problem = self._problem_with(part, file.fileno(), limit)
        output = log.read_text(errors="replace")
        seconds = time.monotonic() - start
        is_cut_short = seconds >= limit and limit < self.part_limit
        if problem and is_cut_short and self.may_run_out and "[  FAILED  ]" not in output:
            return Outcome(part.name, "skipped", "no time was left", seconds, output)
        if problem:
            print(f"FAILED {title}: {problem}", *output.splitlines()[-20:], sep="\n  ", flush=True)
            return Outcome(part.name, "FAILED", f"{problem}; see {log.name}", seconds, output)
        return Outcome(part.name, "ok", "", seconds, output)

    def run_all(self, parts: list[Part], at_once: int) -> list[Outcome]:
        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(self.run, parts))

    def _problem_with(self, part: Part, log: int, limit: float) -> str:
        try:
            process = subprocess.Popen(
                part.command,
                cwd=self.folder,
                env=os.environ | part.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            return str(error)
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            stop(process)
            return f"hung, and was stopped after {limit:.0f} s"
        return f"status {status}" if status else ""


def stop(process: subprocess.Popen[bytes]) -> None:
    """The first signal lets a launcher end its ranks, which are in other process groups."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(GRACE_SECONDS / 2)
