"""The exact solver beside QuantEcon's DiscreteDP, each from its own finished model to the optimal values.

QuantEcon runs policy iteration, its default and its only exact method here, on sparse arrays.
"""

import numpy as np
import pytest

from bench.cases import FIELD
from fastrl import envs
from fastrl.solver import solve

CASES = {
    "solve_taxi": envs.Gymnasium(id="Taxi-v4"),
    "solve_garnet_1000": envs.Garnet(states=1000, actions=20),
    "solve_grid_100": envs.Gridworld(map=FIELD["map"]),
}


def discrete_dp_arguments(mdp):
    """Its rows must sum to 1, so every outcome that is done leads to one more state, which absorbs."""
    from scipy.sparse import csr_array

    states, actions = mdp.states + 1, mdp.actions
    pair = np.append(
        np.arange(len(mdp.first) - 1).repeat(np.diff(mdp.first)), mdp.states * actions + np.arange(actions)
    )
    target = np.append(np.where(mdp.done, mdp.states, mdp.next_state), [mdp.states] * actions)
    probability = np.append(mdp.probability, np.ones(actions))
    rewards = np.bincount(pair, probability * np.append(mdp.reward, np.zeros(actions)))
    moves = csr_array((probability, (pair, target)), shape=(states * actions, states))
    return rewards, moves, mdp.gamma, *np.divmod(np.arange(states * actions), actions)


@pytest.mark.parametrize("case", CASES)
def test_fastrl(timed, case):
    mdp = CASES[case].model
    timed(case, "fastrl", lambda: solve(mdp), ceiling=1, rounds=3)


@pytest.mark.parametrize("case", CASES)
def test_quantecon(timed, case):
    markov = pytest.importorskip("quantecon.markov")
    mdp = CASES[case].model
    arguments = discrete_dp_arguments(mdp)
    rounds = 3 if mdp.states <= 1000 else 1
    result = timed(
        case, "quantecon", lambda: markov.DiscreteDP(*arguments).solve(), floor=1, rounds=rounds, warm_up=rounds > 1
    )
    np.testing.assert_allclose(result.v[:-1], CASES[case].solution.v, atol=1e-8)


def test_small_garnets(timed):
    mdps = [envs.Garnet(states=states, instance=k).model for states in (10, 30, 60, 120) for k in range(100, 130)]
    timed("solve_120_garnets", "fastrl", lambda: list(map(solve, mdps)), ceiling=1)


def test_undiscounted_grid(timed):
    mdp = envs.Gridworld(map=FIELD["map"], gamma=1).model
    timed("solve_grid_100_gamma_1", "fastrl", lambda: solve(mdp), ceiling=1, rounds=3)
