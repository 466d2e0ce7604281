"""DQN's two stabilisers on a table: learning from replayed transitions, and bootstrapping from a lagging copy of Q."""

from functools import lru_cache

from fastrl.agents.replay import ReplayMemory
from fastrl.agents.tabular.base import Tabular
from fastrl.lanes import Lanes
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.memory import Counter, Input, Link, Rows, Table
from fastrl.lanes.parts import Part, part


class TargetTable(Component, verified=True):
    """A copy of Q that is renewed every so many steps. Only each state's maximum is ever read, or kept."""

    every, states = Input[int](), Link[int]("env", "states")
    v = Table("states")
    # Where few of the states can change between copies, those are listed and the rest are left alone.
    lists_changes = Input[bool]()
    changed, change_count = Table("most_changes", dtype=int), Counter()

    @compiled
    def copy(me, q: Rows) -> None:
        for s in range(me.states):
            me.v[s] = q[s].max()

    @compiled
    def note_change(me, s: Lanes) -> None:
        if me.lists_changes:
            me.changed[me.change_count] = s
            me.change_count += 1

    @compiled
    def renew(me, q: Rows) -> None:
        if me.lists_changes:
            for k in range(me.change_count):
                s = me.changed[k]
                me.v[s] = q[s].max()
            me.change_count = 0
        else:
            me.copy(q)


@lru_cache(maxsize=1024)
def target_table(every: int, batch: int, states: int) -> Part:
    is_few = every * batch < states
    return part(TargetTable, {"every": every, "lists_changes": is_few, "most_changes": every * batch if is_few else 1})


class Stabilised(Tabular, verified=True):
    """One that is off is None, and adds nothing to the kernel."""

    replay_memory, target_table = Input[ReplayMemory | None](), Input[TargetTable | None]()


def learn_with_stabilisers(me: Stabilised, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
    target = bootstrap(me, r, s2, done)
    if me.replay_memory is None:
        update(me, s, a, target)
    else:
        me.replay_memory.store(s, a, r, s2, done)
        for k in range(me.replay_memory.batch_size()):
            s, a, r, s2, done = me.replay_memory.recall(k)
            update(me, s, a, bootstrap(me, r, s2, done))
    if me.target_table is not None and me.t % me.target_table.every == 0:
        me.target_table.renew(me.q)
    return target


def bootstrap(me: Stabilised, r: Lanes, s2: Lanes, done: Lanes) -> Lanes:
    return me.target(r, done, me.q[s2].max() if me.target_table is None else me.target_table.v[s2])


def update(me: Stabilised, s: Lanes, a: Lanes, target: Lanes) -> None:
    me.update(s, a, target)
    if me.target_table is not None:
        me.target_table.note_change(s)
