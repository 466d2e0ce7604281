"""What a metric is: a component that watches each step of a trial, and gives columns of `trials` and `curves`."""

import math
import re
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, get_args

from fastrl.agents.base import Agent
from fastrl.agents.interface import Abilities
from fastrl.arrays import Integers
from fastrl.envs.base import Env
from fastrl.envs.models import Model, is_solved
from fastrl.envs.observations import STATE
from fastrl.errors import StudyError
from fastrl.lanes import Lanes
from fastrl.lanes.components import Component, Hooks, check_functions
from fastrl.lanes.memory import Link
from fastrl.schema import Spec, brief

Better = Literal["lower", "higher", "nearer zero"]


class Column(NamedTuple):
    name: str
    better: Better
    function: str = "value"  # the metric's, which gives it
    in_trials: bool = True
    in_curves: bool = True
    dtype: type = float  # in `trials`
    bounds: tuple[float, float] = (-math.inf, math.inf)


@dataclass(frozen=True)
class Criterion:
    """When a trial counts as converged."""

    metric: Literal["policy_loss", "q_error"] = "policy_loss"
    within: float = 0.0


class Scope(NamedTuple):
    """All that a metric's columns and inputs may depend on."""

    env: Env
    agent: Abilities
    span_ends: Integers  # of `discounted_return`
    criterion: Criterion
    requested: frozenset[str]  # the built-in metrics that the study's `record` names

    @property
    def model(self) -> Model:
        return self.env.model

    @property
    def has_states(self) -> bool:
        return self.env.observation is STATE

    @property
    def is_solved(self) -> bool:
        """Whether the true value of each action is known."""
        return is_solved(self.env.model)


def in_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


class Metric(Spec, Component, verified=True):
    """Declare `better`, and define these static functions. The column's name is the class's, in snake case.

    - `step(me, s, a, r, s2, done)`, if there is one, follows each step of the agent's learning.
    - `value(me)` gives the number, at each checkpoint and at the end.
    - `start(me)`, if there is one, prepares a trial.

    They may read `me.agent` and `me.env`, but change neither.
    """

    better: ClassVar[Better]
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)  # of its values. Intervals allow for a trial at each.
    # Whether its inputs differ between problems. For a class that is not verified, that is assumed.
    reads_model: ClassVar[bool] = False

    agent, env = Link[Agent]("agent"), Link[object]("declared_env")
    states, actions = Link[int]("env", "states"), Link[int]("env", "actions")
    episode, episode_ends = Link[Lanes]("episode"), Link[Lanes]("env", "episode_ends")

    _role = "metric"
    _watches_agent: ClassVar[bool] = False  # whether `step` reads it, as is assumed of a class that is not verified
    _arrays_per_lane = True
    _real = "float64"  # so that a long sum keeps its digits, whatever the trial's precision

    @property
    def name(self) -> str:
        return self.label or in_snake_case(self.kind_name())

    def columns(self) -> list[Column]:
        """All that it can give."""
        return [Column(self.name, self.better, bounds=self.bounds)]

    def applies(self, scope: Scope) -> bool:
        return True

    def columns_in(self, scope: Scope) -> list[Column]:
        """Those that it gives there. The others are null."""
        return self.columns()

    def inputs(self, scope: Scope) -> dict[str, object]:
        """What `me` holds besides memory: the parameters, unless a subclass derives others from them."""
        return self.values()

    def _cost_in_steps(self, scope: Scope, checkpoints: int) -> float:
        """Roughly how many plain steps its values cost in a whole trial. It only sizes the tasks."""
        return 0

    def check_declarations(self) -> None:
        if getattr(self, "better", None) not in get_args(Better):
            raise StudyError(
                f'{type(self).__name__} must say which values win: better = "lower", "higher" or "nearer zero"'
            )
        match self.bounds:
            case (int() | float() as low, int() | float() as high) if low < high:
                return
        raise StudyError(f"{type(self).__name__}.bounds must be (lowest, highest), not {brief(self.bounds)}")

    def runnable(self) -> None:
        check_functions(type(self), {"value": "the metric's number"})

    @classmethod
    def _hooks(cls) -> Hooks:
        """`tick` follows `step` once the clock has moved on. `open_window` is called as the final window starts, and
        `checkpoint` before the columns are read.
        """
        return {
            "start": (),
            "step": ("s", "a", "r", "s2", "done"),
            "value": (),
            "tick": (),
            "open_window": (),
            "checkpoint": ("is_last",),
        }
