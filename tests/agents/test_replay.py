"""`replay`, `batch` and `target_every` on tabular Q-learning."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from fastrl import Study, StudyError, agents
from tests.reference import environments, mdp_agents
from tests.reference.agreement import disagreements
from tests.reference.problems import EPISODES, RAGGED
from tests.reference.replaying import Replaying, follow
from tests.reference.simulation import build

RULES = {"alpha": "2 / (n + 2)^0.7", "q0": 1.5, "epsilon": 0.4}
REPLAYING = {
    "env": RAGGED,
    "agent": {"kind": "q_learning", "replay": 12, "batch": 3, "target_every": 7} | RULES,
    "record": ["policy_changes"],
} | EPISODES


def measured(keys, threads=1, **setting):
    trials = Study.from_dict(keys).run(threads=threads).trials.filter(True, **setting)
    return trials.select("trial", *trials.columns[trials.columns.index("status") :])


# With 6 states, the first target is renewed state by state and the others whole.
@pytest.mark.parametrize(("batch", "target_every"), [(2, 2), (3, 7), (500, 1)])
def test_each_update_matches_the_reference(batch, target_every):
    options = RULES | {"batch": batch, "target_every": target_every}
    trace = Study.from_dict({"env": RAGGED, "agent": {"kind": "q_learning"} | options, "steps": 100, "trials": 1})
    trace = trace.trace(0, 0)
    reference = Replaying(build(environments.KINDS, RAGGED, 1, None), 100, None, **options)
    assert np.allclose(trace.select("q_before", "q_after"), list(follow(reference, trace)), rtol=0, atol=1e-12)


def test_replay_agrees_with_the_reference(monkeypatch):
    monkeypatch.setitem(mdp_agents.KINDS, "q_learning", Replaying)
    assert not disagreements(REPLAYING)


def test_replay_has_the_same_bits_however_it_is_run(monkeypatch):
    alone = measured(REPLAYING | {"trials": 300})
    grid = REPLAYING | {"agent": REPLAYING["agent"] | {"replay": [5, 12], "epsilon": [0.2, 0.4]}, "trials": 77}
    assert_frame_equal(measured(grid, threads=3, replay=12, epsilon=0.4), alone[:77], check_exact=True)
    monkeypatch.setenv("FASTRL_WIDTH", "2")
    assert_frame_equal(measured(REPLAYING | {"trials": 300}), alone, check_exact=True)


def test_options_that_change_nothing_give_the_bits_of_plain_q_learning():
    plain = REPLAYING | {"agent": {"kind": "q_learning"} | RULES, "trials": 300}
    expected = measured(plain)
    # The second replays only the latest transition, against a target that is always up to date.
    for options in ({"replay": 0, "batch": 1, "target_every": 0}, {"replay": 1, "batch": 1, "target_every": 1}):
        assert_frame_equal(measured(plain | {"agent": plain["agent"] | options}), expected, check_exact=True)


@pytest.mark.parametrize("kind", ["q_learning", "dqn"])
@pytest.mark.parametrize(("key", "value"), [("replay", -1), ("replay", True), ("batch", 0), ("target_every", 2.5)])
def test_a_bad_option_is_refused_by_name(kind, key, value):
    with pytest.raises(StudyError, match=f"{key} must be a whole number"):
        agents.KINDS[kind](**{key: value})


def test_no_other_agent_takes_these_options():
    assert {kind for kind, cls in agents.KINDS.items() if "replay" in cls.parameters()} == {"q_learning", "dqn"}
