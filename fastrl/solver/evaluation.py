"""A policy's values, refined to their last digit, with a bound on the rounding that is left in each state."""

from contextlib import suppress

import numpy as np

from fastrl.arrays import Floats, Integers
from fastrl.errors import StudyError
from fastrl.solver.backup import EPSILON, Backup

_UNDERFLOW = 1e-305  # smaller numbers have lost digits
_SECOND_ORDER = 1e-10  # rounding in the correction to a value, as a share of that value's last digit
_REFINEMENTS = 8


def evaluate(backup: Backup, policy: Integers) -> tuple[Floats, ...]:
    """The values, each pair's advantage over the policy, and the rounding in that from one step and from all."""
    with suppress(ZeroDivisionError):
        solve = backup.moves.solver(policy)
        v = solve(backup.reward.take(policy))
        found: tuple[Floats, ...] = ()
        is_rough = np.ones(len(v), np.bool_)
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
            advantage.put(policy, 0.0)
            latest = v, advantage, noise, noise + backup.ahead(error) + (error + last_digit)
            found = tuple(np.where(is_rough, *pair) for pair in zip(latest, found, strict=True)) if found else latest
            is_rough &= backup.anywhere(~((left <= own_noise + 64 * EPSILON * error) & (error > 0.0)))
            if not is_rough.any():
                return found
    raise StudyError(f"at gamma = {backup.gamma!r}, rewards add up over too many steps for float64; lower gamma")
