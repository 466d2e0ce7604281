"""Random MDPs."""

from typing import Annotated

import numpy as np

from fastrl.arrays import Floats, Integers
from fastrl.envs.base import MdpEnv, Reward
from fastrl.envs.limits import MAX_OUTCOMES, MAX_STATES, at_most
from fastrl.envs.mdps.outcomes import assemble, outcomes
from fastrl.errors import StudyError
from fastrl.schema import Bounds, Count, Nested, Whole
from fastrl.solver.mdp import Mdp


class Garnet(MdpEnv):
    """A random MDP that never ends. Each action has `branching` distinct next states and one fixed reward."""

    kind = "garnet"

    states: Annotated[int, Bounds(1, MAX_STATES, whole=True)] = 30
    actions: Count = 4
    branching: Count | None = None
    reward_range: Annotated[tuple[Reward, Reward], Nested(1)] = (0.0, 1.0)
    instance: Whole = 0

    def check(self) -> None:
        if self._branching() > self.states:
            raise StudyError(f"branching is {self.branching}, but there are only {self.states} states; lower it")
        if self.reward_range[0] > self.reward_range[1]:
            raise StudyError(f"reward_range must be [low, high], not {list(self.reward_range)}")
        at_most(self.states * self.actions * self._branching(), MAX_OUTCOMES, "outcomes (states × actions × branching)")

    def implied(self) -> dict[str, object]:
        return {"branching": self._branching()}

    def build(self) -> Mdp:
        pairs, branching = self.states * self.actions, self._branching()
        # NumPy promises to keep a bit generator's raw stream, but not what its distributions make of it.
        bits = np.random.PCG64(self.instance).random_raw((pairs, 2 * branching))
        uniform = (bits >> np.uint64(11)) * 2.0**-53
        targets = _distinct(uniform[:, :branching], self.states)
        probability, cuts = np.ones((pairs, branching)), np.sort(uniform[:, branching:-1])
        probability[:, :-1] = cuts
        probability[:, 1:] -= cuts
        low, high = self.reward_range
        state, action = np.divmod(np.arange(pairs)[:, None], self.actions)
        listed = outcomes(state, action, targets, probability, low + (high - low) * uniform[:, -1:])
        return assemble(self, listed, range(self.states), range(self.actions), start=np.ones(self.states))

    def _branching(self) -> int:
        return self.branching or min(3, self.states)


def _distinct(uniform: Floats, states: int) -> Integers:
    """For each row, as many different states as it has columns, by Floyd's sampling without replacement."""
    chosen = np.empty(uniform.shape, np.int64)
    for column, highest in enumerate(range(states - uniform.shape[1], states)):
        drawn = (uniform[:, column] * (highest + 1)).astype(np.int64)
        chosen[:, column] = np.where((chosen[:, :column] == drawn[:, None]).any(axis=1), highest, drawn)
    return chosen
