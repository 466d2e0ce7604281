"""Every reward distribution, and every way that means move, agrees with the reference."""

import pytest

from tests.reference.agreement import disagreements
from tests.reference.problems import COINS, NOISY_ARMS, STEPS

OBSERVED = [[0.1, 2.3, -0.7], [0.93, 1.17], [-3.1, 0.45, 0.52, 4.4, 1.9], [0.61]]
EMPIRICAL = {
    "kind": "empirical_bandit",
    "rows": [{"arm": arm, "reward": reward} for arm, rewards in enumerate(OBSERVED) for reward in rewards],
}
BANDITS = {
    "bootstrap": EMPIRICAL,
    "observed": EMPIRICAL | {"bootstrap": False},
    "uniform": NOISY_ARMS | {"rewards": "uniform"},
    "student_t": NOISY_ARMS | {"rewards": "student_t", "df": 5.5},
    "exponential": {"rewards": "exponential", "means": [0.5, 1, 1.5, 3]},
    "poisson": {"rewards": "poisson", "means": [0.2, 3, 40, 42]},
    "switch": NOISY_ARMS | {"switch_every": 20},
    "everything moving": NOISY_ARMS | {"drift": 0.2, "reversion": 0.1, "switch_every": 7},
    "drifting coins": COINS | {"drift": 0.05},
}


@pytest.mark.parametrize("name", BANDITS)
def test_bandit_agrees_with_the_reference(name):
    agent = {"kind": "epsilon_greedy", "epsilon": 0.3, "alpha": 0.4}
    assert not disagreements({"env": {"kind": "bandit"} | BANDITS[name], "agent": agent} | STEPS)
