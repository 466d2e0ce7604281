"""Bandit agents that keep an estimate of each arm's value and act on it (Sutton and Barto, chapter 2)."""

from typing import TYPE_CHECKING

from fastrl.agents.base import BanditAgent
from fastrl.agents.initial import InitialValues, initial_values
from fastrl.agents.policies import epsilon_greedy, softmax
from fastrl.envs.models import Arms
from fastrl.lanes import Lanes
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Table
from fastrl.lanes.tournament import tournament
from fastrl.schema import Exploration, StepSize, Temperature


class ActionValues(BanditAgent, verified=True):
    """A subclass declares `alpha` and `q0`, after the parameter that it explores by."""

    q = Table("actions")

    if TYPE_CHECKING:
        alpha: StepSize
        q0: InitialValues

    def inputs(self, model: Arms) -> dict[str, object]:
        return self.values() | {"q0": initial_values(self.q0, model)}

    @compiled
    def start(me) -> None:
        me.q = me.q0

    @compiled
    def learn(me, a: Lanes, r: Lanes) -> Lanes:
        q = me.q[a]
        me.q[a] = q + me.alpha(a) * (r - q)
        return r


class EpsilonGreedy(ActionValues, verified=True):
    """With probability ε any arm, and otherwise the largest Q. Then Q[a] += α (r − Q[a]), from Q = `q0`.

    `epsilon` and `alpha` may be formulas of the step t and the count n. α = "1/n" makes Q the mean reward.
    """

    kind = "epsilon_greedy"
    _greedy_in = "q"

    epsilon: Exploration = 0.1
    alpha: StepSize = "1/n"
    q0: InitialValues = 0.0

    def inputs(self, model: Arms) -> dict[str, object]:
        return super().inputs(model) | tournament("q", model.actions)

    @compiled
    def act(me) -> Lanes:
        return epsilon_greedy(me.q, me.epsilon(), me.random.bits())


class Softmax(ActionValues, verified=True):
    """Picks in proportion to exp(Q / `temperature`). Then Q[a] += α (r − Q[a]), from Q = `q0`.

    `temperature` and `alpha` may be formulas of the step t and the count n.
    """

    kind = "softmax"

    temperature: Temperature = 1.0
    alpha: StepSize = "1/n"
    q0: InitialValues = 0.0

    @compiled
    def act(me) -> Lanes:
        return softmax(me.q, me.temperature(), me.random.bits())
