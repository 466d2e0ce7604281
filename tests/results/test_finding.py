import re

import numpy as np
import pytest

from fastrl import Study, agents, envs, solve
from fastrl.results import finding
from fastrl.results.phrases import share
from tests.results.given import design, given, noise

Q = agents.QLearning


def sweep(means, trials=600, **keys):
    return given(design(len(means), trials, **keys), regret=np.array(means)[:, None] + noise(len(means), trials))


def test_a_clear_winner_inside_the_grid_needs_no_caveat():
    regret = np.array([[20], [10], [30]]) + np.tile([-1, 1], 300) * np.array([[1], [2], [3]])
    assert finding(given(regret=regret)) == (
        "epsilon_greedy (epsilon = 0.5) has the lowest regret of 3 settings: 10.00 (95% interval 9.82 to 10.16), "
        "where the best possible is 0. Every other setting is worse."
    )


def test_an_open_verdict_says_who_was_ahead_and_what_would_settle_it():
    def result(trials):
        regret = [np.full(trials, 10), 10 + np.resize([1, 1, 1, -2.8], trials), np.full(trials, 30)]
        return given(design(3, trials, env={"kind": "bandit", "means": [0, 1]}), regret=regret)

    text = finding(result(100))
    assert "It is tied with epsilon_greedy (epsilon = 0.5); the rest are worse" in text
    needed = re.search(r"ahead in 75% of trials and behind in 25%; if that gap holds, about ([\d,]+) trials", text)
    trials = int(needed[1].replace(",", ""))
    assert "Every other setting is worse" in finding(result(trials * 12 // 40 * 4))
    assert "It is tied" in finding(result(trials * 8 // 40 * 4))


def test_identical_settings_are_level():
    assert "it is level in every trial" in finding(given(regret=np.tile(noise(1, 50), (2, 1))))


@pytest.mark.parametrize(
    ("epsilon", "means", "words"),
    [
        ([0.1, 0.2], [1, 9], "its epsilon is the smallest tried, and a smaller one may do better"),
        ([0.1, 0.2], [9, 1], "its epsilon is the largest tried, and a larger one may do better"),
        ([0, 0.2], [1, 9], None),
        ([0.2, 1], [9, 1], None),
        ([0.3, 0.1, 0.2], [9, 0.99, 1], None),
    ],
)
def test_an_edge_is_flagged_if_the_grid_could_go_on_and_its_last_step_helped(epsilon, means, words):
    text = finding(sweep(means, agent={"kind": "epsilon_greedy", "epsilon": epsilon}))
    assert f"on the grid's edge: {words}" in text if words else "edge" not in text


def test_many_problems_get_a_few_lines():
    study = design(1, 600, steps=list(range(10, 130, 10)))
    lines = finding(given(study, regret=noise(12, 600))).splitlines()
    assert lines[0].startswith("On bandit (steps = 10): epsilon_greedy has a mean regret of")
    assert lines[8:] == ["best() has the winners of the other 4 problems."]


def test_close_values_keep_the_digits_that_tell_them_apart():
    agent = {"kind": "epsilon_greedy", "alpha": [0.9, 0.9999, 0.99999, 1]}
    assert "(alpha = 0.99999)" in finding(sweep([9, 9, 1, 9], agent=agent))


@pytest.mark.parametrize(
    ("env", "agent", "length", "winner", "metric"),
    [
        (
            envs.FrozenLake(),
            Q(epsilon=[0, 0.1, 0.3], alpha=[0.01, 0.1, 1], q0=1),
            {"steps": 5000},
            1,
            "discounted_return",
        ),
        (envs.FrozenLake(gamma=1), Q(epsilon=0.1, q0=[1, 0]), {"steps": 100_000}, 1, "discounted_return"),
        (envs.FrozenLake(size=8), [agents.Random(), Q()], {"episodes": 2000}, 1, "discounted_return"),
        (envs.RiverSwim(), Q(q0=[0, 1e5]), {"steps": 5000}, 1, "reward"),
    ],
)
def test_the_setting_that_earns_most_wins_and_not_the_idler(env, agent, length, winner, metric):
    result = Study(env=env, agent=agent, trials=500, **length).run()
    assert result.best().filter("tied_with_best")["setting", "metric"].rows() == [(winner, metric)]
    assert result.best("regret")["setting"][0] != winner
    assert "learned anything" not in finding(result)


def test_each_problem_of_a_study_is_ranked_by_its_own_metric(tmp_path):
    study = Study(env=envs.RiverSwim(limit=[0, 20]), agent=Q(epsilon=[0.1, 1], alpha=[0.1, 0.5]), steps=500, trials=200)
    metrics = ["reward", "discounted_return"]
    for result in (study.run(), study.tune(out=tmp_path)):
        for table in (
            result.best(),
            result.compare({"epsilon": 1, "alpha": 0.1}),
            result.confirm(),
            result.optimum("alpha"),
        ):
            assert table["metric"].unique(maintain_order=True).to_list() == metrics
        assert result.best()["setting"][4] == result.best("discounted_return")["setting"][4]
        assert all(metric in line for metric, line in zip(metrics, finding(result).splitlines()[1:], strict=False))
    assert "Best by reward or discounted_return" in result.report(tmp_path / "report.html").read_text()


def stated_best(env, metric=None, agent=None, **length):
    result = Study(env=env, agent=agent or Q(), trials=2000, **length).run()
    return float(re.search(r"the best possible is (?:about )?(-?[\d.]*\d)", finding(result, metric))[1])


@pytest.mark.parametrize(
    ("env", "metric", "expected"),
    [
        (envs.FrozenLake(gamma=1), None, 0.744190),  # within its limit of 100 steps
        (envs.FrozenLake(), "final_episode_return", 0.744190),
        (envs.FrozenLake(gamma=1, limit=0), None, 14 / 17),
        (envs.CliffWalking(gamma=0.9), None, -7.458134),
        (envs.CliffWalking(), "episode_steps", 13),
    ],
)
def test_the_best_possible_is_the_known_answer(env, metric, expected):
    assert stated_best(env, metric, episodes=20) == pytest.approx(expected, abs=0.005)


def test_the_best_possible_reward_without_episodes():
    """Long enough for the value iteration to be extrapolated. Near γ = 1, (1 - γ) V* is the gain."""
    gain = 1e-7 * solve(envs.Garnet(gamma=1 - 1e-7)).v[0]
    assert stated_best(envs.Garnet(), steps=20_000) == pytest.approx(gain, abs=0.001)


def test_the_best_possible_reward_of_drawn_arms():
    found = stated_best(envs.Bandit(arms=2), "reward", agents.EpsilonGreedy(), steps=100)
    assert found == pytest.approx(1 / np.sqrt(np.pi), abs=4 * 0.83 / np.sqrt(2000))


@pytest.mark.parametrize(
    ("env", "agent", "learned"),
    [
        (envs.FrozenLake(size=8), Q(alpha=[0.1, 0.5]), False),
        (envs.CliffWalking(), Q(alpha=0), False),
        (envs.RiverSwim(), Q(), False),
        (envs.Bandit(), agents.EpsilonGreedy(alpha=0), False),
        (envs.Bandit(), agents.EpsilonGreedy(epsilon=1), True),  # it earns nothing, but finds the best arm
        (envs.Bandit(means=[1, 1]), agents.EpsilonGreedy(), True),  # there is nothing to learn
        (envs.Gridworld(), Q(alpha=[0, 0.5]), True),
    ],
)
def test_it_says_when_no_setting_learned_anything(env, agent, learned):
    text = finding(Study(env=env, agent=agent, steps=500, trials=500).run())
    assert text.startswith("No setting learned anything") != learned


def test_it_names_the_best_final_policy_if_that_is_another_settings():
    rivals = [agents.Sarsa(alpha=0.5), Q(alpha=0.5)]
    text = finding(Study(env=envs.CliffWalking(), agent=rivals, episodes=200, trials=200).run())
    assert text.startswith("sarsa has the highest discounted_return")
    assert "q_learning ends with the best policy, with a policy_loss of 0" in text


def test_convergence_that_the_limit_makes_hollow_is_not_reported(tmp_path):
    result = Study(env=envs.FrozenLake(size=8, gamma=1), agent=Q(q0=1), steps=200_000, trials=64).run()
    assert result.trials["converged"].mean() > 0.9 and result.trials["final_episode_return"].mean() < 0.5
    page = result.report(tmp_path / "report.html").read_text()
    assert "converged for good" not in page
    assert "ignores the limit of 200 steps" in finding(result)
    assert "converged for good" in finding(result.study.replace(env=envs.FrozenLake(size=8), steps=100).run())


def test_printing_a_result_shows_what_varies_and_the_finding(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    rivals = [agents.EpsilonGreedy(epsilon=[0, 0.1], alpha=[0.1, "1/n"]), agents.UCB()]
    result = Study(env=envs.Bandit(), agent=rivals, steps=100, trials=50).run()
    _, table, closing = str(result).split("\n\n")
    assert table.split()[:9] == ["setting", "agent", "epsilon", "alpha", "mean", "low", "high", "tied", "edge"]
    assert "1/n" in table and closing.split() == finding(result).split()


def test_close_final_policies_get_enough_digits_to_differ():
    result = Study(env=envs.RiverSwim(), agent=Q(epsilon=[0, 1]), steps=10, trials=100).run()
    losses = result.best("policy_loss")["mean"]
    assert f"{losses[0]:.3g}" == f"{losses[1]:.3g}"
    best, winners = re.search(r"policy_loss of ([\d,.]+) against the winner's ([\d,.]*\d)", finding(result)).groups()
    assert float(best.replace(",", "")) < float(winners.replace(",", ""))


def test_a_share_is_all_or_none_only_if_it_is_exactly_so():
    assert [share(part, 1) for part in (0, 0.0004, 0.5, 0.9996, 1)] == ["0.0%", "0.04%", "50.0%", "99.96%", "100.0%"]
