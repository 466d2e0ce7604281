"""A check that a component which uses `anyof` lets no trial's result depend on the others in its vector."""

from collections.abc import Callable

import numpy as np

from fastrl.errors import StudyError
from fastrl.execution import cpu
from fastrl.kernel.program import Program
from fastrl.lanes.layout import Buffers

_LONERS = 2
_LEAST_STEPS = 300
_SHARE_OF_WORK = 0.02


def check_isolation(program: Program, width: int, values: Buffers, pulse: Callable[[float], None]) -> None:
    """Run the start of one vector of a task's lanes, and then of vectors each filled with one of those lanes."""
    lanes = int(np.count_nonzero(values[("cell",)] >= 0))
    mixed = np.linspace(0, lanes - 1, width).astype(int)
    loners = np.linspace(0, width - 1, _LONERS).astype(int)
    chosen = np.append(mixed, mixed[loners].repeat(width))
    steps = max(_LEAST_STEPS, int(_SHARE_OF_WORK * program.horizon * lanes / len(chosen)))
    sample = values | {path: values[path][chosen] for path in (("number",), ("cell",))}
    sample |= {(f"out_{name}",): np.empty(len(chosen)) for name in program.reported}
    sample |= {
        ("vectors",): np.array(1 + _LONERS),
        ("tallies",): np.array(False),
        ("kept_row",): np.full(len(chosen), -1, np.int32),
        ("max_steps",): np.array(min(steps, program.max_steps)),
    }
    cpu.launch(program, width, len(chosen), sample, lambda _: pulse(0))
    results = np.array([sample[(f"out_{name}",)] for name in program.reported])
    if not np.array_equal(results[:, loners], results[:, width::width], equal_nan=True):
        names = " or ".join(program.binding.mixes_lanes)
        raise StudyError(
            f"{names} gives a trial a result that depends on the other trials. Code under `if anyof(wanted):` "
            "runs for all trials if any wants it, so choose what it stores or returns with where(wanted, new, old)"
        )
