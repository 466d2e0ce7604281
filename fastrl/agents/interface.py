"""How the loop and the metrics use an agent: its inputs as a part, and checked calls of its functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

from fastrl.agents.base import Agent
from fastrl.agents.schedules import schedule_part
from fastrl.envs.models import Model
from fastrl.errors import StudyError
from fastrl.lanes import Lanes, Row, Value
from fastrl.lanes.components import per_class
from fastrl.lanes.effects import JOINT_DRAW, noting
from fastrl.lanes.faults import STRAY_ACTION
from fastrl.lanes.frames import Method, as_lanes, cursor_of, has, kept_below
from fastrl.lanes.memory import Table
from fastrl.lanes.parts import Part, Shared, lane_inputs, part
from fastrl.lanes.rows import Leading
from fastrl.lanes.symbolic import KernelError, Place, primitive
from fastrl.lanes.values import lift
from fastrl.schema import Formula, schedules_of


class Abilities(NamedTuple):
    """What decides how an agent can be measured."""

    has_estimates: bool
    has_policy: bool
    learns_locally: bool
    ceiling: float
    cls: type[Agent]

    @property
    def has_plain_table(self) -> bool:
        """Whether its estimates are just a table `q` of the usual type and layout."""
        return getattr(self.cls, "q", None) == Table("states", "actions") and not hasattr(self.cls, "estimates")


def abilities(agent: Agent, model: Model) -> Abilities:
    cls = agent.variant(model)
    return Abilities(*_has_values(cls), agent._learns_locally() and cls is type(agent), agent.ceiling(model), cls)


@per_class
def _has_values(cls: type[Agent]) -> tuple[bool, bool]:
    has_estimates = hasattr(cls, "q") or hasattr(cls, "estimates")
    return has_estimates, has_estimates or hasattr(cls, "preferences")


def agent_part(agent: Agent, model: Model, inputs: dict[str, object], most_steps: int) -> Part:
    """`inputs` is the agent's own on this model."""
    cls, inputs = agent.variant(model), inputs | {"_ragged": model.is_ragged}
    for name, schedule in schedules_of(agent).items():
        if inputs.get(name) is not None:
            inputs[name] = schedule_part(cls, schedule, cast("float | Formula", inputs[name]), agent.vars)
    for name in cls.lookbacks:
        if name in inputs:
            inputs[name] = min(cast(int, inputs[name]), most_steps)
    if (gamma := getattr(model, "gamma", None)) is not None:
        if "gamma" in inputs:
            raise StudyError(f"{cls.__name__} cannot have its own 'gamma', because me.gamma is the env's; rename it")
        inputs["gamma"] = float(gamma) if "gamma" in lane_inputs(cls) else Shared(float(gamma))
    return part(cls, inputs)


@primitive
def act(agent: Agent, s: object) -> Lanes:
    """The action as integer lanes. In checked code, one that the state lacks is reported and replaced."""
    method, a = _call(agent, "act", s=s)
    if not isinstance(a, Lanes) or a.is_float:
        reason = "act must return the action as a whole number, as in `return row.argmax(me.random.bits())`"
        raise KernelError(reason, Place.of(method.function))
    if agent._checked:
        a = kept_below(agent, STRAY_ACTION, a, agent._choices[cast(Lanes, s)] if agent._ragged else agent.actions)
    return as_lanes(agent, a, "int32")


@primitive
def learn(agent: Agent, s: object, a: Lanes, r: Lanes, s2: object, done: Value) -> Lanes | None:
    """Gives the target, if the agent says what it was."""
    if not has(agent, "learn"):
        return None
    method, target = _call(agent, "learn", s=s, a=a, r=r, s2=s2, done=done)
    if not isinstance(target, Lanes | None):
        reason = "learn changes `me` in place. It returns nothing, or one number for the `target` column of a trace"
        raise KernelError(reason, Place.of(method.function))
    return target


@primitive
def estimates(agent: Agent, s: Value) -> Row:
    """Or else the preferences, for an agent that has only those."""
    return _row(agent, "estimates" if has(agent, "estimates") else "preferences", s)


@primitive
def preferences(agent: Agent, s: Value) -> Row:
    return _row(agent, "preferences", s)


@primitive
def greedy(preferences: Row) -> Row:
    """Which actions are greedy. NaN ties with everything, so some action always is."""
    return ~(preferences < preferences.max())


def _call(agent: Agent, name: str, **arguments: object) -> tuple[Method, object]:
    for_acting, for_learning = agent._observation
    method = getattr(agent, name)
    return method, method(*(arguments[key] for key in (for_learning if name == "learn" else for_acting)))


@contextmanager
def _copy_for(agent: Agent, s: Value) -> Iterator[None]:
    """Look at another segment's copy for a moment. A row that is made meanwhile keeps to that copy."""
    if not agent._has_copies:
        yield
        return
    segment = cursor_of(agent).view(("agent", "_segment"))
    latest, segment[()] = segment[()], s
    yield
    segment[()] = latest


def _row(agent: Agent, name: str, s: Value) -> Row:
    with noting() as effects, _copy_for(agent, s):
        method, row = _call(agent, name, s=s)
    name, place = method.function.__name__, Place.of(method.function)
    if JOINT_DRAW in effects:
        raise KernelError(f"{name} is called whenever a trial is measured, so it must not draw; do that in act", place)
    if not isinstance(row, Row) or row.rank != 1 or not row.could_have(agent.actions):
        raise KernelError(f"{name} must return a row, with an entry for each action, such as me.q or me.q[s]", place)
    # A row from a Table("actions") does not know how many actions this state has.
    return Leading(row, lift(agent._choices[s])) if agent._ragged and row.length is None else row
