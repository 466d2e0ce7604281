"""Rewards that reach a bandit agent late or in batches.

Each pull waits in a *slot* of a ring, with the memory that the agent or the env names in `per_pull`. While the agent
learns from it, that memory is as it was at the pull, and `me.t` counts the rewards that it has been told.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from types import FunctionType
from typing import TYPE_CHECKING, cast

from fastrl.agents.base import Agent
from fastrl.agents.interface import act, learn
from fastrl.envs.bandits.base import Timing
from fastrl.errors import StudyError
from fastrl.kernel.copies import HostedAgent, in_each_lane
from fastrl.lanes import Lanes, Value, anyof, integer, log, minimum, unit, where
from fastrl.lanes.across import branch, fold, pick
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.effects import noting
from fastrl.lanes.frames import Frame, as_lanes, cursor_of, has
from fastrl.lanes.layout import Alias, Field, Group
from fastrl.lanes.masking import one_at_a_time
from fastrl.lanes.memory import Counter, Entries, Input, Link, Random, Table, Variable
from fastrl.lanes.parts import Part, Shared, part
from fastrl.lanes.streams import stream
from fastrl.lanes.symbolic import KernelError, Place, primitive
from fastrl.lanes.tables import TableView
from fastrl.lanes.values import Index, lift

MOST_WAITING = 10**8  # rewards of one trial
_OWNERS = ("agent", "env")
_LEAST_UNIFORM = 2.0**-32


def Ring(dtype: str) -> Entries:
    """An entry for each slot. None is read before it is written, so a trial need not clear them."""
    return cast(Entries, Field(("slots",), dtype, kept=True))


class Feedback(Component, verified=True):
    agent = Link[HostedAgent]("agent")
    batch, slots = Input[int](), Input[int]()

    segments, arms, rewards = Ring("int32"), Ring("int32"), Ring("real")
    newest, since_told = Counter(), Counter()  # a slot, and steps

    if TYPE_CHECKING:

        def send(me) -> None:
            """Settle when the newest reward arrives."""

        def deliver(me) -> None:
            """Tell the agent the rewards that have arrived, in the order of their pulls."""

    @compiled
    def start(me) -> None:
        refuse_forgotten_pulls(me.agent)

    @compiled
    def post(me, s: Value, a: Lanes, r: Lanes) -> None:
        slot = me.newest = me.after(me.newest)
        me.arms[slot], me.rewards[slot] = a, r
        if me.agent._has_copies:
            me.segments[slot] = s
        keep_pull(me, slot)
        me.send()
        me.since_told += 1
        if me.since_told == me.batch:
            me.since_told = 0
            me.deliver()
            if me.agent._has_copies:
                me.agent._segment = s

    @compiled
    def after(me, slot: int) -> int:
        return 0 if slot + 1 == me.slots else slot + 1

    @compiled
    def tell(me, slot: int, a: Lanes) -> None:
        if me.agent._has_copies:
            me.agent._segment = me.segments[slot]
        now = me.agent.t
        me.agent._told += 1
        set_clock(me, me.agent._told)
        me.teach(slot, a)
        set_clock(me, now)

    @compiled
    def teach(me, slot: int, a: Lanes) -> None:
        exchange_pull(me, slot)
        learn(me.agent, 0, a, me.rewards[slot], 0, False)
        exchange_pull(me, slot)


class FixedDelay(Feedback, verified=True):
    """All lanes are told at the same steps, so they learn together."""

    delay = Input[int]()
    delivered, oldest = Counter(), Counter()  # how many, and the slot of the last of them

    @compiled
    def send(me) -> None:
        pass

    @compiled
    def deliver(me) -> None:
        now, slot = me.t, me.oldest
        for told in range(me.delivered + 1, now - me.delay + 1):
            slot = me.after(slot)
            if me.agent._has_copies:
                in_each_lane(me.tell, me.agent._runs_alone, slot, me.arms[slot])
            else:
                set_clock(me, told)
                me.teach(slot, me.arms[slot])
                set_clock(me, now)
        me.delivered, me.oldest = max(now - me.delay, 0), slot


class RandomDelay(Feedback, verified=True):
    """A delay is geometric, which is exponential in whole steps. Lanes differ in what arrives, so each learns alone.

    A timing wheel has a linked list of slots for each coming batch. A list starts at a link of its own, past the slots.
    """

    scale, longest, lists = Input[float](), Input[int](), Input[int]()
    random = Random()

    following, last = Table("links", dtype=int), Table("lists", dtype=int)
    due, reached = Counter(), Variable(int)  # this batch's list, and the latest link of it that was delivered

    @compiled
    def start(me) -> None:
        Feedback.start(me)
        me.last = me.slots + me.last.index

    @compiled
    def send(me) -> None:
        delay = minimum(-me.scale * log(unit(me.random.bits(), "float64")), me.longest)
        due = me.due + integer((me.since_told + delay) / me.batch)
        due = where(due < me.lists, due, due - me.lists)
        me.following[me.last[due]] = me.newest
        me.last[due] = me.newest

    @compiled
    def deliver(me) -> None:
        me.reached = me.slots + me.due
        while anyof(me.reached != me.last[me.due]):
            one_at_a_time(me.reached != me.last[me.due], me.tell_following)
        me.last[me.due] = me.slots + me.due
        me.due = 0 if me.due + 1 == me.lists else me.due + 1

    @compiled
    def tell_following(me) -> None:
        slot = me.reached = pick(me.following[pick(me.reached)])
        me.tell(slot, pick(me.arms[slot]))


def feedback_part(timing: Timing, steps: int) -> Part:
    """No ring outgrows the run."""
    batch = min(timing.batch, steps + 1)
    scale = 1 / math.log1p(1 / timing.delay) if timing.is_random else 0.0
    longest = min(math.ceil(-scale * math.log(_LEAST_UNIFORM)) if timing.is_random else int(timing.delay), steps)
    if (slots := min(batch + longest, steps)) > MOST_WAITING:
        raise StudyError(f"batch and delay could keep {slots:,} rewards waiting; the limit is {MOST_WAITING:,}")
    if not timing.is_random:
        return part(FixedDelay, {"batch": batch, "slots": slots, "delay": longest})
    lists = longest // batch + 2
    sizes = {"batch": batch, "slots": slots, "longest": longest, "lists": lists, "links": slots + lists}
    return part(RandomDelay, sizes | {"scale": Shared(scale)})


def with_delays(agent: Group) -> Group:
    added = {"_is_delayed": True, "_told": Field((), "int32"), "random": stream(also_alone=True)}
    return replace(agent, entries={**agent.entries, **added})


def with_rings(owner: Group, name: str) -> Group:
    """With a ring for each field that it names in `per_pull`."""
    rings: dict[str, object] = {"_slots": Alias(("feedback", "slots"))}
    names = owner.entries.get("per_pull", ())
    for key in names if isinstance(names, tuple) else [""]:
        field = owner.entries.get(key)
        if not isinstance(field, Field) or field.place != "lane" or field.is_input:
            raise StudyError(f'{name}.per_pull must be a tuple that names its memory, as in ("chance",), not {names!r}')
        dims = field.dims[1:] if field.copy_in_view else field.dims
        rings[f"_ring_of_{key}"] = Field(("_slots", *dims), field.dtype, kept=True, interleaved=True)
    return replace(owner, entries={**owner.entries, **rings})


def _per_pull(me: object, slot: Value) -> Iterator[tuple[TableView, TableView]]:
    """Each such field, with its place in the slot."""
    cursor = cursor_of(me)
    for owner in _OWNERS:
        for name in cast(tuple[str, ...], cursor.layout.entries.get((owner, "per_pull"), ())):
            ring = cursor.view((owner, f"_ring_of_{name}"))
            yield cursor.view((owner, name)), replace(ring, indices=(lift(slot),))


@primitive
def keep_pull(me: object, slot: Value) -> None:
    for field, kept in _per_pull(me, slot):
        kept[()] = field[()]


@primitive
def exchange_pull(me: object, slot: Value) -> None:
    for field, kept in _per_pull(me, slot):
        _exchange(field, kept)


def _exchange(x: TableView, y: TableView) -> None:
    if x.rank:
        size = cast(Index, x.cursor.read((*x.path[:-1], dim))) if isinstance(dim := x.field.dims[-x.rank], str) else dim
        fold(0, size, lambda _, k: _exchange(*(replace(each, indices=(*each.indices, k)) for each in (x, y))), None)
    else:
        x[()], y[()] = y[()], x[()]


@primitive
def set_clock(me: Feedback, t: Value) -> None:
    """The agent's `t`, which is the loop's own unless it has copies."""
    cursor = cursor_of(me)
    cursor.view(cursor.layout.resolve(("agent", "t")))[()] = t if me.agent._has_copies else pick(t)


@primitive
def refuse_forgotten_pulls(agent: Agent) -> None:
    """If only `act` sets something that a user's `learn` reads, later pulls have changed it by then."""
    if not agent._checked or not has(agent, "learn") or agent._declares_per_pull:
        return
    frame = cast(Frame, agent)
    alone = cast(Agent, type(frame)(replace(frame._cursor, is_alone=agent._runs_alone), frame._path))
    a, r = as_lanes(agent, 0, "int32"), as_lanes(agent, 0, "real")
    stale = _changed_by(lambda: act(alone, 0)) - _changed_by(lambda: learn(alone, 0, a, r, 0, False))
    entries = frame._cursor.layout.group(frame._path).entries
    function = cast(FunctionType, entries["learn"])
    for name in sorted(stale.intersection(_names_in(function, entries)).difference(agent.per_pull)):
        if isinstance(entries[name], Field):
            raise KernelError(
                f"learn reads me.{name}, which act sets. Under batch or delay, other pulls come in between. Declare "
                f'per_pull = ("{name}",) in the class for its value at the reward\'s pull, or () for its latest',
                Place.of(function),
            )


def _changed_by(call: Callable[[], object]) -> set[str]:
    """The names of the agent's entries. The call is compiled, but never runs."""
    with noting() as effects:
        branch(lift(False), lambda: (call(), None)[1], lambda: None)
    return {path[1] for path in effects if isinstance(path, tuple)}


def _names_in(function: FunctionType, entries: Mapping[str, object]) -> set[str]:
    """Those that a user's function has, or the class's other functions that it calls."""
    functions, names = [function], set[str]()
    for each in functions:
        found = set(each.__code__.co_names if Place.of(each).is_users else ()) - names
        functions += [entry for name in found if isinstance(entry := entries.get(name), FunctionType)]
        names |= found
    return names
