"""What the planners share: value iteration in a model of their own, when to run it, and acting on the result.

Where episodes last at most H steps, that is backward induction, and the policy depends on the steps that are left.
Elsewhere the sweeps go on until the values settle.
"""

import math
from typing import TYPE_CHECKING, ClassVar

from fastrl.agents.planners.experience import FIRST_STATE, block_count, most_diagonals
from fastrl.agents.planners.steady import SETTLED, Steady
from fastrl.agents.scale import episode_bound, reach, table_of
from fastrl.envs.models import WithStates
from fastrl.errors import StudyError
from fastrl.lanes import Lanes, Row, Value, anyof, clip, fma, integer, maximum, where
from fastrl.lanes.abandon import poll
from fastrl.lanes.across import accumulate, across, lane_mask
from fastrl.lanes.components import compiled
from fastrl.lanes.frames import one_lane
from fastrl.lanes.masking import one_at_a_time
from fastrl.lanes.memory import Entries, Input, Link, Scratch, Table, Variable
from fastrl.lanes.packed import PIECE, get_piece, piece_of, set_piece
from fastrl.lanes.symbolic import out_of_line

MOST_MODEL_BYTES = 2**30  # of one trial
_CELL_BYTES, _SLOT_BYTES = 1200, 132  # at most, for a cell and for each of its diagonals
_LOOK_EVERY = 32  # sweeps, for a steady rise
_TIED = 1e-12  # values that differ by less, relatively, differ by rounding


class Planner(Steady, verified=True):
    per_lane: ClassVar[tuple[str, ...]] = ("gamma",)

    _own_terms: ClassVar[int]
    _can_be_steady: ClassVar[bool] = True

    has_horizon, sweeps, stages = Input[bool](), Input[int](), Input[int]()
    _may_skip = Input[bool]()
    going, ending = Input[Lanes](), Input[Lanes]()
    next_stop = Link[Lanes]("next_stop")

    # The model to plan in. Each cell has `_own_terms` rows of the subclass's, then the diagonals' weights.
    # Each plan builds it anew, so trials share one, which stays in the cache.
    terms = Scratch("cells", "terms_each", PIECE)
    # With 1, 2, ... steps to go, or with no horizon just from the latest sweep: a bit for each greedy entry of a cell.
    greedy = Table("stages", "cells", dtype=int)
    planned_stages = Variable(int)
    v = Table(2, "places")  # the previous sweep's and this one's, in turn
    each_action = Table("actions", dtype=bool)  # only for its indices
    age = Variable(int)  # of the episode; or with no horizon, of the plan

    if TYPE_CHECKING:

        def build(me, cell: int) -> None:
            """Make this cell of the model to plan in. Here and in `backup`, `me` is one lane."""

        def backup(me, cell: int, v: Entries, most_value: Value) -> Lanes:
            """The cell's action values, given the next states' and a bound on any."""

    def inputs(self, model: WithStates) -> dict[str, object]:
        inputs, scale, horizon = super().inputs(model), self.scale(model), _horizon(model)
        size = block_count(model) * model.actions * (_CELL_BYTES + _SLOT_BYTES * most_diagonals(model) + 4 * horizon)
        if size > MOST_MODEL_BYTES:
            raise StudyError(
                f"{self.name}'s model of {model.states:,} states and {model.actions:,} actions would take "
                f"{size / 2**30:,.1f} GB of memory for each trial; the limit is {MOST_MODEL_BYTES // 2**30} GB. "
                "Use fewer states, or an agent with no model, such as ucb_q"
            )
        never_ends = (mdp := table_of(model)) is not None and not mdp.done.any()
        return inputs | {
            "_may_skip": self._can_be_steady and never_ends and not 0 < horizon <= _LOOK_EVERY,
            "has_horizon": bool(horizon),
            "sweeps": horizon or reach(model),
            "stages": horizon or 1,
            "terms_each": self._own_terms + most_diagonals(model),
            "pairs": block_count(model) * model.actions * PIECE,
            "places": FIRST_STATE + (block_count(model) + 1) * PIECE,
            "going": scale.going,
            "ending": scale.ending,
        }

    def step_cost(self, model: WithStates) -> int:
        return 8 + model.states * model.actions

    @compiled
    def start(me) -> None:
        me.plan_where(me.age == 0)

    @compiled
    def act(me, s: Lanes) -> Lanes:
        # A trial that has finished may idle on past its horizon.
        stage = clip(me.sweeps - me.age, 1, me.planned_stages) - 1 if me.has_horizon else 0
        cell, k = me.place(s, 0)
        is_greedy = me.greedy[stage][cell + me.each_action.index] >> k & 1
        if me._ragged:  # an env with masks may have shown this state's actions only since the plan
            return where(me.each_action.index < me.action_count(s), is_greedy, -1).argmax(me.random.bits())
        return (is_greedy != 0).choose(me.random.bits())

    @compiled
    def estimates(me, s: Lanes) -> Row:
        cell, k = me.place(s, 0)
        return me.planned[0][(cell + me.each_action.index) * PIECE + k]

    @compiled
    def learn(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        """With no horizon it also plans when a pair's visits double, and after √t steps."""
        n = integer(me.observe(s, a, r, s2, done))
        me.age += 1
        is_due = me.episode_ends
        if not me.has_horizon:
            is_due |= (n & n - 1 == 0) | (me.age**2 >= me.t)
        me.age = where(is_due, 0, me.age)
        me.plan_where(is_due)

    @compiled
    def plan_where(me, wanted: Lanes) -> None:
        one_at_a_time(wanted & (me.next_stop <= me.horizon), me.plan)  # a trial that has finished has no next stop

    @compiled
    def ahead(me, cell: int, v: Entries) -> tuple[Lanes, Lanes]:
        """The weighted sums of the next values, and of their squares."""
        # The first slot, free or not, comes before the loop. LLVM then works out the tables' addresses just once.
        # A free slot's values are zeros, so it does not matter what weights an earlier plan left there.
        values = get_piece(v, me.diagonals[cell, 0])
        total = piece_of(me.terms[cell, me._own_terms]) * values
        squares = total * values
        for slot in range(1, me.slots_used[0, cell]):
            weights, values = piece_of(me.terms[cell, me._own_terms + slot]), get_piece(v, me.diagonals[cell, slot])
            total, squares = fma(weights, values, total), fma(weights * values, values, squares)
        return total, squares

    @compiled
    def plan(me) -> None:
        one = one_lane(me, 0)
        if me._ragged or me.t == 0:
            bar_absent_actions(one)
        out_of_line(iterate_values, one)


def _horizon(model: WithStates) -> int:
    """0 if episodes can last longer than it looks ahead."""
    steps = min(model.limit or math.inf, episode_bound(model))
    return int(steps) if steps <= reach(model) else 0


# From here on, `me` is one lane.


def bar_absent_actions(me: Planner) -> None:
    me.barred = -math.inf
    for s in range(me.states):
        for a in range(me.action_count(s)):
            cell, k = me.place(s, a)
            me.barred[cell, k] = 0.0


def iterate_values(me: Planner) -> None:
    for cell in range(me.cells):
        me.build(cell)
    for place in range(0, FIRST_STATE + me.blocks * PIECE, PIECE):
        set_piece(me.v, (0, place), 0.0)
    most_value: Value = 0.0
    for number in range(me.sweeps):
        poll()
        most_value = maximum(me.ending, me.going + me.gamma * most_value)
        stage = number if me.has_horizon else 0
        me.planned_stages = stage + 1
        looks = me._may_skip and (number + 1) % _LOOK_EVERY == 0
        if looks:
            me.keep_values()
        if not sweep(me, me.v[number & 1], me.v[~number & 1], me.greedy[stage], most_value):
            break
        if looks and me.skip_if_steady(me.sweeps - 1 - number):
            break


def sweep(me: Planner, v: Entries, new_v: Entries, greedy: Entries, most_value: Value) -> Lanes:
    """Gives whether the values have yet to settle."""
    change: Value = 0.0
    size: Value = 0.0
    for block in range(me.blocks):
        first, place = block * me.actions, FIRST_STATE + block * PIECE
        best = accumulate(back_up, -math.inf, me.actions, me, first, v, most_value)
        tied = fma(-_TIED, abs(best), best)
        best = where(piece_of(me.barred[first]) == 0, best, 0.0)
        set_piece(new_v, place, best)  # first, since the next sweep waits for it
        accumulate(mark_greedy, tied, me.actions, me, first, greedy)
        change, size = maximum(abs(best - get_piece(v, place)), change), maximum(abs(best), size)
    return anyof(change > SETTLED * across(maximum, size))


def back_up(best: Value, a: int, me: Planner, first: int, v: Entries, most_value: Value) -> Lanes:
    q = me.backup(first + a, v, most_value)
    if me._ragged:
        q += piece_of(me.barred[first + a])
    set_piece(me.planned, (0, (first + a) * PIECE), q)
    return maximum(q, best)


def mark_greedy(least: Lanes, a: int, me: Planner, first: int, greedy: Entries) -> Lanes:
    greedy[first + a] = lane_mask(get_piece(me.planned, (0, (first + a) * PIECE)) >= least)
    return least
