"""The user's own MDP, as a table of outcomes or as arrays."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import StrictStr

from fastrl.arrays import Floats, Label
from fastrl.envs.base import File, MdpEnv
from fastrl.envs.io import cells
from fastrl.envs.io.files import blaming
from fastrl.envs.io.layouts import Layout, Renaming
from fastrl.envs.io.sheet import Sheet
from fastrl.envs.io.tables import Columns, by_column, read_table, used_columns
from fastrl.envs.mdps.arrays import NestedTransitions, Stacked, from_arrays, nested_rows, read_array, read_transitions
from fastrl.envs.mdps.listing import Listing
from fastrl.envs.mdps.outcomes import SUM_TOLERANCE, Outcomes, assemble
from fastrl.errors import StudyError
from fastrl.schema import Bounds, Nested, ReadBy, brief, each_value, suggestion
from fastrl.solver.mdp import Mdp

_ANY = re.compile(".*")
LAYOUT = Layout(
    required=("state", "action", "next_state", "probability", "reward"),
    optional=("done", "reward_sd"),
    labels=("state", "action", "next_state", "done"),
    doubtful={"done": _ANY, "reward_sd": _ANY},
)


def _layout(columns: Renaming | None) -> Layout:
    return replace(LAYOUT, renamed=columns or {})


def _start(value: object) -> Label | dict[str, float]:
    if not isinstance(value, Mapping):
        text = cells.label(value)
        return cells.ordered([text])[text]
    chances = {cells.label(state): Bounds(0, 1)(chance) for state, chance in value.items()}
    if abs(sum(chances.values()) - 1) > SUM_TOLERANCE:
        raise ValueError(f"must have probabilities that sum to 1, not to {sum(chances.values()):.7g}")
    return chances


class Table(MdpEnv):
    """An MDP with a row for each outcome, with arrays P and R, or with Gymnasium's nested P.

    `columns` maps our names to the table's own. `axes` says if a dense P has the action or the state first.
    """

    kind = "table"

    path: File | None = None
    rows: Annotated[Columns, ReadBy(by_column), Nested(1)] | None = None
    P: Annotated[Floats | Stacked | NestedTransitions, ReadBy(read_transitions), Nested(3)] | None = None
    R: Annotated[Floats | Stacked, ReadBy(read_array), Nested(3)] | None = None
    axes: Literal["as", "sa"] | None = None
    start: Annotated[Label | dict[str, float], ReadBy(_start)] | None = None
    columns: Annotated[Renaming, ReadBy(LAYOUT.read_renaming)] | None = None
    sheet: StrictStr | None = None

    def __init__(self, /, **given: object) -> None:
        super().__init__(**given)
        if self.rows is not None:
            vars(self)["rows"] = used_columns(self.rows, map(_layout, each_value(self.columns)))

    def check(self) -> None:
        self.one_of("path", "rows", "P")
        self.one_of("sheet", "rows", "P", required=False)
        self.one_of("columns", "P", required=False)
        if isinstance(self.P, Mapping):
            if self.R is not None or self.axes == "as":
                raise StudyError("a nested P has the state first, and holds the rewards; remove R and axes")
        elif (self.P is None) != (self.R is None):
            raise StudyError("P and R go together; give both or neither")
        if self.axes and self.P is None:
            raise StudyError("axes says how the array P lies; without P, remove it")

    def inlined(self) -> dict[str, object]:
        return dict.fromkeys(("path", "P", "R", "axes", "columns", "sheet")) | {"rows": self._listing().columns()}

    def build(self) -> Mdp:
        listing = self._listing()
        start = self._start_weights(listing)
        with blaming(self._source()):
            return assemble(self, listing.listed, listing.states, listing.actions, start)

    def _source(self) -> object:
        return self.path or ("rows" if self.P is None else "P")

    def _listing(self) -> Listing:
        if self.P is not None and self.R is not None and not isinstance(self.P, dict):
            return from_arrays(self.P, self.R, self.axes)
        with blaming(self._source()):
            return self.read_once(self._read, self.path, self.rows, self.P, self.columns, self.sheet)

    def _read(self) -> Listing:
        table = self.path or self.rows or {} if self.P is None else nested_rows(self.P)
        return _from_sheet(read_table(table, _layout(self.columns), self.sheet))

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
    reward = sheet.numbers("reward", convert=cells.number_or_forbidden)
    if (is_forbidden := reward == -np.inf).any():
        (_, (state,)), (actions, (action,)) = sheet.labels("state"), sheet.labels("action")
        pair = state * len(actions) + action
        if not len(allowed := np.flatnonzero(~np.isin(pair, pair[is_forbidden]))):
            raise StudyError("every action is forbidden by a reward of -inf")
        sheet, reward = sheet.take(allowed), reward[allowed]
    done = sheet.flags("done")
    # Nothing follows the end of an episode, so such a row may leave its next state out.
    if (is_left_out := done & sheet.blanks("next_state")).any():
        rows = zip(sheet.columns["state"], sheet.columns["next_state"], is_left_out, strict=True)
        targets = [state if takes_own else target for state, target, takes_own in rows]
        sheet = replace(sheet, columns={**sheet.columns, "next_state": targets})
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
    listed = Outcomes(state, action, next_state, probability, reward, reward_sd, done)
    return Listing(listed, states, actions)
