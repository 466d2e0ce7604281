"""The rewards that kernels draw, against SciPy's distributions."""

import math

import numpy as np
import pytest
from scipy import stats

from fastrl import Study, agents, envs

PULLS = 200_000  # of each arm
LEAST_P = 1e-4  # for each of some thirty tests
OBSERVED = {"a": [0.5, 1.25, 1.25, 7.0, -3.0], "b": [2.0, 4.0]}
ROWS = [{"arm": arm, "reward": reward} for arm, rewards in OBSERVED.items() for reward in rewards]


def study(env, steps=2 * PULLS, trials=1):
    return Study(env=env, agent=agents.Random(), steps=steps, trials=trials)


def rewards_by_arm(env):
    arms = study(env).trace(0, 0).sort("action", maintain_order=True).partition_by("action")
    return [arm["reward"].to_numpy() for arm in arms]


def assert_drawn_from(sample, law):
    """By a χ² test on bins that narrow toward both tails, down to 20 draws; and neighbours are uncorrelated."""
    tail = np.geomspace(20 / len(sample), 0.02, 8)
    edges = np.unique(law.ppf(np.concatenate([tail, np.linspace(0.04, 0.96, 47), 1 - tail])))
    edges = edges[law.sf(edges) * len(sample) >= 5]
    found = np.bincount(np.searchsorted(edges, sample), minlength=len(edges) + 1)
    assert stats.chisquare(found, np.diff([0, *law.cdf(edges), 1]) * len(sample)).pvalue > LEAST_P
    assert stats.spearmanr(sample[1:], sample[:-1]).pvalue > LEAST_P
    low, high = law.support()
    assert low - 1e-6 <= sample.min() <= sample.max() <= high + 1e-6


def scaled_t(df):
    return lambda mean, sd: stats.t(df, mean, sd * math.sqrt(1 - 2 / df))


@pytest.mark.parametrize(
    ("keys", "law"),
    [
        ({"rewards": "gaussian"}, stats.norm),
        ({"rewards": "uniform"}, lambda mean, sd: stats.uniform(mean - sd * math.sqrt(3), 2 * sd * math.sqrt(3))),
        *(({"rewards": "student_t", "df": df}, scaled_t(df)) for df in (2.1, 5, 1e7)),
    ],
)
def test_rewards_with_a_spread_of_their_own(keys, law):
    means, sds = [-1, 2], [0.5, 3]
    for sample, mean, sd in zip(rewards_by_arm(envs.Bandit(means=means, sds=sds, **keys)), means, sds, strict=True):
        assert_drawn_from(sample, law(mean, sd))


@pytest.mark.parametrize(
    ("rewards", "means", "law"),
    [
        ("exponential", [0.3, 4], lambda mean: stats.expon(scale=mean)),
        ("poisson", [0.01, 2.5], stats.poisson),
        ("poisson", [9.99, 10], stats.poisson),
        ("poisson", [300, 1e9], stats.poisson),
    ],
)
def test_rewards_whose_mean_fixes_their_spread(rewards, means, law):
    for sample, mean in zip(rewards_by_arm(envs.Bandit(rewards=rewards, means=means)), means, strict=True):
        assert_drawn_from(sample, law(mean))
        assert rewards != "poisson" or not (sample % 1).any()


def assert_shares(sample, pool):
    values, counts = np.unique(pool, return_counts=True)
    assert set(sample) == set(values)
    found = [(sample == value).sum() for value in values]
    assert len(values) == 1 or stats.chisquare(found, counts / len(pool) * len(sample)).pvalue > LEAST_P


def test_observed_rewards_are_drawn_evenly():
    samples = rewards_by_arm(envs.EmpiricalBandit(rows=ROWS, bootstrap=False))
    for sample, observed in zip(samples, OBSERVED.values(), strict=True):
        assert_shares(sample, observed)


def test_a_bootstrap_trial_draws_from_one_resample_and_is_scored_against_its_mean():
    resampling = study(envs.EmpiricalBandit(rows=ROWS), steps=20_000, trials=5)
    for trial in range(5):
        trace, means = resampling.trace(0, trial), resampling.inspect(0, [trial])["q_star"]
        for (arm, observed), mean in zip(OBSERVED.items(), means, strict=True):
            sample = trace.filter(action=arm)["reward"].to_numpy()
            values, counts = np.unique(sample, return_counts=True)
            resample = values.repeat(np.round(counts / len(sample) * len(observed)).astype(int))
            assert len(resample) == len(observed)
            assert set(resample) <= set(observed)
            assert resample.mean() == pytest.approx(mean)
            assert_shares(sample, resample)


def test_bootstrap_resamples_are_multinomial_and_independent_between_arms():
    rows = [{"arm": arm, "reward": float(k < 12)} for arm in "ab" for k in range(40)]
    means = study(envs.EmpiricalBandit(rows=rows), steps=1, trials=20_000).inspect(0, range(20_000))["q_star"]
    first, second = np.round(40 * means.to_numpy()).reshape(-1, 2).T
    assert_drawn_from(first, stats.binom(40, 0.3))
    assert stats.pearsonr(first, second).pvalue > LEAST_P
