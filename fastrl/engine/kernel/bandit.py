"""A bandit as a world for the loop: one state, and each trial's own means."""

import math
from typing import Any

from fastrl.engine.kernel.rewards import observation
from fastrl.lanes import Lanes, Row, clip, isfinite, where
from fastrl.lanes.frames import as_lanes


def start(env: Any) -> None:
    for a in range(env.actions):
        env.means[a] = first_mean(env, a)
    env.best = env.means.max()
    if env.drifts:
        env.home = env.means


def first_mean(env: Any, a: int) -> Any:
    if env.prior == "normal":
        return env.prior_terms[0] + env.prior_terms[1] * env.random.normal()
    if env.prior == "uniform":
        return env.prior_terms[0] + (env.prior_terms[1] - env.prior_terms[0]) * env.random.uniform()
    if env.bootstrap:
        if a == 0:
            env.key[0], env.key[1] = env.random.bits(), env.random.bits()
        # Summed from the arm's overall mean, so that an arm whose observations are all equal keeps that very mean.
        excess = 0.0
        for k in range(env.counts[a]):
            excess += observation(env, a, k) - env.fixed_means[a]
        return env.fixed_means[a] + excess / env.counts[a]
    return env.fixed_means[a]


def observe(env: Any) -> tuple[int, Any]:
    """The means move between steps, so what is measured at a checkpoint is what its step saw."""
    if env.drifts and env.t > 1:
        for a in range(env.actions):
            mean = env.means[a]
            mean += env.reversion * (env.home[a] - mean) + env.drift * env.random.normal()
            env.means[a] = clip(mean, env.lowest_mean, env.highest_mean)
        env.best = env.means.max()
    if env.switches and env.t - 1 == env.last_switch + env.switch_every:
        env.last_switch = env.t - 1
        rotate(env.means)
        if env.drifts:
            rotate(env.home)
    return 0, env.noise()


def rotate(row: Any) -> None:
    moving = row[len(row) - 1]
    for a in range(len(row)):
        row[a], moving = moving, row[a]


def respond(env: Any, s: int, a: Lanes, noise: Any) -> tuple[Any, ...]:
    mean = env.means[a]
    return as_lanes(env, env.pay(a, mean, noise), env.real), 0, False, env.best - mean


def true_values(env: Any, s: int) -> Row:
    return env.means


def assess(env: Any, agent: Any, exact_loss: bool) -> tuple[Any, ...]:
    """The error in Q, its bias, and the greedy policy's loss. The error is NaN if a value is not finite."""
    q, preferences = agent._estimates(0), agent._preferences(0)
    top, error, total, highest, ties, shortfall = preferences.max(), 0.0, 0.0, q[0], 0, 0.0
    for a in range(env.actions):  # one pass for all, because checkpoints can be as common as steps
        mean, chosen = env.means[a], ~(preferences[a] < top)
        error, total, highest = max(abs(q[a] - mean), error), total + q[a], max(q[a], highest)
        ties += chosen
        shortfall += where(chosen, env.best - mean, 0.0)
    return where(isfinite(total), error, math.nan), highest - env.best, shortfall / ties
