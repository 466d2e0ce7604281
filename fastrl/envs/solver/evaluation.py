"""A policy's values, refined to their last digit, with a bound on the rounding that is left in each state."""

import numpy as np

from fastrl.envs.models import Floats, Integers
from fastrl.envs.solver.backup import EPSILON, Backup
from fastrl.envs.solver.linear import inverse
from fastrl.errors import StudyError

_UNDERFLOW = 1e-305  # smaller numbers have lost digits
_SECOND_ORDER = 1e-10  # rounding in the correction to a value, as a share of that value's last digit
_REFINEMENTS = 8


class Evaluation:
    """Making one gives rough values `v`."""

    def __init__(self, backup: Backup, policy: Integers) -> None:
        self.backup, self.policy = backup, policy
        try:
            self._solve = inverse(backup.moves, policy)
        except np.linalg.LinAlgError:
            raise self._too_long() from None
        self.v = self._solve(backup.reward.take(policy))

    def refined(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The values, each pair's advantage over the policy, and the rounding in that from one step and from all."""
        backup, policy, solve, v = self.backup, self.policy, self._solve, self.v
        for corrections in range(1, _REFINEMENTS):
            advantage, noise = backup.advantage(v)
            last_digit = EPSILON * np.abs(v)
            noise += _SECOND_ORDER * last_digit + _UNDERFLOW
            own_noise = noise.take(policy)
            error, rough = solve(own_noise), v
            for _ in range(corrections):
                correction = solve(advantage.take(policy))
                v = v + correction
                advantage += backup.ahead(correction) - correction
            # The policy's advantage over itself should now be 0, and a large correction is rounded on its own scale.
            left = np.abs(advantage.take(policy)) + EPSILON * np.abs(v - rough)
            if np.count_nonzero((left <= own_noise + 64 * EPSILON * error) & (error > 0.0)) == len(v):
                advantage.put(policy, 0.0)
                return v, advantage, noise, noise + backup.ahead(error) + (error + last_digit)
        raise self._too_long()

    def _too_long(self) -> StudyError:
        gamma = self.backup.gamma
        return StudyError(f"at gamma = {gamma!r}, rewards add up over too many steps for float64; lower gamma")
