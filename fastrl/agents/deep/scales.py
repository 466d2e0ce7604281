"""What follows from the size of a problem's numbers: a network's precision, and the error that counts as divergence."""

import math
from functools import lru_cache

import numpy as np

from fastrl.agents.deep.features import Features
from fastrl.agents.precision import network_precision
from fastrl.envs.models import WithStates
from fastrl.schema import Formula
from fastrl.solver import solve
from fastrl.solver.mdp import Mdp

_SIGMAS = 5  # how far a normal draw is taken to reach


def precision(model: WithStates, features: Features, alpha: float | Formula) -> str:
    return network_precision(alpha, _largest_reward(model), float(np.abs(features.amounts).max(initial=0)))


@lru_cache(maxsize=64)
def ceiling(model: WithStates, features: Features) -> float:
    """Twice a bound on any discounted return, with the network's first outputs counted as if they were rewards.

    No table's error could reach it, since each update of a table averages values within that bound.
    """
    if not isinstance(model, Mdp):
        return math.inf
    states = np.arange(model.states).repeat(np.diff(features.first))
    first_output_sd = math.sqrt(np.bincount(states, features.amounts**2, 1).max() / features.count)
    scale = _largest_reward(model) + _SIGMAS * first_output_sd or 1.0
    if model.gamma < 1:
        return 2 * scale / (1 - model.gamma)
    # Undiscounted returns have no bound, so take Q* and a detour through every state.
    solution = solve(model)
    return 2 * (scale * model.states + float(np.nanmax(np.abs(solution.q[solution.reachable]))))


@lru_cache(maxsize=64)
def _largest_reward(model: WithStates) -> float:
    return float((np.abs(model.reward) + _SIGMAS * model.reward_sd).max()) if isinstance(model, Mdp) else math.inf
