"""A seed keeps its trials. `seeds.json` has what each study earned in the release that it first ran in.

An entry may change only if the changelog names the fault that changed it.
"""

import json
from pathlib import Path

import pytest

from tests.reference.problems import STEPS
from tests.reference.roster import PAIRS, measured, unusual
from tests.reference.test_bandit_envs import BANDITS

GREEDY = {"kind": "epsilon_greedy", "epsilon": 0.3, "alpha": 0.4}
STUDIES = {f"{kind} on {name}": unusual(kind, name) for kind, name in PAIRS}
STUDIES |= {name: {"env": {"kind": "bandit"} | env, "agent": GREEDY} | STEPS for name, env in BANDITS.items()}


def earned(name):
    return measured(STUDIES[name] | {"trials": 1000})["reward"][:10].sum()


@pytest.mark.parametrize("name", STUDIES)
def test_a_seed_earns_what_it_always_has(name):
    kept = json.loads(Path(__file__).with_name("seeds.json").read_bytes())
    assert earned(name) == pytest.approx(kept[name], rel=1e-6)  # float32 sums may be taken in another order
