"""`q_error` on an MDP: the largest error in one lane's Q.

Where Q is a plain table, it is compared with Q* as one run of numbers, and otherwise a state at a time.

On a large MDP, an agent that learns locally changes few states between checkpoints. So the error is kept for each
*patch* of neighbouring states, and is worked out again only where a step has made it stale.
"""

import math
import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np

from fastrl.agents.base import Agent
from fastrl.agents.interface import Abilities, estimates
from fastrl.lanes import Lanes, Row, Value, anyof, isfinite, maximum, where
from fastrl.lanes.across import across, fold
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.memory import Array, Input, Link, Rows, Table
from fastrl.lanes.packed import get_piece, packed
from fastrl.lanes.parts import Part, part
from fastrl.lanes.symbolic import primitive
from fastrl.lanes.tables import TableView
from fastrl.lanes.values import Index, lift
from fastrl.solver.mdp import Solution

_PATCH_BITS = 3
_PATCHES_ABOVE = 5000  # states
_RUN = 16  # entries of a long row that are compared at a time
_STALE = -1.0


class ErrorOfTable(Component, verified=True):
    q = Link[Rows]("agent", "q")
    targets, runs = Array[TableView[float]](), Input[int]()  # Q*, flattened, with NaN for the entries that do not count

    @compiled
    def start(me) -> None: ...

    @compiled
    def visit(me, s: Lanes) -> None: ...

    @compiled
    def value(me) -> Value:
        errors: Value = 0.0
        totals: Value = 0.0
        for run in range(me.runs):
            target = get_piece(me.targets, run * _RUN, _RUN)
            error = where(target == target, abs(target - get_piece(me.q, (0, run * _RUN), _RUN)), 0.0)
            errors, totals = maximum(error, errors), totals + error
        return _largest(errors, totals)


class ErrorByState(Component, verified=True):
    agent, q_star = Link[Agent]("agent"), Link[Rows]("env", "q_star")
    stage, offset = Link[int]("env", "stage"), Link[int]("env", "offset")
    reachable, first_of_stage = Array[TableView[int]](), Array[TableView[int]]()
    has_patches, patch_count, first_of_patch = Input[bool](), Input[int](), Array[TableView[int]]()
    patch_errors = Table(1, "patch_count")  # two dimensions, so that a lane's lie together

    @compiled
    def start(me) -> None:
        if me.has_patches:
            me.patch_errors = _STALE

    @compiled
    def visit(me, s: Lanes) -> None:
        if me.has_patches:
            me.patch_errors[0, s >> _PATCH_BITS] = _STALE

    @compiled
    def value(me) -> Value:
        if not me.has_patches:
            return me.among(me.first_of_stage[me.stage], me.first_of_stage[me.stage + 1])
        error: Value = 0.0
        known = me.patch_errors[0]
        for patch in range(me.patch_count):
            if known[patch] == _STALE:
                known[patch] = me.among(me.first_of_patch[patch], me.first_of_patch[patch + 1])
            error = maximum(known[patch], error)
        return error

    @compiled
    def among(me, first: int, end: int) -> float:
        """In this run of the reachable states. Infinite if a value there is not finite."""
        errors: Value = 0.0
        totals: Value = 0.0
        for k in range(first, end):
            s = me.reachable[k]
            error, total = compare_rows(estimates(me.agent, s - me.offset), me.q_star[s])
            errors, totals = maximum(error, errors), totals + total
        return _largest(errors, totals)


def _largest(errors: Value, totals: Value) -> float:
    return math.inf if anyof(~isfinite(totals)) else across(maximum, errors)


def largest_error(solution: Solution, states_per_stage: int, agent: Abilities) -> Part:
    is_reachable, has_one_stage = solution.reachable, len(solution.reachable) == states_per_stage
    has_patches = has_one_stage and agent.learns_locally and states_per_stage > _PATCHES_ABOVE
    if has_one_stage and agent.has_plain_table and not has_patches:
        targets = np.full(-(-solution.q.size // _RUN) * _RUN, np.nan)
        np.copyto(targets[: solution.q.size].reshape(solution.q.shape), solution.q, where=is_reachable[:, None])
        return part(ErrorOfTable, {"targets": targets, "runs": len(targets) // _RUN})
    reachable = is_reachable.nonzero()[0].astype(np.int32)
    first_of_stage = reachable.searchsorted(np.arange(0, len(is_reachable) + 1, states_per_stage))
    inputs = {"reachable": reachable, "first_of_stage": first_of_stage, "has_patches": False, "patch_count": 1}
    if has_patches:
        sizes = np.bincount(reachable >> _PATCH_BITS)
        first = np.append(0, sizes.cumsum()).astype(np.int32)
        inputs |= {"has_patches": True, "patch_count": len(sizes), "first_of_patch": first}
    return part(ErrorByState, inputs)


@primitive
def compare_rows(q: Row, q_star: Row) -> tuple[Lanes, Lanes]:
    """The largest error and the sum of q. Unless the row is short and ragged, each is left in four parts."""
    is_short, length = isinstance(q.size, int), q_star.length
    if (is_short and length is not None) or not q.could_have(q_star.size):
        return abs(q - q_star).max(), q.sum()

    def compare(ours: Sequence[Lanes], theirs: Sequence[Lanes]) -> tuple[Lanes, Lanes]:
        return maximum(*(abs(x - y) for x, y in zip(ours, theirs, strict=True))), reduce(operator.add, ours)

    if is_short:
        return compare(packed(q.unrolled(), 4), packed(q_star.unrolled(), 4))

    def compare_run(start: Index) -> tuple[Lanes, Lanes]:
        runs = [packed(row.run(start, _RUN), 4) for row in (q, q_star)]
        if length is not None:
            places = packed([lift(k) for k in range(_RUN)], 4)
            runs = [[where(k < length - start, x, 0) for k, x in zip(places, run, strict=True)] for run in runs]
        return compare(*runs)

    def add_run(found: tuple[Lanes, Lanes], number: Index) -> tuple[Lanes, Lanes]:
        error, total = compare_run(number * _RUN)
        return maximum(error, found[0]), found[1] + total

    # The last run may overlap another, as only the sum's being finite matters.
    return fold(0, (q_star.choices - 1) // _RUN, add_run, compare_run(maximum(q_star.choices - _RUN, 0)))
