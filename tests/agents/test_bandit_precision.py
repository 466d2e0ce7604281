"""Wherever a bandit agent runs in float32, it has the results that float64 gives."""

import math

import pytest

from fastrl import Study, agents, envs
from fastrl.agents import precision
from tests.reference.problems import COINS

METRICS = ("regret", "final_optimal", "q_error", "q_bias", "policy_loss", "converged")
# Near the envelope's edge: values 60 times the noise, and gaps a thousandth of the values.
CROWDED = {"kind": "bandit", "means": [59.8, 59.87, 59.94, 60.0]}
CASES = [
    (COINS, {"kind": "ucb", "c": 0}),
    (COINS, {"kind": "moss"}),
    (COINS, {"kind": "kl_ucb", "c": 3}),
    (COINS, {"kind": "thompson"}),
    (COINS, {"kind": "exp3", "epsilon": 0.002}),
    (CROWDED, {"kind": "ucb_tuned", "reward_range": [53.5, 60.5]}),
    (CROWDED, {"kind": "gradient", "alpha": 0.01}),
    (CROWDED, {"kind": "discounted_ucb", "discount": 0.999}),
]


@pytest.mark.parametrize(("env", "agent"), CASES, ids=[agent["kind"] for _, agent in CASES])
def test_float32_agrees_with_float64(env, agent, monkeypatch):
    def run(expected):
        study = Study.from_dict({"env": env, "agent": agent, "steps": 20_000, "trials": 128})
        assert study.settings[0].precision == expected
        return study.run().trials.select(METRICS).cast(float)

    single = run("float32")
    monkeypatch.setattr(precision, "_agent_fits", lambda *_: False)
    for difference in single - run("float64"):
        if difference.count():
            error = difference.std() / math.sqrt(len(difference))
            assert abs(difference.mean()) <= 4 * error + 1e-5 * (1 + abs(single[difference.name].mean()))


@pytest.mark.parametrize(
    ("env", "agent"),
    [
        (envs.Bandit(), agents.DiscountedUCB(c=0)),
        (envs.Bandit(arms=100), agents.DiscountedUCB(discount=0.5)),
        (envs.Bandit(), agents.DiscountedUCB(discount=0.9999)),
        (envs.Bandit(rewards="bernoulli"), agents.DiscountedUCB()),
        (envs.Bandit(), agents.KLUCB(reward_range=[2, 2.001])),
        (envs.Bandit(means=[59.8, 60]), agents.UCBTuned(reward_range=[58, 61])),
        (envs.Bandit(), agents.Gradient(alpha=1e-6)),
    ],
)
def test_what_float32_would_change_runs_in_float64(env, agent):
    assert Study(env=env, agent=agent, steps=100_000, trials=1).settings[0].precision == "float64"
