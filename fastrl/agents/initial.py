"""`q0`: the value that every action starts with, or a mapping from a state to its actions' values."""

from collections.abc import Mapping
from typing import Annotated, Any  # noqa: TID251

import numpy as np

from fastrl.arrays import Floats
from fastrl.envs.limits import MAX_REWARD
from fastrl.envs.models import Arms, Model
from fastrl.errors import StudyError
from fastrl.schema import Bounds, ReadBy, brief, suggestion

_VALUE = Bounds(-MAX_REWARD, MAX_REWARD)


def _read(q0: object) -> float | dict[str, list[float]]:
    if not isinstance(q0, Mapping):
        return _VALUE(q0)
    if not all(isinstance(row, list | tuple | np.ndarray) for row in q0.values()):
        raise ValueError(f"must map each state to a list of its actions' values, not {brief(q0)}")
    return {str(state): [_VALUE(value) for value in row] for state, row in q0.items()}


InitialValues = Annotated[Any, ReadBy(_read)]  # kernel code sees a mapping as a table.


def initial_values(q0: float | Mapping[str, list[float]], model: Model) -> float | Floats:
    """The number itself, or a table the shape of the agent's."""
    if isinstance(q0, float):
        return q0
    labels = (0,) if isinstance(model, Arms) else model.state_labels  # each segment's copy starts alike
    numbers, choices = {str(label): s for s, label in enumerate(labels)}, model.choices
    table = np.zeros((model.states, model.actions))
    for state, row in q0.items():
        if state not in numbers:
            raise StudyError(f"q0 names the state {brief(state)}, which the env lacks. {suggestion(state, numbers)}")
        if len(row) != choices[numbers[state]]:
            raise StudyError(f"q0 gives state {state} {len(row)} values, but it has {choices[numbers[state]]} actions")
        table[numbers[state], : len(row)] = row
    return table[0] if isinstance(model, Arms) else table
