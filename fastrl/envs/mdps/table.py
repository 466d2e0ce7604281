"""The user's own MDP, as a table of outcomes or as dense arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from fastrl.arrays import Floats, Label
from fastrl.envs.base import File, MdpEnv
from fastrl.envs.io import cells
from fastrl.envs.io.files import blaming
from fastrl.envs.io.sheet import Sheet
from fastrl.envs.io.tables import Layout, read_table
from fastrl.envs.limits import MAX_OUTCOMES, MAX_REWARD, at_most
from fastrl.envs.mdps.outcomes import SUM_TOLERANCE, Outcomes, assemble, outcomes
from fastrl.errors import StudyError
from fastrl.schema import Bounds, Nested, brief, suggestion
from fastrl.solver.mdp import Mdp

LAYOUT = Layout(
    required=("state", "action", "next_state", "probability", "reward"),
    optional=("done", "reward_sd"),
    numeric=("probability", "reward", "reward_sd"),
)


@dataclass(frozen=True)
class Listing:
    """Outcomes as they were given, with their labels."""

    listed: Outcomes
    states: tuple[Label, ...]
    actions: tuple[Label, ...]

    def columns(self) -> dict[str, list[Any]]:
        """A table that reads back as this listing."""
        columns = {name: column.tolist() for name, column in self.listed._asdict().items()}
        for name, labels in (("state", self.states), ("next_state", self.states), ("action", self.actions)):
            columns[name] = [labels[index] for index in columns[name]]
        return columns


def _start(value: Any) -> Label | dict[str, float]:
    if not isinstance(value, Mapping):
        text = cells.label(value)
        return cells.ordered([text])[text]
    chances = {cells.label(state): Bounds(0, 1)(chance) for state, chance in value.items()}
    if abs(sum(chances.values()) - 1) > SUM_TOLERANCE:
        raise ValueError(f"must have probabilities that sum to 1, not to {sum(chances.values()):.7g}")
    return chances


def _array(value: Any) -> Floats:
    try:
        return np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"must be a dense array of numbers, not {brief(value)}") from None


class Table(MdpEnv):
    """An MDP with a row for each outcome, or with arrays P and R. `axes` says if P has the action or state first."""

    kind = "table"

    path: File | None = None
    rows: Annotated[Any, BeforeValidator(LAYOUT.used_columns), Nested(1)] | None = None
    P: Annotated[Any, BeforeValidator(_array), Nested(3)] | None = None
    R: Annotated[Any, BeforeValidator(_array), Nested(3)] | None = None
    axes: Literal["as", "sa"] | None = None
    start: Annotated[Any, BeforeValidator(_start)] | None = None

    def check(self) -> None:
        self.one_of("path", "rows", "P")
        if (self.P is None) != (self.R is None):
            raise StudyError("P and R go together; give both or neither")
        if self.axes and self.P is None:
            raise StudyError("axes says how the array P lies; without P, remove it")

    def inlined(self) -> dict[str, Any]:
        return {"rows": self._listing().columns(), "path": None, "P": None, "R": None, "axes": None}

    def build(self) -> Mdp:
        listing = self._listing()
        start = self._start_weights(listing)
        with blaming(self._source()):
            return assemble(self, listing.listed, listing.states, listing.actions, start)

    def _source(self) -> object:
        return self.path or ("rows" if self.P is None else "P")

    def _listing(self) -> Listing:
        if self.P is not None and self.R is not None:
            return _from_arrays(*_action_first(self.P, self.R, self.axes))
        with blaming(self._source()):
            table: Any = self.path or self.rows
            return self.read_once(lambda: _from_sheet(read_table(table, LAYOUT)), table)

    def _start_weights(self, listing: Listing) -> Floats:
        index = {str(label): number for number, label in enumerate(listing.states)}
        start = listing.states[listing.listed.state.min()] if self.start is None else self.start
        weights, acts = np.zeros(len(index)), np.bincount(listing.listed.state, minlength=len(index))
        for state, chance in start.items() if isinstance(start, dict) else [(str(start), 1.0)]:
            if state not in index:
                hint = suggestion(state, index) if len(index) <= 20 else f"Its states are {brief(listing.states)}."
                raise StudyError(f"start: the table has no state {state!r}. {hint}")
            if chance and not acts[index[state]]:
                raise StudyError(f"start: state {state!r} has no rows, so no episode can start there")
            weights[index[state]] = chance
        return weights


def _from_sheet(sheet: Sheet) -> Listing:
    done = sheet.flags("done")
    # Nothing follows the end of an episode, so such a row may leave its next state out.
    targets = [
        state if ends and cells.is_blank(target) else target
        for state, target, ends in zip(sheet.columns["state"], sheet.columns["next_state"], done, strict=True)
    ]
    sheet = Sheet({**sheet.columns, "next_state": targets}, sheet.places, sheet.is_text)
    states, (state, next_state) = sheet.labels("state", "next_state")
    actions, (action,) = sheet.labels("action")
    probability, reward_sd = sheet.numbers("probability"), sheet.numbers("reward_sd", 0.0)
    sheet.require((probability >= 0) & (probability <= 1 + SUM_TOLERANCE), "probability", "is not from 0 to 1")
    sheet.require(reward_sd >= 0, "reward_sd", "is negative")
    sheet.require(
        done | (probability == 0) | np.isin(next_state, state),
        "next_state",
        "has no rows of its own; check its spelling, or set done to true if the episode ends there",
    )
    listed = Outcomes(state, action, next_state, probability, sheet.numbers("reward"), reward_sd, done)
    return Listing(listed, states, actions)


def _action_first(P: Floats, R: Floats, axes: str | None) -> tuple[Floats, Floats]:
    """Both as [action, state, next state]."""
    shapes = {"as": "[action, state, next state]", "sa": "[state, action, next state]"}
    fitting = [name for name in shapes if P.ndim == 3 and P.size and P.shape[name.index("s")] == P.shape[2]]
    if not (fitting := [name for name in fitting if axes in (None, name)]):
        raise StudyError(
            f"P must have the shape {shapes.get(axes or '') or ' or '.join(shapes.values())}, not {list(P.shape)}"
        )
    states, actions = P.shape[2], P.shape[fitting[0].index("a")]
    if R.shape not in (P.shape, (states, actions), (states,)):
        raise StudyError(
            f"R must be [state, action] = {[states, actions]}, [state] or the shape of P, not {list(R.shape)}"
        )
    if len(fitting) > 1 and not all(np.array_equal(x, x.swapaxes(0, 1), True) for x in (P, R) if x.ndim == 3):
        raise StudyError(
            f"P has {states} states and {actions} actions, so its shape does not tell which comes first; "
            f'give axes = "as" for P{shapes["as"]}, or "sa" for P{shapes["sa"]}'
        )
    if fitting[0] == "sa":
        P, R = P.swapaxes(0, 1), R.swapaxes(0, 1) if R.ndim == 3 else R
    return P, np.broadcast_to(R if R.ndim == 3 else R.T[..., None], P.shape)


def _from_arrays(P: Floats, rewards: Floats) -> Listing:
    actions, states, _ = P.shape
    P = np.where((rewards == -np.inf).all(axis=2, keepdims=True), 0, P)  # the usual mark of a forbidden action
    at_most(int(np.count_nonzero(P)), MAX_OUTCOMES, "outcomes")
    action, state, next_state = where = P.nonzero()
    probability, reward = P[where], rewards[where]
    for wrong in np.flatnonzero(~((probability >= 0) & (np.abs(reward) <= MAX_REWARD))):
        raise StudyError(
            f"state {state[wrong]}, action {action[wrong]} has probability {probability[wrong]:g} and reward "
            f"{reward[wrong]:g}; P must not be negative, and R must be finite. An absent action has P 0 or R -inf"
        )
    for name, possible in (("state", P.any(axis=(0, 2))), ("action", P.any(axis=(1, 2)))):
        if not possible.all():
            raise StudyError(f"P is 0 everywhere for {name} {possible.argmin()}; give it a row that sums to 1")
    return Listing(outcomes(state, action, next_state, probability, reward), (*range(states),), (*range(actions),))
