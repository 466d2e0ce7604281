"""Batches, delays and segments. `python -m tests.reference` runs every agent under each; these cover each mechanism."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import fastrl
from fastrl import Study, StudyError, agents, envs
from fastrl.agents import BanditAgent, Table, Variable
from fastrl.kernel.batches import batch_of
from fastrl.lanes import integer, real, where
from fastrl.results.finding import finding
from tests.reference.agreement import disagreements
from tests.reference.bandit_problems import FIXED, LINEAR, ROUTED, SEGMENTS
from tests.reference.problems import STEPS
from tests.reference.roster import measured

REWARDS = [[[0.1, 2.3, -0.7], [0.9, 1.2]], [[3.1, 0.4], [0.5, 4.4, 1.9, 0.6, -1.0, 0.2]]]
ROWS = [
    {"segment": s, "arm": a, "reward": r} for s, arms in enumerate(REWARDS) for a, seen in enumerate(arms) for r in seen
]
CASES = {
    "ucb": (ROUTED["batch and delay"], {}),
    "explore_then_commit": (ROUTED["random delay"], {"m": 3}),
    "sliding_window_ucb": (ROUTED["segments at random delays"], {"window": 9}),
    "epsilon_greedy": ({"kind": "empirical_bandit", "rows": ROWS}, {"epsilon": "2 / t"}),
    "lin_ucb": (LINEAR | FIXED, {}),
}


def study_of(kind):
    env, parameters = CASES[kind]
    return {"env": env, "agent": {"kind": kind} | parameters} | STEPS


@pytest.mark.parametrize("kind", CASES)
def test_it_agrees_with_the_reference(kind):
    assert not disagreements(study_of(kind), 4096, 1000)


def test_a_trial_has_the_same_bits_among_other_neighbours():
    keys = study_of("sliding_window_ucb")
    grid = keys | {"env": keys["env"] | {"sd": [0.3, keys["env"]["sd"]]}, "trials": 333}
    assert_frame_equal(measured(grid, 1, threads=2), measured(keys | {"trials": 1000})[:333], check_exact=True)


def test_the_defaults_compile_to_the_plain_loop():
    program = batch_of(Study(envs.Bandit(batch=1, delay=0), agents.UCB(), steps=10, trials=1), 0).program
    assert not {"feedback", "copies"} & program.root.entries.keys()


@pytest.mark.parametrize("delay", [100, {"exponential": 100}])
def test_memory_does_not_grow_with_steps(delay):
    study = Study(envs.LinearBandit(batch=50, delay=delay), agents.LinUCB(), steps=[10**4, 10**9], trials=1)
    short, long = (batch_of(study, setting).program.layout(16).arena_bytes() for setting in (0, 1))
    assert short == long


def test_too_many_waiting_rewards_are_refused():
    with pytest.raises(StudyError, match="batch and delay could keep 1,000,000,000 rewards waiting"):
        Study(envs.Bandit(batch=10**9), agents.UCB(), steps=10**9, trials=1).run()


def test_an_index_agent_spreads_its_first_batch_evenly_over_unheard_arms():
    """It is the same kernel as in CASES."""
    env = ROUTED["batch and delay"] | {"batch": 10**9}
    trials = Study.from_dict(study_of("ucb") | {"env": env, "trials": 1000}).run().trials
    assert trials["optimal"].mean() == pytest.approx(1 / 4, abs=5 * np.sqrt(3 / 16 / 160 / 1000))
    assert trials["optimal"].std() == pytest.approx(np.sqrt(3 / 16 / 160), rel=5 / np.sqrt(2 * 1000))


class Clerk(BanditAgent):
    """Counts what does not add up in what it is told. Each of the env's rewards is its arm's number."""

    per_pull = ("stamp",)

    stamp, told, faults, waited, q = Variable(int), Variable(int), Variable(int), Variable(), Table("actions")
    steps = Variable(int)

    @staticmethod
    def act(me):
        me.steps += 1
        me.faults += me.steps != me.t
        me.stamp = me.steps
        if me.t % 2 == 0:
            return 0 * me.steps
        return 0 * me.steps + 1

    @staticmethod
    def learn(me, a, r):
        me.told += 1
        me.faults += integer(me.told != me.t) + integer(a != me.stamp % 2) + integer(r != a)
        me.waited += (real(me.steps - me.stamp) - me.waited) / me.told
        me.q[a] = where(me.faults > 0, 99, r)


def clerked(env, steps):
    record = ["agent.faults", "agent.told", "agent.waited"]
    trials = Study(env, Clerk(), steps=steps, trials=200, record=record).run().trials
    assert trials["agent_faults"].max() == 0
    return trials


@pytest.mark.parametrize(
    ("batch", "delay", "told", "waited"), [(10, 0, 100, 4.5), (1, 7, 98, 7), (10, 10, 90, 14.5), (200, 0, 0, 0)]
)
def test_a_users_agent_is_told_each_reward_once_and_on_time(batch, delay, told, waited):
    trials = clerked(envs.Bandit(means=[0, 1], sd=0, batch=batch, delay=delay), 105)
    assert trials["agent_told"].unique().to_list() == [told]
    assert trials["agent_waited"].to_numpy() == pytest.approx(waited)


def test_random_delays_have_their_mean():
    trials = clerked(envs.Bandit(means=[0, 1], sd=0, delay={"exponential": 2.5}), 20_000)
    waited, pending = trials["agent_waited"], 20_000 - trials["agent_told"]
    for values in waited, pending:
        assert values.mean() == pytest.approx(2.5, abs=5 * values.std() / np.sqrt(200))


def test_each_copy_of_a_users_agent_counts_its_own_steps():
    trials = clerked(envs.SegmentedBandit(means=[[0, 1], [0, 1]], sd=0, batch=3, delay=2), 300)
    assert trials["q_error"].max() == 0
    assert trials["agent_told"].mean() == pytest.approx(298 / 2, abs=5 * np.sqrt(298 / 4 / 200) + 1)


def test_memory_that_later_pulls_would_overwrite_is_refused():
    class Forgetful(BanditAgent):
        arm, q = Variable(int), Table("actions")

        @staticmethod
        def act(me):
            me.arm = me.random.below(me.actions)
            return me.arm

        @staticmethod
        def learn(me, a, r):
            me.q[me.arm] = r

    with pytest.raises(StudyError, match=r'learn reads me.arm, which act sets.* per_pull = \("arm",\)'):
        Study(envs.Bandit(delay=1), Forgetful(), steps=10, trials=1).run()


def test_a_simulator_cannot_have_a_delay_of_its_own():
    with pytest.raises(StudyError, match="cannot have its own 'delay'"):
        type("Late", (envs.BanditSimulator,), {"__annotations__": {"delay": int}, "delay": 3})


def test_segments_are_the_states_of_the_solution():
    solved = fastrl.solve(SEGMENTS)
    assert (solved.q.tolist(), solved.start.tolist()) == (SEGMENTS["means"], SEGMENTS["shares"])
    assert solved.optimal.argmax(axis=1).tolist() == [1, 0]


def test_many_segments_are_each_drawn_by_their_share():
    steps, shares = 100_000, np.random.default_rng(0).dirichlet(np.ones(37))
    env = envs.SegmentedBandit(means=[[0, 1]] * len(shares), shares=shares.tolist(), pooled=True)
    drawn = Study(env=env, agent={"kind": "random"}, steps=steps, trials=1).trace(0, 0)["state"]
    errors = (np.bincount(drawn, minlength=len(shares)) - steps * shares) / np.sqrt(steps * shares * (1 - shares))
    assert abs(errors).max() < 4


def test_the_worst_trial_pulls_the_worst_arm_of_each_segment():
    result = Study.from_dict(study_of("sliding_window_ucb") | {"trials": 100}).run()
    assert result.reaches.at_end("regret", np.array([0])).most == pytest.approx(160 * (0.7 * 0.7 + 0.3 * 1.3))
    assert "the best possible is 1.05" in finding(result, "reward")


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"kind": "bandit", "batch": 0}, "batch must be a whole number from 1"),
        ({"kind": "bandit", "delay": 1.5}, "delay must be a whole number .* exponential = mean"),
        ({"kind": "bandit", "delay": {"exponential": 0}}, "above 0"),
        (SEGMENTS | {"means": [[0, 1], [0]]}, r"its rows have \[2, 1\]"),
        (SEGMENTS | {"shares": [0.5, 0.4]}, "sum to 1, not to 0.9"),
        (SEGMENTS | {"shares": [1]}, "means has 2 segments"),
        (SEGMENTS | {"rewards": "bernoulli"}, "sd has no effect"),
        (LINEAR, "ucb is an agent for bandits, but the env is a linear bandit; try lin_ucb"),
    ],
)
def test_refusals(env, cause):
    with pytest.raises(StudyError, match=cause):
        Study(env=env, agent=agents.UCB(), steps=10, trials=1)


def test_a_pooled_agent_takes_the_segments_differences_for_noise():
    model = envs.SegmentedBandit(means=[[0, 1], [8, 1]], sd=3, pooled=True).model
    assert agents.Thompson().inputs(model)["sd"] == 5
