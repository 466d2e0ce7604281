"""Policy iteration that knows its own rounding error, state by state, and so can tell a tie from a tiny gap.

On a small problem the cost is all in NumPy's calls, which is why `count_nonzero` stands for the slower `any` and `all`.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from fastrl.envs.models import Floats, Integers
from fastrl.envs.solver.backup import Backup
from fastrl.envs.solver.evaluation import Evaluation

_ROUGH_ROUNDS = 12
_CLEAR_GAIN = 1e-9  # as a share of a value


class Optimum(NamedTuple):
    policy: Integers
    v: Floats
    q: Floats
    gap: Floats


def optimise(backup: Backup, policy: Integers | None = None, vet: Callable[[Integers], None] | None = None) -> Optimum:
    """At γ = 1, `policy` must end from every state, and `vet` sees each improvement before it is evaluated."""
    # Sweeps of value iteration carry news across the graph: about one evaluation's worth, and more each round.
    sweeps = 2 + int(backup.shape[1] ** 0.5)
    evaluation = _guess(backup, sweeps) if policy is None else Evaluation(backup, policy)
    for rounds in count():
        v, advantage, noise, tolerance = evaluation.refined()
        if not np.count_nonzero(advantage > tolerance):
            break
        advantage = _beyond(tolerance, advantage)
        policy = _switched(backup, evaluation.policy, advantage)
        if vet:
            vet(policy)  # and no looking ahead, which could prefer a loop that ties with its own way out
        else:
            policy = _switched(backup, policy, _look_ahead(backup, advantage, sweeps << min(rounds // 2, 7)))
        evaluation = Evaluation(backup, policy)
    if np.count_nonzero(advantage > noise):
        # Gains too small to switch for can add up along a path, and make a tie look like a gap.
        gain = _look_ahead(backup, _beyond(noise, advantage), 2 * sweeps, settle=False).max(axis=0)
        advantage += backup.ahead(gain) - gain
        v, tolerance = v + gain, np.maximum(tolerance, tolerance.take(backup.greedy(advantage)))
    q, gap = np.minimum(backup.sweep(v), v), -advantage
    optimal = gap <= tolerance
    np.putmask(gap, optimal, 0.0)
    np.putmask(q, optimal, v)  # repeated for each action
    return Optimum(evaluation.policy, v, q, gap)


def _guess(backup: Backup, sweeps: int) -> Evaluation:
    """A policy to start from. On a small problem it is seldom wrong, after some rounds that ignore rounding."""
    if not backup.is_dense:
        return Evaluation(backup, backup.greedy(_look_ahead(backup, backup.reward, 4 + 2 * sweeps)))
    q, first_sweeps = backup.reward, max(sweeps, backup.shape[1] // 5)  # an inverse costs about as many
    for rounds in range(_ROUGH_ROUNDS):
        for _ in range(3 if rounds else first_sweeps):
            q = backup.sweep(np.maximum.reduce(q))
        evaluation = Evaluation(backup, backup.greedy(q))
        q = backup.sweep(v := evaluation.v)
        if not np.count_nonzero(q > v + _CLEAR_GAIN * np.abs(v)):
            break
    return evaluation


def _beyond(rounding: Floats, advantage: Floats) -> Floats:
    """The advantages, less any gain that may be no more than rounding."""
    return np.where(advantage > rounding, advantage, np.minimum(advantage, 0))


def _switched(backup: Backup, policy: Integers, q: Floats) -> Integers:
    """The greedy policy that keeps this one's action wherever that ties."""
    greedy = backup.greedy(q)
    return np.where(q.take(greedy) > q.take(policy), greedy, policy)


def _look_ahead(backup: Backup, reward: Floats, sweeps: int, settle: bool = True) -> Floats:
    """Q after value iteration from 0, cut short with `settle` once doubling the sweeps changes no greedy action."""
    q, greedy, check = reward, b"", 4
    for sweep in range(1, sweeps + 1):
        q = backup.ahead(np.maximum.reduce(q))
        q += reward
        if sweep == check and settle:
            before, greedy, check = greedy, q.argmax(axis=0).tobytes(), 2 * check
            if before == greedy:
                break
    return q
