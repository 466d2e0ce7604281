"""A parameter that may be a formula, as kernel code sees it: `me.alpha(s, a)` or `me.epsilon(s)`."""

import operator
from collections.abc import Callable, Mapping, MutableMapping
from typing import TYPE_CHECKING

from fastrl.agents.base import Agent
from fastrl.lanes import Lanes, Value, clip, exp, log, maximum, minimum, real, sqrt, where
from fastrl.lanes.abandon import OVERFLOW
from fastrl.lanes.components import Component, per_class
from fastrl.lanes.effects import checked_component, note
from fastrl.lanes.faults import NOT_A_NUMBER
from fastrl.lanes.frames import Frame, report
from fastrl.lanes.layout import Alias, Field
from fastrl.lanes.memory import Link
from fastrl.lanes.overflow import Checked
from fastrl.lanes.parts import Fixed, Form, Part, part
from fastrl.lanes.symbolic import KernelError
from fastrl.schema import Formula, Schedule, Shape, evaluate

_ON_LANES: dict[str, Callable[..., Lanes]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "neg": operator.neg,
    "min": lambda x, y: minimum(x, y) + _nan_in(x),
    "max": lambda x, y: maximum(x, y) + _nan_in(x),
    "sqrt": sqrt,
    "log": log,
    "exp": exp,
}


def _nan_in(x: Lanes) -> Lanes:
    """NaN where x is, else 0: `minimum` and `maximum` would hide it."""
    return where(x == x, 0.0, x)


class Rate(Frame):
    advice = "this parameter may be a formula, so call it: me.alpha(s, a) or me.epsilon(s); me.alpha(a) on a bandit"
    advice_on_repeats = "each call counts toward its formula's n, so call it once: alpha = me.alpha(a)"

    if TYPE_CHECKING:
        t: Lanes
        episode: Lanes
        counts: MutableMapping[tuple[Value, ...], Lanes]
        dims: tuple[str | int, ...]
        shape: Shape
        constant_count: int
        low: float
        high: float
        counted: bool
        is_formula: bool
        on_bandit: bool

    def __call__(self, *entry: Value) -> Lanes:
        """The value for one more visit to this state, or update of this entry. With no entry, `n` is `t`."""
        n = self._next_count(entry, self.t)
        if entry and self.counted:
            self.counts[entry] = n
            note((*self._path, "counts"))
        return self.at(n)

    def peek(self, *entry: Value) -> Lanes:
        """The value that the next step would get there. Nothing is counted."""
        return self._clipped(self._formula(self._next_count(entry, self.t + 1), self.t + 1))

    def at(self, n: Value) -> Lanes:
        """The value at a count that the agent keeps itself."""
        value = self._formula(n, self.t)
        if self.is_formula:
            report(self, NOT_A_NUMBER, value != value)
        return self._clipped(value)

    def _next_count(self, entry: tuple[Value, ...], t: Lanes) -> Lanes:
        if len(entry) not in (len(self.dims), 0 if self.on_bandit else None):
            raise KernelError(f"{self._path[-1]} takes one argument for each of: {', '.join(map(str, self.dims))}")
        if not (entry and self.counted):
            return t
        # A verified bandit agent counts once a step, and steps are limited. Planning and replay count many times.
        is_safe = self.on_bandit and not checked_component()
        return self.counts[entry] + 1 if is_safe else Checked(operator.add).of_values(self.counts[entry], 1, OVERFLOW)

    def _formula(self, n: Value, t: Lanes) -> Lanes:
        constants: dict[str | int, Lanes] = {
            index: getattr(self, f"constant{index}") for index in range(self.constant_count)
        }
        return evaluate(self.shape, {"t": real(t), "episode": real(self.episode), "n": real(n), **constants}, _ON_LANES)

    def _clipped(self, value: Lanes) -> Lanes:
        return clip(value, self.low, self.high) if self.is_formula else value

    def _misused(self, other: object) -> None:
        raise KernelError(self.advice)

    __add__ = __sub__ = __mul__ = __truediv__ = __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __pow__ = _misused
    __lt__ = __le__ = __gt__ = __ge__ = _misused


class _Scheduled(Component, verified=True):
    episode = Link[Lanes]("episode")

    _frame = Rate


def schedule_part(cls: type[Agent], schedule: Schedule, value: float | Formula, variables: Mapping[str, float]) -> Part:
    """Only the formula's shape is compiled, so its constants may differ by lane."""
    if not isinstance(value, Formula):
        return Part(_form(cls, schedule, 0, 1, False), (value,), ())
    shape, constants = value.bind(variables)
    return Part(_form(cls, schedule, shape, len(constants), "n" in value.names), constants, ())


@per_class
def _form(cls: type[Agent], schedule: Schedule, shape: Shape, constants: int, uses_count: bool) -> Form:
    on_bandit = not cls.observes[0].for_acting
    dims = cls.entries if schedule.counts == "updates" else () if on_bandit else ("states",)
    inputs = {
        **{name: Alias(("agent", name)) for name in dims if isinstance(name, str)},
        **{f"constant{index}": 0.0 for index in range(constants)},
        **({"counts": Field(dims, "int32")} if uses_count and dims else {}),
        "counted": uses_count and bool(dims),
        "constant_count": Fixed(constants),
        "shape": Fixed(0) if shape == 0 else shape,
        "is_formula": shape != 0,
        "low": Fixed(float(schedule.low)),
        "high": Fixed(float(schedule.high)),
        "dims": dims,
        "on_bandit": on_bandit,
    }
    return part(_Scheduled, inputs).form
