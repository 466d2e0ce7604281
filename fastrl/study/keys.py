"""A study's own keys: how long and how often to run, and what to measure."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

import numpy as np

from fastrl.arrays import Integers
from fastrl.errors import StudyError
from fastrl.metrics.base import Criterion
from fastrl.schema import Axis, Bounds, NonNegative, Parameter, brief, suggestion
from fastrl.schema.limits import MAX_CHECKPOINTS, MAX_SEED, MAX_STEPS, MAX_TRIALS

MEASURING_KEYS = ("seed", "checkpoints", "window", "converged", "record", "keep_curves", "max_steps")
KEYS = ("env", "agent", "steps", "episodes", "trials", *MEASURING_KEYS)
LOG_CHECKPOINTS = 100


def _whole(name: str, low: int, high: int) -> Parameter[int]:
    return Parameter(name, Annotated[int, Bounds(low, high, whole=True)])


STEPS = _whole("steps", 1, MAX_STEPS)
EPISODES = _whole("episodes", 1, MAX_STEPS)
GUARD = _whole("max_steps", 1, MAX_STEPS)
TRIALS = _whole("trials", 1, MAX_TRIALS)
KEEP_CURVES = _whole("keep_curves", 0, MAX_TRIALS)
SEED = _whole("seed", 0, MAX_SEED)
WINDOW = Parameter("window", Annotated[float, Bounds(0, 1, above=True)])
_CHECKPOINT = _whole("checkpoints", 1, MAX_STEPS)
_CHECKPOINT_COUNT = _whole("checkpoints", 1, MAX_CHECKPOINTS)
_CONVERGED: dict[str, Parameter] = {
    "metric": Parameter("converged.metric", Literal["policy_loss", "q_error"]),
    "within": Parameter("converged.within", NonNegative),
}


def read_horizon(
    steps: object, episodes: object, max_steps: object
) -> tuple[Literal["step", "episode"], int | Axis[int]]:
    if steps is None and episodes is None:
        raise StudyError("the study needs a length: give steps, such as steps = 1000, or on an MDP episodes")
    if episodes is None:
        if max_steps is not None:
            raise StudyError("max_steps guards a study that counts episodes; with steps, remove it")
        return "step", STEPS.read(steps)
    if steps is not None:
        raise StudyError("give steps or episodes, not both; to cap the steps of a trial of episodes, use max_steps")
    return "episode", EPISODES.read(episodes)


def drop_rivals(study: dict[str, object], key: str) -> None:
    """Make way for a new value of this key: `steps` and `episodes` replace each other."""
    for rival in {"steps": ("episodes", "max_steps"), "episodes": ("steps",)}.get(key, ()):
        study.pop(rival, None)


def default_max_steps(episodes: int) -> int:
    return min(MAX_STEPS, max(1_000_000, 10_000 * episodes))


def read_checkpoints(given: object, longest: int) -> int | str | Axis[int]:
    if isinstance(given, str):
        if given not in ("all", "log"):
            raise StudyError(f'checkpoints must be a count, a list, "all" or "log", not {brief(given)}')
        if given == "all" and longest > MAX_CHECKPOINTS:
            raise StudyError(
                f'checkpoints = "all" makes {longest:,}; the limit is {MAX_CHECKPOINTS:,}. Give a count or "log"'
            )
        return given
    if not isinstance(given, Iterable):
        return _CHECKPOINT_COUNT.validate(given)
    listed = _CHECKPOINT.read(given)
    if not isinstance(listed, Axis):
        return _CHECKPOINT_COUNT.validate(listed)
    if max(listed) > longest:
        raise StudyError(f"checkpoints has {max(listed):,}, but a trial ends at {longest:,}; remove it or run longer")
    return listed


def place_checkpoints(checkpoints: int | str | Axis[int], horizon: int) -> Integers:
    """Where a run of this length is measured. The end is always one."""
    if isinstance(checkpoints, Axis):
        return np.unique(np.minimum([*checkpoints, horizon], horizon))
    if checkpoints == "log":
        return np.unique(np.geomspace(1, horizon, LOG_CHECKPOINTS).round().astype(np.int64))
    count = horizon if isinstance(checkpoints, str) else min(checkpoints, horizon)
    return np.arange(1, count + 1, dtype=np.int64) * horizon // count


def read_criterion(converged: object) -> Criterion:
    converged = {} if converged is None else converged
    if not isinstance(converged, Mapping):
        raise StudyError(f'converged must be like {{ metric = "q_error", within = 0.1 }}, not {brief(converged)}')
    for key in converged:
        if key not in _CONVERGED:
            raise StudyError(f"converged has no key {brief(key)}. {suggestion(key, _CONVERGED)}")
    return Criterion(**{key: _CONVERGED[key].validate(value) for key, value in converged.items()})


def read_index(name: str, value: object, count: int) -> int:
    """A setting's or a trial's number, as a user gave it."""
    try:
        return int(Bounds(0, count - 1, whole=True)(value))
    except ValueError as error:
        raise StudyError(f"{name} {error}") from None
