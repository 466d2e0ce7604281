"""A copy of a bandit agent for each segment.

Each of the agent's fields gains a hidden first index, which is the lane's segment. A copy counts its own steps, so
`me.t` differs by lane. A user's code may steer an `if` by it, so code of theirs that reads it runs a lane at a time.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from fastrl.agents.base import Agent
from fastrl.agents.interface import act, learn
from fastrl.lanes import Lanes, Value, integer, maximum
from fastrl.lanes.across import pick
from fastrl.lanes.binding import Binding
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.frames import Frame, Method, as_lanes
from fastrl.lanes.layout import Alias, Field, Group
from fastrl.lanes.masking import one_at_a_time
from fastrl.lanes.memory import Entries, Link, Variable
from fastrl.lanes.streams import Generator, JointStream, stream
from fastrl.lanes.symbolic import primitive
from fastrl.lanes.values import lift

_CLOCKS = ("t", "horizon")


class HostedAgent(Agent, verified=True):
    """An agent with the fields that `with_copies` and `with_delays` add, for the type checker."""

    t = horizon = _segment = _told = Variable(int)  # type: ignore[assignment]


class Copies(Component, verified=True):
    agent, horizon = Link[HostedAgent]("agent"), Link[int]("horizon")
    segments, shares = Link[int]("env", "states"), Link[Entries]("env", "shares")
    action = Variable(int)

    @compiled
    def start(me) -> None:
        for s in range(me.segments):
            me.agent._segment = s
            me.agent.horizon = maximum(integer(as_lanes(me, me.shares[s], "float64") * me.horizon + 0.5), 1)
            in_each_lane(me.agent.start, me.agent._runs_alone)

    @compiled
    def act(me, s: Value) -> Lanes:
        me.agent._segment = s
        me.agent.t += 1
        in_each_lane(me.choose, me.agent._runs_alone)
        return me.action

    @compiled
    def learn(me, a: Lanes, r: Lanes) -> None:
        in_each_lane(me.tell, me.agent._runs_alone, a, r)

    @compiled
    def choose(me) -> None:
        me.action = act(me.agent, 0)

    @compiled
    def tell(me, a: Lanes, r: Lanes) -> None:
        learn(me.agent, 0, a, r, 0, False)


@primitive
def in_each_lane(function: Callable[..., None], is_alone: bool, *arguments: Value) -> None:
    """`function` is a component's."""
    if is_alone:
        one_at_a_time(as_lanes(cast(Method, function).frame, True, "bool"), function, arguments)
    else:
        function(*arguments)


class _OwnClocks(Frame):
    """In a lane that runs alone they are single numbers, as they are without segments."""

    def __getattr__(self, name: str) -> object:
        value = super().__getattr__(name)
        return pick(lift(value)) if name in _CLOCKS and self._cursor.is_alone else value


def with_copies(agent: Group, binding: Binding) -> Group:
    code = binding.code.get(binding.names.get(("agent",), ""), ())
    runs_alone = any(name in each.co_names for each in code for name in _CLOCKS)
    own = _copied(Group({**agent.entries, **dict.fromkeys(_CLOCKS, Field((), "int32"))}))
    added = {"_has_copies": True, "_runs_alone": runs_alone, "_segment": Field((), "int32")}
    return Group({**own.entries, **added, "random": stream(also_alone=True)}, _OwnClocks)


def _copied(group: Group) -> Group:
    entries: dict[str, object] = {"_copies": Alias(("env", "states"))}
    for name, entry in group.entries.items():
        if isinstance(entry, Field) and entry.place == "lane" and not entry.is_input:
            # Cold, since a GPU keeps a field in its registers only as a whole.
            entry = replace(entry, dims=("_copies", *entry.dims), copy_in_view=("agent", "_segment"), is_cold=True)
        elif isinstance(entry, Group) and not issubclass(entry.frame or Frame, Generator | JointStream):
            entry = _copied(entry)
        elif isinstance(entry, Alias) and entry.path == ("t",):
            entry = Alias(("agent", "t"))
        entries[name] = entry
    return replace(group, entries=entries)
