"""`features`: the numbers by which a network sees each state."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np

from fastrl.arrays import Floats, Integers
from fastrl.envs.models import WithStates
from fastrl.errors import StudyError
from fastrl.schema import Nested, ReadBy, brief

_NAMES = ("one_hot", "coordinates")
_LARGEST = 1e12


def _read(value: object) -> str | Floats:
    if isinstance(value, str) and value in _NAMES:
        return value
    wrong = f'must be "one_hot", "coordinates" or a matrix of numbers with a row for each state, not {brief(value)}'
    try:
        matrix = np.asarray(value)
    except ValueError:
        raise ValueError("must have the same number of features in every row") from None
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "biuf":
        raise ValueError(wrong)
    for s, k in np.argwhere(~(np.abs(matrix) <= _LARGEST))[:1]:
        raise ValueError(f"must hold numbers within ±{_LARGEST:g}, but row {s} has {matrix[s, k]}")
    return matrix.astype(float)


FeatureChoice = Annotated[str | Floats, ReadBy(_read), Nested(2)]


@dataclass(frozen=True, eq=False)
class Features:
    """A sparse matrix [state, feature]. State s has the entries from `first[s]` up to `first[s + 1]`."""

    count: int
    first: Integers
    columns: Integers
    amounts: Floats
    one_hot: bool = False


def features_of(choice: str | Floats, model: WithStates) -> Features:
    """The same object for the same choice and model."""
    if isinstance(choice, str):
        return _named(choice, model)
    if len(choice) != model.states:
        first, last = (brief(model.state_labels[k]) for k in (0, -1))
        raise StudyError(
            f"features has {len(choice):,} rows, but the env has {model.states:,} states; "
            f"give a row for each, from {first} to {last}, terminal states and walls included"
        )
    return _given(choice.tobytes(), len(choice))


@lru_cache(maxsize=16)
def _named(name: str, model: WithStates) -> Features:
    n = model.states
    if name == "one_hot":
        return Features(n, np.arange(n + 1), np.arange(n), np.ones(n), one_hot=True)
    if model.grid is None:
        raise StudyError('features = "coordinates" needs an env that is a grid; use "one_hot" or a matrix')
    rows, columns = (np.linspace(-1, 1, size) * (size > 1) for size in (len(model.grid), len(model.grid[0])))
    return _sparse(np.column_stack([rows.repeat(len(columns)), np.tile(columns, len(rows))]))


@lru_cache(maxsize=16)
def _given(entries: bytes, states: int) -> Features:
    return _sparse(np.frombuffer(entries).reshape(states, -1))


def _sparse(matrix: Floats) -> Features:
    states, columns = np.nonzero(matrix)
    return Features(matrix.shape[1], states.searchsorted(np.arange(len(matrix) + 1)), columns, matrix[states, columns])
