"""A problem with states that is written as code."""

import math
from typing import TYPE_CHECKING

from fastrl.envs.base import MdpEnv
from fastrl.envs.dynamics import EpisodicDynamics, episode_inputs
from fastrl.envs.limits import MAX_ARMS, MAX_STATES
from fastrl.envs.models import Simulation
from fastrl.envs.returned import state_from, transition_from
from fastrl.envs.simulated import SimulatedEnv
from fastrl.lanes import Lanes, Value
from fastrl.lanes.components import Hooks, check_functions, compiled
from fastrl.lanes.layout import Alias
from fastrl.lanes.masking import only_where
from fastrl.lanes.memory import Input, Link
from fastrl.lanes.parts import Part, part


class Simulator(SimulatedEnv, MdpEnv, verified=True):
    """Define `sizes(self)`, which gives the numbers of states and actions, and these static functions:

    - `reset(me)` begins an episode, and returns its first state.
    - `step(me, a)` returns the next state, the reward, and whether the episode is done.
    - `start(me)`, if there is one, prepares a trial.
    """

    episode = Link[Lanes]("episode")

    _sizes_are = "the numbers of states and actions"

    def build(self) -> Simulation:
        states, actions = self._read_sizes(MAX_STATES, MAX_ARMS)
        return Simulation(states, actions, self.gamma, self.limit or None, self._read_range())

    def runnable(self) -> None:
        check_functions(
            type(self), {"reset": "an episode's first state", "step": "the next state, the reward and done"}
        )

    def dynamics(self) -> Part:
        assert isinstance(self.model, Simulation)
        return part(Episodes, episode_inputs(self.model) | {"simulator": self._part(limit=Alias(("env", "limit")))})

    @classmethod
    def _hooks(cls) -> Hooks:
        return {"start": (), "reset": (), "step": ("a",)}

    if TYPE_CHECKING:

        def reset(me) -> Value: ...
        def step(me, a: Lanes) -> tuple[Value, Value, Value]: ...


class Episodes(EpisodicDynamics[None], verified=True):
    simulator = Input[Simulator]()

    @compiled
    def start(me) -> None:
        me.simulator.start()
        me.episode_ends = True

    @compiled
    def observe(me) -> tuple[Lanes, None]:
        """An episode begins only now, so that the metrics have seen the env as its last step left it."""
        only_where(me.episode_ends, me.begin_episode)
        return me.state, None

    @compiled
    def begin_episode(me) -> None:
        me.state = state_from(me.simulator.reset, me.simulator.reset())

    @compiled
    def respond(me, s: Value, a: Lanes, noise: None) -> tuple[Lanes, Lanes, Lanes]:
        s2, r, done = transition_from(me.simulator.step, me.simulator.step(a))
        me.state, me.episode_ends = s2, me.ends(done)
        return r, s2, done

    @compiled
    def true_value(me, s: int, a: int) -> float:
        return math.nan
