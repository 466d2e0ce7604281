"""The parameters for which a bandit agent may run in float32. Outside them it runs in float64."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastrl.envs.models import Arms
from fastrl.schema import Formula, Schedule, Shape, evaluate, schedules_of
from fastrl.schema.formula import ON_FLOATS

_SMALLEST_FORMULA_VALUE = 1e-5  # of an α or a temperature
_SAMPLE_AVERAGE = Formula("1/n").bind({})


def within_envelope(agent: Any, arms: Arms, steps: int) -> bool:
    schedules = schedules_of(agent)
    for name, value in agent.inputs(arms).items():
        if name in schedules and not _schedule_fits(schedules[name], value, agent.vars, arms, steps):
            return False
        if isinstance(value, float):
            if not _moderate(value):
                return False
        elif isinstance(value, np.ndarray) and value.dtype.kind == "f" and not all(map(_moderate, value.flat)):
            return False
    return True


def _schedule_fits(schedule: Schedule, value: Any, variables: dict[str, float], arms: Arms, steps: int) -> bool:
    is_step_size = schedule.counts == "updates"
    bound = value.bind(variables) if isinstance(value, Formula) else None
    # After a run of equal rewards, a weighted average saturates or underflows, and so ties with another arm's.
    if is_step_size and arms.rewards == "bernoulli" and schedule.high == 1 and bound != _SAMPLE_AVERAGE:
        return False
    if bound is None:
        return True
    return _formula_fits(*bound, steps, _SMALLEST_FORMULA_VALUE if is_step_size or schedule.low else -np.inf)


def _moderate(x: float) -> bool:
    """Neither tiny nor huge, and not so near 1 that 1 - x loses its digits."""
    return (1e-4 <= abs(x) <= 1e3 and abs(1 - x) >= 1e-3) or x in (0, 1)


def _in_range(operation: Callable[..., float]) -> Callable[..., float]:
    def checked(*operands: float) -> float:
        value = operation(*operands)
        if value and not 1e-30 < abs(value) < 1e30:
            raise OverflowError
        return value

    return checked


_CHECKED = {name: _in_range(operation) for name, operation in ON_FLOATS.items()}


@lru_cache(maxsize=4096)
def _formula_fits(shape: Shape, constants: tuple[float, ...], steps: int, least: float) -> bool:
    """Judged at the corners of the run, with every intermediate result in float32's range."""
    try:
        values = [
            evaluate(shape, {"t": t, "n": n, "episode": 1} | dict(enumerate(constants)), _CHECKED)
            for t, n in ((1, 1), (steps, 1), (steps, steps))
        ]
    except (ArithmeticError, ValueError):
        return False
    return min(values) >= least and all(map(_moderate, constants))
