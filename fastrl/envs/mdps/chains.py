"""Classic problems that are not grids."""

from typing import Annotated

import numpy as np

from fastrl.envs.base import MdpEnv, Reward, Spread
from fastrl.envs.limits import MAX_ARMS, MAX_STATES
from fastrl.envs.mdps.outcomes import assemble, joined, outcomes
from fastrl.schema import Bounds, Probability
from fastrl.solver.mdp import Mdp

LEFT, RIGHT = 0, 1


class MaximizationBias(MdpEnv):
    """Sutton and Barto's Example 6.7: from A, right ends with 0, and left leads to B's noisy, losing actions."""

    kind = "maximization_bias"

    gamma: Probability = 1.0
    actions: Annotated[int, Bounds(1, MAX_ARMS, whole=True)] = 10
    mean: Reward = -0.1
    sd: Spread = 1.0

    def build(self) -> Mdp:
        a, b, end = range(3)
        listed = joined(
            outcomes(a, LEFT, b),
            outcomes(a, RIGHT, end, done=True),
            outcomes(b, 2 + np.arange(self.actions), end, reward=self.mean, reward_sd=self.sd, done=True),
        )
        actions = ("left", "right", *(f"b{number}" for number in range(self.actions)))
        return assemble(self, listed, ("A", "B", "end"), actions, start=(1, 0, 0))


class RiverSwim(MdpEnv):
    """Strehl and Littman's river (2008): 5 for resting at its mouth, 10,000 for holding on at its source."""

    kind = "river_swim"

    gamma: Probability = 0.95
    states: Annotated[int, Bounds(3, MAX_STATES, whole=True)] = 6

    def build(self) -> Mdp:
        state = np.arange(self.states)
        middle, source = state[1:-1, None], self.states - 1
        listed = joined(
            outcomes(state, LEFT, np.maximum(state - 1, 0), reward=5 * (state == 0)),
            outcomes(0, RIGHT, [0, 1], [0.7, 0.3]),
            outcomes(middle, RIGHT, middle + np.array([-1, 0, 1]), [0.1, 0.6, 0.3]),
            outcomes(source, RIGHT, [source - 1, source], [0.7, 0.3], reward=[0, 10_000]),
        )
        return assemble(self, listed, range(self.states), ("left", "right"), start=np.isin(state, (1, 2)))
