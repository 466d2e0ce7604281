"""Solving for a policy's loss by summing g + γPg + ..., until bounds on the rest of the series meet.

MacQueen's bounds take the latest term's least and greatest entries. Where episodes end they close only as fast as the
terms fade, so Collatz and Wielandt's are used too. Those take the least and greatest ratios of one term to the last.
"""

import math

from fastrl.lanes.abandon import poll
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Input, Scratch
from fastrl.lanes.parts import Shared
from fastrl.metrics.policy_loss.tables import PolicyTables, Real
from fastrl.solver.mdp import Mdp

TOLERANCE = 1e-11
LEAST_LOSS = 1e-300  # a smaller one could round to 0, and so pass for optimal
_GAVE_UP = -1.0
_LEEWAY = 16  # how many times further apart the bounds may be than their pace allows
_RATIOS_EVERY = 4  # sweeps, since division is slow
_MOST_RATIO = 1 - 1e-5  # nearer 1, rounding would swamp the tolerance, and could hide an endless loop


class Iteration(PolicyTables, verified=True):
    has_ends, terms = Input[bool](), Scratch(2, "states")  # the latest term and the last, in turn
    pace = Input[float]()  # the factor by which each sweep must narrow the bounds, on average

    @compiled
    def iterate(me, count: int) -> float:
        """The loss, once the policy's links are written down. Negative if the bounds fall behind their pace."""
        total, doubt, allowed, sweeps = 0.0, 1.0, float(_LEEWAY), 0
        for i in range(count):
            me.terms[0, i] = me.cost[i]
        for i in range(me.start_count()):
            total += me.start_odds[me.order[i]] * me.cost[i]
        while doubt <= allowed:
            poll()
            sweeps, allowed = sweeps + 1, allowed * me.pace
            at_start, low, high = me.sweep(count, me.terms[~sweeps & 1], me.terms[sweeps & 1])
            least, most = 0.0, math.inf  # of the rest
            if me.gamma < 1:
                least, most = 0.0 if me.has_ends else low * later(me.gamma), high * later(me.gamma)
            if me.has_ends and sweeps % _RATIOS_EVERY == 0:
                low, high = ratios(count, me.terms[~sweeps & 1], me.terms[sweeps & 1])
                if high <= _MOST_RATIO:
                    least, most = at_start * later(low), min(most, at_start * later(high))
            total += at_start
            if not most - least > TOLERANCE * (total + least) + LEAST_LOSS:
                return total + least
            doubt = min(doubt, 1 - (total + least) / (total + most))
        return _GAVE_UP

    @compiled
    def sweep(me, count: int, last: Real, term: Real) -> tuple[float, float, float]:
        """Work out the term. Gives its mean over the starts, and its least and greatest entries."""
        at_start, low, high, starts = 0.0, math.inf, 0.0, me.start_count()
        for i in range(count):
            entry = 0.0
            for link in range(me.row_start[i], me.row_start[i + 1]):
                entry += me.link_mass[link] * last[me.link_to[link]]
            term[i], low, high = entry, min(low, entry), max(high, entry)
            if i < starts:
                at_start += me.start_odds[me.order[i]] * entry
        return at_start, low, high


def ratios(count: int, last: Real, term: Real) -> tuple[float, float]:
    low, high = _MOST_RATIO, 0.0
    for i in range(count):
        if last[i] > 0:
            low, high = min(low, term[i] / last[i]), max(high, term[i] / last[i])
        elif term[i] > 0:
            high = math.inf
    return min(low, high), high


def later(ratio: float) -> float:
    """The sum of a geometric series after its term 1."""
    return ratio / (1 - ratio)


def iteration_inputs(mdp: Mdp, sweeps: float = math.inf) -> dict[str, object]:
    """It gives up early on a policy that looks like needing more than so many sweeps."""
    return {"has_ends": Shared(bool(mdp.done.any())), "pace": TOLERANCE ** (1 / sweeps)}


def most_sweeps(mdp: Mdp) -> float:
    """Under a policy that does not mix at all."""
    sweeps = math.log(TOLERANCE) / math.log(max(mdp.gamma, TOLERANCE)) if mdp.gamma < 1 else math.inf
    return sweeps + 2 * math.sqrt(mdp.states)  # on a map, the only loss may be that far from the start
