"""A small study for each agent. Most share their CPU kernel with other tests; the rest bring in more kinds of env."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fastrl import Study, agents, envs
from fastrl.agents import BanditAgent, Probability, Table, Variable
from fastrl.envs.observations import NOTHING
from fastrl.lanes import where
from tests.components.own import Switches, Walk
from tests.reference.problems import COINS, RAGGED


class WinStay(BanditAgent):
    """A user's own agent. With `reach` above 1 it indexes past the end of its table."""

    stay: Probability = 0.9
    reach: int = 1

    q = Table("actions")
    arm = Variable(int)

    @staticmethod
    def act(me):
        return me.arm

    @staticmethod
    def learn(me, a, r):
        me.q[a * me.reach] += 0.1 * (r - me.q[a])
        me.arm = where((r > 0) & (me.random.uniform() < me.stay), a, me.random.below(me.actions))


TESTBED = envs.Bandit(arms=10)
_SPECIAL = {
    "epsilon_greedy": (TESTBED, {"epsilon": [0, 0.1, 0.3], "alpha": 0.1}, {}),
    "softmax": (envs.Bandit(arms=3, drift=0.05, switch_every=7), {"alpha": "1 / n^0.8"}, {}),
    "ucb": (envs.Bandit(arms=40), {}, {}),
    "gradient": (envs.Bandit(means=[3, 30], rewards="poisson"), {}, {"record": ["policy_changes"]}),
    "random": (envs.Bandit(arms=3, rewards="student_t"), {}, {}),
    **dict.fromkeys(
        ("lin_ucb", "lin_thompson", "lin_epsilon_greedy"),
        (envs.LinearBandit(arms=3, features=2, batch=3, delay=2), {}, {"steps": 30}),
    ),
    "successive_rejects": (
        envs.SegmentedBandit(means=[[0, 1, 2], [2, 1, 0]], delay={"exponential": 2}),
        {},
        {"steps": 40},
    ),
    "q_learning": (envs.FrozenLake(size=4), {"alpha": [0.1, 0.5]}, {"record": ["policy_loss", "policy_changes"]}),
    "double_q": (RAGGED, {}, {"steps": None, "episodes": 30}),
    "sarsa": (RAGGED, {}, {"steps": None, "episodes": 30, "max_steps": 100}),
    "expected_sarsa": (envs.Garnet(states=150, actions=35, branching=4, gamma=0.3), {}, {}),
    "own env": (Walk(limit=[7, 9]), {}, {"record": [Switches, "env.episodes"], "keep_curves": 40}),
    "several problems": (envs.Garnet(states=5, instance=[0, 1], gamma=[0.5, 0.9]), {}, {}),
    "either method": (envs.Garnet(states=150, branching=2, gamma=0.9999), {}, {}),
    "long ragged rows": (envs.Gambler(goal=70), {}, {}),
    "steady rise": (envs.Garnet(states=11), {"m": 2}, {}),
    "many segments": (envs.SegmentedBandit(means=[[0, 1], [1, 0]] * 20), {}, {}),
}
KINDS = dict.fromkeys(_SPECIAL, agents.QLearning) | agents.KINDS
KINDS |= {"own": WinStay, "steady rise": agents.RMax, "many segments": agents.UCB}
# Each of these adds little to what some other case compiles, or, as psrl does, takes long to assemble.
_LONG = {"lin_thompson", "lin_epsilon_greedy", "uniform_rotation", "top_two_thompson", "many segments", "steady rise"}
_LONG |= {"sarsa_lambda", "dyna_q", "differential_q", "ucb_q", "r_max", "either method", "long ragged rows"}
_LONG |= {"psrl", "sarsa", "dyna_q_plus"}
MARKED_KINDS = [pytest.param(kind, marks=[pytest.mark.long] * (kind in _LONG)) for kind in KINDS]


def study(kind, **keys):
    """75 trials a setting, so that some warps hold one setting, some two, and the last has padding."""
    cls = KINDS[kind]
    env, parameters, own_keys = _SPECIAL.get(kind, (COINS if NOTHING in cls.observes else RAGGED, {}, {}))
    defaults = {"steps": 150, "trials": 75, "checkpoints": 3, "seed": 2**40 + 1}
    return Study(env=env, agent=cls(**parameters), **defaults | own_keys | keys)


def assert_same(ours, theirs):
    """The trials have the same bits, and the curves agree to rounding."""
    assert_frame_equal(ours.trials, theirs.trials, check_exact=True)
    for name in ours.trials.select(pl.col(pl.Float64)).columns:
        assert np.array_equal(
            *(np.signbit(result.trials[name].fill_null(0).to_numpy()) for result in (ours, theirs))
        ), name
    if ours.study.measures.keep_curves:
        assert_frame_equal(ours.trial_curves, theirs.trial_curves, check_exact=True)
    assert_frame_equal(ours.curves, theirs.curves, rel_tol=1e-9, abs_tol=1e-12)
