"""What the exploring agents take from an env, what they refuse, and what they reach. Their rules are in reference/."""

import math
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

from fastrl import Study, StudyError, agents, envs, solve
from fastrl.agents.scale import episode_bound, scale_of
from fastrl.results.finding import finding
from tests.envs.helpers import table

DEEP_SEA = Path(__file__).parents[2] / "experiments" / "deep_sea.toml"


@pytest.mark.parametrize(
    ("env", "scale", "most_value"),
    [
        (envs.FrozenLake(), (0, 1, 1, math.sqrt(2) / 3), 1),
        (envs.CliffWalking(), (-1, -1, 1, 0), -1),
        (envs.RiverSwim(), (3000, -math.inf, 3000, 10_000 * math.sqrt(0.21)), 60_000),
        (envs.BlockingMaze(), (0, 1, 1, 0), 1),
        (table((0, 0, 0, 1, 1000), (0, 1, 0, 1, 1002), (1, 0, 0, 1, 9999), start=0), (1002, -math.inf, 2, 0), 100_200),
        (table((0, 0, 0, 1, 0, True), start=0), (-math.inf, 0, 1, 0), 0),
    ],
    ids=["lake", "cliff", "river", "stages", "shifted", "nothing"],
)
def test_the_scale_comes_from_the_reachable_rewards(env, scale, most_value):
    found = scale_of(env.model)
    assert found == pytest.approx(scale)
    assert found.most_value(env.model.gamma, math.inf if env.model.gamma < 1 else 1000) == pytest.approx(most_value)


def test_episodes_have_a_bound_only_if_no_state_can_recur():
    problems = envs.DeepSea(size=7), envs.MaximizationBias(), envs.Gridworld(limit=9), envs.Gambler()
    assert [episode_bound(env.model) for env in problems] == [7, 2, math.inf, math.inf]


class Unscaled(envs.Simulator):
    def sizes(self):
        return 20_000, 4


@pytest.mark.parametrize("kind", ["ucb_q", "r_max", "ucbvi", "psrl", "dyna_q_plus"])
def test_an_env_that_gives_no_scale_is_refused(kind):
    with pytest.raises(StudyError, match=f"{kind} needs the scale of the rewards.*give it"):
        Study(env=Unscaled(), agent={"kind": kind}, steps=10, trials=1)


@pytest.mark.parametrize("cls", [agents.RMax, agents.UCBVI, agents.PSRL])
def test_a_model_that_would_not_fit_is_refused_with_its_size(cls):
    with pytest.raises(StudyError, match=r"20,000 states and 4 actions would take 24\.6 GB"):
        Study(env=Unscaled(), agent=cls(reward_range=[0, 1]), steps=10, trials=1)


@pytest.mark.parametrize(
    ("agent", "env"), [(agents.RMax(m=3), envs.AccessControl()), (agents.PSRL(), envs.Garnet(states=11, limit=100))]
)
def test_skipping_the_sweeps_of_a_steady_rise_changes_only_last_digits(agent, env, monkeypatch):
    def trials():
        return Study(env=env, agent=agent, steps=600, trials=8).run().trials

    skipping = trials()
    monkeypatch.setattr(type(agent), "_can_be_steady", False)
    sweeping = trials()
    assert skipping["regret"].equals(sweeping["regret"]) and not skipping["q_error"].equals(sweeping["q_error"])
    assert_frame_equal(skipping, sweeping, rel_tol=1e-9, abs_tol=0)


def test_psrl_finds_a_treasure_that_chance_would_take_a_million_episodes_to():
    study = Study.from_file(DEEP_SEA).replace(env=envs.DeepSea(size=20), agent=agents.PSRL(), episodes=1000, trials=4)
    assert study.run().trials["final_episode_return"].min() > 0.5


def test_differential_q_learns_the_gain_and_reward_regret_is_held_against_it():
    env, steps = envs.AccessControl(), 500_000
    agent = agents.DifferentialQ(epsilon=0.1, alpha="min(0.1, 30 / n^0.8)", eta=0.1)
    result = Study(env=env, agent=agent, steps=steps, trials=64, record=["agent.reward_rate"]).run()
    trials, gain = result.trials, solve(env).gain
    assert trials["agent_reward_rate"].mean() == pytest.approx(gain, abs=5 * trials["agent_reward_rate"].std() / 8)
    assert trials["reward_regret"].to_numpy() == pytest.approx(steps * (gain - trials["reward"].to_numpy()))
    assert trials["q_error"].null_count() == 64
    (row,) = result.best("reward_regret").iter_rows(named=True)
    assert 0 < row["low"] < row["mean"] < row["high"] < steps * gain / 4  # it allows for one trial that earns 0
    assert "where the best possible in the long run is 2.748" in finding(result, "final_reward")
    assert "where the best possible is" in finding(result, "reward_regret")


def test_a_planner_keeps_to_masks_while_the_lanes_beside_it_idle(monkeypatch):
    """A Python-stepped lane with no trial never ends its episode, and so outlives its plan."""
    monkeypatch.setenv("FASTRL_WIDTH", "4")
    taxi = envs.Gymnasium(id="Taxi-v4", stepped=True, action_mask=True, limit=5)
    study = Study(env=taxi, agent=agents.RMax(m=1, reward_range=[-1, 20]), steps=300, trials=1)
    assert study.run(threads=1).trials["worst_reward"].to_list() == [-1]  # a masked action pays -10
