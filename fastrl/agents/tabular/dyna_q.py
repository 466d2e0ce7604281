"""Dyna-Q (Sutton and Barto, section 8.2)."""

from fastrl.agents.tabular.base import Tabular
from fastrl.envs.models import WithStates
from fastrl.lanes import Lanes, anyof, below, remix, where
from fastrl.lanes.abandon import poll
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Entries, Table, Variable
from fastrl.schema import Whole

_UNTRIED, _DONE, _FIRST_STATE = 0, 1, 2


class DynaQ(Tabular, verified=True):
    kind = "dyna_q"

    planning: Whole = 5

    rewards = Table("states", "actions")
    outcomes = Table("states", "actions", dtype=int)  # one of the three codes above, plus the next state
    # Lists, in the order of discovery: the states where it has acted, and the actions that it has taken in each.
    visited, visited_count = Table("states", dtype=int), Variable(int)
    taken, taken_count = Table("states", "actions", dtype=int), Table("states", dtype=int)

    def step_cost(self, model: WithStates) -> int:
        return (1 + self.planning) * super().step_cost(model)

    @compiled
    def learn(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
        target = me.back_up(s, a, r, s2, done)
        me.remember(s, a, r, s2, done)
        for update in range(1, me.planning + 1):
            if update & 1023 == 0:
                poll()
            me.plan()
        return target

    @compiled
    def back_up(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
        return me.update(s, a, me.target(r, done, me.q[s2].max()))

    @compiled
    def remember(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        new = me.outcomes[s, a] == _UNTRIED
        if anyof(new):
            count = me.taken_count[s]
            append(me.visited, me.visited_count, s, count == 0)
            append(me.taken[s], count, a, new)
            me.visited_count += count == 0
            me.taken_count[s] = count + new
        me.rewards[s, a], me.outcomes[s, a] = r, where(done, _DONE, _FIRST_STATE + s2)

    @compiled
    def plan(me) -> None:
        bits = me.random.bits()
        s = me.visited[below(bits, me.visited_count)]
        a = me.taken[s, below(remix(bits), me.taken_count[s])]
        r, outcome = me.rewards[s, a], me.outcomes[s, a]
        done = outcome == _DONE
        me.back_up(s, a, r, where(done, s, outcome - _FIRST_STATE), done)


def append(row: Entries, count: Lanes, entry: Lanes, wanted: Lanes) -> None:
    end = where(wanted, count, 0)
    row[end] = where(wanted, entry, row[end])
