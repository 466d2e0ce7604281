"""The exact loss of one lane's greedy policy π, with ties mixed evenly.

The loss L = V* - V^π obeys L = g + γ P L, where g is π's mean gap in each state and P its transitions. All of these
are at least 0, and neither method of solving it subtracts, so a small loss is as accurate as a large one.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastrl.agents.base import Agent
from fastrl.agents.interface import greedy, preferences
from fastrl.lanes.across import pick
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Input, Link
from fastrl.lanes.parts import Part, Shared, part
from fastrl.metrics.policy_loss.dissection import WHOLE_UP_TO, Fronts, dissect, undissected
from fastrl.metrics.policy_loss.elimination import Elimination, elimination_inputs
from fastrl.metrics.policy_loss.iteration import Iteration, iteration_inputs, most_sweeps
from fastrl.metrics.policy_loss.tables import PolicyTables
from fastrl.solver.mdp import Mdp, Solution

_LINK_COST = 8  # a sweep's time for one link, in elimination's multiplications
_TYPICAL_SWEEPS = 50  # under a policy that mixes quickly


class PolicyLoss(PolicyTables, verified=True):
    agent = Link[Agent]("agent")
    # At γ = 1 a policy can be optimal in every step, and yet wait for ever in place of collecting V*.
    may_idle = Input[bool]()

    if TYPE_CHECKING:

        def solve(me, count: int) -> float: ...

    @compiled
    def value(me) -> float:
        count = me.walk()
        me.tabulate(count)
        return me.solve(count)

    @compiled
    def walk(me) -> int:
        """List the states that π reaches, and its `pairs` (s, a). Gives their count."""
        for k in range(me.start_count()):
            me.order[k], me.place[me.start_state(k)] = me.start_state(k), k
        count, seen, pairs = me.start_count(), 0, 0
        me.first_pair[0] = 0
        while seen < count:
            s, earlier = me.order[seen], pairs
            chosen = greedy(preferences(me.agent, s - me.offset))
            for a in range(me.action_count(s)):  # with no branch, since no processor could predict it
                me.pairs[pairs] = s * me.actions + a
                pairs += pick(chosen[a])
            seen += 1
            me.first_pair[seen] = pairs
            for k in range(earlier, pairs):
                pair = me.pairs[k]
                for outcome in range(me.first[pair], me.first[pair + 1]):
                    s2 = me.successors[outcome]
                    if s2 >= 0 and not me.reached(s2, count):
                        me.order[count], me.place[s2] = s2, count
                        count += 1
        return count

    @compiled
    def tabulate(me, count: int) -> None:
        """For the listed states: g as `cost`, γ P as sparse rows, and as `leak` the rest of each row's mass."""
        links = 0
        for i in range(count):
            cost, leak, me.row_start[i] = 0.0, 0.0, links
            share = 1 / (me.first_pair[i + 1] - me.first_pair[i])
            for k in range(me.first_pair[i], me.first_pair[i + 1]):
                pair = me.pairs[k]
                cost += share * me.gaps[pair]
                for outcome in range(me.first[pair], me.first[pair + 1]):
                    s2, mass = me.successors[outcome], share * me.odds[outcome]
                    leak += mass if s2 < 0 else mass * (1 - me.gamma)
                    if s2 >= 0:
                        me.link_to[links], me.link_mass[links] = me.place[s2], mass * me.gamma
                        links += 1
            me.cost[i], me.leak[i] = cost, leak
        me.row_start[count] = links


class LossByElimination(Elimination, PolicyLoss, verified=True):
    @compiled
    def solve(me, count: int) -> float:
        return me.eliminate(count)


class LossByIteration(Iteration, PolicyLoss, verified=True):
    @compiled
    def solve(me, count: int) -> float:
        return me.iterate(count)


class LossByEither(Iteration, Elimination, PolicyLoss, verified=True):
    """Iteration is far cheaper under a policy that mixes quickly, as most do where the states are densely linked."""

    @compiled
    def solve(me, count: int) -> float:
        loss = me.iterate(count)
        return loss if loss >= 0 else me.eliminate(count)


class Method(NamedTuple):
    part: Part
    cost: float  # of a typical policy, in elimination's multiplications


def policy_loss(mdp: Mdp, solution: Solution, states_per_stage: int) -> Method:
    starts = mdp.start.nonzero()[0]
    may_idle = mdp.gamma == 1 and _has_free_loops(mdp, solution)
    inputs = {
        "may_idle": Shared(may_idle),
        "starts": starts,
        "first_starts": starts.searchsorted(np.arange(0, mdp.states + 1, states_per_stage)),
        "start_odds": mdp.start,
        "v_star": solution.v,
        "gaps": solution.gap.ravel(),
        "first": mdp.first.astype(np.int32),
        "odds": mdp.probability,
        # At γ = 0 nothing after the first step counts, just as if it were done.
        "successors": np.where(mdp.done | (mdp.gamma == 0), -1, mdp.next_state).astype(np.int32),
        "states": mdp.states,
        "states_and_one": mdp.states + 1,
        "pair_count": solution.gap.size,
        "outcome_count": len(mdp.done),
    }
    sweep = _LINK_COST * len(mdp.done) / mdp.actions
    fronts, iterating = _fronts(mdp, solution, sweep * most_sweeps(mdp)), sweep * _TYPICAL_SWEEPS
    if fronts is None:
        return Method(part(LossByIteration, inputs | iteration_inputs(mdp)), iterating)
    inputs |= elimination_inputs(fronts)
    if len(fronts.members) <= WHOLE_UP_TO or may_idle or fronts.cost < 2 * iterating:
        return Method(part(LossByElimination, inputs), fronts.cost)
    return Method(part(LossByEither, inputs | iteration_inputs(mdp, fronts.cost / sweep)), iterating)


def _fronts(mdp: Mdp, solution: Solution, budget: float) -> Fronts | None:
    """None if elimination would cost more than the budget."""
    if np.count_nonzero(solution.reachable) <= WHOLE_UP_TO:
        return undissected(solution.reachable.tobytes())
    state = mdp.by_outcome(np.arange(mdp.states))
    moves = solution.reachable[state] & ~mdp.done
    return dissect(solution.reachable, state[moves], mdp.next_state[moves], budget)


def _has_free_loops(mdp: Mdp, solution: Solution) -> bool:
    """Whether some optimal action neither costs anything nor can end the episode."""
    pair = mdp.pairs
    expected, ends = (np.bincount(pair, mdp.probability * x, solution.gap.size) for x in (mdp.reward, mdp.done))
    free = (solution.gap.ravel()[pair] == 0) & (ends[pair] == 0) & (expected[pair] >= 0)
    return bool((free & solution.reachable[pair // mdp.actions] & ~mdp.done).any())
