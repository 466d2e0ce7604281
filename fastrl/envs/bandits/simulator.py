"""A bandit that is written as code."""

import inspect
import math
from types import FunctionType
from typing import TYPE_CHECKING

from fastrl.envs.bandits.base import BanditEnv
from fastrl.envs.bandits.dynamics import KnownMeans, arm_inputs
from fastrl.envs.bandits.rewards import Simulated
from fastrl.envs.limits import MAX_ARMS
from fastrl.envs.models import SimulatedArms
from fastrl.envs.returned import means_from, reward_from
from fastrl.envs.simulated import SimulatedEnv
from fastrl.errors import StudyError
from fastrl.lanes import Lanes, Row, Value, isfinite
from fastrl.lanes.components import Hooks, check_functions, compiled
from fastrl.lanes.faults import STRAY_MEAN
from fastrl.lanes.frames import report
from fastrl.lanes.layout import Field
from fastrl.lanes.memory import Input
from fastrl.lanes.parts import Part, part


class BanditSimulator(BanditEnv, SimulatedEnv, verified=True):
    """Define `sizes(self)`, which gives the number of arms, and these static functions:

    - `step(me, a)` returns the reward.
    - `means(me)`, if there is one, returns the row of each arm's mean reward for the coming step. It gives regret.
      A table of that name serves too.
    - `start(me)`, if there is one, prepares a trial.
    """

    _sizes_are = "the number of arms"

    def __init_subclass__(cls, verified: bool = False) -> None:
        super().__init_subclass__(verified=verified)
        own = () if verified else {*vars(cls), *inspect.get_annotations(cls)}  # a stored run's stand-in may have any
        for name in sorted(set(BanditEnv.parameters()).intersection(own)):
            raise StudyError(f"{cls.__name__} cannot have its own {name!r}, because every bandit has one; rename it")

    def build(self) -> SimulatedArms:
        (arms,) = self._read_sizes(MAX_ARMS)
        return SimulatedArms(
            tuple(range(arms)), Simulated(), reward_range=self._read_range(), has_means=self._has_means()
        )

    def runnable(self) -> None:
        check_functions(type(self), {"step": "the reward"})

    def dynamics(self) -> Part:
        assert isinstance(self.model, SimulatedArms)
        simulator = self._part(batch=None, delay=None)  # which are the loop's business
        return part(Pulls, arm_inputs(self.model) | {"has_means": self._has_means(), "simulator": simulator})

    def _has_means(self) -> bool:
        return isinstance(getattr(type(self), "means", None), FunctionType | Field)  # and not a parameter of that name

    @classmethod
    def _hooks(cls) -> Hooks:
        return {"start": (), "step": ("a",)} | ({"means": ()} if callable(getattr(cls, "means", None)) else {})

    @classmethod
    def _complete(cls, entries: dict[str, object]) -> None:
        if isinstance(table := entries.get("means"), Field) and table.place == "lane" and table.dims != ("actions",):
            raise StudyError(f'regret reads {cls.__name__}.means as a Table("actions"); rename it')

    if TYPE_CHECKING:

        def step(me, a: Lanes) -> Value: ...
        def means(me) -> Row: ...


class Pulls(KnownMeans[None], verified=True):
    simulator, has_means = Input[BanditSimulator](), Input[bool]()

    @compiled
    def start(me) -> None:
        me.simulator.start()

    @compiled
    def observe(me) -> tuple[int, None]:
        if me.has_means:
            me.means = means_from(me.simulator.means)
            me.best = me.means.max()
            report(me, STRAY_MEAN, ~isfinite(me.means.sum()))
        return 0, None

    @compiled
    def respond(me, s: Value, a: Lanes, noise: None) -> tuple[Lanes, int, bool]:
        if me.has_means:
            me.gap = me.best - me.means[a]
        return reward_from(me.simulator.step, me.simulator.step(a)), 0, False

    @compiled
    def true_value(me, s: int, a: int) -> Value:
        return me.means[a] if me.has_means else math.nan
