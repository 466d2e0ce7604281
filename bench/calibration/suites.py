"""How often the answers over a suite are right, on suites chosen to break them.

The truth is worked out from the pool by the definitions alone, with SciPy's ranks.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from bench.calibration.pools import Pool
from bench.calibration.rates import holds
from bench.calibration.studies import Q, hard
from fastrl import agents, envs
from fastrl.stats.defaults import OWN

RANKED = ["regret", "reward", "discounted_return"]
TUNED = ("per_problem", "fixed", "sensitivity")


def suites():
    greedy, two_arms = agents.EpsilonGreedy, envs.Bandit(means=[[0, 0.5], [0, 1], [0, 2]])
    scales = [envs.Bandit(prior={"normal": [0, size]}, sd=size) for size in (0.1, 1, 30)]
    mdps = [envs.FrozenLake(size=[4, 8]), envs.RiverSwim(), envs.Gridworld(slip=[0, 0.2])]
    return {
        # A trial's drawn arms are the same on all three, so its scores move together.
        "suite: bandits of three scales": hard(
            scales, greedy(epsilon=[0.01, 0.04, 0.1], alpha=[0.1, 0.3]), 40_000, steps=500
        ),
        "suite: one problem twelve times": hard(
            envs.Bandit(), greedy(epsilon=[0.04, 0.05, 0.1]), 40_000, steps=range(500, 512)
        ),
        "suite: rare failures": hard(two_arms, agents.ExploreThenCommit(m=[5, 10, 15, 20, 30]), 100_000, steps=2000),
        # One config's regret is nearly constant, and the other's is either much lower or much higher.
        "suite: steady and erratic": hard(
            envs.Bandit(means=[[0, 0.1], [0, 0.2]]), greedy(epsilon=[0, 1]), 100_000, False, steps=300
        ),
        "suite: MDPs with and without episodes": hard(
            mdps, Q(epsilon=[0.05, 0.3, 1], alpha=[0.1, 0.5]), 20_000, steps=500
        ),
        "suite: near rivals on 20 garnets": hard(
            envs.Garnet(states=8, instance=range(20)),
            Q(epsilon=np.linspace(0.08, 0.15, 8), alpha=0.5),
            20_000,
            steps=300,
        ),
        # The best α moves with the drift, and several are nearly best on each problem.
        "suite: drifts": hard(
            envs.Bandit(arms=4, drift={"geomspace": [0.003, 0.3, 10]}),
            greedy(alpha={"geomspace": [0.03, 1, 10]}),
            20_000,
            steps=500,
        ),
        # Each problem's best config is poor on the others, so a race over the suite drops it early.
        "suite: specialists": hard(
            [envs.Bandit(arms=2), envs.Bandit(arms=30, sd=0.1), envs.Bandit(arms=4, drift=0.3)],
            greedy(epsilon=[0, 0.1, 0.4], alpha=[0.05, 1], q0=[0, 3]),
            20_000,
            steps=300,
        ),
        "suite: equal agents": hard(
            envs.Bandit(arms=range(3, 13)), greedy(epsilon=[0.1] * 16), 20_000, False, steps=200
        ),
    }


class Truth(NamedTuple):
    rank: np.ndarray  # [problem, config]
    range: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, pool):
        metrics, configs = next(pool.results(1, 1)).default_metrics, len(pool.study.agent_points)
        ranks, means = [], []
        for problem, metric in enumerate(metrics):
            merits = pool.matrix(metric)[problem * configs : (problem + 1) * configs] * (
                -1 if metric == "regret" else 1
            )
            ranks.append(((rankdata(merits) - 0.5) / merits.size).reshape(merits.shape).mean(axis=1))
            means.append(merits.mean(axis=1))
        span = np.ptp(means, axis=1, keepdims=True)
        ranges = np.divide(means - np.min(means, axis=1, keepdims=True), span, np.full_like(means, 0.5), where=span > 0)
        sizes = [block.point_count * len(pool.study.horizons) for block in pool.study.envs]
        return cls(np.array(ranks), ranges, np.repeat(1 / np.array(sizes), sizes) / len(sizes))

    def scores(self, scale):
        return self.weights @ getattr(self, scale)

    def tuned(self):
        """Of a study with one agent block."""
        per_problem, fixed = self.weights @ self.rank.max(axis=1), self.scores("rank").max()
        return np.array([per_problem, fixed, per_problem - fixed])


def simulate(suite, size=None):
    return Pool.simulate(suite.study, size or suite.pool, RANKED, suite.paired)


def _judged(table, truth):
    """Which configs' intervals hold the truth, whether the true best is called worse, and how many are tied."""
    table = table.sort("config")
    return (
        holds(table["low"], truth, table["high"]),
        not table["tied_with_best"][int(truth.argmax())],
        table["tied_with_best"].sum(),
    )


def overall(results, truth, scale="rank"):
    """Coverage by config, how often the true best is called worse, and the tied set's mean size."""
    rows = [_judged(result.standing(None, scale).table(), truth.scores(scale)) for result in results]
    return [np.mean(column, axis=0) for column in zip(*rows, strict=True)]


def races(pool, trials, repetitions, is_overall):
    return pool.races(trials, repetitions, is_overall, OWN)


def errors(pool, truth, trials, repetitions):
    """The stated standard error of the gap between the true best and worst, over the gap's real spread.

    It is near 1 only if pairing, within and between problems, and the scale's own noise are all allowed for.
    """
    (worst, *_, best), rows = np.argsort(truth.scores("rank")), []
    for result in pool.results(trials, repetitions):
        gaps = result.standing(None).totals.shortfall(best)
        rows.append((gaps.mean[worst], gaps.error[worst]))
    gaps, stated = np.transpose(rows)
    return np.sqrt(np.mean(stated**2)) / gaps.std()


def sensitivity(results, truth):
    """Coverage of each of TUNED; the sensitivity's bias with its standard error; and the bias of plain maxima."""
    hits, estimates = [], []
    for result in results:
        row, means = result.sensitivity().row(0, named=True), result.standing(None).totals.means
        low, high = ([row[f"{prefix}{end}"] for prefix in ("per_problem_", "fixed_", "")] for end in ("low", "high"))
        hits.append(holds(low, truth.tuned(), high))
        estimates.append((row["sensitivity"], truth._replace(rank=means).tuned()[2]))
    ours, plain = np.transpose(estimates) - truth.tuned()[2]
    return np.mean(hits, axis=0), ours.mean(), ours.std() / np.sqrt(len(ours)), plain.mean()
