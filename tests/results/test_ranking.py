import numpy as np
import pytest
from hypothesis import given as for_all
from hypothesis import settings, strategies
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

from fastrl import Study, StudyError, agents, envs
from fastrl.results import Result, finding
from fastrl.store.memory import MemoryRecords
from tests.results.given import design, given, has_nan, margin, noise, outcome

INF, NULL = np.inf, np.nan
GRID = {"kind": "epsilon_greedy", "epsilon": [0, 0.1, 0.2], "alpha": [0.1, 0.3, 1, "1/n"]}
DRIFTS = {"kind": "bandit", "means": [0, 0, 0], "drift": [0, 1e-6]}
TWO_ARMS = {"kind": "bandit", "means": [0, 0.05]}  # so a trial's regret is from 0 to 5


def tied(result, *arguments, **options):
    return result.best(*arguments, **options).filter("tied_with_best")["setting"].to_list()


def apart(*means, trials=50):
    """Settings with these means, whose trials share most of their noise."""
    own = noise(len(means), trials)
    return np.array(means)[:, None] + 10 * np.linspace(-1, 1, trials) + 0.1 * (own - own.mean(axis=1, keepdims=True))


@pytest.mark.parametrize(("within", "level"), [(0, 0.95), (0.2, 0.95), (0, 0.5)])
def test_ties_follow_the_documented_rule(within, level):
    regret = 0.5 * noise(40, 60) + np.linspace(1, 2.5, 40)[:, None]
    means = regret.mean(axis=1)
    gaps, room, kept = regret - regret[means.argmin()], np.maximum(means, 5 - means.min()), np.ones(40, bool)
    for _ in range(2):
        limit = within + margin(stats.sem(gaps, axis=1), room, 60, (1 - level) / 2 / (kept.sum() - 1))
        kept = gaps.mean(axis=1) <= limit
    assert 3 < kept.sum() < 37
    expected = [setting for setting in means.argsort() if kept[setting]]
    assert tied(given(design(40, 60, env=TWO_ARMS), regret=regret), within=within, level=level) == expected


@pytest.mark.parametrize(("trials", "ties"), [(100, 2), (1000, 1)])
def test_a_lead_counts_only_if_unseen_failures_could_not_undo_it(trials, ties):
    """The leader could fail in 3.7 of every n trials without one being seen, and a failure costs 5."""
    result = given(design(2, trials, env=TWO_ARMS), regret=[[0.0] * trials, [0.1] * trials])
    assert len(tied(result)) == ties
    assert (result.compare(0)["p"].item() > 0.05) == (result.compare(0)["low"].item() < 0) == (ties == 2)
    assert result.best()["high"][0] == pytest.approx(5 * stats.binomtest(0, trials).proportion_ci().high)


def test_a_lead_counts_only_if_the_rivals_unseen_successes_could_not_undo_it():
    study = Study(env=envs.RiverSwim(), agent=agents.QLearning(epsilon=[0.1, 0.2]), steps=1000, trials=100)
    assert len(tied(given(study, reward=[[5.0] * 100, [4.0] * 100]))) == 2
    assert len(tied(given(study, reward=[[500.0] * 100, [4.0] * 100]))) == 1


@pytest.mark.parametrize(("metric", "winner"), [("regret", 0), ("final_reward", 2), ("q_bias", 1)])
def test_each_metric_knows_which_way_is_better(metric, winner):
    assert tied(given(**{metric: apart(-30, 20, 40)}), metric) == [winner]


def test_biases_of_equal_size_and_opposite_sign_tie():
    assert sorted(tied(given(q_bias=apart(-20, 20.01, 40)), "q_bias")) == [0, 1]


def test_only_settings_of_one_problem_and_group_are_ranked_together():
    result = given(design(3, 50, env=DRIFTS), regret=apart(2, 1, 3, 13, 12, 11))
    assert result.best()["setting"].to_list() == [1, 0, 2, 5, 4, 3]
    assert result.best()["on_edge"].to_list() == [False, True, True, True, False, True]
    assert tied(result) == [1, 5]
    assert tied(result, by="epsilon") == list(range(6))
    assert not result.best(by="epsilon")["on_edge"].any()


@pytest.mark.parametrize(
    "regret",
    [
        np.tile(noise(1, 50), (3, 1)),
        np.zeros((3, 50)),
        [[1.0], [2.0], [3.0]],
        [[1.0, 1.0], [2.0, 2.0], [3.0, 3.0]],
        np.full((3, 50), INF),
        np.array([np.full(50, 0.2 * 1000), np.full(50, np.float32(0.2)) * np.float64(1000), np.full(50, 200)]),
    ],
    ids=["identical", "all zero", "one trial", "two trials alike", "infinite", "float32 rounding"],
)
def test_no_winner_without_evidence(regret):
    result = given(regret=regret)
    assert len(tied(result)) == 3
    assert result.compare(0)["p"].min() >= 0.5
    assert not (result.compare(0)["low"] > 0).any()
    assert "lowest" not in finding(result)


def test_a_small_difference_in_large_float64_rewards_is_no_rounding():
    study = design(2, 50, env={"kind": "bandit", "means": [1e6, 1e6 + 1]})
    assert tied(given(study, reward=1e6 + apart(0, 0.5)), "reward") == [1]


def test_one_way_of_playing_in_two_precisions_is_a_tie():
    agent = {"kind": "epsilon_greedy", "epsilon": 1, "alpha": [0.1, 1e-6]}
    study = Study(
        env={"kind": "bandit", "means": [0.1 * arm for arm in range(10)]}, agent=agent, steps=1000, trials=500
    )
    assert {setting.precision for setting in study.settings} == {"float32", "float64"}
    result = study.run()
    assert all(len(tied(result, metric)) == 2 for metric in ("regret", "reward", "final_reward"))


def test_trials_without_spread_can_still_show_a_winner():
    assert tied(given(regret=[[2.0] * 20, [1.0] * 20])) == [1]


@pytest.mark.parametrize("status", ["diverged", "unfinished"])
@pytest.mark.parametrize(("metric", "sign"), [("regret", 1), ("reward", -1)])
def test_stopping_early_never_helps(status, metric, sign):
    values, statuses = apart(100, 101), np.full((2, 50), "ok", object)
    values[1, :20], statuses[1, :20] = 0, status
    result = given(**{metric: sign * values}, status=statuses)
    assert result.best(metric)["setting", "tied_with_best", "failed", "n"].rows() == [
        (0, True, 0, 50),
        (1, False, 20, 50),
    ]
    assert result.compare(0, metric)["diff", "low", "high"].row(0) == (sign * INF,) * 3
    assert result.compare(1, metric)["diff"].item() == -sign * INF
    assert "20 trials in 1 setting" in finding(result, metric)


@pytest.mark.parametrize(("failures", "low"), [(2, -INF), (8, INF)])
def test_compare_weighs_failures_by_a_sign_test(failures, low):
    loss = np.zeros((2, 50))
    loss[1, :failures] = INF
    table = given(policy_loss=loss).compare(0, "policy_loss")
    assert table["diff", "low", "high", "p"].row(0) == (INF, low, INF, pytest.approx(2 * 0.5**failures))


def test_a_trial_that_ended_no_episode_never_helps():
    returns = apart(-100, -20)
    returns[1, :25] = NULL
    assert tied(given(episode_return=returns), "episode_return") == [0]


def test_where_all_settings_fail_the_fewest_failures_lead():
    loss = np.zeros((3, 100))
    loss[0, :60] = loss[1, 10:13] = loss[2, 20:22] = INF
    result = given(policy_loss=loss)
    assert tied(result, "policy_loss") == [2, 1]
    assert "none wins outright" in finding(result, "policy_loss")


def test_an_agent_without_the_metric_comes_last():
    result = given(q_error=[[NULL] * 50, *apart(2, 1)])
    assert result.best("q_error")["setting"].to_list() == [2, 1, 0]
    assert result.best("q_error")["mean", "n", "tied_with_best"].row(2) == (None, 0, False)
    assert result.compare(1, "q_error")["diff", "p"].row(0) == (None, None)


def test_a_few_quick_trials_do_not_win_on_time_to_converge():
    times = np.array([[1.0] * 5 + [NULL] * 45, [60.0] * 50])
    best = given(converged=np.isfinite(times), converged_step=times).best("converged_step")
    assert best["setting", "mean", "tied_with_best"].rows() == [(1, 60, True), (0, 0.1 + 0.9 * 101, False)]


def test_a_setting_with_fewer_trials_gains_nothing_from_their_being_easy():
    regret = apart(1, 2, 3)
    chunks = [outcome([0, 1], regret=regret[:2, :10]), outcome([0], 10, regret=regret[:1, 10:])]
    result = Result(design(3, 50), MemoryRecords(chunks))
    assert result.best()["setting", "n", "tied_with_best"].rows() == [(0, 50, True), (1, 10, False), (2, 0, False)]
    assert result.compare(0)["diff"].to_list() == [pytest.approx(1, abs=0.2), None]
    assert "incomplete: 2 settings" in finding(result)


def test_compare_gives_holm_p_values_and_bonferroni_intervals():
    regret = 0.5 * noise(4, 200) + np.array([2, 2.4, 2.05, 1.8])[:, None]
    table = given(design(4, 200, env=TWO_ARMS), regret=regret).compare({"epsilon": 0.1})
    base, *others = regret.mean(axis=1)
    diff, error = np.array(others) - base, stats.sem(regret[1:] - regret[0], axis=1)
    below, above = np.maximum(others, 5 - base), np.maximum(5 - np.array(others), base)
    assert table["setting", "baseline_setting", "metric"].rows() == [(k, 0, "regret") for k in (1, 2, 3)]
    np.testing.assert_allclose(table["diff"], diff)
    np.testing.assert_allclose(table["low"], diff - margin(error, below, 200, 0.025 / 3))
    np.testing.assert_allclose(table["high"], diff + margin(error, above, 200, 0.025 / 3))
    # An unadjusted p-value is twice the tail at which the interval just reaches 0. Holm's factors are 3, 1 and 2.
    tails = table["p"].to_numpy() / [3, 1, 2] / 2
    np.testing.assert_allclose(margin(error, np.where(diff > 0, below, above), 200, tails), abs(diff), rtol=1e-6)


def test_a_mapping_picks_a_baseline_in_each_problem():
    result = given(design(1, 5, env=DRIFTS, agent=GRID), regret=noise(24, 5))
    table = result.compare({"epsilon": 0.3 / 3, "alpha": "1 / n"})
    assert table["baseline_setting"].to_list() == [7] * 11 + [19] * 11
    assert result.compare(13)["setting"].to_list() == [12, *range(14, 24)]


def test_optimum_spans_the_tied_values_and_lets_a_formula_win():
    means = np.full((2, 3, 4), 5.0)
    means[0, 1, 1], means[0, 2, 0], means[1, 0, 3], means[1, 1, 2] = 1, 1.001, 0, 1
    result = given(design(1, 50, env=DRIFTS, agent=GRID), regret=apart(*means.ravel()))
    assert result.optimum("alpha")["alpha_formula", "value", "low", "high", "on_edge"].rows() == [
        (None, 0.3, 0.1, 0.3, False),
        ("1/n", None, None, None, False),
    ]
    assert result.optimum("alpha", by="epsilon")["epsilon", "value"].rows()[1:3] == [(0.1, 0.3), (0.2, 0.1)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.best("regert"), "Did you mean 'regret'"),
        (lambda result: result.best("recent_reward"), "trials have no 'recent_reward'"),
        (lambda result: result.best("episode_return"), "no trial of this study"),
        (lambda result: result.best(level=95), "level"),
        (lambda result: result.best(within=-1), "within"),
        (lambda result: result.best(by="epsilom"), "Did you mean 'epsilon'"),
        (lambda result: result.compare(12), "from 0 to 11"),
        (lambda result: result.compare("epsilon_greedy"), "a mapping like"),
        (lambda result: result.compare({"epsilon": 0.1}), "fits 4 settings of one problem. Also give alpha"),
        (lambda result: result.compare({"epsilon": 0.11}), "The nearest is 0.1"),
        (lambda result: result.optimum("q0"), "Choose from: epsilon, alpha"),
        (lambda result: result.confirm(trials=0), "trials"),
    ],
)
def test_bad_arguments_name_the_cause(call, message):
    with pytest.raises(StudyError, match=message):
        call(given(design(1, 5, agent=GRID), regret=noise(12, 5)))


@settings(max_examples=40, derandomize=True, deadline=None)
@for_all(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=5),
        elements=strategies.sampled_from([0, 1, -2.5, INF, NULL]),
    ),
    strategies.sampled_from(["regret", "reward", "q_bias"]),
)
def test_any_values_give_a_leader_and_no_nan(values, metric):
    values[0, 0] = 1
    result = given(**{metric: values})
    best = result.best(metric)
    assert best["tied_with_best"][0] and best["failed"][0] == best.drop_nulls("mean")["failed"].min()
    assert not any(map(has_nan, (best, result.summary(), result.compare(0, metric))))
    assert "nan" not in finding(result, metric)
