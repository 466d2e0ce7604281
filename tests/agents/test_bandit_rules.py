"""Traced trials of the bandit agents, checked step by step against their rules, over runs long enough for the
shortcuts in their kernels to matter. test_every_agent.py compares the means of many short runs.
"""

import math

import numpy as np
import pytest
from scipy import special, stats

from fastrl import Study, StudyError, agents, envs
from fastrl.execution.cutting import cut_into_tasks

COINS = envs.Bandit(rewards="bernoulli", means=[0.02, 0.6, 0.62, 0.97])
NOISY = envs.Bandit(means=[0.0, 0.3, 0.5, 0.6], sd=0.4)
LEAST_P = 1e-4


def traced(env, agent, steps, trial=0):
    """Rewards [step], and which arm each came from [step, arm]."""
    trace = Study(env=env, agent=agent, steps=steps, trials=trial + 1).trace(0, trial)
    return trace["reward"].to_numpy(), np.eye(env.model.actions)[trace["action"]], trace


def before(x, decay=1.0):
    """For each step, the sum over earlier ones."""
    sums = np.zeros(x.shape)
    for t in range(1, len(x)):
        sums[t] = decay * sums[t - 1] + x[t - 1]
    return sums


def assert_takes_the_largest(index, n, pulled, slack):
    index = np.where(n == 0, 1e300, index)
    assert (index.max(1) - index[pulled == 1]).max() <= slack


def log_t(steps):
    return np.log(np.arange(1, steps + 1))[:, None]


@pytest.fixture(autouse=True)
def untried_arms_divide_by_zero():
    with np.errstate(divide="ignore", invalid="ignore"):
        yield


@pytest.mark.parametrize(
    ("env", "keys"),
    [
        (COINS, {}),
        (COINS, {"c": 3}),
        (envs.Bandit(rewards="bernoulli", means=[0.001, 0.003, 0.01, 0.011]), {}),
        (envs.Bandit(rewards="bernoulli", means=[0.98, 0.99, 0.997, 0.999]), {"c": 3}),
        (NOISY, {"reward_range": [-0.2, 0.5]}),
    ],
)
def test_kl_ucb_takes_the_arm_that_a_full_search_would(env, keys):
    r, pulled, _ = traced(env, agents.KLUCB(**keys), steps := 10_000)
    low, high = keys.get("reward_range", (0, 1))
    n = before(pulled)
    x = before(pulled * np.clip((r[:, None] - low) / (high - low), 0, 1)) / n
    budget = log_t(steps) + keys.get("c", 0) * np.log(np.maximum(1, log_t(steps)))
    inside, outside = x, np.ones(x.shape)
    for _ in range(50):
        q = (inside + outside) / 2
        fits = n * (special.rel_entr(x, q) + special.rel_entr(1 - x, 1 - q)) <= budget
        inside, outside = np.where(fits, q, inside), np.where(fits, outside, q)
    # In log-odds, which tell indices near 0 or 1 apart. A bonus is at least 0.08 there.
    assert_takes_the_largest(special.logit(np.minimum(inside, 1 - 1e-14)), n, pulled, slack=2e-4)


@pytest.mark.parametrize("agent", [agents.KLUCB(), agents.UCB(c=0)], ids=lambda agent: agent.name)
def test_arms_that_always_win_tie_however_often_they_were_pulled(agent):
    _, pulled, _ = traced(envs.Bandit(rewards="bernoulli", means=[1, 0.5, 1, 1]), agent, 3000)
    assert stats.chisquare(pulled.sum(0)[[0, 2, 3]]).pvalue > LEAST_P


def test_equal_records_give_equal_means():
    r, pulled, trace = traced(COINS, agents.UCB(c=3), 5000)
    wins, n = ((pulled * x).cumsum(0)[pulled == 1] for x in (r[:, None], 1))
    assert (trace["q_after"].to_numpy() == np.float32(wins / n)).all()


def test_ucb_tuned_uses_each_arms_variance():
    r, pulled, _ = traced(NOISY, agents.UCBTuned(reward_range=[-1, 2]), steps := 30_000)
    x, n = np.clip((r[:, None] + 1) / 3, 0, 1), before(pulled)
    mean, width = before(pulled * x) / n, log_t(steps) / n
    spread = before(pulled * x**2) / n - mean**2 + np.sqrt(2 * width)
    assert (spread[-1] < 0.25).sum() >= 2
    assert_takes_the_largest(mean + np.sqrt(width * np.minimum(0.25, spread)), n, pulled, slack=1e-5)


@pytest.mark.parametrize(("c", "discount"), [(0.5, 0.99), (0.01, 0.3), (0.5, 1)])
def test_discounted_ucb_follows_its_rule(c, discount):
    r, pulled, _ = traced(NOISY, agents.DiscountedUCB(c=c, discount=discount), 10_000)
    n = before(pulled, discount)
    index = before(pulled * r[:, None], discount) / n + c * np.sqrt(np.log(n.sum(1, keepdims=True)) / n)
    assert_takes_the_largest(index, n, pulled, slack=1e-4)


def test_greedy_discounted_ucb_never_mistakes_a_faded_arm_for_an_untried_one():
    _, pulled, _ = traced(envs.Bandit(means=[0, 0, 100, 0], sd=0.4), agents.DiscountedUCB(c=0, discount=0.1), 2000)
    assert list(pulled.sum(0)) == [1, 1, 1997, 1]


@pytest.mark.parametrize("window", [1, 3, 200, 2**31 - 1])
def test_a_sliding_window_does_not_drift(window):
    r, pulled, _ = traced(NOISY, agents.SlidingWindowUCB(c=0.3, window=window), steps := 50_000)
    start = np.maximum(np.arange(steps) - window, 0)
    n, total = (sums - sums[start] for sums in (before(pulled), before(pulled * r[:, None])))
    index = total / n + 0.3 * np.sqrt(np.minimum(log_t(steps), math.log(window)) / n)
    assert_takes_the_largest(index, n, pulled, slack=1e-6)


def test_a_window_takes_no_more_memory_than_the_run_can_fill():
    study = Study(env=NOISY, agent=agents.SlidingWindowUCB(window=[1000, 10**9]), steps=1000, trials=64)
    assert len({task.memory for task in cut_into_tasks(study, [0, 1], range(64), threads=1)}) == 1


def test_exp3_recovers_from_preferences_that_would_overflow():
    env = envs.Bandit(rewards="bernoulli", means=[0.9, 0.1], switch_every=8000)
    r, pulled, _ = traced(env, agents.Exp3(epsilon=0.4), 24_000)
    h, p, widest = np.zeros(2), np.empty(pulled.shape), 0
    for t, arm in enumerate(pulled):
        p[t] = 0.6 * special.softmax(h) + 0.2
        h += arm * 0.4 * r[t] / (2 * p[t])
        widest = max(widest, np.ptp(h))
    assert widest > 1000
    assert_drawn_with(p[:, 0], pulled[:, 0])


def assert_drawn_with(p, happened):
    """Within each band of probabilities, as many events as they predict."""
    band = np.digitize(p, [0.003, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9])
    excess, variance = np.bincount(band, happened - p), np.bincount(band, p * (1 - p))
    assert (variance > 10).sum() >= 2
    assert (np.abs(excess) <= 4 * np.sqrt(variance) + 1).all()


@pytest.mark.parametrize("steps", [2, 3, 8])
def test_beta_draws_are_exact_where_rejections_are_common(steps):
    """An arm that always wins against three that always lose, whose expected regret is a sum over their records."""
    records, regret = {(0, 0, 0, 0): 1.0}, 0.0
    x, weights = special.roots_sh_legendre(16)
    for _ in range(steps):
        following = {}
        for record, odds in records.items():
            laws = [(1 + record[0], 1), *((1, 1 + losses) for losses in record[1:])]
            cdf, pdf = (function(x, *np.array(laws).T[..., None]) for function in (stats.beta.cdf, stats.beta.pdf))
            for a, chance in enumerate(pdf / cdf * cdf.prod(0) @ weights):
                pulls = np.add(record, np.arange(4) == a)
                key = pulls[0], *sorted(pulls[1:])
                following[key] = following.get(key, 0) + odds * chance
                regret += odds * chance * (a > 0)
        records = following
    env = envs.Bandit(rewards="bernoulli", means=[1, 0, 0, 0])
    found = Study(env=env, agent=agents.Thompson(), steps=steps, trials=500_000, checkpoints=1).run().trials["regret"]
    assert found.mean() == pytest.approx(regret, abs=4 * found.std() / math.sqrt(len(found)))


def test_explore_then_commit_takes_turns_and_then_stops_learning():
    r, _, trace = traced(NOISY, agents.ExploreThenCommit(m=3), 40)
    assert list(trace["action"]) == [0, 1, 2, 3] * 3 + [r[:12].reshape(3, 4).sum(0).argmax()] * 28
    assert (trace["q_after"] == trace["q_before"])[12:].all()


@pytest.mark.parametrize("ends", [[1, 0], [1, 1], [0], [0, 1, 2], [0, math.inf], 1])
def test_a_reward_range_is_two_rising_numbers(ends):
    with pytest.raises(StudyError, match="reward_range"):
        Study(env=NOISY, agent=agents.KLUCB(reward_range=ends), steps=10, trials=1)
