"""An MDP's P and R as other toolboxes keep them: dense, a sparse matrix for each action, or Gymnasium's mapping."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
lazy from scipy import sparse

from fastrl.arrays import Floats, Integers
from fastrl.envs.io import cells
from fastrl.envs.limits import MAX_OUTCOMES, MAX_REWARD, at_most
from fastrl.envs.mdps.listing import Listing
from fastrl.envs.mdps.outcomes import outcomes
from fastrl.errors import StudyError
from fastrl.schema import brief

_SHAPES = {"as": "[action, state, next state]", "sa": "[state, action, next state]"}
NESTED_COLUMNS = {"state": int, "action": int, "probability": float, "next_state": int, "reward": float, "done": bool}

Places = tuple[Integers, Integers, Integers]

type _Sparse = sparse.csr_array  # or making the dataclass would import SciPy
type NestedTransitions = dict[str, dict[str, list[list[object]]]]  # P[state][action] lists outcomes


@dataclass(frozen=True, eq=False)
class Stacked:
    """Sparse matrices of one shape, read as an array with one more axis in front."""

    matrix: _Sparse  # their rows, end to end
    shape: tuple[int, int, int]

    ndim = 3

    def nonzero(self) -> Places:
        rows, columns = self.matrix.nonzero()
        return *np.divmod(rows.astype(np.int64), self.shape[1]), columns

    def __getitem__(self, places: Places) -> Floats:
        return np.asarray(self.matrix[places[0] * self.shape[1] + places[1], places[2]], np.float64).ravel()


def read_array(value: object) -> Floats | Stacked:
    """Validate R, or a P that is not nested."""
    is_listed = isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object)
    try:
        members = list(_members(value)) if is_listed else []
        if any(hasattr(each, "tocsr") for each in members):
            matrices = [sparse.csr_array(each, dtype=np.float64) for each in members]
            ((rows, columns),) = {matrix.shape for matrix in matrices}
            return Stacked(sparse.vstack(matrices, format="csr"), (len(matrices), rows, columns))
        return np.array(value.toarray() if hasattr(value, "toarray") else members if is_listed else value, np.float64)
    except TypeError, ValueError, OverflowError:
        raise ValueError(
            f"must be an array of numbers, or a list of sparse matrices of one shape, not {brief(value)}"
        ) from None


def read_transitions(value: object) -> Floats | Stacked | NestedTransitions:
    """Validate P."""
    if hasattr(value, "tocsr"):
        raise ValueError("must have a sparse matrix [state, next state] for each action, in a list")
    if not isinstance(value, Mapping):
        return read_array(value)
    nested: NestedTransitions = {}
    for state, actions in value.items():
        try:
            pairs = keyed(actions)
            nested[cells.label(state)] = {cells.label(a): list(map(list, _outcomes(x))) for a, x in pairs}
        except TypeError, ValueError:
            form = "P[state][action] as a list of (probability, next state, reward, done)"
            raise ValueError(f"must have {form}, but P[{brief(state)}] is {brief(actions)}") from None
    return nested


def keyed(container: object) -> Iterable[tuple[object, object]]:
    """A mapping's items, or a list's with their places."""
    return container.items() if isinstance(container, Mapping) else enumerate(_members(container))


def _members(container: object) -> Iterator[object]:
    """Raises `TypeError` if it has none."""
    return iter(cast(Iterable[object], container))


def _outcomes(listed: object) -> list[tuple[object, object, object, object]]:
    return [(p, s2, r, done) for p, s2, r, done in map(_members, _members(listed))]


def nested_rows(P: object) -> dict[str, list[object]]:
    """P[state][action] as columns. Raises `TypeError` or `ValueError` unless it lists outcomes as Gymnasium does."""
    rows = [(s, a, *outcome) for s, actions in keyed(P) for a, x in keyed(actions) for outcome in _outcomes(x)]
    return {name: [row[place] for row in rows] for place, name in enumerate(NESTED_COLUMNS)}


def from_arrays(P: Floats | Stacked, R: Floats | Stacked, axes: str | None) -> Listing:
    is_action_first = _axes(P, R, axes) == "as"
    actions, states = P.shape[0 if is_action_first else 1], P.shape[2]
    at_most(P.matrix.nnz if isinstance(P, Stacked) else int(np.count_nonzero(P)), MAX_OUTCOMES, "outcomes")
    places = cast(Places, P.nonzero())
    action, state, next_state = places if is_action_first else (places[1], places[0], places[2])
    probability, reward = P[places], R[places] if R.ndim == 3 else np.asarray(R)[(state, action)[: R.ndim]]
    # The usual mark of a forbidden action, whatever P says of it.
    is_allowed = np.isin(pair := action * states + state, pair[reward != -np.inf])
    order = pair.argsort(kind="stable")
    listed = outcomes(state, action, next_state, probability, reward).take(order[is_allowed[order]])
    for wrong in np.flatnonzero(~((listed.probability >= 0) & (np.abs(listed.reward) <= MAX_REWARD))):
        raise StudyError(
            f"state {listed.state[wrong]}, action {listed.action[wrong]} has probability "
            f"{listed.probability[wrong]:g} and reward {listed.reward[wrong]:g}; P must not be negative, and R must be "
            "finite. An absent action has P 0 or R -inf"
        )
    for name, size in (("state", states), ("action", actions)):
        if not (is_possible := np.bincount(getattr(listed, name), minlength=size) > 0).all():
            raise StudyError(f"P is 0 everywhere for {name} {is_possible.argmin()}; give it a row that sums to 1")
    return Listing(listed, (*range(states),), (*range(actions),))


def _axes(P: Floats | Stacked, R: Floats | Stacked, axes: str | None) -> str:
    """How P lies. A list of sparse matrices has one for each action, unless `axes` or their shape says otherwise."""
    fitting = [name for name in _SHAPES if P.ndim == 3 and all(P.shape) and P.shape[name.index("s")] == P.shape[2]]
    if not (fitting := [name for name in fitting if axes in (None, name)]):
        wanted = _SHAPES.get(axes or "") or " or ".join(_SHAPES.values())
        raise StudyError(f"P must have the shape {wanted}, not {list(P.shape)}")
    states, actions = P.shape[2], P.shape[fitting[0].index("a")]
    if R.shape not in (P.shape, (states, actions), (states,)):
        raise StudyError(
            f"R must be [state, action] = {[states, actions]}, [state] or the shape of P, not {list(R.shape)}"
        )
    is_either = all(
        np.array_equal(x, x.swapaxes(0, 1), True) for x in (P, R) if isinstance(x, np.ndarray) and x.ndim == 3
    )
    if len(fitting) > 1 and isinstance(P, np.ndarray) and not (is_either and isinstance(R, np.ndarray)):
        raise StudyError(
            f"P has {states} states and {actions} actions, so its shape does not tell which comes first; "
            f'give axes = "as" for P{_SHAPES["as"]}, or "sa" for P{_SHAPES["sa"]}'
        )
    return fitting[0]
