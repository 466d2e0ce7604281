"""What each step earned, and what it lost against the best action."""

from fastrl.lanes import Lanes, Value, integer
from fastrl.lanes.components import Component, compiled
from fastrl.lanes.memory import Input, Link, Variable
from fastrl.lanes.parts import part
from fastrl.metrics.averages import Average
from fastrl.metrics.base import Metric, Scope


class Sum(Component, verified=True):
    """In float64. A kernel in float32 first adds up 64 steps in that, which is twice as quick."""

    settled, unsettled = Variable("float64"), Variable()
    real = Link[str]("real")

    @compiled
    def add(me, x: Lanes) -> None:
        if me.real == "float32":
            me.unsettled += x
            if me.t & 63 == 0:
                me.total()
        else:
            me.settled += x

    @compiled
    def total(me) -> Lanes:
        if me.real == "float32":
            me.settled, me.unsettled = me.settled + me.unsettled, 0
        return me.settled


_SUM = part(Sum, {})


class Regret(Metric, verified=True):
    better = "lower"

    gap, gaps = Link[Lanes]("env", "gap"), Input[Sum]()

    def applies(self, scope: Scope) -> bool:
        return scope.is_solved

    def inputs(self, scope: Scope) -> dict[str, object]:
        return {"gaps": _SUM}

    @compiled
    def step(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        me.gaps.add(me.gap)

    @compiled
    def value(me) -> Value:
        return me.gaps.total()

    open_window = value  # a float32 sum is settled at every stop


class Reward(Average, verified=True):
    better = "higher"

    rewards = Input[Sum]()

    def inputs(self, scope: Scope) -> dict[str, object]:
        return {"rewards": _SUM}

    @compiled
    def step(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        me.rewards.add(r)

    @compiled
    def total(me) -> Lanes:
        return me.rewards.total()


class Optimal(Average, verified=True):
    better = "higher"

    gap, optimal_steps = Link[Lanes]("env", "gap"), Variable(int)

    def applies(self, scope: Scope) -> bool:
        return scope.is_solved

    @compiled
    def step(me, s: Lanes, a: Lanes, r: Lanes, s2: Lanes, done: Lanes) -> None:
        me.optimal_steps += integer(me.gap == 0)

    @compiled
    def total(me) -> Lanes:
        return me.optimal_steps
