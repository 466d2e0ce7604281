"""`q_error` on an MDP: the largest error in one lane's Q.

On a large MDP, an agent that learns locally changes few states between checkpoints. So the error is kept for each
*patch* of neighbouring states, and is worked out again only where a step has made it stale.
"""

import math
import operator
from functools import reduce
from typing import Any

from fastrl.lanes import Lanes, Row, isfinite, maximum
from fastrl.lanes.across import across
from fastrl.lanes.symbolic import primitive
from fastrl.lanes.vectors import packed

PATCH_BITS = 3
_STALE = -1.0


def start(env: Any) -> None:
    if env.has_patches and env.learns_locally:
        env.patch_errors = _STALE


def visit(env: Any, s: Lanes) -> None:
    if env.has_patches and env.learns_locally:
        env.patch_errors[0, s >> PATCH_BITS] = _STALE


def q_error(env: Any, agent: Any) -> float:
    if env.has_patches and env.learns_locally:
        error, known = 0.0, env.patch_errors[0]
        for patch in range(env.patch_count):
            if known[patch] == _STALE:
                known[patch] = error_among(env, agent, env.first_of_patch[patch], env.first_of_patch[patch + 1])
            error = max(error, known[patch])
        return error
    return error_among(env, agent, 0, env.reachable_count)


def error_among(env: Any, agent: Any, first: int, end: int) -> float:
    """In this run of the reachable states. Infinite if a value there is not finite."""
    errors, totals = 0.0, 0.0
    for k in range(first, end):
        s = env.reachable[k]
        error, total = compare_rows(agent._estimates(s), env.q_star[s])
        errors, totals = maximum(error, errors), totals + total
    return across(maximum, errors) if isfinite(across(operator.add, totals)) else math.inf


@primitive
def compare_rows(q: Row, q_star: Row) -> tuple[Lanes, Lanes]:
    """The largest error and the sum of q. Where every state has the same few actions, each is left in four parts."""
    if not isinstance(q.size, int) or q_star.length is not None:
        return abs(q - q_star).max(), q.sum()
    ours, theirs = packed(q, 4), packed(q_star, 4)
    return maximum(*(abs(x - y) for x, y in zip(ours, theirs, strict=True))), reduce(operator.add, ours)
