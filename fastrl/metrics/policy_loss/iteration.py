"""Solving for a policy's loss at γ < 1 by summing g + γPg + ..., until MacQueen's bounds on the rest of it meet."""

import math

from fastrl.lanes.abandon import poll
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Input, Scratch
from fastrl.lanes.parts import Shared
from fastrl.metrics.policy_loss.tables import PolicyTables
from fastrl.solver.mdp import Mdp

TOLERANCE = 1e-11
LEAST_LOSS = 1e-300  # a smaller one could round to 0, and so pass for optimal
_GAVE_UP = -1.0
_LEEWAY = 4  # how many times further apart the bounds may be than their pace allows


class Iteration(PolicyTables, verified=True):
    has_ends, terms = Input[bool](), Scratch(2, "states")  # the latest term and the next, in turn
    pace = Input[float]()  # the factor by which each sweep must narrow the bounds, on average

    @compiled
    def iterate(me, count: int) -> float:
        """The loss, once the policy's links are written down. Negative if the bounds fall behind their pace."""
        total, tail, starts = 0.0, me.gamma / (1 - me.gamma), me.start_count()
        low, high = 0.0 if me.has_ends else math.inf, 0.0
        for i in range(count):
            me.terms[0, i], low, high = me.cost[i], min(low, me.cost[i]), max(high, me.cost[i])
        for i in range(starts):
            total += me.start_odds[me.order[i]] * me.cost[i]
        allowed, turn = _LEEWAY * (high - low), 0
        while (high - low) * tail > TOLERANCE * total + LEAST_LOSS:
            if me.pace < 1 and high - low > allowed:
                return _GAVE_UP
            poll()
            latest, following = me.terms[turn], me.terms[1 - turn]
            low, high = 0.0 if me.has_ends else math.inf, 0.0
            for i in range(count):
                term = 0.0
                for link in range(me.row_start[i], me.row_start[i + 1]):
                    term += me.link_mass[link] * latest[me.link_to[link]]
                following[i], low, high = term, min(low, term), max(high, term)
                if i < starts:
                    total += me.start_odds[me.order[i]] * term
            allowed, turn = allowed * me.pace, 1 - turn
        return total + low * tail


def iteration_inputs(mdp: Mdp, sweeps: float = math.inf) -> dict[str, object]:
    """It gives up early on a policy that looks like needing more than so many sweeps."""
    return {"has_ends": Shared(bool(mdp.done.any())), "pace": (TOLERANCE * (1 - mdp.gamma)) ** (1 / sweeps)}


def most_sweeps(mdp: Mdp) -> float:
    """Under a policy that does not mix at all."""
    sweeps = math.log(TOLERANCE) / math.log(max(mdp.gamma, TOLERANCE)) if mdp.gamma < 1 else math.inf
    return sweeps + 2 * math.sqrt(mdp.states)  # on a map, the only loss may be that far from the start
