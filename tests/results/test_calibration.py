"""Quick versions of bench.calibration, on real trials. Each allows three standard errors of its own rate."""

from functools import cache

import numpy as np
import pytest

from bench.calibration import rates, suites
from bench.calibration.pools import Pool
from bench.calibration.studies import epsilon_alpha, studies

HARD = ["UCB locks on", "explore, then commit", "river, rarely swum", "a scare", "a lottery", "endless waiting"]


def slack(rate, repetitions):
    return 3 * np.sqrt(rate * (1 - rate) / repetitions)


@pytest.fixture(scope="module")
def pool():
    return Pool.simulate(epsilon_alpha(5, 8), 4000, ["regret"])


@cache
def hard_pool(name):
    pool = Pool.simulate(studies()[name].study, 20_000)
    return pool.only(pool.metric)


def test_intervals_cover_the_truth(pool):
    assert rates.coverage(pool, 500, 200)["regret"].mean() >= 0.95 - slack(0.95, 200)


@pytest.mark.parametrize("name", HARD)
def test_rare_trials_fool_neither_intervals_nor_ties(name):
    pool = hard_pool(name)
    assert rates.coverage(pool, 100, 60)[pool.metric].min() >= 0.95 - slack(0.95, 60)
    assert rates.ties(pool, 500, 40)[0] <= 0.05 + slack(0.05, 40)


def test_rare_trials_do_not_fool_the_curves():
    assert rates.curve_coverage(hard_pool("UCB locks on"), 100, 60).min() >= 0.95 - slack(0.95, 60)


def test_a_race_keeps_a_best_setting_whose_rivals_rarely_fail():
    assert rates.racing(hard_pool("explore, then commit"), 2000, 20)[0] <= 0.05 + slack(0.05, 20)


def test_compare_rarely_finds_a_difference_among_equal_settings(pool):
    assert rates.false_comparisons(pool.levelled(), 500, 100) <= 0.05 + slack(0.05, 100)


def test_the_tied_set_keeps_the_true_best_and_shrinks(pool):
    (lost, size, bias), (lost_later, size_later, _) = (rates.ties(pool, trials, 100) for trials in (30, 2000))
    assert max(lost, lost_later) <= 0.05 + slack(0.05, 100)
    assert size_later <= 4 < size
    assert bias < 0


def test_a_race_finds_the_full_grids_winner(pool):
    _, found, saving = rates.racing(pool, 2000, 50)
    assert found >= 0.99 - slack(0.99, 50)
    assert saving > 5  # of only 40 settings, the winner alone takes a fortieth and the first round a twentieth


def test_confirm_removes_the_winners_luck():
    own, bias, error = rates.confirming(epsilon_alpha(5, 8), 5, 200, 40)
    assert own < -3 * error < bias < 3 * error


@pytest.mark.parametrize("name", ["suite: one problem twelve times", "suite: equal agents"])
def test_answers_over_a_suite_keep_their_error_rates(name):
    pool = suites.simulate(suites.suites()[name], 2000)
    truth = suites.Truth.of(pool)
    covered, wronged, _ = suites.overall(pool.results(300, 60), truth)
    assert covered.mean() >= 0.95 - slack(0.95, 60)
    assert wronged <= 0.05 + slack(0.05, 60)
    assert suites.sensitivity(pool.results(100, 30), truth)[0].min() >= 0.95 - slack(0.95, 30)
