"""Runs a bundle's tests, the sanitizers and the benchmarks on the GPU, and writes a report."""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import speed
import suites
from parts import Outcome, Part, Runner

BUNDLE = Path(__file__).resolve().parents[2]
# The benchmarks need the GPU to themselves, so they get what the tests leave.
TESTS_SHARE_OF_TIME = 0.65


def describe_machine(runner: Runner) -> tuple[Outcome, dict[str, str]]:
    doctor = runner.run(Part("doctor", ["lockstep", "doctor"]))
    if doctor.verdict == "ok":
        warnings = re.findall(r"^warning: .*", doctor.output, re.MULTILINE)
        doctor = replace(doctor, detail=" ".join(warnings))
    return doctor, dict(re.findall(r"^  (\S.{12}) (\S.*)$", doctor.output, re.MULTILINE))


def check(
    runner: Runner, device: str, gpus: int, scratch: Path
) -> tuple[list[Outcome], dict[str, speed.Figures]]:
    at_once = max(2, len(os.sched_getaffinity(0)) // 2)
    not_sanitized = suites.why_not_sanitized(device)
    not_timed = speed.why_not_timed() if device == "cuda" else "tools/compare times the CPU"
    plan = suites.plan(runner.folder, gpus, at_once)

    now = time.monotonic()
    tests_end = now + (runner.deadline - now) * (1 if not_timed else TESTS_SHARE_OF_TIME)
    tester = replace(runner, deadline=tests_end)
    # The benchmarks' data needs no GPU, so it is written beside the tests.
    with ThreadPoolExecutor(1) as pool:
        data = pool.submit(tester.run_all, [] if not_timed else speed.preparations(scratch), 2)
        done = [o for stage in plan.stages for o in tester.run_all(stage.parts, stage.at_once)]
    outcomes = suites.count_tests(done) + data.result()
    if not_sanitized:
        outcomes.append(Outcome("compute-sanitizer", "skipped", not_sanitized))
    figures: dict[str, speed.Figures] = {}
    if not_timed:
        outcomes.append(Outcome("benchmarks", "skipped", not_timed))
    else:
        timed, figures = speed.measure(runner, scratch)
        outcomes += timed
    further = replace(runner, may_run_out=True).run_all(plan.further, 1)
    return outcomes + suites.count_tests(further), figures


def print_table(outcomes: list[Outcome], machine: dict[str, str]) -> None:
    width = max(len(name) for name in [*machine, *(outcome.name for outcome in outcomes)])
    for name, found in machine.items():
        print(f"{name:{width}}  {found}")
    for outcome in outcomes:
        seconds = f"{outcome.seconds:.0f} s" if outcome.seconds else ""
        print(
            f"{outcome.name:{width}}  {outcome.verdict:7} {seconds:>6}  {outcome.detail}".rstrip()
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--output", type=Path, default=Path("gpu-check"), help="a folder")
    parser.add_argument("--seconds", type=float, default=470, help="the time limit")
    arguments = parser.parse_args()
    start = time.monotonic()
    arguments.output.mkdir(parents=True, exist_ok=True)
    os.environ["LOCKSTEP_TEST_DEVICE"] = arguments.device
    runner = Runner(BUNDLE, arguments.output, arguments.seconds / 4, start + arguments.seconds)

    doctor, found = describe_machine(runner)
    machine = {name.strip(): value for name, value in found.items()}
    figures: dict[str, speed.Figures] = {}
    gpus = sum(name.startswith("GPU ") for name in machine) if arguments.device == "cuda" else 0
    if arguments.device == "cuda" and not gpus:
        outcomes = [Outcome("a GPU", "FAILED", "`lockstep doctor` found none")]
    else:
        with tempfile.TemporaryDirectory() as scratch:
            outcomes, figures = check(runner, arguments.device, gpus, Path(scratch))
    outcomes.insert(0, doctor)

    report = arguments.output / "report.json"
    parts = [{k: v for k, v in asdict(outcome).items() if k != "output"} for outcome in outcomes]
    contents = {"device": arguments.device, "machine": machine, "parts": parts, "figures": figures}
    report.write_text(json.dumps(contents, indent=2) + "\n")
    print_table(outcomes, machine)
    verdicts = [outcome.verdict for outcome in outcomes]
    counts = ", ".join(
        f"{verdicts.count(v)} {v.lower()}" for v in sorted(set(verdicts), key=str.lower)
    )
    print(f"{counts}, in {time.monotonic() - start:.0f} s. The report is {report}.")
    sys.exit("FAILED" in verdicts)


if __name__ == "__main__":
    main()
