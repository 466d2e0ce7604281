"""What the tabular agents share: the table, and how they explore it."""

from fastrl.agents.base import MdpAgent
from fastrl.agents.initial import InitialValues, initial_values
from fastrl.agents.policies import epsilon_greedy, softmax
from fastrl.envs.models import WithStates
from fastrl.errors import StudyError
from fastrl.lanes import Lanes, Row, where
from fastrl.lanes.components import compiled
from fastrl.lanes.memory import Table
from fastrl.schema import Exploration, StepSize, Temperature


class Dithering(MdpAgent, verified=True):
    """Explores ε-greedily or by softmax."""

    epsilon: Exploration | None = 0.1
    temperature: Temperature | None = None

    def __init__(self, /, **given: object) -> None:
        super().__init__(**given)
        if self.temperature is not None and "epsilon" not in given:
            self.__dict__["epsilon"] = None

    def check(self) -> None:
        if (self.epsilon is None) == (self.temperature is None):
            raise StudyError(f"{self.name} explores by epsilon or by temperature; give just one of them")

    @compiled
    def exploration(me) -> Exploration:
        """The parameter that it explores by."""
        if me.temperature is None:
            return me.epsilon
        return me.temperature

    @compiled
    def choose(me, q: Row, exploration: Lanes, bits: Lanes) -> Lanes:
        if me.temperature is None:
            return epsilon_greedy(q, exploration, bits)
        return softmax(q, exploration, bits)


class Tabular(Dithering, verified=True):
    """A table of action values, explored ε-greedily or by softmax."""

    alpha: StepSize = 0.1
    q0: InitialValues = 0.0

    per_lane = ("gamma",)

    q = Table("states", "actions")

    def inputs(self, model: WithStates) -> dict[str, object]:
        return self.values() | {"q0": initial_values(self.q0, model)}

    @compiled
    def start(me) -> None:
        me.q = me.q0

    @compiled
    def act(me, s: Lanes) -> Lanes:
        return me.choose(me.estimates(s), me.exploration()(s), me.random.bits())

    @compiled
    def target(me, r: Lanes, done: Lanes, future: Lanes) -> Lanes:
        return where(done, r, r + me.gamma * future)

    @compiled
    def update(me, s: Lanes, a: Lanes, target: Lanes) -> Lanes:
        """Q(s, a) += α (target - Q(s, a))"""
        q = me.q[s, a]
        me.q[s, a] = q + me.alpha(s, a) * (target - q)
        return target
