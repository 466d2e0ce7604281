"""On a machine with an NVIDIA GPU: whether it gives the CPU's bits, and how fast it is. `python -m bench.gpu [CHECK]`.

Each check prints what it measured. The exit status is 1 if any missed its bound. The speed floors are for an H100.
"""

import argparse
import os
import statistics
import sys
from collections.abc import Callable
from unittest import mock

from bench.baselines.tabular import tables
from bench.cases import CASES, LAKE, TESTBED, Q, jax, sweep
from bench.scaling import Findings, missed_any, seconds
from fastrl import Study, StudyError
from fastrl.execution.cuda.device import open_device

# The study, its floor in steps a second, and the JAX baseline's name.
SPEEDS = {
    "sweep": ({"env": TESTBED, "agent": sweep(20), "trials": 10_000, "steps": 10_000}, 50e9, "testbed"),
    "lake": ({"env": LAKE, "agent": Q, "trials": 2**18, "steps": 50_000}, 10e9, "lake"),
}
TIMES_JAX = 2
JAX_TRIALS, JAX_STEPS = (2**16, 2**18, 2**20, 2**22), 1000  # JAX is credited with its best size
COMPARED_LANES, COMPARED_STEPS = 4000, 5000
ROUNDS = 5


def bits() -> Findings:
    """Every benchmark case, shortened, on both devices."""
    for name, case in CASES.items():
        keys = {"trials": max(1, min(case.trials, COMPARED_LANES // len(case.study.settings)))}
        keys |= {"steps": min(case.steps, COMPARED_STEPS)} if case.steps else {}
        study = Study.from_dict({"env": case.env, "agent": case.agent} | case.keys | keys)
        try:
            ours, theirs = (study.run(device=device, progress=False).trials for device in ("cuda", "cpu"))
        except StudyError as error:
            yield f"{name}: {error}", False
            continue
        wrong = [column for column in ours.columns if not ours[column].equals(theirs[column])]
        yield f"{name}: {'differs in ' + ', '.join(wrong) if wrong else 'the same'}, in {len(ours):,} trials", not wrong


def speed() -> Findings:
    for name, (keys, floor, baseline) in SPEEDS.items():
        study = Study.from_dict(keys)
        steps = len(study.settings) * keys["trials"] * keys["steps"]
        rate = steps / warm_seconds(lambda study=study: simulate(study))
        yield f"{name}: {rate / 1e9:,.2f} billion steps a second, end to end (floor {floor / 1e9:g})", rate >= floor
        yield f"{name}: {steps / launch_seconds(study) / 1e9:,.2f} billion in the launches alone", True
        yield against_jax(name, baseline, study, rate)


def simulate(study: Study, threads: int | None = None) -> object:
    result = study.run(threads=threads, device="cuda", progress=False)
    return result.trials, result.curves


def warm_seconds(job: Callable[[], object]) -> float:
    job()
    return statistics.median(seconds(job) for _ in range(ROUNDS))


def launch_seconds(study: Study) -> float:
    """On one host thread, so that launches do not overlap. The rest of a run is copies and the host's work."""
    driver, times = open_device().driver, []
    run = driver.run
    with mock.patch.object(driver, "run", lambda *arguments: times.append(seconds(lambda: run(*arguments)))):
        simulate(study, threads=1)
    return sum(times)


def against_jax(name: str, baseline: str, study: Study, rate: float) -> tuple[str, bool]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it would take most of the GPU's memory
    from jax import default_backend

    if default_backend() != "gpu":
        return f"{name}: JAX does not see the GPU; install jax[cuda13], or jax[cuda12] for an older driver", False
    job = jax(baseline, 0).job
    model = tables(study.problems[0].env.model) if baseline == "lake" else ()
    theirs = max(n * JAX_STEPS / warm_seconds(lambda n=n: job(n, JAX_STEPS, *model)) for n in JAX_TRIALS)
    line = f"{name}: {rate / theirs:,.1f} times JAX's {theirs / 1e9:,.2f} billion (floor {TIMES_JAX})"
    return line, rate >= TIMES_JAX * theirs


def main() -> int:
    checks = {"bits": bits, "speed": speed}
    parser = argparse.ArgumentParser("python -m bench.gpu", description=__doc__)
    parser.add_argument("check", nargs="?", choices=checks, help="only this one")
    only, missed = parser.parse_args().check, False
    try:
        print(open_device().driver.name)
    except StudyError as error:
        parser.exit(1, f"{error}\n")
    for check in [checks[only]] if only else checks.values():
        missed |= missed_any(check())
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
