"""Whether greedy policies are optimal, for all the lanes of one problem at once.

A set of lanes is one whole number, with a bit for each. The sets flow from the starts along the actions that their
lanes take, and a lane drops out at its first action with a gap.
"""

from fastrl.agents.base import Agent
from fastrl.agents.interface import greedy, preferences
from fastrl.lanes.across import lane_mask
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.memory import Input, Link, Scratch, Table
from fastrl.metrics.policy_loss.tables import PolicyTables


class Optimality(Component, verified=True):
    agent, actions, states = Link[Agent]("agent"), Link[int]("env", "actions"), Input[int]()
    chosen = Table("actions", dtype=bool)
    # By state: the lanes that have reached it, and those of them that have yet to go on.
    arrived, waiting = Scratch("states", dtype="int64"), Scratch("states", dtype="int64")
    stack = Scratch("states", dtype="int32")

    @compiled
    def optimal_among(me, lanes: int, mdp: PolicyTables) -> int:
        count, depth, started = 0, 0, 0
        while lanes != 0 and (depth > 0 or started < mdp.start_count()):
            if depth == 0:  # one start at a time, since all lanes may drop out at the first
                count, depth = me.arrive(lanes, mdp.start_state(started), mdp, count, depth)
                started += 1
                continue
            depth -= 1
            s = me.stack[depth]
            here, me.waiting[s] = me.waiting[s] & lanes, 0
            me.chosen = greedy(preferences(me.agent, s - mdp.offset).held())
            for a in range(mdp.action_count(s)):  # with no branch, since no processor could predict it
                lanes &= ~(here & lane_mask(me.chosen[a]) & -(mdp.gaps[s * me.actions + a] != 0))
            for a in range(mdp.action_count(s) if here & lanes != 0 else 0):
                pair, going = s * me.actions + a, here & lanes & lane_mask(me.chosen[a])
                for outcome in range(mdp.first[pair], mdp.first[pair + 1] if going != 0 else 0):
                    if mdp.successors[outcome] >= 0:
                        count, depth = me.arrive(going, mdp.successors[outcome], mdp, count, depth)
        return lanes

    @compiled
    def arrive(me, lanes: int, s: int, mdp: PolicyTables, count: int, depth: int) -> tuple[int, int]:
        """Gives the new numbers of states that have been reached, and that are on the stack."""
        if not mdp.reached(s, count):
            mdp.order[count], mdp.place[s], me.arrived[s], me.waiting[s] = s, count, 0, 0
            count += 1
        if lanes & ~me.arrived[s] != 0:
            if me.waiting[s] == 0:
                me.stack[depth] = s
                depth += 1
            me.waiting[s] |= lanes & ~me.arrived[s]
            me.arrived[s] |= lanes
        return count, depth
